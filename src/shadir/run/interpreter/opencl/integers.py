"""OpenCL's functions of integers. Those named `s_` get signed operands, and the rest unsigned."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from shadir.run.inputs import Array
from shadir.run.interpreter.componentwise import count_bits, highest_bit
from shadir.run.interpreter.lanes import UNSIGNED, DType

Function = Callable[..., Any]


def saturate(numbers: Array, dtype: DType) -> Array:
    limits = np.iinfo(dtype)
    clamped: Array = np.clip(numbers.astype(object), limits.min, limits.max).astype(dtype)
    return clamped


def _saturating(function: Function) -> Function:
    return lambda *all: saturate(function(*[each.astype(object) for each in all]), all[0].dtype)


def _mul_hi(a: Array, b: Array) -> Any:
    return (a.astype(object) * b.astype(object) >> 8 * a.itemsize).astype(a.dtype)


def _rotate(a: Array, count: Array) -> Any:
    last = 8 * a.itemsize - 1
    return a << (count & last) | a >> (-count & last)


def _upsample(high: Array, low: Array) -> Any:
    wide = UNSIGNED[2 * high.itemsize]
    return high.astype(wide) << 8 * high.itemsize | low.view(UNSIGNED[low.itemsize])


def _low_24(a: Array) -> Any:
    """Wider operands give what the device likes. We drop their top byte, as GPUs do."""
    return a << 8 >> 8


FUNCTIONS: Final[dict[str, Function]] = {
    "abs": np.abs,
    "abs_diff": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
    "add_sat": _saturating(np.add),
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "clz": lambda a: 8 * a.itemsize - 1 - highest_bit(a),
    "ctz": lambda a: count_bits(~a & a - 1),
    "hadd": lambda a, b: (a >> 1) + (b >> 1) + (a & b & 1),
    "mad24": lambda a, b, c: _low_24(a) * _low_24(b) + c,
    "mad_hi": lambda a, b, c: _mul_hi(a, b) + c,
    "mad_sat": _saturating(lambda a, b, c: a * b + c),
    "max": np.maximum,
    "min": np.minimum,
    "mul24": lambda a, b: _low_24(a) * _low_24(b),
    "mul_hi": _mul_hi,
    "popcount": count_bits,
    "rhadd": lambda a, b: (a >> 1) + (b >> 1) + ((a | b) & 1),
    "rotate": _rotate,
    "sub_sat": _saturating(np.subtract),
    "upsample": _upsample,
}
