"""Conversions that saturate, or that round in a direction of their own."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.compound import limits
from shadir.ir.conversions import TO_NEAREST, TO_ZERO, UP, directed_conversion
from shadir.ir.edit.numbers import Number
from shadir.ir.numeric import F16, where
from shadir.ir.types import FLOAT_KIND, Type
from shadir.ir.values import Value
from shadir.passes.backend.math.floats import next_toward
from shadir.passes.backend.math.library import Formula

# By rounding mode.
_TO_WHOLE: Final = (ops.ROUND_EVEN, ops.TRUNC, ops.CEIL, ops.FLOOR)


def redirected(nearest: Number, is_above: Number, is_below: Number, mode: int) -> Number:
    """Rounded as `mode` says, given which side of the exact result the nearest float is on."""
    if mode == TO_ZERO:
        is_negative = nearest.sign_bit()
        is_wrong = is_negative & is_below | ~is_negative & is_above
    else:
        is_wrong = is_below if mode == UP else is_above
    return where(is_wrong, next_toward(nearest, is_below), nearest)


def to_float(x: Number, type: Type, mode: int) -> Number:
    nearest = x.to_float(type)
    if mode == TO_NEAREST or (x.is_float and type.width >= x.width):
        return nearest
    if x.is_float:
        back = nearest.to_float(x.type)
        return redirected(nearest, back > x, back < x, mode)
    wide = nearest.to_float() if type is F16 else nearest
    back = _saturated(wide, x.width, x.is_signed)
    low, high = limits(x.width, x.is_signed)
    return redirected(nearest, (back > x) | (wide >= high + 1), (back < x) | (wide < low), mode)


def _saturated(whole: Number, width: int, is_signed: bool) -> Number:
    """A float as an integer. NaN becomes zero."""
    low, high = limits(width, is_signed)
    within = where(whole < high + 1, whole, 0).at_least(low)
    converted = Number(whole.builder, within.value, is_signed).to_integer(width)
    return where(whole >= high + 1, high, converted)


def _narrowed(x: Number, width: int, is_signed: bool) -> Number:
    (low, high), (lowest, highest) = limits(width, is_signed), limits(x.width, x.is_signed)
    x = x.at_least(low) if low > lowest else x
    return (x.at_most(high) if high < highest else x).to_integer(width)


def formula_of(instr: Value, default_mode: int | None = None) -> Formula | None:
    """None for any other instruction, a plain conversion included."""
    conversion = directed_conversion(instr, default_mode)
    if conversion is None:
        return None
    mode, saturates, reads_signed, gives_signed = conversion
    type = instr.type.scalar

    def convert(x: Number) -> Number:
        x = x.signed if reads_signed else x
        if type.kind == FLOAT_KIND:
            return to_float(x, type, mode or TO_NEAREST)
        if not x.is_float:
            return _narrowed(x, type.width, gives_signed) if saturates else x.to_integer(type.width)
        x = x.to_float() if x.type is F16 else x
        whole = x.do(_TO_WHOLE[TO_ZERO if mode is None else mode])
        return _saturated(whole, type.width, gives_signed)

    return convert
