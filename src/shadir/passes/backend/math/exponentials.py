"""Exponentials, logarithms, powers and hyperbolic functions of 32-bit floats.

Each splits its argument into a power of two, which the exponent's bits take care of, and a rest so
small that a short polynomial serves. Those named `quick_` are as precise as Vulkan asks, and flush
denormals. The others are as precise as OpenCL asks.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir.edit.numbers import Number, polynomial
from shadir.ir.numeric import F64, where
from shadir.ir.types import F32
from shadir.passes.backend.math import coefficients, library
from shadir.passes.backend.math.floats import is_odd, times_two_to
from shadir.passes.backend.math.library import Formula

_LN_2: Final = math.log(2)
_LOG2_E: Final = 1 / _LN_2
# Added to a small whole number, this leaves the number in the low bits of the sum.
_SHIFTER: Final = 1.5 * 2**23
_SHIFTER_BITS: Final = 0x4B400000
# Past this power of two, either way, every result is zero or infinite.
_FARTHEST: Final = 160


def quick_exp2(x: Number) -> Number:
    x = x.clamp(-127, 128)
    whole = x.floor()
    scale = ((whole + (_SHIFTER + 127)).bits << 23).real
    return polynomial(x - whole, coefficients.EXP2) * scale


def quick_exp(x: Number) -> Number:
    return quick_exp2(x * _LOG2_E)


def split_exponent(x: Number) -> tuple[Number, Number]:
    """`e` and `f` such that a normal `x` is `2**e * (1 + f)`, with `1 + f` within √2 of 1."""
    bits = x.bits
    exponent = (bits - x.like(math.sqrt(0.5)).bits).signed >> x.fraction_bits
    rest = (bits - (exponent << x.fraction_bits)).real
    return exponent.to_integer().to_float(x.type), rest - 1


def quick_log2(x: Number) -> Number:
    e, f = split_exponent(x)
    found = polynomial(f, coefficients.LOG2).times_plus(f, e)
    return where(x < math.inf, where(x < x.smallest_normal, -math.inf, found), x)


def quick_log(x: Number) -> Number:
    return quick_log2(x) * _LN_2


def quick_pow(x: Number, y: Number) -> Number:
    return quick_exp2(y * quick_log2(x))


def _quick_cosh_or_sinh(x: Number, sign: int) -> Number:
    half = quick_exp2(abs(x).times_plus(_LOG2_E, -1))
    return half + sign / 4 / half


def _near_zero(x: Number, cubic: float, otherwise: Number) -> Number:
    """An odd function's series, where its closed form would cancel."""
    return where(abs(x) < 1 / 32, (x * x * cubic).times_plus(x, x), otherwise.times_sign_of(x))


def _quick_tanh(x: Number) -> Number:
    return _near_zero(x, -1 / 3, 1 - 2 / (quick_exp2(abs(x) * (2 * _LOG2_E)) + 1))


def _quick_log_with_root(x: Number, addend: int) -> Number:
    """`log(x + sqrt(x**2 + addend))`, also where the square overflows."""
    root = where(x < 2.0**60, x.times_plus(x, addend).sqrt(), x)
    return (quick_log2(x.times_plus(0.5, root * 0.5)) + 1) * _LN_2


def _quick_atanh(x: Number) -> Number:
    return _near_zero(x, 1 / 3, quick_log2((1 + abs(x)) / (1 - abs(x))) * (_LN_2 / 2))


class _Growth:
    """A power as `2**whole * (1 + rest)`."""

    def __init__(self, whole: Number, natural_rest: Number) -> None:
        r = natural_rest
        self.whole = ((whole + _SHIFTER).bits - _SHIFTER_BITS).signed
        self.rest = polynomial(r, coefficients.EXPM1).times_plus(r * r, r)

    def value(self) -> Number:
        return times_two_to(self.rest + 1, self.whole)

    def half(self) -> Number:
        """It may be finite where the value is not."""
        return times_two_to(self.rest + 1, self.whole - 1)

    def less_one(self) -> Number:
        half = ((self.whole.clamp(-30, 128) + 126) << 23).real
        return self.rest.times_plus(half, half - 0.5) * 2


def _growth(x: Number, base: float) -> _Growth:
    # A short head keeps its product with the whole number exact.
    step = math.log(2, base)
    head = round(step * 2**14) / 2**14
    x = x.clamp(-_FARTHEST * step, _FARTHEST * step)
    whole = (x * (1 / step)).nearest()
    rest = whole.times_plus(head - step, whole.times_plus(-head, x))
    return _Growth(whole, rest if base == math.e else rest * math.log(base))


def precise_exp2(x: Number) -> Number:
    """Of a float or a double, as a float."""
    x = x.clamp(-_FARTHEST, _FARTHEST)
    whole = x.nearest()
    return _Growth(whole.to_float(), ((x - whole) * _LN_2).to_float()).value()


def _unless_tiny(x: Number, value: Number) -> Number:
    """For the functions that start out as the identity."""
    return where(abs(x) < 2.0**-26, x, value)


def _expm1(x: Number) -> Number:
    return where(x > 89, math.inf, _unless_tiny(x, _growth(x, math.e).less_one()))


def _sinh(x: Number) -> Number:
    growth = _growth(abs(x), math.e)
    less_one, half = growth.less_one(), growth.half()
    small = (less_one + less_one / (less_one + 1)) * 0.5
    return _unless_tiny(x, where(abs(x) < 2, small, half - 0.25 / half).times_sign_of(x))


def _cosh(x: Number) -> Number:
    half = _growth(abs(x), math.e).half()
    return half + 0.25 / half


