"""The walk over a module's top level. Function bodies are read once all of that is known."""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.errors import InputError
from shadir.formats.spirv.encodings import HEADER_WORDS, Encoding
from shadir.formats.spirv.reader.basic_blocks import FunctionScan
from shadir.formats.spirv.reader.declarations import read_declaration, read_variable, read_verbatim
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.structurize.merges import structurize_by_merges
from shadir.formats.spirv.reader.types import TYPE_OPCODES, TypeReader
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.debug import Location, is_debug_set
from shadir.ir.limits import MAX_DECORATIONS
from shadir.ir.native_int import i64
from shadir.ir.op import Op, pass_through
from shadir.ir.placement import (
    GRAPH_OPCODES,
    GRAPH_SET,
    REMARKS,
    SETTINGS,
    is_commentary,
    is_variable,
    misplaced_in_graphs,
)
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.validate.global_cycles import undefinable
from shadir.ir.values import Declaration

_MAY_REFER_AHEAD: Final = GRAPH_OPCODES | SETTINGS | {spv.Op.ConstantFunctionPointerINTEL}


class ModuleReader:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.word = words.all
        self.scope = ModuleScope(words)
        self.shader = self.scope.shader
        self.types = TypeReader(self.scope)
        self._scans: list[FunctionScan] = []
        self._has_memory_model = False
        self._has_debug_info = False
        self._capabilities: set[int] = set()
        self._loc: Location | None = None
        # Instructions that may refer ahead, and so are finished last.
        self._entry_points: list[int] = []
        self._execution_modes: list[int] = []
        self._unlinked: dict[Declaration, tuple[int, list[int]]] = {}

    def read(self) -> Shader:
        self.shader.version, self.shader.generator = self.words.version, self.words.generator
        at: i64 = HEADER_WORDS
        while at < len(self.word):
            end = self.words.checked_end(at)
            opcode = self.word[at] & 0xFFFF
            if opcode == spv.Op.Function:
                end = self._function(at)
            elif not self.scope.annotations.read(opcode, at):
                self._top_level(opcode, at)
            at = end
        self._check_complete()
        self._resolve()
        if self.scope.may_be_cyclic or self.scope.annotations.unresolved:
            self._check_definitions()
        for scan in self._scans:
            if scan.blocks:
                self._read_body(scan)
        for at, entry in zip(self._entry_points, self.shader.entry_points, strict=True):
            if entry.function.is_imported:
                raise self.words.error(at, "its function has no body")
        self.scope.annotations.check_targets(self.scope.types, self.scope.values)
        if any(function.use_count for function in self.shader.functions):
            CallGraph(self.shader)  # Refuses recursion.
        if self.scope.has_mismatched_pointers:
            from shadir.formats.spirv.reader.pointer_arguments import specialize_callees

            specialize_callees(self.shader)
        return self.shader

    def _top_level(self, opcode: i64, at: i64) -> None:
        if opcode == spv.Op.Variable:
            self._variable(at)
        elif opcode in TYPE_OPCODES:
            self.types.read(opcode, at)
        elif opcode == spv.Op.Capability:
            self._capability(at)
        elif opcode == spv.Op.Extension:
            self.shader.extensions.append(self.words.last_string(at, at + 1))
        elif opcode == spv.Op.ExtInstImport:
            self._import(at)
        elif opcode == spv.Op.MemoryModel:
            self._has_memory_model = True
            self.shader.addressing_model = self.word[at + 1]
            self.shader.memory_model = self.word[at + 2]
        elif opcode == spv.Op.EntryPoint:
            self._entry_points.append(at)
        elif opcode == spv.Op.ExecutionMode or opcode == spv.Op.ExecutionModeId:
            self._execution_modes.append(at)
        elif opcode == spv.Op.ExtInst or opcode == spv.Op.ExtInstWithForwardRefsKHR:
            self._extended_instruction(at)
        elif opcode == spv.Op.ConditionalEntryPointINTEL:
            raise self.words.unsupported(at, "the module holds several variants of itself")
        elif opcode in _MAY_REFER_AHEAD:
            op = pass_through(opcode, GRAPH_SET if opcode in GRAPH_OPCODES else "")
            encoding = self.words.encoding(at)
            self._declare_unlinked(op, encoding, at, at + encoding.head)
        elif opcode == spv.Op.Line:
            file = self.scope.debug_operand(at, self.word[at + 1])
            self._loc = Location(file, self.word[at + 2], self.word[at + 3], (), ())
        elif opcode == spv.Op.NoLine:
            self._loc = None
        elif opcode in REMARKS:
            self.shader.debug.append(read_verbatim(self.scope, opcode, at))
        elif opcode != spv.Op.Nop:
            read_declaration(self.scope, opcode, at)

    def _capability(self, at: i64) -> None:
        capability = self.word[at + 1]
        if capability not in self._capabilities:
            self._capabilities.add(capability)
            self.shader.capabilities.append(capability)

    def _import(self, at: i64) -> None:
        name = self.scope.imports[self.word[at + 1]] = self.words.last_string(at, at + 2)
        if not name or name == GRAPH_SET:
            raise self.words.error(at, "it names no instruction set")
        if is_debug_set(name):
            self.shader.debug_set = name

    def _variable(self, at: i64) -> None:
        variable = read_variable(self.scope, at)
        if variable.mode == spv.StorageClass.Function:
            raise self.words.error(at, "a local variable stands outside any function")
        variable.loc = self._loc
        self.scope.define(at, self.word[at + 2], variable)
        self.shader.variables.append(variable)

    def _extended_instruction(self, at: i64) -> None:
        encoding = self.scope.extended_encoding(at)
        op = pass_through(encoding.op.opcode, encoding.op.extended_set)
        if is_debug_set(op.extended_set):
            # Of several imported sets, the one in use counts.
            if self._has_debug_info and self.shader.debug_set != op.extended_set:
                raise self.words.unsupported(at, "the module has two kinds of debug information")
            self.shader.debug_set, self._has_debug_info = op.extended_set, True
        self._declare_unlinked(op, encoding, at, at + 5)

    def _declare_unlinked(self, op: Op, encoding: Encoding, at: i64, start: i64) -> None:
        """Hold an instruction whose operands, from `start` on, may not be defined yet."""
        split = self.words.split(at, start, encoding.letters, encoding.repeated)
        has_result = start > at + 1
        type = self.scope.type(at, self.word[at + 1]) if has_result else types.VOID
        declaration = Declaration(op, type, [], tuple(split.literals))
        if has_result:
            self.scope.define(at, self.word[at + 2], declaration)
            if not is_commentary(op):
                self.scope.annotate(self.word[at + 2], declaration)
        self._unlinked[declaration] = at, split.ids
        is_debug = is_debug_set(op.extended_set)
        (self.shader.debug if is_debug else self.shader.declarations).append(declaration)

    def _function(self, at: i64) -> int:
        signature = self.scope.function_types.get(self.word[at + 4])
        if signature is None or signature.result is not self.scope.type(at, self.word[at + 1]):
            raise self.words.error(at, "its function type does not match its result")
        function = self.shader.add_function("", signature.result)
        function.control, function.loc = self.word[at + 3], self._loc
        self._loc = None
        self.scope.define(at, self.word[at + 2], function)
        self.scope.annotate(self.word[at + 2], function)
        scan = FunctionScan(self.scope, function, at)
        if [param.type for param in function.params] != signature.params:
            raise self.words.error(at, "its function type does not match its parameters")
        self._scans.append(scan)
        return scan.end

    def _read_body(self, scan: FunctionScan) -> None:
        if self.shader.is_kernel:
            from shadir.formats.spirv.reader.kernels import read_kernel_body

            read_kernel_body(self.scope, scan)
        elif not structurize_by_merges(self.scope, scan):
            from shadir.formats.spirv.reader.structurize.shared_blocks import (
                SharedBlockStructurizer,
            )

            SharedBlockStructurizer(self.scope, scan).build()

    def _check_complete(self) -> None:
        if not self._has_memory_model:
            raise self.words.error(len(self.word), "the module ends without an OpMemoryModel")
        fault = misplaced_in_graphs(self.shader.declarations)
        if fault is not None:
            raise self.words.error(self._unlinked[fault[0]][0], fault[1])
        has_graph = any(each.op.extended_set == GRAPH_SET for each in self._unlinked)
        if not (self._entry_points or has_graph or spv.Capability.Linkage in self._capabilities):
            raise self.words.error(len(self.word), "the module ends without an OpEntryPoint")

    def _resolve(self) -> None:
        for at in self._entry_points:
            self._entry_point(at)
        for at in self._execution_modes:
            function = self._function_named(at, self.word[at + 1])
            mode = self.scope.annotations.enumerant(at, at + 2, "E")
            if len(function.execution_modes) == MAX_DECORATIONS:
                raise self.words.error(at, f"the limit is {MAX_DECORATIONS} modes to a function")
            function.execution_modes = (*function.execution_modes, mode)
        for decoration, at, ids in self.scope.annotations.unresolved:
            decoration.ids = tuple(self.scope.pinned(at, ids))
        for declaration, (at, ids) in self._unlinked.items():
            if is_debug_set(declaration.op.extended_set):
                declaration.operands = [self.scope.value(at, id) for id in ids]
            else:
                declaration.operands = self.scope.pinned(at, ids)
                self.scope.may_be_cyclic |= not declaration.op.extended_set

    def _check_definitions(self) -> None:
        values = self.scope.values
        fault = undefinable([values[id] for id in values.ids()])
        if fault is not None:
            id = next(id for id in values.ids() if values[id] is fault[0])
            raise InputError(f"%{id}: {fault[1]}")

    def _entry_point(self, at: i64) -> None:
        function = self._function_named(at, self.word[at + 2])
        ids = self.word[self.words.string_end(at, at + 3) : self.words.end(at)]
        interface = [self.scope.value(at, id) for id in ids]
        if not all(is_variable(value) for value in interface):
            raise self.words.error(at, "its interface lists something that is not a variable")
        name = self.words.string(at, at + 3)
        self.shader.entry_points.append(EntryPoint(self.word[at + 1], function, name, interface))

    def _function_named(self, at: i64, id: i64) -> Function:
        function = self.scope.values.get(id)
        if not isinstance(function, Function):
            raise self.words.error(at, f"function %{id} is missing; the module may be truncated")
        return function
