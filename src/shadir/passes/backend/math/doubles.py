"""The elementary functions of doubles, for a GPU, which has no C library.

Each is as precise as OpenCL asks. Arguments are reduced in double-double arithmetic, until a Taylor
series serves.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Final

from shadir.ir.edit.numbers import Number, Operand, polynomial
from shadir.ir.numeric import where
from shadir.passes.backend.math.double_double import DoubleDouble, exact_product, exact_sum
from shadir.passes.backend.math.exponentials import signed_power, split_exponent, with_log_edges
from shadir.passes.backend.math.floats import times_two_to
from shadir.passes.backend.math.library import Formulas
from shadir.passes.backend.math.trigonometry import atan2

# Each is a double, and what that leaves out.
_LN_2: Final = (math.log(2), 2.3190468138462996e-17)
_LOG2_E: Final = (1.4426950408889634, 2.0355273740931033e-17)
_LOG10_E: Final = (0.4342944819032518, 1.098319650216765e-17)
_HALF_PI: Final = (math.pi / 2, 6.123233995736766e-17)
_THIRD: Final = (1 / 3, 2.0**-54 / 3)

# Each series lacks the first terms, which are added with more care.
_EXP: Final = tuple(1 / math.factorial(n) for n in range(2, 14))
_ATANH: Final = tuple(1 / n for n in range(5, 27, 2))
_SIN: Final = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_COS: Final = tuple((-1) ** n / math.factorial(2 * n) for n in range(1, 9))
_ATAN: Final = tuple((-1) ** n / (2 * n + 1) for n in range(1, 21))

# Past this, either way, an exponential is zero or infinite.
_FARTHEST: Final = 1100
# From here on, `x + 1` is `x`; and below its reciprocal, `1 + x` is 1.
_HUGE: Final = 2.0**60
# The bits in a digit of 2/π, the digits that one reduction takes, and the most that it skips.
_DIGIT: Final = 48
_WINDOW: Final = 5
_MOST_SKIPPED: Final = 20


def _unless_tiny(x: Number, value: Number) -> Number:
    """For the functions that start out as the identity."""
    return where(abs(x) < 1 / _HUGE, x, value)


# Exponentials.


def _split_exp(x: Number, correction: Operand = 0) -> tuple[Number, Number]:
    """`n` and `rest` such that `exp(x + correction)` is `2**n * (1 + rest)`."""
    x = x.clamp(-_FARTHEST, _FARTHEST)
    whole = (x * _LOG2_E[0]).nearest()
    r = whole.fused(-_LN_2[0], x) + whole.fused(-_LN_2[1], correction)
    return whole.to_signed(), polynomial(r, _EXP).times_plus(r * r, r)


def _exp(x: Number, correction: Operand = 0, halvings: int = 0) -> Number:
    n, rest = _split_exp(x, correction)
    return times_two_to(rest + 1, n - halvings)


def _exp2(x: Number) -> Number:
    natural = DoubleDouble(x.clamp(-_FARTHEST, _FARTHEST))
    natural = natural * natural.like(_LN_2)
    return _exp(natural.high, natural.low)


def _expm1(x: Number) -> Number:
    n, rest = _split_exp(x)
    half = times_two_to(x.like(1), n - 1)
    return where(half.is_inf(), half, _unless_tiny(x, rest.times_plus(half, half - 0.5) * 2))


def _sinh(x: Number) -> Number:
    less_one, half = _expm1(abs(x)), _exp(abs(x), halvings=1)
    small = (less_one + less_one / (less_one + 1)) * 0.5
    return _unless_tiny(x, where(abs(x) < 2, small, half - 0.25 / half).times_sign_of(x))


def _cosh(x: Number) -> Number:
    half = _exp(abs(x), halvings=1)
    return half + 0.25 / half


def _tanh(x: Number) -> Number:
    less_one = _expm1(abs(x).at_most(20) * 2)
    return (less_one / (less_one + 2)).times_sign_of(x)


# Logarithms and powers.


def _wide_log(x: Number) -> DoubleDouble:
    """Of a positive, finite number: `e * log(2) + 2 * atanh(f / (f + 2))`."""
    is_denormal = x < x.smallest_normal
    e, f = split_exponent(where(is_denormal, x * _HUGE, x))
    e = where(is_denormal, e - math.log2(_HUGE), e)
    divisor = exact_sum(f, 2)
    quotient = f / divisor.high
    remainder = (-quotient).fused(divisor.low, (-quotient).fused(divisor.high, f))
    s = DoubleDouble(quotient, remainder / divisor.high)
    square = s * s
    series = s.like(_THIRD) + DoubleDouble(square.high * polynomial(square.high, _ATANH))
    half = s + s * square * series
    return DoubleDouble(e) * s.like(_LN_2) + DoubleDouble(half.high * 2, half.low * 2)


def _log(x: Number, factor: tuple[float, float] | None = None) -> Number:
    natural = _wide_log(x)
    return with_log_edges(x, (natural if factor is None else natural * natural.like(factor)).high)


def _log1p(x: Number) -> Number:
    total = exact_sum(x, 1)
    natural = _wide_log(total.high) + DoubleDouble(total.low / total.high)
    return _unless_tiny(x, with_log_edges(total.high, natural.high))


def _log_of_sum(x: Number, sum_less_one: Number) -> Number:
    """The logarithm of a sum that nears `2 * x`, and may overflow on the way."""
    is_huge = x > _HUGE
    return _log1p(where(is_huge, x, sum_less_one)) + where(is_huge, x.like(_LN_2[0]), 0)


def _asinh(x: Number) -> Number:
    a = abs(x)
    return _log_of_sum(a, a + a * a / (1 + a.times_plus(a, 1).sqrt())).times_sign_of(x)


def _acosh(x: Number) -> Number:
    return where(x < 1, math.nan, _log_of_sum(x, x - 1 + ((x - 1) * (x + 1)).sqrt()))


def _atanh(x: Number) -> Number:
    return (_log1p(2 * abs(x) / (1 - abs(x))) * 0.5).times_sign_of(x)


def _power(size: Number, exponent: DoubleDouble) -> Number:
    natural = _wide_log(size)
    rough, product = with_log_edges(size, natural.high) * exponent.high, natural * exponent
    is_near = abs(rough) < _FARTHEST
    return _exp(where(is_near, product.high, rough), where(is_near, product.low, 0))


# Circular functions.


@cache
def _digits_of_two_over_pi() -> list[int]:
    """By Machin's formula, in whole numbers."""
    count = _MOST_SKIPPED + _WINDOW
    bits = _DIGIT * (count + 1)

    def arccotangent(n: int) -> int:
        return sum((1 << bits) // (k * n**k) * (2 - k % 4) for k in range(1, bits // 2, 2))

    fraction = (2 << 2 * bits) // (16 * arccotangent(5) - 4 * arccotangent(239))
    return [(fraction >> bits - _DIGIT * (n + 1)) % (1 << _DIGIT) for n in range(count)]


def _quarter_turns(size: Number) -> tuple[Number, DoubleDouble]:
    """Payne and Hanek's reduction: the number of quarter turns modulo 4, and the angle left.

    The digits of 2/π that would only give whole turns are skipped.
    """
    digits = _digits_of_two_over_pi()
    window, scale = [size.like(0)] * _WINDOW, size.like(1)
    for skipped in range(_MOST_SKIPPED + 1):
        is_reached = size >= (2.0 ** (size.fraction_bits + 2 + _DIGIT * skipped) if skipped else 0)
        scale = where(is_reached, 2.0 ** (-_DIGIT * skipped), scale)
        window = [
            where(is_reached, digits[skipped + n] * 2.0 ** (-_DIGIT * (n + 1)), window[n])
            for n in range(_WINDOW)
        ]
    count, rest = size.like(0), DoubleDouble(size.like(0))
    for digit in window:
        product = exact_product(size * scale, digit)
        for part in (product.high, product.low):
            rest = rest + DoubleDouble((part * 0.25).nearest().fused(-4, part))
        whole = rest.high.nearest()
        count, rest = count + whole, exact_sum(rest.high - whole, rest.low)
    return count.to_signed(), rest * rest.like(_HALF_PI)


def _sin_and_cos(x: Number) -> tuple[Number, Number]:
    quadrant, angle = _quarter_turns(abs(x))
    r, square = angle.high, angle.high * angle.high
    sine = r + (polynomial(square, _SIN) * square).times_plus(r, angle.low)
    cosine = 1 + polynomial(square, _COS).times_plus(square, -r * angle.low)

    def wave(quadrant: Number) -> Number:
        size = where((quadrant & 1).equals(0), sine, cosine)
        return where((quadrant & 2).equals(0), size, -size)

    return _unless_tiny(x, wave(quadrant).times_sign_of(x)), wave(quadrant + 1)


def _tan(x: Number) -> Number:
    sine, cosine = _sin_and_cos(x)
    return sine / cosine


def _arctangent(slope: Number) -> Number:
    """Of a slope from 0 to 1. The steeper ones count back from the diagonal."""
    is_steep = slope > math.tan(math.pi / 8)
    t = where(is_steep, (slope - 1) / (slope + 1), slope)
    angle = (polynomial(t * t, _ATAN) * (t * t)).times_plus(t, t)
    return where(is_steep, angle + _HALF_PI[1] / 2 + _HALF_PI[0] / 2, angle)


def _other_side(x: Number) -> Number:
    """Of a right triangle whose hypotenuse is 1."""
    return where(abs(x) > 1, math.nan, (-x).fused(x, 1).sqrt())


# By their names in the C library.
FUNCTIONS: Final[Formulas] = {
    "exp": _exp,
    "exp2": _exp2,
    "expm1": _expm1,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "log": _log,
    "log2": lambda x: _log(x, _LOG2_E),
    "log10": lambda x: _log(x, _LOG10_E),
    "log1p": _log1p,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "pow": lambda x, y: signed_power(x, y, _power(abs(x), DoubleDouble(y))),
    "cbrt": lambda x: _power(abs(x), DoubleDouble(x).like(_THIRD)).times_sign_of(x),
    "sin": lambda x: _sin_and_cos(x)[0],
    "cos": lambda x: _sin_and_cos(x)[1],
    "tan": _tan,
    "asin": lambda x: atan2(x, _other_side(x), _arctangent),
    "acos": lambda x: atan2(_other_side(x), x, _arctangent),
    "atan": lambda x: atan2(x, x.like(1), _arctangent),
    "atan2": lambda y, x: atan2(y, x, _arctangent),
}
