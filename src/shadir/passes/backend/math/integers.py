"""Functions of integers of any width, and of their bits."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.compound import high_product, limits
from shadir.ir.edit.numbers import Number
from shadir.ir.numeric import where
from shadir.passes.backend.math.library import Formula, Formulas


def _signed(formula: Formula) -> Formula:
    return lambda *operands: formula(*[each.signed for each in operands])


def _modulo(a: Number, b: Number) -> Number:
    rest = a % b
    return where(rest.differs(0) & (rest ^ b < 0), rest + b, rest)


def _highest_bit(a: Number) -> Number:
    return a.do(ops.FIND_UMSB)


def _end_of_range(a: Number) -> Number:
    """The lowest signed number if `a` is negative, and otherwise the highest."""
    return a >> a.width - 1 ^ limits(a.width, True)[1]


def add_saturating(a: Number, b: Number) -> Number:
    total = a + b
    if not a.is_signed:
        return where(total < a, -1, total)
    return where((total ^ a) & (total ^ b) < 0, _end_of_range(a), total)


def _subtract_saturating(a: Number, b: Number) -> Number:
    if not a.is_signed:
        return a.at_least(b) - b
    difference = a - b
    return where((a ^ b) & (difference ^ a) < 0, _end_of_range(a), difference)


def _multiply_add_saturating(a: Number, b: Number, c: Number) -> Number:
    low = a * b + c
    high = high_product(a, b) + (low.bits < c.bits).to_integer(a.width)
    if not a.is_signed:
        return where(high.equals(0), low, -1)
    high = high + (c >> a.width - 1)
    return where(high.equals(low >> a.width - 1), low, _end_of_range(high))


def _rotate(a: Number, count: Number) -> Number:
    return a << (count & a.width - 1) | a >> (-count & a.width - 1)


def _upsample(high: Number, low: Number) -> Number:
    return high.to_integer(2 * high.width) << high.width | low.bits.to_integer(2 * high.width)


def _multiply_24(a: Number, b: Number) -> Number:
    return (a << 8 >> 8) * (b << 8 >> 8)


def _select_bits(a: Number, b: Number, mask: Number) -> Number:
    chosen = a.bits & ~mask.bits | b.bits & mask.bits
    return chosen.real if a.is_float else chosen


SHADERS: Final[Formulas] = {"smod": _signed(_modulo)}

# Each of these is there twice, as `s_` and as `u_`.
_OF_EITHER_SIGN: Final[dict[str, Formula]] = {
    "abs": Number.__abs__,
    "abs_diff": lambda a, b: a.at_least(b) - a.at_most(b),
    "add_sat": add_saturating,
    "clamp": Number.clamp,
    "hadd": lambda a, b: (a & b) + ((a ^ b) >> 1),
    "mad24": lambda a, b, c: _multiply_24(a, b) + c,
    "mad_hi": lambda a, b, c: high_product(a, b) + c,
    "mad_sat": _multiply_add_saturating,
    "max": Number.at_least,
    "min": Number.at_most,
    "mul24": _multiply_24,
    "mul_hi": high_product,
    "rhadd": lambda a, b: (a | b) - ((a ^ b) >> 1),
    "sub_sat": _subtract_saturating,
    "upsample": _upsample,
}

KERNELS: Final[Formulas] = {
    **{"u_" + name: formula for name, formula in _OF_EITHER_SIGN.items()},
    **{"s_" + name: _signed(formula) for name, formula in _OF_EITHER_SIGN.items()},
    "bitselect": _select_bits,
    "clz": lambda a: a.width - 1 - _highest_bit(a),
    "ctz": lambda a: (~a & a - 1).do(ops.BIT_COUNT),
    "popcount": lambda a: a.do(ops.BIT_COUNT),
    "rotate": _rotate,
}
