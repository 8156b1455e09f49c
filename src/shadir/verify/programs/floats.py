"""Float expressions that every correct optimiser must leave with exactly the same value.

Under `--float exact` that is any expression. Otherwise rewrites may round differently, so the
floats in scope are kept *small*: multiples of 1/2 from -8 to 8. Two levels of sums and products of
those fit a float's 24 bits in whatever order they are done. Such a result is then compared,
converted, or made small again.
"""

from __future__ import annotations

from shadir.ir import flags, ops, types
from shadir.ir.op import ROUNDS, Op
from shadir.ir.types import F32, I32, Type
from shadir.ir.values import Value
from shadir.verify.programs.scope import FunctionScope

_UNARY = (ops.FNEG, ops.FABS, ops.FLOOR, ops.CEIL, ops.TRUNC, ops.ROUND_EVEN)
_BINARY = (ops.FADD, ops.FSUB, ops.FMUL, ops.NMIN, ops.NMAX)
_LINEAR = (ops.SCALE, ops.DOT, ops.MATRIX_TIMES_VECTOR, ops.VECTOR_TIMES_MATRIX)
ANY_OPS = _BINARY[:3] * 3 + _BINARY + _UNARY + _LINEAR + (ops.FDIV, ops.FNEG)
# These are undefined for NaN, or may round in more than one way.
SMALL_OPS = (*ANY_OPS, ops.FMIN, ops.FMAX, ops.FSIGN, ops.STEP, ops.FMA, ops.MIX, ops.FRACT)

_ORDERED = (ops.FLT, ops.FLE, ops.FGT, ops.FGE, ops.FEQ, ops.FNE)
_UNORDERED = (ops.FULT, ops.FULE, ops.FUGT, ops.FUGE, ops.FUEQ, ops.FUNE)
_SMALL_LIMIT = 8.0


def arithmetic(scope: FunctionScope, type: Type) -> Value:
    result = _tree(scope, type, 1 + scope.rng.below(2))
    if scope.program.shader.exact_floats:
        return result
    return scope.build.fclamp(scope.build.floor(result), -_SMALL_LIMIT, _SMALL_LIMIT)


def from_integer(scope: FunctionScope, type: Type) -> Value:
    source = types.vector(I32, type.components)
    number = scope.value(source)
    if not scope.program.shader.exact_floats:
        number = scope.build.iand(number, 7)
    return scope.build.emit(scope.rng.pick((ops.S2F, ops.U2F)), type, [number])


def to_integer(scope: FunctionScope, type: Type) -> Value:
    source = types.vector(F32, type.components)
    number = _tree(scope, source, scope.rng.below(3))
    if scope.program.shader.exact_floats or type.width < 32:
        number = scope.build.nclamp(number, -100.0, 100.0)
    return scope.build.emit(ops.F2S, type, [number])


def comparison(scope: FunctionScope, type: Type) -> Value:
    rng, compared = scope.rng, types.vector(F32, type.components)
    left = _tree(scope, compared, rng.below(2))
    if rng.chance(10):
        return scope.build.alu(rng.pick((ops.IS_NAN, ops.IS_INF)), left)
    op = rng.pick(_UNORDERED if rng.chance(35) else _ORDERED)
    return scope.build.alu(op, left, left if rng.chance(10) else scope.value(compared))


def _tree(scope: FunctionScope, type: Type, levels: int) -> Value:
    if not levels or not type.components:
        return scope.value(type)
    rng, op = scope.rng, scope.rng.pick(scope.program.float_arithmetic)
    operand_types = _linear_operands(scope, op, type) if op in _LINEAR else None
    if operand_types is None:
        op = ops.FMUL if op in _LINEAR else op
        operand_types = [type] * len(op.operand_kinds)
    operands = [_tree(scope, operand_types[0], levels - 1)]
    for each in operand_types[1:]:
        operands.append(_later_operand(scope, each, operands[0], levels - 1))
    if op is ops.FDIV and not scope.program.shader.exact_floats:
        operands[1] = scope.constants.real(type, rng.pick((1.0, 2.0, -1.0, 0.5, 4.0)))
    result = scope.build.emit(op, type, operands)
    if op.traits & ROUNDS and not op.extended_set and rng.chance(8):
        result.flags |= flags.EXACT
    return result


def _later_operand(scope: FunctionScope, type: Type, first: Value, levels: int) -> Value:
    roll = scope.rng.below(100)
    if roll < 30:
        return scope.constant(type)
    if roll < 45 and first.type is type:
        # The operands of a small value need not be small.
        inner = first.operands if levels else []
        return scope.rng.pick([first, *(each for each in inner if each.type is type)])
    return _tree(scope, type, levels if roll < 70 else 0)


def _linear_operands(scope: FunctionScope, op: Op, type: Type) -> list[Type] | None:
    length = type.components
    if op is ops.DOT:
        return [types.vector(F32, 2 + scope.rng.below(3))] * 2 if length == 1 else None
    if length == 1:
        return None
    if op is ops.SCALE:
        return [type, F32]
    other = types.vector(F32, 2)
    if op is ops.MATRIX_TIMES_VECTOR:
        return [types.matrix(type, 2), other]
    return [other, types.matrix(other, length)]
