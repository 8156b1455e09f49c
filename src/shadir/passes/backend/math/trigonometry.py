"""Circular functions and their inverses.

A sine is a polynomial on the half turn around zero, and a sign. Shaders and kernels differ in how
they get there: a shader takes off multiples of π in floats, which is good for angles up to some
thousands, and a kernel does so exactly, whatever the angle.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir.edit.numbers import Number, polynomial
from shadir.ir.numeric import F64, where
from shadir.passes.backend.math import coefficients, library
from shadir.passes.backend.math.floats import is_odd
from shadir.passes.backend.math.library import Formula, Formulas

# Adding this rounds to a whole number, whose parity is then the lowest bit.
_SHIFTER: Final = 1.5 * 2**23
# The first two are short, so that their multiples are exact even without a fused multiply-add.
_PI_HEAD: Final = round(math.pi * 2**6) / 2**6
_PI_MIDDLE: Final = round((math.pi - _PI_HEAD) * 2**20) / 2**20
_PI_PARTS: Final = (_PI_HEAD, _PI_MIDDLE, math.pi - _PI_HEAD - _PI_MIDDLE)


def _odd_polynomial(x: Number, from_the_cube: tuple[float, ...]) -> Number:
    square = x * x
    return (polynomial(square, from_the_cube) * square).times_plus(x, x)


def _sine(angle: Number) -> Number:
    """Within a quarter turn of zero."""
    if angle.type is F64:
        return library.call("sin", angle)
    return _odd_polynomial(angle, coefficients.SINE).clamp(-1, 1)


def _quick_wave(x: Number, is_cosine: bool) -> Number:
    # cos(x) = -sin(x - π/2), and each half turn changes the sign.
    half_turns = x.times_plus(1 / math.pi, 0.5) if is_cosine else x * (1 / math.pi)
    shifted = half_turns + _SHIFTER
    count = shifted - _SHIFTER
    if is_cosine:
        count = count - 0.5
    for part in _PI_PARTS:
        x = count.times_plus(-part, x)
    return (_sine(x).bits ^ shifted.bits << 31).real


def quick_sin(x: Number) -> Number:
    return _quick_wave(x, False)


def quick_cos(x: Number) -> Number:
    return _quick_wave(x, True)


def _half_turns(x: Number) -> Number:
    """`abs(x) / π` less an even number, as a double between -1 and 1.

    A float times a piece of 1/2π is exact as a double, so whole turns can be dropped as they come.
    """
    size = abs(x).to_float(F64)
    turns = size.like(0)
    for piece in coefficients.TURNS_IN_A_RADIAN:
        turns = size.times_plus(piece, turns)
        turns = turns - turns.nearest()
    return turns * 2


def _sine_of(half_turns: Number, like: Number) -> Number:
    return _sine((half_turns * math.pi).to_float(like.type))


def _sin_and_cos(x: Number) -> tuple[Number, Number]:
    if x.type is F64:
        return library.call("sin", x), library.call("cos", x)
    half_turns = _half_turns(x)
    return _sin_by_half_turns(x, half_turns), _sine_of(0.5 - abs(half_turns), x)


def _sin_by_half_turns(x: Number, half_turns: Number) -> Number:
    whole = half_turns.nearest()
    rest = where(whole.equals(0), half_turns, whole - half_turns)
    return _sine_of(rest, x).times_sign_of(x)


def _tan(x: Number) -> Number:
    sine, cosine = _sin_and_cos(x)
    return sine / cosine


def _sinpi(x: Number, sine_of: Formula = _sine) -> Number:
    whole = x.nearest()
    sine = sine_of((x - whole) * math.pi)
    return where((x - whole).equals(0), x * 0, where(is_odd(whole), -sine, sine))


def _cospi(x: Number, sine_of: Formula = _sine) -> Number:
    whole = x.nearest()
    cosine = sine_of((0.5 - abs(x - whole)) * math.pi)
    return where(is_odd(whole), 0 - cosine, cosine)


def _tanpi(x: Number) -> Number:
    """A quotient adds up the roundings of both its parts, so those are doubles."""
    sine_of = _sine if x.type is F64 else lambda angle: _odd_polynomial(angle, coefficients.SINE)
    wide = x.to_float(F64)
    return _sinpi(wide, sine_of) / _cospi(wide, sine_of)


def _arcsine_parts(x: Number) -> tuple[Number, Number]:
    """Whether `x` is small; and if so `asin(abs(x))`, or else half of `acos(abs(x))`."""
    size = abs(x)
    is_small = size <= 0.5
    reduced = where(is_small, size, size.times_plus(-0.5, 0.5).at_least(0).sqrt())
    angle = _odd_polynomial(reduced, coefficients.ARCSINE)
    return is_small, where(size > 1, math.nan, angle)


def _asin(x: Number) -> Number:
    is_small, angle = _arcsine_parts(x)
    return where(is_small, angle, angle.times_plus(-2, math.pi / 2)).times_sign_of(x)


def _acos(x: Number) -> Number:
    is_small, angle = _arcsine_parts(x)
    steep = where(x < 0, angle.times_plus(-2, math.pi), angle * 2)
    return where(is_small, math.pi / 2 - angle.times_sign_of(x), steep)


def _arctangent(slope: Number) -> Number:
    """Of a slope from 0 to 1."""
    return _odd_polynomial(slope, coefficients.ARCTANGENT)


def _complement_if(is_steep: Number, angle: Number) -> Number:
    return where(is_steep, math.pi / 2 - angle, angle)


def _atan(x: Number) -> Number:
    size = abs(x)
    is_steep = size > 1
    return _complement_if(is_steep, _arctangent(where(is_steep, 1 / size, size))).times_sign_of(x)


def atan2(y: Number, x: Number, arctangent: Formula = _arctangent) -> Number:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    slope = where(is_steep, run, rise) / where(is_steep, rise, run)
    # Two zeros, or two infinities, have no quotient.
    slope = where(rise.equals(run), rise.differs(0).to_integer().to_float(y.type), slope)
    angle = _complement_if(is_steep, arctangent(slope))
    return where(x.sign_bit(), math.pi - angle, angle).times_sign_of(y)


def _in_half_turns(formula: Formula) -> Formula:
    return lambda *operands: formula(*operands) / math.pi


QUICK: Final[dict[str, Formula]] = {
    "sin": quick_sin,
    "cos": quick_cos,
    "tan": lambda x: quick_sin(x) / quick_cos(x),
}
_INVERSES: Final[dict[str, Formula]] = {
    "asin": _asin,
    "acos": _acos,
    "atan": _atan,
    "atan2": atan2,
}
_OF_FLOATS: Final[dict[str, Formula]] = {
    "sin": lambda x: _sin_by_half_turns(x, _half_turns(x)),
    "cos": lambda x: _sine_of(0.5 - abs(_half_turns(x)), x),
    "tan": _tan,
    **_INVERSES,
}
_OF_ANY_WIDTH: Final = {name: library.for_doubles(name, each) for name, each in _OF_FLOATS.items()}

SHADERS: Final[dict[str, Formula]] = {**QUICK, **_INVERSES}
KERNELS: Final[Formulas] = {
    **_OF_ANY_WIDTH,
    **{name + "pi": _in_half_turns(_OF_ANY_WIDTH[name]) for name in _INVERSES},
    "sincos": _sin_and_cos,
    "sinpi": _sinpi,
    "cospi": _cospi,
    "tanpi": _tanpi,
}
