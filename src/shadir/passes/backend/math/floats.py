"""Functions of floats of any width that take a few steps and no polynomial."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from shadir.ir import ops
from shadir.ir.compound import frexp, fsign, modf
from shadir.ir.edit.numbers import Number
from shadir.ir.numeric import F16, F64, where
from shadir.ir.types import I32
from shadir.passes.backend.math import library
from shadir.passes.backend.math.library import Formula, Formulas

_INT_MIN: Final = -(2**31)
_INT_MAX: Final = 2**31 - 1
# No float is further from 1 than this power of two.
_LONGEST_SHIFT: Final = 4096
_QUOTIENT_BITS: Final = 7


def is_odd(whole: Number) -> Number:
    half = whole * 0.5
    return half.floor() < half


def times_two_to(x: Number, exponent: Number) -> Number:
    """For `x` near 1. Two steps reach every denormal, and only the second rounds."""
    half = exponent >> 1
    for step in (half, exponent - half):
        x = x * ((step + x.bias).to_integer(x.width) << x.fraction_bits).real
    return x


def _ldexp(x: Number, n: Number) -> Number:
    fraction, exponent = frexp(x)
    shift = n.to_signed(max(n.width, 32)).clamp(-_LONGEST_SHIFT, _LONGEST_SHIFT).to_integer()
    limit = 2 * (x.bias - 2)
    return times_two_to(fraction, (exponent + shift).clamp(-limit, limit))


def _remainder(x: Number, y: Number, rounding: Callable[[Number], Number]) -> Number:
    """A quotient that was rounded up to a whole number leaves a rest of the wrong sign."""
    rest = (-y).times_plus(rounding(x / y), x)
    side = y if rounding is Number.floor else y.with_sign_of(x)
    return where(rest.times_sign_of(side) < 0, rest + side, rest)


def _smaller(a: Number, b: Number) -> Number:
    return where((b < a) | a.is_nan(), b, a)


def _larger(a: Number, b: Number) -> Number:
    return where((a < b) | a.is_nan(), b, a)


def _clamp(x: Number, low: Number, high: Number) -> Number:
    return _smaller(_larger(x, low), high)


def _quantize(x: Number) -> Number:
    return where(abs(x) < 2.0**-14, x * 0, x.to_float(F16).to_float(x.type))


def _rsqrt(x: Number) -> Number:
    """The op may be an estimate and a step of Newton's, which suits normal numbers alone."""
    is_denormal, half_shift = x < x.smallest_normal, x.fraction_bits // 2 + 1
    root = where(is_denormal, x * 4.0**half_shift, x).do(ops.RSQRT)
    root = where(is_denormal, root * 2.0**half_shift, root)
    # Zero and infinity differ in all the bits of their exponents, and in no others.
    edge = where(x >= 0, (x.bits ^ x.like(math.inf).bits).real, math.nan)
    return where((x > 0) & (x < math.inf), root, edge)


def _round_away(x: Number) -> Number:
    whole = x.trunc()
    return where(abs(x - whole) >= 0.5, whole + x.like(1).with_sign_of(x), whole)


def _fract(x: Number) -> tuple[Number, Number]:
    whole = x.floor()
    rest = (x - whole).at_most(1 - 2.0 ** -(x.fraction_bits + 1))
    return where(x.is_inf() | x.equals(0), x.like(0).with_sign_of(x), rest), whole


def _logb(x: Number) -> Number:
    exponent = (frexp(x)[1] - 1).to_float(x.type)
    return where(x.equals(0), -math.inf, where(x.is_finite(), exponent, abs(x)))


def _ilogb(x: Number) -> Number:
    return where(x.equals(0), _INT_MIN, where(x.is_finite(), frexp(x)[1] - 1, _INT_MAX))


def _by_magnitude(is_better: Formula, on_a_tie: Formula) -> Formula:
    def choose(x: Number, y: Number) -> Number:
        tie = on_a_tie(x, y)
        return where(is_better(abs(x), abs(y)), x, where(is_better(abs(y), abs(x)), y, tie))

    return choose


