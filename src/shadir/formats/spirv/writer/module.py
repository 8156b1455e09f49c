"""The top level of a module."""

from __future__ import annotations

import sys
from array import array
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.errors import WriteError
from shadir.formats.spirv.encodings import MAGIC
from shadir.formats.spirv.writer.extended import ExtendedWriter
from shadir.formats.spirv.writer.function import SpirvFunctionWriter
from shadir.formats.spirv.writer.globals import Globals
from shadir.formats.spirv.writer.sections import Sections, interleave, put
from shadir.grammar import spv
from shadir.ir import flags
from shadir.ir.limits import MAX_ID_BOUND
from shadir.ir.placement import SETTINGS
from shadir.ir.shader import VERSION_1_4, EntryPoint, Function, Shader
from shadir.ir.strings import string_words
from shadir.ir.values import Declaration, Value, Variable, unique

_FORWARD_REFERENCES: Final = "SPV_KHR_relaxed_extended_instruction"


class ModuleWriter:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.sections = Sections()
        self.globals = Globals(shader, self.sections)
        self._used_globals: dict[Function, list[Value]] = {}
        self._calls: CallGraph | None = None

    def write(self) -> bytes:
        shader = self.shader
        extended = ExtendedWriter(shader, self.globals)
        self._write_workgroup_sizes()
        for declaration in shader.declarations:
            self._write_declaration(declaration)
        for variable in shader.variables:
            self.globals.value_id(variable)
        imported = [function for function in shader.functions if function.is_imported]
        for function in imported + [each for each in shader.functions if not each.is_imported]:
            self._used_globals[function] = SpirvFunctionWriter(self.globals, function).write()
        for entry in shader.entry_points:
            self._write_entry_point(entry)
        for function in shader.functions:
            self._write_execution_modes(function)
        for declaration in shader.debug:
            if not declaration.op.extended_set:
                self._write_remark(declaration)
        extended.write()
        return self._assemble()

    def _write_workgroup_sizes(self) -> None:
        """They must precede the type of a cooperative matrix that a workgroup shares."""
        for function in self.shader.functions:
            for mode in function.execution_modes:
                for value in mode.ids if mode.kind == spv.ExecutionMode.LocalSizeId else ():
                    self.globals.value_id(value)

    def _write_declaration(self, declaration: Declaration) -> None:
        op = declaration.op
        if op.extended_set:
            return
        if op.opcode in SETTINGS:
            ids = [self.globals.value_id(operand) for operand in declaration.operands]
            put(
                self.sections.section_of(op.opcode),
                op.opcode,
                interleave(ids, declaration.literals),
            )
        else:
            self.globals.value_id(declaration)

    def _write_entry_point(self, entry: EntryPoint) -> None:
        words = [entry.model, self.globals.value_id(entry.function), *string_words(entry.name)]
        words.extend([self.globals.value_id(value) for value in self._interface(entry)])
        put(self.sections.entry_points, spv.Op.EntryPoint, words)

    def _interface(self, entry: EntryPoint) -> list[Value]:
        """Before 1.4 it lists inputs and outputs alone; since then, every global that is used."""
        reached = [entry.function]
        if len(self.shader.functions) > 1:
            self._calls = self._calls or CallGraph(self.shader)
            reached = self._calls.reached_from(reached)
        listed = [
            value
            for value in entry.interface
            if value in self.globals.value_ids and _host_may_look_for(value)
        ]
        for function in reached:
            listed.extend(self._used_globals[function])
        if self.shader.version < VERSION_1_4:
            listed = [value for value in listed if _is_stage_interface(value)]
        return unique(listed)

    def _write_execution_modes(self, function: Function) -> None:
        for mode in function.execution_modes:
            words = [self.globals.value_id(function), mode.kind, *mode.words]
            words.extend([self.globals.value_id(value) for value in mode.ids])
            opcode = spv.Op.ExecutionModeId if mode.ids else spv.Op.ExecutionMode
            put(self.sections.modes, opcode, words)

    def _write_remark(self, declaration: Declaration) -> None:
        opcode = declaration.op.opcode
        if any(operand.op.opcode != spv.Op.String for operand in declaration.operands):
            raise WriteError("the file of an OpSource must be an OpString")
        ids = [self.globals.value_id(operand) for operand in declaration.operands]
        sections = self.sections
        section = sections.processed if opcode == spv.Op.ModuleProcessed else sections.sources
        put(section, opcode, interleave(ids, declaration.literals))

    def _assemble(self) -> bytes:
        shader, sections = self.shader, self.sections
        if sections.bound > MAX_ID_BOUND:
            raise WriteError(f"the module would need more than {MAX_ID_BOUND} ids")
        words = [MAGIC, shader.version, shader.generator, sections.bound, 0]
        for capability in shader.capabilities:
            put(words, spv.Op.Capability, [capability])
        words.extend(sections.capabilities)
        for extension in shader.extensions:
            put(words, spv.Op.Extension, list(string_words(extension)))
        if sections.has_forward_references and _FORWARD_REFERENCES not in shader.extensions:
            put(words, spv.Op.Extension, list(string_words(_FORWARD_REFERENCES)))
        words.extend(sections.extensions)
        words.extend(sections.imports)
        put(words, spv.Op.MemoryModel, [shader.addressing_model, shader.memory_model])
        if not shader.keeps_names:
            sections.names.clear()
        packed = array("I", words)
        for section in sections.after_memory_model():
            if section:
                packed.fromlist(section)
        if sys.byteorder == "big":
            packed.byteswap()
        return packed.tobytes()


def _host_may_look_for(value: Value) -> bool:
    if not isinstance(value, Variable) or value.flags & flags.PINNED:
        return True
    return value.mode != spv.StorageClass.Private


def _is_stage_interface(value: Value) -> bool:
    mode = value.mode if isinstance(value, Variable) else value.literals[0]
    return mode == spv.StorageClass.Input or mode == spv.StorageClass.Output
