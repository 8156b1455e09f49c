"""The top level of a module."""

from __future__ import annotations

import struct

from shadir.analysis.calls import CallGraph
from shadir.errors import WriteError
from shadir.grammar import spv
from shadir.ir import flags, types
from shadir.ir.limits import MAX_ID_BOUND
from shadir.ir.shader import VERSION_1_4, EntryPoint, Function, Shader
from shadir.ir.strings import string_words
from shadir.ir.values import Declaration, Value, Variable
from shadir.spirv.forms import MAGIC
from shadir.spirv.writer.function import FunctionWriter
from shadir.spirv.writer.globals import Globals
from shadir.spirv.writer.sections import NO_ID, Sections, interleave, put


class ModuleWriter:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.sections = Sections()
        self.globals = Globals(shader, self.sections)
        self._used_globals: dict[Function, list[Value]] = {}
        self._calls: CallGraph | None = None
        # Extended instructions written so far, and whether each had to follow the functions.
        self._follows_code: dict[Value, bool] = {}
        self._nothing_id = NO_ID

    def write(self) -> bytes:
        shader = self.shader
        for declaration in shader.declarations:
            self.globals.value_id(declaration)
        for variable in shader.variables:
            self.globals.value_id(variable)
        for function in shader.functions:
            self._used_globals[function] = FunctionWriter(self.globals, function).write()
        for entry in shader.entry_points:
            self._write_entry_point(entry)
        for function in shader.functions:
            self._write_execution_modes(function)
        for declaration in shader.debug:
            self._write_debug(declaration)
        for declaration in shader.declarations:
            if declaration.op.extended_set:
                self._write_extended(declaration)
        return self._assemble()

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
        return list(dict.fromkeys(listed))

    def _write_execution_modes(self, function: Function) -> None:
        for mode in function.execution_modes:
            words = [self.globals.value_id(function), mode.kind, *mode.words]
            words.extend([self.globals.value_id(value) for value in mode.ids])
            opcode = spv.Op.ExecutionModeId if mode.ids else spv.Op.ExecutionMode
            put(self.sections.modes, opcode, words)

    def _write_debug(self, declaration: Declaration) -> None:
        opcode = declaration.op.opcode
        if declaration.op.extended_set:
            self._write_extended(declaration)
            return
        if any(operand.op.opcode != spv.Op.String for operand in declaration.operands):
            raise WriteError("the file of an OpSource must be an OpString")
        ids = [self.globals.value_id(operand) for operand in declaration.operands]
        sections = self.sections
        section = sections.processed if opcode == spv.Op.ModuleProcessed else sections.sources
        put(section, opcode, interleave(ids, declaration.literals))

    def _write_extended(self, declaration: Declaration) -> None:
        op, opcode, follows_code = declaration.op, spv.Op.ExtInst, False
        non_semantic = op.is_non_semantic
        for operand in declaration.operands if non_semantic else []:
            if operand.op.extended_set and operand not in self._follows_code:
                opcode = spv.Op.ExtInstWithForwardRefsKHR
            if isinstance(operand, Function) or self._follows_code.get(operand, False):
                follows_code = True
        self._follows_code[declaration] = follows_code
        ids = [self._id_unless_gone(operand) for operand in declaration.operands]
        words = [self.globals.type_id(declaration.type), self.globals.value_id(declaration)]
        words.extend([self.sections.import_id(op.extended_set), op.opcode])
        words.extend(interleave(ids, declaration.literals))
        put(self.sections.code if follows_code else self.sections.non_semantic, opcode, words)

    def _id_unless_gone(self, value: Value) -> int:
        """Debug information may describe a variable or function that passes have removed."""
        if not value.tracked or value in self.globals.value_ids:
            return self.globals.value_id(value)
        if self._nothing_id == NO_ID:
            void, self._nothing_id = self.globals.type_id(types.VOID), self.sections.new_id()
            set_id = self.sections.import_id(self.shader.debug_set)
            words = [void, self._nothing_id, set_id, spv.DebugInfo.DebugInfoNone]
            put(self.sections.non_semantic, spv.Op.ExtInst, words)
        return self._nothing_id

    def _assemble(self) -> bytes:
        shader, sections = self.shader, self.sections
        if sections.bound > MAX_ID_BOUND:
            raise WriteError(f"the module would need more than {MAX_ID_BOUND} ids")
        words = [MAGIC, shader.version, shader.generator, sections.bound, 0]
        for capability in shader.capabilities:
            put(words, spv.Op.Capability, [capability])
        for extension in shader.extensions:
            put(words, spv.Op.Extension, list(string_words(extension)))
        words.extend(sections.imports)
        put(words, spv.Op.MemoryModel, [shader.addressing_model, shader.memory_model])
        if not shader.keeps_names:
            sections.names.clear()
        for section in sections.after_memory_model():
            words.extend(section)
        return struct.pack(f"<{len(words)}I", *words)


def _host_may_look_for(value: Value) -> bool:
    if not isinstance(value, Variable) or value.flags & flags.PINNED:
        return True
    return value.mode != spv.StorageClass.Private


def _is_stage_interface(value: Value) -> bool:
    mode = value.mode if isinstance(value, Variable) else value.literals[0]
    return mode == spv.StorageClass.Input or mode == spv.StorageClass.Output
