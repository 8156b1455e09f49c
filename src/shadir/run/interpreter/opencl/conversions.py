"""Conversions that saturate, or that round in a direction of their own."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.ir.conversions import TO_NEAREST, TO_ZERO, UP, directed_conversion
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import SIGNED, DType, Handler, Lanes, dtype_of, signed, with_undef
from shadir.run.interpreter.opencl.integers import saturate
from shadir.run.layout import Layouts

# By rounding mode.
_TO_WHOLE: Final = (np.rint, np.trunc, np.ceil, np.floor)
_BEYOND_ANY_INTEGER: Final = 2.0**65


def to_float(numbers: Array, dtype: DType, mode: int) -> Array:
    nearest = numbers.astype(dtype)
    if mode == TO_NEAREST:
        return nearest
    # Python compares an integer with a float exactly.
    exact, rounded = numbers.astype(object), nearest.astype(object)
    upward = numbers < 0 if mode == TO_ZERO else np.array(mode == UP)
    wrong_way = np.where(upward, rounded < exact, rounded > exact)
    stepped = np.nextafter(nearest, np.where(upward, np.inf, -np.inf).astype(dtype))
    return np.where(wrong_way, stepped, nearest)


def _to_integers(numbers: Array, mode: int) -> Array:
    """As Python's, which have no bounds. NaN becomes zero."""
    whole = _TO_WHOLE[mode](np.nan_to_num(numbers.astype(np.float64)))
    bounded = np.clip(whole, -_BEYOND_ANY_INTEGER, _BEYOND_ANY_INTEGER)
    integers: Array = np.frompyfunc(int, 1, 1)(bounded)
    return integers


def handler_of(instr: Value, layouts: Layouts) -> Handler | None:
    """None for any other instruction, a plain conversion included."""
    conversion = directed_conversion(instr)
    if conversion is None:
        return None
    mode, saturates, reads_signed, gives_signed = conversion
    dtype = dtype_of(instr.type, layouts)

    def handler(value: Lanes) -> Lanes:
        numbers = signed(value.data) if reads_signed else value.data
        if dtype.kind == "f":
            return Lanes(to_float(numbers, dtype, mode or TO_NEAREST), value.undef)
        exact = numbers
        if numbers.dtype.kind == "f":
            exact = _to_integers(numbers, TO_ZERO if mode is None else mode)
        elif not saturates:
            return Lanes(numbers.astype(dtype), value.undef)
        result = saturate(exact, SIGNED[dtype.itemsize] if gives_signed else dtype)
        outside = None if saturates else (result.astype(object) != exact) | np.isnan(numbers)
        return with_undef(result.view(dtype), value.undef, outside)

    return handler
