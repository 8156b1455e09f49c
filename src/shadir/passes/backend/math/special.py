"""What a CPU leaves to the C library even for floats, as formulas for a GPU, which has none.

Each takes 32-bit floats and computes in doubles, whose spare bits let plain series serve.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir.edit.numbers import Number, polynomial
from shadir.ir.numeric import F64, where
from shadir.passes.backend.math.exponentials import precise_exp2, split_exponent
from shadir.passes.backend.math.floats import is_odd, lgamma_r, remquo
from shadir.passes.backend.math.library import Formulas

# A quotient of this many bits times a float is exact as a double.
_DIGIT: Final = 26
# Two floats are less than this many powers of two apart.
_WIDEST_RATIO: Final = 277
_ATANH: Final = tuple(1 / (2 * n + 1) for n in range(10))
_SINE: Final = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10))
_ERF: Final = tuple(
    2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(28)
)
# From here on the continued fraction of erfc converges faster than the series of erf.
_ERF_TAIL: Final = 2
_ERFC_VANISHES: Final = 11
_FRACTION_DEPTH: Final = 24
_STIRLING: Final = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_STIRLING_HOLDS: Final = 8


def _fmod(x: Number, y: Number) -> Number:
    """Long division. The divisor may be a float times a power of two, as a double."""
    x, divisor = x.to_float(F64), abs(y).to_float(F64)
    rest = abs(x)
    for shift in reversed(range(0, _WIDEST_RATIO, _DIGIT)):
        unit = divisor * 2.0**shift
        rest = rest - (rest / unit).floor() * unit
    return where(divisor.is_inf() & x.is_finite(), x, rest.with_sign_of(x))


def _remainder(x: Number, y: Number) -> Number:
    x, divisor = x.to_float(F64), abs(y).to_float(F64)
    near = _fmod(abs(x), divisor * 2)
    rest = near - (near / divisor).nearest() * divisor
    return where(divisor.is_inf() & x.is_finite(), x, rest.times_sign_of(x))


def _log(x: Number) -> Number:
    """Of a positive, normal double."""
    exponent, rest = split_exponent(x)
    ratio = rest / (rest + 2)
    return exponent * math.log(2) + 2 * ratio * polynomial(ratio * ratio, _ATANH)


def _exp(x: Number) -> Number:
    """Of a double, as a float."""
    return precise_exp2(x * math.log2(math.e))


def _erf_series(x: Number) -> Number:
    x = x.to_float(F64)
    return x * polynomial(x * x, _ERF)


def _erfc_tail(x: Number) -> Number:
    """`erfc(abs(x))`, by Laplace's continued fraction."""
    size = abs(x).to_float(F64).at_most(_ERFC_VANISHES)
    above, below = size, size.like(1)
    for level in range(_FRACTION_DEPTH, 0, -1):
        above, below = size * above + level / 2 * below, above
    return _exp(-size * size - _log(above / below * math.sqrt(math.pi)))


def _erf(x: Number) -> Number:
    far = (1 - _erfc_tail(x)).times_sign_of(x)
    return where(abs(x) >= _ERF_TAIL, far, _erf_series(x).to_float())


def _erfc(x: Number) -> Number:
    tail = _erfc_tail(x)
    return where(abs(x) >= _ERF_TAIL, where(x < 0, 2 - tail, tail), (1 - _erf_series(x)).to_float())


def _log_gamma(x: Number) -> Number:
    """Stirling's series, reached by the recurrence from below, and by reflection from below 0."""
    x = x.to_float(F64)
    z = where(x < 0, 1 - x, x)
    product = z
    for step in range(1, _STIRLING_HOLDS):
        product = product * (z + step)
    is_small = z < _STIRLING_HOLDS
    z, product = where(is_small, z + _STIRLING_HOLDS, z), where(is_small, product, 1)
    series = polynomial(1 / (z * z), _STIRLING) / z + math.log(math.tau) / 2
    direct = (z - 0.5) * _log(z) - z + series - _log(product)
    angle = abs(x - x.nearest()) * math.pi
    reflected = _log(math.pi / (angle * polynomial(angle * angle, _SINE))) - direct
    is_infinite = x.is_inf() | ((x <= 0) & x.equals(x.floor()))
    return where(is_infinite, math.inf, where(x < 0, reflected, direct))


def _lgamma(x: Number) -> Number:
    return where(x.equals(1) | x.equals(2), 0, _log_gamma(x))


def _tgamma(x: Number) -> Number:
    size, whole = _exp(_log_gamma(x)), x.floor()
    below_zero = where(x.equals(whole), math.nan, where(is_odd(whole), -size, size))
    return where(x < 0, below_zero, size.times_sign_of(x))


KERNELS: Final[Formulas] = {
    "erf": _erf,
    "erfc": _erfc,
    "fmod": _fmod,
    "lgamma": _lgamma,
    "lgamma_r": lambda x: lgamma_r(x, _lgamma),
    "remainder": _remainder,
    "remquo": lambda x, y: remquo(x, y, _fmod, _remainder),
    "tgamma": _tgamma,
}
