"""Scalarization: split vector and matrix arithmetic, and block arguments (phis), into scalars.

The counterparts are NIR's `nir_lower_alu_to_scalar` and `nir_lower_phis_to_scalar`, and LLVM's
Scalarizer.

An op that acts on each component becomes one op a component, with the same flags. Products and
geometric functions become their definitions in the op table, which are those of the specification.
Shuffles and inserts only rename scalars, and so vanish.

Vectors remain where an instruction needs them whole: memory, textures, calls, packing, ballots and
ops that we do not model. A `construct` feeds those, and `extract` takes their results apart. Types
that the device can only store and convert are left alone, as SPIR-V cannot take them apart.
"""

from __future__ import annotations

from itertools import chain
from typing import Any, Final

from shadir.ir import compound, flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.control import Construct, Join, Param, joins_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number
from shadir.ir.instructions import Instr
from shadir.ir.op import BY_COMPONENT, PACKS
from shadir.ir.shader import Function
from shadir.ir.typecheck import UNDEFINED_COMPONENT
from shadir.ir.types import Member, StructType, Type, scalar_paths
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

# The scalars of a value; those of a matrix column by column.
Scalars = list[Value]

_SCALAR_KINDS: Final = types.BOOL_KIND | types.INT_KIND | types.FLOAT_KIND
_RENAMING: Final = ops.named("shuffle insert extract_dynamic insert_dynamic")


@PASSES.function_pass("lower-to-scalar", "Split arithmetic on vectors and matrices into scalars")
def lower_to_scalar(function: Function) -> bool:
    return _Scalarizer(function).run()


def _is_shaped(type: Type) -> bool:
    return bool(type.kind & (types.VECTOR_KIND | types.MATRIX_KIND))


def _has_shape(instr: Instr) -> bool:
    """Whether it takes or gives anything but scalars."""
    kinds = instr.type.kind
    for operand in instr.operands:
        kinds |= operand.type.kind
    return bool(kinds & ~_SCALAR_KINDS)


