"""Integer and boolean expressions. None has an undefined result."""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.op import COMPONENTWISE, UNSIGNED_ONLY, Op
from shadir.ir.types import BOOL, U32, Type
from shadir.ir.values import Value
from shadir.verify.programs.scope import FunctionScope

_UNARY = (ops.INEG, ops.INOT, ops.IABS, ops.ISIGN)
_BINARY = (ops.IADD, ops.ISUB, ops.IMUL, ops.IAND, ops.IOR, ops.IXOR)
_EXTREMES = (ops.UMIN, ops.UMAX, ops.SMIN, ops.SMAX)
_SHIFTS = (ops.SHL, ops.USHR, ops.SSHR)
_DIVISIONS = (ops.UDIV, ops.UMOD, ops.SDIV, ops.SREM, ops.SMOD)
_CLAMPS = (ops.UCLAMP, ops.SCLAMP)
_BIT_SCANS = (ops.BIT_COUNT, ops.BIT_REVERSE, ops.FIND_LSB, ops.FIND_UMSB, ops.FIND_SMSB)
_BITFIELDS = (ops.BITFIELD_UEXTRACT, ops.BITFIELD_SEXTRACT, ops.BITFIELD_INSERT)
_RARE = _UNARY + _EXTREMES + _DIVISIONS + _CLAMPS + _BITFIELDS + _BIT_SCANS
ARITHMETIC = _BINARY * 4 + _SHIFTS * 2 + _RARE

_ORDERINGS = (ops.ULT, ops.ULE, ops.UGT, ops.UGE, ops.SLT, ops.SLE, ops.SGT, ops.SGE)
COMPARISONS = (ops.IEQ, ops.INE, ops.IEQ, *_ORDERINGS)
_LOGIC = (ops.AND, ops.OR, ops.BEQ, ops.BNE)


def arithmetic(scope: FunctionScope, type: Type) -> Value:
    op = scope.rng.pick(scope.program.arithmetic)
    if op in _DIVISIONS:
        return _divide(scope, op, type)
    if type.width == 32 and op in _BIT_SCANS:
        return scope.build.emit(op, type, [scope.value(type)])
    if type.width == 32 and op in _BITFIELDS:
        return _bitfield(scope, op, type)
    if op in _BIT_SCANS or op in _BITFIELDS:
        op = ops.IADD  # Vulkan has those for 32 bits only.
    operands = [scope.value(_either_sign(scope, type))]
    if op in _SHIFTS:
        operands.append(below(scope, type.width, types.vector(U32, type.components)))
    elif op in _CLAMPS:
        low = scope.rng.below(4)
        operands += [scope.number(type, low), scope.number(type, low + scope.rng.below(9))]
    elif op not in _UNARY:
        operands.append(_second_operand(scope, type, operands[0]))
    return scope.build.emit(op, type, operands)


def conversion(scope: FunctionScope, type: Type) -> Value:
    source = types.vector(scope.rng.pick(scope.pool.integers), type.components)
    if source.width != type.width:
        op = ops.S2S if type.signed or scope.rng.chance(50) else ops.U2U
        return scope.build.emit(op, type, [scope.value(source)])
    other = types.vector(types.integer(type.width, not type.signed), type.components)
    return scope.build.emit(ops.BITCAST, type, [scope.value(other)])


def comparison(scope: FunctionScope, type: Type) -> Value:
    compared = types.vector(scope.rng.pick(scope.pool.integers), type.components)
    left = scope.non_constant(compared)
    if scope.rng.chance(30):
        left = scope.keep(scope.build.iand(left, 1 + scope.rng.below(3)))
        right = scope.number(compared, scope.rng.below(3))
    else:
        right = _second_operand(scope, compared, left)
    operands = [right, left] if scope.rng.chance(20) else [left, right]
    return scope.build.emit(scope.rng.pick(scope.program.comparisons), type, operands)


def logic(scope: FunctionScope, type: Type) -> Value:
    rng = scope.rng
    if rng.chance(30):
        return scope.build.alu(ops.NOT, scope.value(type))
    if type is BOOL and rng.chance(15):
        flags = scope.fresh(types.vector(BOOL, 2 + rng.below(2)))
        return scope.build.emit(rng.pick((ops.ANY, ops.EVERY)), BOOL, [flags])
    return scope.build.alu(rng.pick(_LOGIC), scope.value(type), scope.value(type))


def below(scope: FunctionScope, limit: int, type: Type = U32) -> Value:
    """A number that is at least 0 and less than the limit."""
    rng = scope.rng
    if not rng.chance(45):
        return scope.number(type, rng.below(limit))
    limits = scope.limits
    known = [each for each in scope.visible if each in limits and limits[each] <= limit]
    if known and type is U32 and rng.chance(65):
        return rng.pick(known)
    op = rng.pick((ops.IAND, ops.UMOD, ops.UMIN))
    bound = scope.number(type, limit if op is ops.UMOD else limit - 1)
    bounded = scope.keep(scope.build.alu(op, scope.non_constant(type), bound))
    if type is U32:
        limits[bounded] = limit
    return bounded


def _either_sign(scope: FunctionScope, type: Type) -> Type:
    """SPIR-V lets the signedness of an operand differ from that of the result."""
    if not scope.rng.chance(12):
        return type
    return types.vector(types.integer(type.width, not type.signed), type.components)


def _second_operand(scope: FunctionScope, type: Type, first: Value) -> Value:
    """Often a constant, or something that the first operand was made from, as in `x + y - y`."""
    roll = scope.rng.below(100)
    if roll < 35:
        return scope.constant(_either_sign(scope, type))
    if roll < 55 and first.op.traits & COMPONENTWISE:
        relatives = [each for each in first.operands if each.type is type]
        return scope.rng.pick([first, *relatives, *relatives])
    return scope.value(_either_sign(scope, type))


def _divide(scope: FunctionScope, op: Op, type: Type) -> Value:
    build, rng = scope.build, scope.rng
    if op.traits & UNSIGNED_ONLY and type.signed:
        op = ops.SDIV
    dividend = scope.value(type)
    # Vulkan leaves the remainder of a negative operand undefined.
    if op is ops.SREM or op is ops.SMOD:
        dividend = build.alu(ops.USHR, dividend, scope.number(type, 1))
    if not rng.chance(30):
        divisors = (1, 2, 3, 4, 8, 5, 16) if op is not ops.SDIV else (1, 2, 3, 4, 8, -2, -3)
        return build.alu(op, dividend, scope.number(type, rng.pick(divisors)))
    return build.alu(op, dividend, build.ior(build.iand(scope.value(type), 15), 1))


def _bitfield(scope: FunctionScope, op: Op, type: Type) -> Value:
    operands = [scope.value(type) for _ in range(2 if op is ops.BITFIELD_INSERT else 1)]
    count = scope.rng.pick((8, 1, 0, 16, 32, 5))
    operands += [below(scope, 33 - count), scope.number(U32, count)]
    return scope.build.emit(op, type, operands)
