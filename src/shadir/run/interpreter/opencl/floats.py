"""OpenCL's functions of floats, with the special cases that C99 and OpenCL give them.

Those in `IN_DOUBLE` take doubles, and their caller rounds once. Integer operands arrive signed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Final

import numpy as np

from shadir.run.inputs import Array
from shadir.run.interpreter.componentwise import smoothstep
from shadir.run.interpreter.geometry import cross
from shadir.run.interpreter.lanes import UNSIGNED

Function = Callable[..., Any]

_INT: Final = np.iinfo(np.int32)
# No float is further from 1 than this power of two.
_LONGEST_SHIFT: Final = 4096
_QUOTIENT_BITS: Final = 7


def _each(function: Function) -> Function:
    return np.vectorize(function, otypes=[np.float64])


def _is_pole(x: float) -> bool:
    return x == -math.inf or (x <= 0 and x == math.floor(x))


def _gamma(x: float) -> float:
    if _is_pole(x):
        return math.copysign(math.inf, x) if x == 0 else math.nan
    try:
        return math.gamma(x)
    except OverflowError:
        return math.copysign(math.inf, x)


def _log_gamma(x: float) -> float:
    try:
        return math.inf if _is_pole(x) else math.lgamma(x)
    except OverflowError:
        return math.inf


def _gamma_sign(x: Array) -> Array:
    sign = np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1)
    return np.where((x <= 0) & (x == np.floor(x)), 0, sign)


def _sinpi(x: Array) -> Any:
    """The argument is reduced exactly, ahead of the multiplication by pi."""
    whole = np.rint(x)
    value = np.sin(np.pi * (x - whole)) * np.where(whole % 2 == 1, -1, 1)
    return np.where(x - whole == 0, np.copysign(0, x), value)


def _cospi(x: Array) -> Any:
    return _sinpi(0.5 - np.abs(np.fmod(x, 2))) + 0.0


def _round(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _logb(x: Array) -> Any:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(np.abs(x)))


def _ilogb(x: Array) -> Any:
    return np.where(np.isnan(x), _INT.max, np.clip(_logb(x), _INT.min, _INT.max))


def _powr(x: Array, y: Array) -> Any:
    return np.where(np.isnan(y * np.log(x)), np.nan, np.power(np.abs(x), y))


def _rootn(x: Array, n: Array) -> Any:
    root = np.power(np.abs(x), 1 / n)
    return np.where(n % 2 == 1, np.copysign(root, x), np.where((n == 0) | (x < 0), np.nan, root))


def _remainder(x: float, y: float) -> float:
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


def _quotient(x: float, y: float) -> int:
    if not (math.isfinite(x) and math.isfinite(y) and y):
        return 0
    whole = round(Fraction(x) / Fraction(y))
    return abs(whole) % (1 << _QUOTIENT_BITS) * (-1 if whole < 0 else 1)


def _by_magnitude(prefers: np.ufunc, on_a_tie: np.ufunc) -> Function:
    def choose(x: Array, y: Array) -> Any:
        a, b = np.abs(x), np.abs(y)
        return np.where(prefers(a, b), x, np.where(prefers(b, a), y, on_a_tie(x, y)))

    return choose


def _fuse_doubles(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _fma(a: Array, b: Array, c: Array) -> Any:
    """A narrow product is exact as a double. Rounding the sum to odd makes the last one right."""
    if a.dtype == np.float64:
        return _each(_fuse_doubles)(a, b, c)
    product = a.astype(np.float64) * b
    total = product + c
    absorbed = total - product
    error = (product - (total - absorbed)) + (c - absorbed)
    nudge = (np.abs(error) > 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, error * np.inf), total)


def _fract(x: Array) -> tuple[Array, Array]:
    below_one = np.nextafter(np.ones_like(x), np.zeros_like(x))
    part = np.minimum(x - np.floor(x), below_one)
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), part), np.floor(x)


def _length(v: Array) -> Any:
    return np.hypot.reduce(np.abs(v), 0, keepdims=True)


def _normalize(v: Array) -> Any:
    has_infinity = np.isinf(v).any(0)
    v = np.where(has_infinity, np.where(np.isinf(v), np.sign(v), v * 0), v)
    largest = np.abs(v).max(0)
    return np.where(largest == 0, v, v / largest / _length(v / largest))


def _nan(code: Array) -> Array:
    quiet = np.array(np.nan, f"f{code.itemsize}")
    bits = quiet.view(UNSIGNED[code.itemsize])
    payload = code.view(bits.dtype) & (1 << np.finfo(quiet.dtype).nmant) - 1
    made: Array = (bits | payload).view(quiet.dtype)
    return made


_SAME_IN_NUMPY: Final = (
    "cbrt ceil copysign cos cosh degrees exp exp2 expm1 fabs floor fmax fmin fmod hypot log log2 "
    "log10 log1p radians rint sin sinh sqrt tan tanh trunc"
)

# Those named `half_`, `native_` and `fast_` may be less precise, and need not be.
IN_DOUBLE: Final[dict[str, Function]] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    "acos": np.arccos,
    "acosh": np.arccosh,
    "acospi": lambda x: np.arccos(x) / np.pi,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "asinpi": lambda x: np.arcsin(x) / np.pi,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "atanpi": lambda x: np.arctan(x) / np.pi,
    "atan2pi": lambda y, x: np.arctan2(y, x) / np.pi,
    "cospi": _cospi,
    "cross": lambda a, b: np.pad(cross(a, b), ((0, len(a) - 3), (0, 0))),
    "distance": lambda a, b: _length(a - b),
    "divide": np.divide,
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "exp10": lambda x: np.power(10.0, x),
    "fclamp": lambda x, low, high: np.fmin(np.fmax(x, low), high),
    "fdim": lambda x, y: np.where(x <= y, 0, x - y),
    "fmax_common": lambda x, y: np.where(x < y, y, x),
    "fmin_common": lambda x, y: np.where(y < x, y, x),
    "frexp": np.frexp,
    "ilogb": _ilogb,
    "ldexp": lambda x, k: np.ldexp(x, np.clip(k, -_LONGEST_SHIFT, _LONGEST_SHIFT)),
    "length": _length,
    "lgamma": _each(_log_gamma),
    "lgamma_r": lambda x: (_each(_log_gamma)(x), _gamma_sign(x)),
    "logb": _logb,
    "mad": lambda a, b, c: a * b + c,
    "maxmag": _by_magnitude(np.greater, np.fmax),
    "minmag": _by_magnitude(np.less, np.fmin),
    "mix": lambda x, y, a: x + (y - x) * a,
    "modf": np.modf,
    "normalize": _normalize,
    "pow": np.power,
    "pown": np.power,
    "powr": _powr,
    "recip": np.reciprocal,
    "remainder": _each(_remainder),
    "remquo": lambda x, y: (_each(_remainder)(x, y), _each(_quotient)(x, y)),
    "rootn": _rootn,
    "round": _round,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sign": lambda x: np.where(np.isnan(x), 0, np.where(x == 0, x, np.sign(x))),
    "sincos": lambda x: (np.sin(x), np.cos(x)),
    "sinpi": _sinpi,
    "smoothstep": smoothstep,
    "step": lambda edge, x: ~(x < edge),
    "tanpi": lambda x: _sinpi(x) / _cospi(x),
    "tgamma": _each(_gamma),
}

# These depend on the width of their operands.
AS_GIVEN: Final[dict[str, Function]] = {
    "fma": _fma,
    "fract": _fract,
    "nan": _nan,
    "nextafter": lambda x, y: np.where(x == y, y, np.nextafter(x, y)),
    "OpIsFinite": np.isfinite,
    "OpIsNormal": lambda x: np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).tiny),
    "OpLessOrGreater": lambda x, y: (x < y) | (x > y),
    "OpOrdered": lambda x, y: ~(np.isnan(x) | np.isnan(y)),
    "OpSignBitSet": np.signbit,
    "OpUnordered": lambda x, y: np.isnan(x) | np.isnan(y),
}

# Each component of their result depends on all those of their operands.
ACROSS_COMPONENTS: Final = frozenset(["cross", "distance", "length", "normalize"])