class _Scalarizer:
    def __init__(self, function: Function) -> None:
        self._function, self._builder = function, Builder(function)
        self._constants = function.shader.constants
        self._scalars: dict[Value, Scalars] = {}
        # What may turn out to be of no use.
        self._spare: list[Instr] = []
        self._changed = False

    def run(self) -> bool:
        for construct in self._function.constructs():
            for join in joins_of(construct):
                self._split_params(join)
        for instr in self._function.instructions():
            if _has_shape(instr) and not isinstance(instr, Construct) and self._may_split(instr):
                self._builder.move_to_replace(instr)
                if (value := self._lower(instr)) is not None:
                    self._spare += [each for each in instr.operands if isinstance(each, Instr)]
                    instr.replace_with(value)
                    self._changed = True
        self._sweep()
        return self._changed

    def _sweep(self) -> None:
        while self._spare:
            instr = self._spare.pop()
            if instr.op in (ops.CONSTRUCT, ops.EXTRACT) and not instr.use_count:
                self._spare += [each for each in instr.operands if isinstance(each, Instr)]
                instr.remove()

    def _may_split(self, instr: Instr) -> bool:
        if instr.flags & flags.PINNED or instr.decorations:
            return False
        shader = self._function.shader
        return all(shader.can_compute(value.type) for value in (instr, *instr.operands))

    def _split_params(self, join: Join) -> None:
        shaped = [each for each in join.params if _is_shaped(each.type) and self._may_split(each)]
        for param in shaped:
            scalars: Scalars = [self._split_param(param, at) for at in scalar_paths(param.type)]
            self._builder.move_to_join(join)
            param.replace_uses(self._gather(param.type, scalars))
            self._changed = True
        if shaped:
            join.remove_params(shaped)

    def _split_param(self, param: Param, path: tuple[int, ...]) -> Param:
        join, builder = param.join, self._builder
        assert join is not None
        initial = [builder.move_before(join.owner).extract(each, *path) for each in param.operands]
        scalar = join.add_param(param.type.scalar, *initial)
        scalar.flags = param.flags
        for exit in join.exits:
            exit.add_arg(builder.move_before(exit).extract(exit.operands[param.index], *path))
        return scalar

    def _gather(self, type: Type, scalars: Scalars) -> Value:
        if not _is_shaped(type):
            return scalars[0]
        part = type.element_type(0)
        size = part.components
        parts = [self._gather(part, scalars[n * size : (n + 1) * size]) for n in range(type.length)]
        whole = self._builder.construct(*parts, type=type)
        self._scalars[whole] = scalars
        self._spare.append(whole)
        return whole

    def _scalars_of(self, value: Value) -> Scalars:
        if not _is_shaped(value.type):
            return [value]
        if value in self._scalars:
            return [each.latest() for each in self._scalars[value]]
        if is_known(value):
            parts = [self._constants.element(value, n) for n in range(value.type.length)]
        elif value.op is ops.CONSTRUCT:
            parts = value.operands
        else:
            return self._take_apart(value)
        return [scalar for part in parts for scalar in self._scalars_of(part)]

    def _numbers_of(self, value: Value) -> list[Any]:
        """As the definition of a compound op takes an operand."""
        numbers = [Number(self._builder, each) for each in self._scalars_of(value)]
        if value.type.kind != types.MATRIX_KIND:
            return numbers
        return [numbers[_span(value.type, (n,))] for n in range(value.type.length)]

    def _take_apart(self, value: Value) -> Scalars:
        """Where a value is made, so that all its users can share the scalars."""
        builder = Builder(self._function).at_start(self._function.body)
        if isinstance(value, Param) and value.join is not None:
            builder.move_to_join(value.join)
        elif isinstance(value, Instr) and not isinstance(value, Param):
            builder.move_after(value)
        builder.flags = value.flags
        made = [builder.extract(value, *path) for path in scalar_paths(value.type)]
        self._spare += made
        self._scalars[value] = [*made]
        return [*made]

    def _lower(self, instr: Instr) -> Value | None:
        op, type, operands = instr.op, instr.type, instr.operands
        if op is ops.EXTRACT:
            return self._extract(instr)
        if type.kind == types.STRUCT_KIND and op.definition and _is_shaped(operands[0].type):
            return self._pair(instr)
        if op is ops.GROUP_ALL_EQUAL and _is_shaped(operands[1].type):
            votes = self._by_component(instr, type, operands[1].type.components)
            return compound.all_of([Number(self._builder, each) for each in votes])[0].value
        if op.definition is not None and not op.traits & (BY_COMPONENT | PACKS):
            parts = op.definition(*map(self._numbers_of, operands))
            numbers = chain(*parts) if type.kind == types.MATRIX_KIND else parts
            scalars = [each.as_value(type.scalar) for each in numbers]
        elif op in _RENAMING and _is_shaped(operands[op is ops.INSERT].type):
            scalars = self._rename(instr)
        elif _is_shaped(type) and _acts_by_component(instr):
            scalars = self._by_component(instr, type.scalar, len(scalar_paths(type)))
        else:
            return None
        return self._gather(type, scalars)

    def _by_component(self, instr: Instr, type: Type, count: int) -> Scalars:
        columns = [self._scalars_of(operand) for operand in instr.operands]
        made: Scalars = []
        for index in range(count):
            operands = [column[index % len(column)] for column in columns]
            made.append(self._builder.emit(instr.op, type, operands, instr.literals))
            made[-1].flags = instr.flags
        return made

    def _pair(self, instr: Instr) -> Value:
        halves = [instr.type.element_type(half) for half in (0, 1)]
        pair = StructType().define([Member(half.scalar) for half in halves])
        pairs = self._by_component(instr, pair, halves[0].components)
        parts = [
            self._gather(type, [self._builder.extract(each, half) for each in pairs])
            for half, type in enumerate(halves)
        ]
        return self._builder.construct(*parts, type=instr.type)

    def _extract(self, instr: Instr) -> Value | None:
        whole, path = instr.operands[0], instr.literals
        if whole.op is not ops.CONSTRUCT and not is_known(whole):
            return None
        if _is_shaped(whole.type):
            return self._gather(instr.type, self._scalars_of(whole)[_span(whole.type, path)])
        if len(path) > 1 or whole.op is not ops.CONSTRUCT:
            return None
        return whole.operands[path[0]]

    def _rename(self, instr: Instr) -> Scalars:
        op, columns = instr.op, [self._scalars_of(operand) for operand in instr.operands]
        if op is ops.SHUFFLE:
            both, undefined = columns[0] + columns[1], self._constants.undef(instr.type.scalar)
            return [undefined if n == UNDEFINED_COMPONENT else both[n] for n in instr.literals]
        if op is ops.INSERT:
            columns[1][_span(instr.type, instr.literals)] = columns[0]
            return columns[1]
        vector, index = columns[0], instr.operands[-1]
        if op is ops.INSERT_DYNAMIC:
            return [self._pick(index, n, columns[1][0], old) for n, old in enumerate(vector)]
        chosen = vector[0]
        for component, scalar in enumerate(vector[1:], 1):
            chosen = self._pick(index, component, scalar, chosen)
        return [chosen]

    def _pick(self, index: Value, component: int, if_so: Value, if_not: Value) -> Value:
        if isinstance(index, Constant):
            return if_so if index.bits == component else if_not
        return self._builder.select(self._builder.ieq(index, component), if_so, if_not)


def _acts_by_component(instr: Instr) -> bool:
    if instr.op is ops.BITCAST:
        return instr.operands[0].type.components == instr.type.components
    # A partitioned reduction ends in a ballot, which is no value to split.
    is_partitioned = len(instr.literals) > 2 and instr.operands[-1].type.components > 1
    return bool(instr.op.traits & BY_COMPONENT) and not is_partitioned


def _span(type: Type, path: tuple[int, ...]) -> slice:
    """Which scalars of a vector or matrix a path names."""
    size = type.element_type(0).components
    start = path[0] * size + sum(path[1:])
    return slice(start, start + (size if len(path) == 1 else 1))
