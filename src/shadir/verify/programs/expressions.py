"""Random expressions of any type. Composites are made here; see `integers` and `floats` too."""

from __future__ import annotations

from collections.abc import Callable

from shadir.ir import ops, types
from shadir.ir.op import COMMUTES
from shadir.ir.types import BOOL, Type
from shadir.ir.values import Value
from shadir.verify.programs import floats, integers, memory
from shadir.verify.programs.scope import FunctionScope

# A generator returns None if it finds no suitable operands.
Generator = Callable[[FunctionScope, Type], Value | None]


def compute(scope: FunctionScope, type: Type) -> Value:
    generators = _BY_KIND[type.scalar_kind] if type.components else _AGGREGATES
    if type.components > 1 and scope.rng.chance(50):
        generators = _VECTORS
    value = scope.rng.pick(generators)(scope, type)
    return value or generators[0](scope, type) or scope.constant(type)


def _select(scope: FunctionScope, type: Type) -> Value | None:
    if not type.components:
        return None
    condition = scope.non_constant(types.vector(BOOL, type.components))
    return scope.build.select(condition, scope.value(type), scope.value(type))


def _repeat(scope: FunctionScope, type: Type) -> Value | None:
    """Repeat an earlier instruction or load, perhaps commuted, to exercise value numbering."""
    earlier = scope.existing(type)
    if earlier is None or not (earlier.op.pure or earlier.op is ops.LOAD):
        return None
    operands = earlier.operands.copy()
    if earlier.op.traits & COMMUTES and scope.rng.chance(50):
        operands[:2] = operands[1], operands[0]
    return scope.build.emit(earlier.op, type, operands, earlier.literals)


def _move(scope: FunctionScope, type: Type) -> Value:
    return scope.build.emit(ops.MOV, type, [scope.value(type)])


def _extract(scope: FunctionScope, type: Type) -> Value | None:
    holders = [each for each in scope.pool.composites if each is not type]
    holders = [each for each in holders if type in scope.program.parts_of(each)]
    if not holders:
        return None
    whole = scope.non_constant(scope.rng.pick(holders))
    if whole.type.components and scope.rng.chance(20):
        index = integers.below(scope, whole.type.length)
        return scope.build.emit(ops.EXTRACT_DYNAMIC, type, [whole, index])
    path = scope.rng.pick(scope.program.parts_of(whole.type)[type])
    if len(path) > 1 and scope.rng.chance(30):
        whole, path = scope.keep(scope.build.extract(whole, *path[:1])), path[1:]
    return scope.build.extract(whole, *path)


def _insert(scope: FunctionScope, type: Type) -> Value:
    whole = scope.value(type)
    if type.components and scope.rng.chance(20):
        operands = [whole, scope.value(type.scalar), integers.below(scope, type.length)]
        return scope.build.emit(ops.INSERT_DYNAMIC, type, operands)
    path: tuple[int, ...] = ()
    part = type
    while part.length and (not path or scope.rng.chance(50)):
        path += (scope.rng.below(part.length),)
        part = part.element_type(path[-1])
    return scope.build.insert(scope.value(part), whole, *path)


def _construct(scope: FunctionScope, type: Type) -> Value:
    parts: list[Value] = []
    filled = 0
    while filled < type.length:
        part = type.element_type(filled)
        if type.components > 2 and filled + 2 <= type.length and scope.rng.chance(25):
            part = types.vector(part, 2)
            filled += 1
        parts.append(scope.value(part))
        filled += 1
    return scope.build.construct(*parts, type=type)


def _fill(scope: FunctionScope, type: Type) -> Value:
    """Insert every element into an undefined value, in some order."""
    whole, start = scope.constants.undef(type), scope.rng.below(type.length)
    for step in range(type.length):
        index = (start + step) % type.length
        whole = scope.build.insert(scope.value(type.element_type(index)), whole, index)
    return whole


def _rebuild(scope: FunctionScope, type: Type) -> Value:
    """Take a value apart and put it together, most often as it was."""
    whole, parts = scope.non_constant(type), list[Value]()
    for index in range(type.length):
        if type.kind != types.STRUCT_KIND and scope.rng.chance(15):
            index = scope.rng.below(type.length)
        parts.append(scope.build.extract(whole, index))
    return scope.build.construct(*parts, type=type)


def _by_component(scope: FunctionScope, type: Type) -> Value | None:
    """Scalar operations that one vector operation could do, or nearly."""
    if type.scalar_kind != types.INT_KIND:
        return None
    build, rng = scope.build, scope.rng
    left, right = scope.non_constant(type), scope.value(type)
    op, parts = rng.pick((ops.IADD, ops.ISUB, ops.IMUL)), list[Value]()
    for index in range(type.length):
        other = rng.below(type.length) if rng.chance(15) else index
        operands = [build.extract(left, index), build.extract(right, other)]
        parts.append(build.alu(op, *(operands[::-1] if rng.chance(10) else operands)))
    return build.construct(*parts, type=type)


def _shuffle(scope: FunctionScope, type: Type) -> Value:
    rng = scope.rng
    first = scope.value(types.vector(type.scalar, 2 + rng.below(3)) if rng.chance(30) else type)
    second = scope.value(type) if rng.chance(50) else first
    count = first.type.length + second.type.length
    return scope.build.shuffle(first, second, *rng.several(range(count), type.length))


def _transpose(scope: FunctionScope, type: Type) -> Value | None:
    if type.kind != types.MATRIX_KIND:
        return None
    flipped = types.matrix(types.vector(type.scalar, type.length), type.element_type(0).length)
    return scope.build.emit(ops.TRANSPOSE, type, [scope.value(flipped)])


_ANY: list[Generator] = [*[memory.load] * 3, _extract, _extract, _select, _repeat]
_AGGREGATES: list[Generator] = [_construct, _insert, _insert, _rebuild, _transpose, _fill, *_ANY]
_VECTORS: list[Generator] = [_construct, _shuffle, _shuffle, _insert, _insert, _rebuild, _fill]
_VECTORS += [_by_component, _move, memory.load]
_TESTS: list[Generator] = [*[integers.comparison] * 7, *[floats.comparison] * 2]
_BY_KIND: dict[int, list[Generator]] = {
    types.INT_KIND: [*[integers.arithmetic] * 11, integers.conversion, floats.to_integer, *_ANY],
    types.FLOAT_KIND: [floats.from_integer, *[floats.arithmetic] * 4, *_ANY],
    types.BOOL_KIND: [*_TESTS, *[integers.logic] * 3, memory.load, _select, _repeat],
}