def _nan(code: Number) -> Number:
    quiet = code.real.like(math.nan)
    return (quiet.bits | code & (1 << quiet.fraction_bits) - 1).real


def next_toward(x: Number, upward: Number) -> Number:
    """The neighbour of a float. A zero must have the sign of the way to go."""
    return (x.bits + where(upward ^ x.sign_bit(), x.bits.like(1), -1)).real


def _nextafter(x: Number, y: Number) -> Number:
    stepped = next_toward(where(x.equals(0), x.with_sign_of(y), x), y > x)
    return where(x.is_nan() | y.is_nan(), x + y, where(x.equals(y), y, stepped))


def remquo(x: Number, y: Number, fmod: Formula, remainder: Formula) -> tuple[Number, Number]:
    """Taking off multiples of 128 divisors leaves the low bits of the quotient as they are."""
    divisor = abs(y).to_float(F64)
    near = fmod(abs(x), divisor * 2**_QUOTIENT_BITS)
    quotient = (near / divisor - remainder(near, divisor) / divisor).nearest()
    low_bits = where(quotient.is_nan(), 0, quotient).to_integer() & 2**_QUOTIENT_BITS - 1
    is_negative = x.sign_bit() ^ y.sign_bit()
    return remainder(x, y), where(is_negative, -low_bits, low_bits)


def lgamma_r(x: Number, lgamma: Formula) -> tuple[Number, Number]:
    whole = x.floor()
    sign = where((x < 0) & is_odd(whole), -1, x.constant(I32, 1))
    return lgamma(x), where((x <= 0) & x.equals(whole), 0, sign)


SHADERS: Final[Formulas] = {
    "ldexp": _ldexp,
    "frexp_store": frexp,
    "modf_store": modf,
    "round": Number.nearest,
    "frem": lambda x, y: _remainder(x, y, Number.trunc),
    "fmod": lambda x, y: _remainder(x, y, Number.floor),
    "quantize": _quantize,
    "OpFmaKHR": Number.fused,
    "OpIsFinite": Number.is_finite,
    "OpIsNormal": lambda x: x.is_finite() & (abs(x) >= x.smallest_normal),
    "OpSignBitSet": Number.sign_bit,
    "OpLessOrGreater": lambda x, y: x.do(ops.FNE, y),
    "OpOrdered": lambda x, y: ~(x.is_nan() | y.is_nan()),
    "OpUnordered": lambda x, y: x.is_nan() | y.is_nan(),
}

KERNELS: Final[Formulas] = {
    **{name: library.always(name) for name in ("erf", "erfc", "lgamma", "tgamma")},
    **{name: library.always(name) for name in ("fmod", "remainder")},
    "ceil": lambda x: x.do(ops.CEIL),
    "copysign": Number.with_sign_of,
    "divide": Number.__truediv__,
    "fabs": Number.__abs__,
    "fclamp": _clamp,
    "fdim": lambda x, y: where(x <= y, 0, x - y),
    "floor": Number.floor,
    "fma": Number.fused,
    "fmax": _larger,
    "fmax_common": Number.at_least,
    "fmin": _smaller,
    "fmin_common": Number.at_most,
    "fract": _fract,
    "ilogb": _ilogb,
    "ldexp": _ldexp,
    "lgamma_r": lambda x: lgamma_r(x, library.always("lgamma")),
    "logb": _logb,
    "mad": Number.times_plus,
    "maxmag": _by_magnitude(Number.__gt__, _larger),
    "minmag": _by_magnitude(Number.__lt__, _smaller),
    "mix": lambda x, y, a: (y - x).times_plus(a, x),
    "nan": _nan,
    "nextafter": _nextafter,
    "recip": lambda x: 1 / x,
    "remquo": lambda x, y: remquo(x, y, library.always("fmod"), library.always("remainder")),
    "rint": Number.nearest,
    "round": _round_away,
    "rsqrt": _rsqrt,
    "sign": lambda x: fsign(x, where(x.is_nan(), 0, x)),
    "sqrt": lambda x: where(x < 0, math.nan, x.sqrt()),
    "trunc": Number.trunc,
}