def _tanh(x: Number) -> Number:
    less_one = _growth(abs(x).at_most(10) * 2, math.e).less_one()
    return _unless_tiny(x, (less_one / (less_one + 2)).times_sign_of(x))


def with_log_edges(x: Number, logarithm: Number) -> Number:
    edge = where(x.equals(0), -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), logarithm, edge)


def _log(x: Number, base: float) -> Number:
    is_denormal = x < x.smallest_normal
    e, f = split_exponent(where(is_denormal, x * 2.0**23, x))
    e = where(is_denormal, e - 23, e)
    natural = polynomial(f, coefficients.LOG1P).times_plus(f * f, f)
    rest = natural if base == math.e else natural * (1 / math.log(base))
    return with_log_edges(x, e.times_plus(math.log(2, base), rest))


def _wide_log2(x: Number) -> Number:
    """A double, with the 30 good bits that a power needs."""
    x = x.to_float(F64)
    e, f = split_exponent(x)
    return with_log_edges(x, polynomial(f, coefficients.WIDE_LOG2).times_plus(f, e))


def _wide_log(x: Number) -> Number:
    return (_wide_log2(x) * _LN_2).to_float(F32)


def _asinh(x: Number) -> Number:
    a = abs(x).to_float(F64)
    return _unless_tiny(x, _wide_log(a + a.times_plus(a, 1).sqrt()).times_sign_of(x))


def _acosh(x: Number) -> Number:
    a = x.to_float(F64)
    return where(x < 1, math.nan, _wide_log(a + a.times_plus(a, -1).sqrt()))


def _atanh(x: Number) -> Number:
    a = x.to_float(F64)
    return _unless_tiny(x, _wide_log((1 + a) / (1 - a)) * 0.5)


def _pow(x: Number, y: Number) -> Number:
    if x.type is F64:
        return library.call("pow", x, y)
    return signed_power(x, y, precise_exp2(_wide_log2(abs(x)) * y.to_float(F64)))


def signed_power(x: Number, y: Number, size: Number) -> Number:
    """`pow` with its special cases, from `exp(y * log(abs(x)))`."""
    size = where(y.equals(0) | abs(x).equals(1), 1, size)
    size = where(x.equals(-1) & y.is_nan(), math.nan, size)
    is_whole = y.floor().equals(y)
    is_complex = (x < 0) & (x > -math.inf) & ~is_whole
    return where(is_complex, math.nan, where(is_whole & is_odd(y), size.times_sign_of(x), size))


def _powr(x: Number, y: Number) -> Number:
    """`exp(y * log(x))` with all its special cases, which are not those of `pow`."""
    if x.type is not F64:
        return precise_exp2(_wide_log2(x) * y.to_float(F64))
    return where((y * library.call("log", x)).is_nan(), math.nan, library.call("pow", abs(x), y))


def _rootn(x: Number, n: Number) -> Number:
    degree = n.signed.to_float(F64)
    size = (
        _root_of_double(abs(x), degree)
        if x.type is F64
        else precise_exp2(_wide_log2(abs(x)) / degree)
    )
    even = where(n.equals(0) | (x < 0), math.nan, size)
    return where((n & 1).equals(1), size.times_sign_of(x), even)


def _root_of_double(x: Number, degree: Number) -> Number:
    """The rounding of the reciprocal grows with the logarithm, so it is made good."""
    reciprocal = 1 / degree
    root = library.call("pow", x, reciprocal)
    head = (reciprocal.bits >> 32 << 32).real
    shortfall = (1 - degree * head - degree * (reciprocal - head)) / degree
    mended = root.times_plus(shortfall * library.call("log", x), root)
    return where(mended.is_nan(), root, mended)


def _exp10(x: Number) -> Number:
    return library.call("pow", x.like(10), x) if x.type is F64 else _growth(x, 10).value()


SHADERS: Final[dict[str, Formula]] = {
    "exp": quick_exp,
    "exp2": quick_exp2,
    "log": quick_log,
    "log2": quick_log2,
    "pow": quick_pow,
    "sinh": lambda x: _near_zero(x, 1 / 6, _quick_cosh_or_sinh(x, -1)),
    "cosh": lambda x: _quick_cosh_or_sinh(x, 1),
    "tanh": _quick_tanh,
    "asinh": lambda x: _near_zero(x, -1 / 6, _quick_log_with_root(abs(x), 1)),
    "acosh": lambda x: _quick_log_with_root(x, -1),
    "atanh": _quick_atanh,
}

_OF_FLOATS: Final[dict[str, Formula]] = {
    "exp": lambda x: _growth(x, math.e).value(),
    "exp2": precise_exp2,
    "expm1": _expm1,
    "log": lambda x: _log(x, math.e),
    "log2": lambda x: _log(x, 2),
    "log10": lambda x: _log(x, 10),
    "log1p": lambda x: _unless_tiny(x, _wide_log(x.to_float(F64) + 1)),
    "cbrt": lambda x: precise_exp2(_wide_log2(abs(x)) * (1 / 3)).times_sign_of(x),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
}

KERNELS: Final[dict[str, Formula]] = {
    **{name: library.for_doubles(name, formula) for name, formula in _OF_FLOATS.items()},
    "exp10": _exp10,
    "pow": _pow,
    "pown": lambda x, n: _pow(x, n.signed.to_float(F64)),
    "powr": _powr,
    "rootn": _rootn,
}

# For OpenCL's `native_` functions.
QUICK: Final[dict[str, Formula]] = {
    **{name: SHADERS[name] for name in ("exp", "exp2", "log", "log2")},
    "exp10": lambda x: quick_exp2(x * math.log2(10)),
    "log10": lambda x: quick_log2(x) * math.log10(2),
    "powr": quick_pow,
}
