"""The walk over a module's top level. Function bodies are read once all of that is known."""

from __future__ import annotations

from shadir.analysis.calls import CallGraph
from shadir.errors import InputError
from shadir.grammar import spv
from shadir.ir.cycles import undefinable
from shadir.ir.debug import Location, is_debug_set
from shadir.ir.limits import MAX_DECORATIONS
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.standing import REMARKS, is_variable, may_be_declared
from shadir.ir.values import NO_LITERALS, Declaration
from shadir.spirv.forms import HEADER_WORDS
from shadir.spirv.reader.declarations import hold, read_declaration, read_variable
from shadir.spirv.reader.outline import Outline
from shadir.spirv.reader.scope import ModuleScope
from shadir.spirv.reader.structure import read_body
from shadir.spirv.reader.types import TYPE_OPCODES, TypeReader
from shadir.spirv.reader.words import Words


class ModuleReader:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.word = words.all
        self.scope = ModuleScope(words)
        self.shader = self.scope.shader
        self.types = TypeReader(self.scope)
        self._outlines: list[Outline] = []
        self._has_memory_model = False
        self._capabilities: set[int] = set()
        self._loc: Location | None = None
        # Instructions that may refer ahead, and so are finished last.
        self._entry_points: list[int] = []
        self._execution_modes: list[int] = []
        self._extended: list[tuple[Declaration, int]] = []

    def read(self) -> Shader:
        self.shader.version, self.shader.generator = self.words.version, self.words.generator
        at = HEADER_WORDS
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
        if self.scope.is_tangled or self.scope.annotations.unresolved:
            self._check_definitions()
        for outline in self._outlines:
            read_body(self.scope, outline)
        for at, entry in zip(self._entry_points, self.shader.entry_points, strict=True):
            if entry.function.is_imported:
                raise self.words.error(at, "its function has no body")
        self.scope.annotations.check_targets(self.scope.types, self.scope.values)
        if any(function.use_count for function in self.shader.functions):
            CallGraph(self.shader)  # Refuses recursion.
        return self.shader

    def _top_level(self, opcode: int, at: int) -> None:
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
        elif opcode == spv.Op.Line:
            file = self.scope.debug_operand(at, self.word[at + 1])
            self._loc = Location(file, self.word[at + 2], self.word[at + 3], (), ())
        elif opcode == spv.Op.NoLine:
            self._loc = None
        elif opcode in REMARKS:
            self.shader.debug.append(hold(self.scope, opcode, at))
        elif opcode != spv.Op.Nop:
            read_declaration(self.scope, opcode, at)

    def _capability(self, at: int) -> None:
        capability = self.word[at + 1]
        if capability == spv.Capability.BindlessTextureNV:
            raise self.words.unsupported(at, "shadir does not treat images as plain values")
        if capability not in self._capabilities:
            self._capabilities.add(capability)
            self.shader.capabilities.append(capability)

    def _import(self, at: int) -> None:
        name = self.scope.imports[self.word[at + 1]] = self.words.last_string(at, at + 2)
        if not name:
            raise self.words.error(at, "the instruction set has no name")
        if is_debug_set(name):
            if self.shader.debug_set and self.shader.debug_set != name:
                raise self.words.unsupported(at, "the module has two kinds of debug information")
            self.shader.debug_set = name

    def _variable(self, at: int) -> None:
        variable = read_variable(self.scope, at)
        if variable.mode == spv.StorageClass.Function:
            raise self.words.error(at, "a local variable stands outside any function")
        variable.loc = self._loc
        self.scope.define(at, self.word[at + 2], variable)
        self.shader.variables.append(variable)

    def _extended_instruction(self, at: int) -> None:
        op = self.scope.extended_form(at).op
        is_debug = op.extended_set == self.shader.debug_set
        if not may_be_declared(op):
            raise self.words.error(at, "it stands outside any function")
        declaration = Declaration(op, self.scope.type(at, self.word[at + 1]), [], NO_LITERALS)
        self.scope.define(at, self.word[at + 2], declaration)
        self._extended.append((declaration, at))
        (self.shader.debug if is_debug else self.shader.declarations).append(declaration)

    def _function(self, at: int) -> int:
        signature = self.types.function_types.get(self.word[at + 4])
        if signature is None or signature.result is not self.scope.type(at, self.word[at + 1]):
            raise self.words.error(at, "its function type does not match its result")
        function = self.shader.add_function("", signature.result)
        function.control, function.loc = self.word[at + 3], self._loc
        self._loc = None
        self.scope.define(at, self.word[at + 2], function)
        self.scope.annotate(self.word[at + 2], function)
        outline = Outline(self.scope, function, at)
        if [param.type for param in function.params] != signature.params:
            raise self.words.error(at, "its function type does not match its parameters")
        self._outlines.append(outline)
        return outline.end

    def _check_complete(self) -> None:
        if not self._has_memory_model:
            raise self.words.error(len(self.word), "the module ends without an OpMemoryModel")
        if not self._entry_points and spv.Capability.Linkage not in self.shader.capabilities:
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
        for declaration, at in self._extended:
            form = self.scope.extended_form(at)
            split = self.words.split(at, at + 5, form.letters, form.repeated)
            declaration.literals = tuple(split.literals)
            if declaration.op.extended_set == self.shader.debug_set:
                declaration.operands = [self.scope.value(at, id) for id in split.ids]
            else:
                declaration.operands = self.scope.pinned(at, split.ids)

    def _check_definitions(self) -> None:
        fault = undefinable(self.scope.values.values())
        if fault is not None:
            id = next(id for id, value in self.scope.values.items() if value is fault[0])
            raise InputError(f"%{id}: {fault[1]}")

    def _entry_point(self, at: int) -> None:
        function = self._function_named(at, self.word[at + 2])
        ids = self.word[self.words.string_end(at, at + 3) : self.words.end(at)]
        interface = [self.scope.value(at, id) for id in ids]
        if not all(is_variable(value) for value in interface):
            raise self.words.error(at, "its interface lists something that is not a variable")
        name = self.words.string(at, at + 3)
        self.shader.entry_points.append(EntryPoint(self.word[at + 1], function, name, interface))

    def _function_named(self, at: int, id: int) -> Function:
        function = self.scope.values.get(id)
        if not isinstance(function, Function):
            raise self.words.error(at, f"function %{id} is missing; the module may be truncated")
        return function
