"""Scalars with Python's operators, so that a lowering reads as the formula that it emits.

An integer always has an unsigned type here, as in a kernel, and the `Number` knows how to read it.
A Python number beside a `Number` becomes a constant of its type.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import BOOL, BOOL_KIND, FLOAT_KIND, INT_KIND, Type
from shadir.ir.values import Value

Operand: TypeAlias = "Number | float"

F16: Final = types.floating(16)
F32: Final = types.floating(32)
F64: Final = types.floating(64)

_FRACTION_BITS: Final = {16: 10, 32: 23, 64: 52}
_CAPABILITIES: Final = {
    (INT_KIND, 8): spv.Capability.Int8,
    (INT_KIND, 16): spv.Capability.Int16,
    (INT_KIND, 64): spv.Capability.Int64,
    (FLOAT_KIND, 16): spv.Capability.Float16,
    (FLOAT_KIND, 64): spv.Capability.Float64,
}


def unsigned(width: int) -> Type:
    return types.integer(width, False)


def declare(shader: Shader, type: Type) -> None:
    """Add the capability that arithmetic on a type needs."""
    needed = _CAPABILITIES.get((type.scalar_kind, type.width))
    if needed is not None and needed not in shader.capabilities:
        shader.capabilities.append(needed)


class Number:
    """A boolean, an integer or a float."""

    __slots__ = ("builder", "is_signed", "type", "value")

    def __init__(self, builder: Builder, value: Value, is_signed: bool = False) -> None:
        if value.type.signed:
            value = builder.emit(ops.BITCAST, unsigned(value.type.width), [value])
        self.builder, self.value, self.type, self.is_signed = builder, value, value.type, is_signed

    @property
    def width(self) -> int:
        return self.type.width

    @property
    def is_float(self) -> bool:
        return self.type.kind == FLOAT_KIND

    @property
    def fraction_bits(self) -> int:
        return _FRACTION_BITS[self.width]

    @property
    def bias(self) -> int:
        """What a float of this width adds to its exponent."""
        return (1 << self.width - self.fraction_bits - 2) - 1

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    def like(self, other: Operand) -> Number:
        """A Python number as a constant of this type; a `Number` as it is."""
        if isinstance(other, Number):
            return other
        return Number(self.builder, self._operand(other), self.is_signed)

    def constant(self, type: Type, number: float) -> Number:
        return constant(self.builder, type, number)

    def _operand(self, other: Operand) -> Value:
        if isinstance(other, Number):
            return other.value
        if self.is_float:
            return self.builder.constants.real(self.type, other)
        return self.builder.constants.integer(self.type, int(other))

    def do(self, op: Op, *others: Operand, giving: Type | None = None) -> Number:
        type = giving or (BOOL if op.result_kind == BOOL_KIND else self.type)
        made = self.builder.emit(op, type, [self.value, *map(self._operand, others)])
        return Number(self.builder, made, self.is_signed)

    def _pick(self, if_float: Op, if_signed: Op, if_unsigned: Op) -> Op:
        return if_float if self.is_float else if_signed if self.is_signed else if_unsigned

    # Arithmetic.

    def __add__(self, other: Operand) -> Number:
        return self.do(ops.FADD if self.is_float else ops.IADD, other)

    def __sub__(self, other: Operand) -> Number:
        return self.do(ops.FSUB if self.is_float else ops.ISUB, other)

    def __mul__(self, other: Operand) -> Number:
        return self.do(ops.FMUL if self.is_float else ops.IMUL, other)

    def __truediv__(self, other: Operand) -> Number:
        """Integers round toward zero."""
        return self.do(self._pick(ops.FDIV, ops.SDIV, ops.UDIV), other)

    def __mod__(self, other: Operand) -> Number:
        """Of integers, with the sign of the left."""
        return self.do(ops.SREM if self.is_signed else ops.UMOD, other)

    def __radd__(self, other: float) -> Number:
        return self + other

    def __rmul__(self, other: float) -> Number:
        return self * other

    def __rsub__(self, other: float) -> Number:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Number:
        return self.like(other) / self

    def __neg__(self) -> Number:
        return self.do(ops.FNEG if self.is_float else ops.INEG)

    def __abs__(self) -> Number:
        if self.is_float:
            return self.do(ops.FABS)
        return self.do(ops.IABS) if self.is_signed else self

    def times_plus(self, factor: Operand, addend: Operand) -> Number:
        """With one rounding or two, as suits the machine."""
        return self.do(ops.FMA, factor, addend)

    def fused(self, factor: Operand, addend: Operand) -> Number:
        """`times_plus` with one rounding."""
        result = self.times_plus(factor, addend)
        result.value.flags |= flags.EXACT
        return result

    def sqrt(self) -> Number:
        return self.do(ops.SQRT)

    def floor(self) -> Number:
        return self.do(ops.FLOOR)

    def trunc(self) -> Number:
        return self.do(ops.TRUNC)

    def nearest(self) -> Number:
        return self.do(ops.ROUND_EVEN)

    def at_most(self, limit: Operand) -> Number:
        """NaN stays NaN, and is no limit."""
        if self.is_float:
            return where(self > limit, limit, self)
        return self.do(ops.SMIN if self.is_signed else ops.UMIN, limit)

    def at_least(self, limit: Operand) -> Number:
        if self.is_float:
            return where(self < limit, limit, self)
        return self.do(ops.SMAX if self.is_signed else ops.UMAX, limit)

    def clamp(self, low: Operand, high: Operand) -> Number:
        return self.at_least(low).at_most(high)

    # Bits and booleans.

    def __and__(self, other: Operand) -> Number:
        return self.do(ops.AND if self.type is BOOL else ops.IAND, other)

    def __or__(self, other: Operand) -> Number:
        return self.do(ops.OR if self.type is BOOL else ops.IOR, other)

    def __xor__(self, other: Operand) -> Number:
        return self.do(ops.BNE if self.type is BOOL else ops.IXOR, other)

    def __invert__(self) -> Number:
        return self.do(ops.NOT if self.type is BOOL else ops.INOT)

    def __lshift__(self, count: Operand) -> Number:
        return self.do(ops.SHL, count)

    def __rshift__(self, count: Operand) -> Number:
        return self.do(ops.SSHR if self.is_signed else ops.USHR, count)

    # Comparisons. All but `differs` are false for NaN.

    def __lt__(self, other: Operand) -> Number:
        return self.do(self._pick(ops.FLT, ops.SLT, ops.ULT), other)

    def __le__(self, other: Operand) -> Number:
        return self.do(self._pick(ops.FLE, ops.SLE, ops.ULE), other)

    def __gt__(self, other: Operand) -> Number:
        return self.do(self._pick(ops.FGT, ops.SGT, ops.UGT), other)

    def __ge__(self, other: Operand) -> Number:
        return self.do(self._pick(ops.FGE, ops.SGE, ops.UGE), other)

    def equals(self, other: Operand) -> Number:
        return self.do(ops.FEQ if self.is_float else ops.IEQ, other)

    def differs(self, other: Operand) -> Number:
        return self.do(ops.FUNE if self.is_float else ops.INE, other)

    def is_nan(self) -> Number:
        return self.do(ops.IS_NAN)

    def is_inf(self) -> Number:
        return self.do(ops.IS_INF)

    def is_finite(self) -> Number:
        return abs(self) < float("inf")

    def sign_bit(self) -> Number:
        return self.bits.signed < 0

    def __bool__(self) -> bool:
        raise TypeError("a Number has no value until the shader runs")

    # Other views and types.

    @property
    def signed(self) -> Number:
        return Number(self.builder, self.value, True)

    @property
    def bits(self) -> Number:
        """The same bits as an unsigned integer."""
        return Number(self.builder, self.cast(unsigned(self.width)))

    @property
    def real(self) -> Number:
        """The same bits as a float."""
        return Number(self.builder, self.cast(types.floating(self.width)))

    def cast(self, type: Type) -> Value:
        """The same bits as a value of any scalar type of this width."""
        if type is self.type:
            return self.value
        declare(self.builder.function.shader, type)
        return self.builder.emit(ops.BITCAST, type, [self.value])

    def to_float(self, type: Type = F32) -> Number:
        if type is self.type:
            return self
        declare(self.builder.function.shader, type)
        return self.do(self._pick(ops.F2F, ops.S2F, ops.U2F), giving=type)

    def to_integer(self, width: int = 32) -> Number:
        """An integer wraps. A float is cut toward zero, and is signed if its `Number` is."""
        type = unsigned(width)
        if type is self.type:
            return self
        declare(self.builder.function.shader, type)
        if self.type is BOOL:
            return where(self, self.constant(type, 1), 0)
        if self.is_float:
            return self.do(ops.F2S if self.is_signed else ops.F2U, giving=type)
        return self.do(ops.S2S if self.is_signed else ops.U2U, giving=type)

    def to_signed(self, width: int = 32) -> Number:
        return self.signed.to_integer(width)

    def as_value(self, type: Type) -> Value:
        """Converted to a scalar type."""
        if type.kind == FLOAT_KIND:
            return self.to_float(type).value
        return self.value if type is BOOL else self.to_integer(type.width).cast(type)

    def with_sign_of(self, other: Number) -> Number:
        return (abs(self).bits | other.bits & 1 << self.width - 1).real

    def times_sign_of(self, other: Number) -> Number:
        return (self.bits ^ other.bits & 1 << self.width - 1).real


def constant(builder: Builder, type: Type, number: float) -> Number:
    if type.kind == FLOAT_KIND:
        return Number(builder, builder.constants.real(type, number))
    plain = unsigned(type.width) if type.signed else type
    return Number(builder, builder.constants.integer(plain, int(number)), type.signed)


def where(condition: Number, if_true: Operand, if_false: Operand) -> Number:
    """At least one of the two choices is a `Number`."""
    model = if_true if isinstance(if_true, Number) else if_false
    assert isinstance(model, Number)
    chosen = model.builder.select(
        condition.value, model.like(if_true).value, model.like(if_false).value
    )
    return Number(model.builder, chosen, model.is_signed)


def when(
    condition: Number, compute: Callable[[], Sequence[Number]], otherwise: Sequence[Number] = ()
) -> list[Number]:
    """A real branch, for what has effects or is too dear to compute in vain."""
    builder = condition.builder
    branch, outside = builder.emit_if(condition.value), (builder.block, builder.cursor)
    builder.block, builder.cursor = branch.then, None
    builder.exit(branch.merge, [each.value for each in compute()])
    builder.block = branch.otherwise
    builder.exit(branch.merge, [each.value for each in otherwise])
    builder.block, builder.cursor = outside
    return [Number(builder, branch.merge.add_param(old.type), old.is_signed) for old in otherwise]


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """By Horner's rule. The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.times_plus(x, coefficient)
    return total


def numbers_of(builder: Builder, value: Value, is_signed: bool = False) -> list[Number]:
    """The components of a scalar or a vector."""
    count = value.type.components
    if count == 1:
        parts = [value]
    elif is_known(value):
        parts = [builder.constants.element(value, index) for index in range(count)]
    elif value.op is ops.CONSTRUCT and len(value.operands) == count:
        parts = value.operands
    else:
        parts = [builder.extract(value, index) for index in range(count)]
    return [Number(builder, part, is_signed) for part in parts]


def value_of(type: Type, numbers: Sequence[Number]) -> Value:
    """The scalar or vector of these components, each converted to its type."""
    parts = [number.as_value(type.scalar) for number in numbers]
    return parts[0] if type.components == 1 else numbers[0].builder.construct(*parts, type=type)
