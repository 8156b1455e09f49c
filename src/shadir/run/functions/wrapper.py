"""Builds a compute shader that calls one function, once for each element of its arrays.

Each field of an argument or a result is a buffer of scalars, packed as NumPy packs them. A field
that is the same for all elements is read from the start of its buffer, which the native engine then
keeps out of the vector lanes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from math import prod
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.resources import DESCRIPTOR_MODES, binding_of
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.debug import source_line
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.instructions import Instr
from shadir.ir.shader import EntryPoint, Function
from shadir.ir.types import PointerType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.graphics.derivatives import EXPANSIONS
from shadir.passes.opt.flow.dce import eliminate_dead_code
from shadir.run.functions.signatures import (
    FunctionParameter,
    FunctionSignature,
    ValueField,
    is_field,
    parts_of,
)
from shadir.run.inputs import Slot

Mode = spv.StorageClass

GROUP_SIZE: Final = 64

_STAGE_MODES: Final = {Mode.Input: "input", Mode.Output: "output"}
_FRAGMENT_OPS: Final = dict.fromkeys([*EXPANSIONS, ops.QUERY_LOD], "takes a derivative")
_FRAGMENT_OPS.update(dict.fromkeys([ops.KILL, ops.TERMINATE, ops.DEMOTE], "discards"))
# Each with its form that takes a level, and the number of operands ahead of the optional ones.
_IMPLICIT_LEVEL: Final = {
    ops.SAMPLE: (ops.SAMPLE_LOD, 2),
    ops.SAMPLE_PROJ: (ops.SAMPLE_PROJ_LOD, 2),
    ops.SAMPLE_DREF: (ops.SAMPLE_DREF_LOD, 3),
    ops.SAMPLE_PROJ_DREF: (ops.SAMPLE_PROJ_DREF_LOD, 3),
}


class FunctionWrapper:
    """`varying` says of each field of the arguments whether it differs between elements."""

    def __init__(self, signature: FunctionSignature, varying: Sequence[bool]) -> None:
        original = signature.function.shader
        self.shader = shader = clone_shader(original)
        callee = shader.functions[original.functions.index(signature.function)]
        main = shader.entry_points[0].function
        _keep_needed_initializers(main, callee)
        reached = CallGraph(shader).reached_from([main, callee])
        shader.remove_functions([each for each in shader.functions if each not in reached])
        for instr in shader.instructions():
            _detach_from_stage(instr, signature.name)
        self.entry = _as_compute_entry(main)
        sets = [binding_of(each)[0] for each in shader.variables if each.mode in DESCRIPTOR_MODES]
        self._set, self._bindings = max(sets, default=-1) + 1, count()
        # Where the host binds the number of elements, and all that a call takes and gives.
        self.count_slot: Slot
        self.argument_slots: list[Slot] = []
        self.handle_slots: list[Slot] = []
        self.result_slots: list[Slot] = []
        self._varying = iter(varying)
        self._b = b = Builder.before(main.body.last)
        b.loc = None
        self._index = b.extract(b.built_in("GlobalInvocationId", types.vector(types.U32, 3)), 0)
        self.count_slot, elements = self._buffer("count", types.U32)
        with b.if_(b.ult(self._index, b.load(b.element(elements, 0)))):
            self._call(signature, callee)

    def _call(self, signature: FunctionSignature, callee: Function) -> None:
        b, pairs = self._b, zip(signature.parameters, callee.params, strict=True)
        operands = [self._argument(parameter, param.type) for parameter, param in pairs]
        returned = b.call(callee, *operands)
        values = [] if callee.type is types.VOID else [returned]
        for parameter, operand in zip(signature.parameters, operands, strict=True):
            values += [] if parameter.direction == "in" else [b.load(operand)]
        for result, value in zip(signature.results, values, strict=True):
            self._write(value, result.name)

    def _argument(self, parameter: FunctionParameter, passed_as: Type) -> Value:
        b, name, type = self._b, parameter.name, parameter.type
        value: Value | None = None
        if parameter.is_handle:
            slot = self._set, next(self._bindings), 0
            self.handle_slots.append(slot)
            place = {"DescriptorSet": slot[0], "Binding": slot[1]}
            handle = b.deref(b.variable(Mode.UniformConstant, type, name, **place))
            if handle.type is passed_as:
                return handle
            value = b.load(handle)
        elif parameter.direction != "out":
            value = self._read(type, name)
        if value is not None and not isinstance(passed_as, PointerType):
            return value
        local = b.deref(b.variable(Mode.Function, type, name))
        if value is not None:
            b.store(local, value)
        return local

    def _buffer(self, name: str, scalar: Type) -> tuple[Slot, Value]:
        binding, stored = next(self._bindings), types.U32 if scalar is types.BOOL else scalar
        variable = self._b.buffer(name, {"scalars": types.array(stored, 0)}, binding, self._set)
        return (self._set, binding, 0), self._b.member(variable, 0)

    def _places(self, field: ValueField, slots: list[Slot], varies: bool) -> Iterator[Value]:
        """Declare a field's buffer, and give the derefs of this element's scalars."""
        b, size = self._b, prod(field.shape)
        slot, scalars = self._buffer(field.path, field.scalar)
        slots.append(slot)
        start = b.imul(self._index, size) if varies else b.constant(types.U32, 0)
        return (b.element(scalars, b.iadd(start, n) if n else start) for n in range(size))

    def _read(self, type: Type, path: str) -> Value:
        if is_field(type):
            places = self._places(ValueField(path, type), self.argument_slots, next(self._varying))
            return self._gather(type, places)
        parts = [self._read(part, part_path) for part_path, part in parts_of(type, path)]
        return self._b.construct(*parts, type=type)

    def _gather(self, type: Type, places: Iterator[Value]) -> Value:
        b = self._b
        if type.components == 1:
            scalar = b.load(next(places))
            return b.ine(scalar, 0) if type is types.BOOL else scalar
        parts = [self._gather(type.element_type(n), places) for n in range(type.length)]
        return b.construct(*parts, type=type)

    def _write(self, value: Value, path: str) -> None:
        b, type = self._b, value.type
        if not is_field(type):
            for index, (part_path, _) in enumerate(parts_of(type, path)):
                self._write(b.extract(value, index), part_path)
            return
        places = self._places(ValueField(path, type), self.result_slots, True)
        for indices, place in zip(types.scalar_paths(type), places, strict=True):
            scalar = b.extract(value, *indices) if indices else value
            if scalar.type is types.BOOL:
                scalar = b.select(scalar, b.constant(types.U32, 1), b.constant(types.U32, 0))
            b.store(place, scalar)


def _keep_needed_initializers(main: Function, callee: Function) -> None:
    """`main` initialises every global. One that is never read may need what a caller lacks."""
    while True:
        eliminate_dead_code(main)
        stores = [(each, variable_of(each.operands[0])) for each in main.instructions_of(ops.STORE)]
        targets = {store.operands[0] for store, _ in stores}
        read = {
            instr.operands[0]
            for function in CallGraph(main.shader).reached_from([main, callee])
            for instr in function.instructions_of(ops.DEREF_VAR)
            if instr not in targets
        }
        dead = [s for s, target in stores if target and target.mode == Mode.Private]
        dead = [store for store in dead if variable_of(store.operands[0]) not in read]
        if not dead:
            return
        for store in dead:
            store.remove()


def _detach_from_stage(instr: Instr, name: str) -> None:
    """Sample at the first level, as there are no neighbours. Refuse all else that needs a stage."""
    need = _FRAGMENT_OPS.get(instr.op)
    variable = instr.operands[0] if instr.op is ops.DEREF_VAR else None
    if isinstance(variable, Variable) and variable.mode in _STAGE_MODES:
        need = f"uses the stage's {_STAGE_MODES[variable.mode]} '{variable.name}'"
    if need is not None:
        line = next(filter(None, map(source_line, [instr, *instr.users()])), "")
        raise UnsupportedError(f"{line}{name} {need}, so it runs only as part of a whole shader")
    if instr.op in _IMPLICIT_LEVEL:
        op, required = _IMPLICIT_LEVEL[instr.op]
        b, operands = Builder.replacing(instr), list(instr.operands)
        mask = instr.literals[0] if instr.literals else 0
        # A bias stands where the level does, and is added to level 0.
        if not mask & spv.ImageOperands.Bias:
            operands.insert(required, b.constant(types.F32, 0))
        mask = mask & ~spv.ImageOperands.Bias | spv.ImageOperands.Lod
        instr.replace_with(b.emit(op, instr.type, operands, (mask,)))


def _as_compute_entry(main: Function) -> EntryPoint:
    shader = main.shader
    for each in shader.declarations:
        # The source's `gl_WorkGroupSize` would override ours.
        each.decorations = decorations.without(each.decorations, spv.Decoration.BuiltIn)
    shader.variables = [each for each in shader.variables if each.mode not in _STAGE_MODES]
    main.name = "Python"  # As a call stack shows it.
    main.execution_modes = (Decoration(spv.ExecutionMode.LocalSize, (GROUP_SIZE, 1, 1)),)
    shader.entry_points = [EntryPoint(spv.ExecutionModel.GLCompute, main, "main", [])]
    return shader.entry_points[0]
