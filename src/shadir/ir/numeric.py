"""Scalars with Python's operators, in which a formula over primitive ops is written once.

What a formula does depends on the subclass that it is given: it emits IR (`Number`, for lowering),
computes a constant (`Evaluated`, for folding) or builds a term for z3 (`Symbolic`, for proofs).

An integer always has an unsigned type here, as in OpenCL's SPIR-V, and `is_signed` says how to
read it. A Python number beside a `Numeric` becomes a constant of its type.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Final, Self, TypeVar

from shadir.ir import types
from shadir.ir.types import BOOL, F32, FLOAT_KIND, Type

F16: Final = types.floating(16)
F64: Final = types.floating(64)

_FRACTION_BITS: Final = {16: 10, 32: 23, 64: 52}


def unsigned(width: int) -> Type:
    return types.integer(width, False)


class Numeric:
    """A boolean, an integer or a float. A subclass defines the first three methods."""

    __slots__ = ("is_signed", "type")
    is_signed: bool
    type: Type

    def primitive(self, name: str, type: Type, operands: list[Self]) -> Self:
        """The result of a primitive op, read with the sign of this."""
        raise NotImplementedError

    def constant(self, type: Type, number: float, is_signed: bool = False) -> Self:
        raise NotImplementedError

    def read_as(self, is_signed: bool) -> Self:
        raise NotImplementedError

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

    def like(self, other: Self | float) -> Self:
        """A Python number as a constant of this type; anything else as it is."""
        if isinstance(other, Numeric):
            return other
        return self.constant(self.type, other, self.is_signed)

    def apply(self, name: str, *others: Self | float, giving: Type | None = None) -> Self:
        """A primitive op, by its name in the table, with this as its first operand."""
        return self.primitive(name, giving or self.type, [self, *map(self.like, others)])

    def _pick(self, if_float: str, if_signed: str, if_unsigned: str) -> str:
        return if_float if self.is_float else if_signed if self.is_signed else if_unsigned

    # Arithmetic.

    def __add__(self, other: Self | float) -> Self:
        return self.apply("fadd" if self.is_float else "iadd", other)

    def __sub__(self, other: Self | float) -> Self:
        return self.apply("fsub" if self.is_float else "isub", other)

    def __mul__(self, other: Self | float) -> Self:
        return self.apply("fmul" if self.is_float else "imul", other)

    def __truediv__(self, other: Self | float) -> Self:
        """Integers round toward zero."""
        return self.apply(self._pick("fdiv", "sdiv", "udiv"), other)

    def __mod__(self, other: Self | float) -> Self:
        """Of integers, with the sign of the left."""
        return self.apply("srem" if self.is_signed else "umod", other)

    def __radd__(self, other: float) -> Self:
        return self + other

    def __rmul__(self, other: float) -> Self:
        return self * other

    def __rsub__(self, other: float) -> Self:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Self:
        return self.like(other) / self

    def __neg__(self) -> Self:
        return self.apply("fneg" if self.is_float else "ineg")

    def __abs__(self) -> Self:
        if self.is_float:
            return self.apply("fabs")
        return self.apply("iabs") if self.is_signed else self

    def times_plus(self, factor: Self | float, addend: Self | float) -> Self:
        """With one rounding or two, as suits the machine."""
        return self.apply("fma", factor, addend)

    def plus(self, others: Sequence[Self]) -> Self:
        """A sum whose order the device may choose."""
        return reduce(lambda total, term: total + term, others, self)

    def sqrt(self) -> Self:
        return self.apply("sqrt")

    def floor(self) -> Self:
        return self.apply("floor")

    def trunc(self) -> Self:
        return self.apply("trunc")

    def nearest(self) -> Self:
        return self.apply("round_even")

    def rounded(self) -> Self:
        """As `nearest`, but the device chooses which way a half goes."""
        return self.apply("round")

    def at_most(self, limit: Self | float) -> Self:
        """NaN stays NaN, and is no limit."""
        if self.is_float:
            return where(self > limit, limit, self)
        return self.apply("smin" if self.is_signed else "umin", limit)

    def at_least(self, limit: Self | float) -> Self:
        if self.is_float:
            return where(self < limit, limit, self)
        return self.apply("smax" if self.is_signed else "umax", limit)

    def clamp(self, low: Self | float, high: Self | float) -> Self:
        return self.at_least(low).at_most(high)

    # Bits and booleans.

    def __and__(self, other: Self | float) -> Self:
        return self.apply("and" if self.type is BOOL else "iand", other)

    def __or__(self, other: Self | float) -> Self:
        return self.apply("or" if self.type is BOOL else "ior", other)

    def __xor__(self, other: Self | float) -> Self:
        return self.apply("bne" if self.type is BOOL else "ixor", other)

    def __invert__(self) -> Self:
        return self.apply("not" if self.type is BOOL else "inot")

    def __lshift__(self, count: Self | float) -> Self:
        return self.apply("shl", count)

    def __rshift__(self, count: Self | float) -> Self:
        return self.apply("sshr" if self.is_signed else "ushr", count)

    # Comparisons. All but `differs` are false for NaN.

    def __lt__(self, other: Self | float) -> Self:
        return self.apply(self._pick("flt", "slt", "ult"), other, giving=BOOL)

    def __le__(self, other: Self | float) -> Self:
        return self.apply(self._pick("fle", "sle", "ule"), other, giving=BOOL)

    def __gt__(self, other: Self | float) -> Self:
        return self.apply(self._pick("fgt", "sgt", "ugt"), other, giving=BOOL)

    def __ge__(self, other: Self | float) -> Self:
        return self.apply(self._pick("fge", "sge", "uge"), other, giving=BOOL)

    def equals(self, other: Self | float) -> Self:
        return self.apply("feq" if self.is_float else "ieq", other, giving=BOOL)

    def differs(self, other: Self | float) -> Self:
        return self.apply("fune" if self.is_float else "ine", other, giving=BOOL)

    def is_nan(self) -> Self:
        return self.apply("is_nan", giving=BOOL)

    def is_inf(self) -> Self:
        return self.apply("is_inf", giving=BOOL)

    def is_finite(self) -> Self:
        return self.apply("fabs") < float("inf")

    def sign_bit(self) -> Self:
        return self.bits.signed < 0

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a value; use `where`")

    # Other views and types.

    @property
    def signed(self) -> Self:
        return self.read_as(is_signed=True)

    @property
    def bits(self) -> Self:
        """The same bits as an unsigned integer."""
        return self._cast(unsigned(self.width))

    @property
    def real(self) -> Self:
        """The same bits as a float."""
        return self._cast(types.floating(self.width))

    def _cast(self, type: Type) -> Self:
        same = self if type is self.type else self.apply("bitcast", giving=type)
        return same.read_as(is_signed=False)

    def to_float(self, type: Type = F32) -> Self:
        if type is self.type:
            return self
        return self.apply(self._pick("f2f", "s2f", "u2f"), giving=type)

    def to_integer(self, width: int = 32) -> Self:
        """An integer wraps. A float is cut toward zero, and is signed if it is read so."""
        type = unsigned(width)
        if type is self.type:
            return self
        if self.type is BOOL:
            return where(self, self.constant(type, 1), 0)
        if self.is_float:
            return self.apply("f2s" if self.is_signed else "f2u", giving=type)
        return self.apply("s2s" if self.is_signed else "u2u", giving=type)

    def to_signed(self, width: int = 32) -> Self:
        return self.signed.to_integer(width)

    def with_sign_of(self, other: Self) -> Self:
        return (self.apply("fabs").bits | other.bits & 1 << self.width - 1).real

    def times_sign_of(self, other: Self) -> Self:
        return (self.bits ^ other.bits & 1 << self.width - 1).real


T = TypeVar("T", bound=Numeric)


def where(condition: T, if_true: T | float, if_false: T | float) -> T:
    """At most one of the two choices is a Python number."""
    model = if_true if isinstance(if_true, Numeric) else if_false
    assert isinstance(model, Numeric)
    return model.primitive("select", model.type, [condition, *map(model.like, (if_true, if_false))])
