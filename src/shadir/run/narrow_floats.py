"""The narrow floats: bfloat16, and the 8-, 6- and 4-bit formats of the Open Compute Project.

They are held as their bits. Each format is small enough to list, so decoding is a look-up and
encoding a search, which rounds only once and in any direction.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Final

import numpy as np

from shadir.ir.conversions import TO_NEAREST, TO_ZERO, UP
from shadir.ir.opaque import component_of, encoding_of
from shadir.ir.types import Type
from shadir.run.inputs import Array


@dataclass(eq=False)
class NarrowFloat:
    """`name` is that of ml_dtypes, and `code` stands for it in a `FlatLayout`."""

    name: str
    code: str
    exponent_bits: int
    fraction_bits: int
    # How many of the largest magnitudes are not finite. Of several, the first is infinity.
    reserved: int

    @property
    def width(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint16 if self.width > 8 else np.uint8)

    @cached_property
    def _magnitudes(self) -> Array:
        """Each finite magnitude by its bits, then the one that would come next."""
        bits = np.arange((1 << self.width - 1) - self.reserved + 1)
        exponent, fraction = np.divmod(bits, 1 << self.fraction_bits)
        significand = fraction / (1 << self.fraction_bits) + (exponent > 0)
        bias = (1 << self.exponent_bits - 1) - 1
        magnitudes: Array = np.ldexp(significand, np.maximum(exponent, 1) - bias)
        return magnitudes

    @cached_property
    def _values(self) -> Array:
        special = np.full(self.reserved, np.nan)
        special[: self.reserved > 1] = np.inf
        positive = np.concatenate([self._magnitudes[:-1], special])
        return np.concatenate([positive, -positive])

    def decode(self, bits: Array) -> Array:
        """As doubles, which is exact."""
        values: Array = self._values.take(bits, mode="wrap")
        return values

    def encode(self, values: Array, mode: int = TO_NEAREST, saturate: bool = False) -> Array:
        """What overflows becomes infinity, or NaN if there is none, or else the largest number."""
        values = values.astype(np.float64)
        steps, size, negative = self._magnitudes, np.abs(values), np.signbit(values)
        largest = len(steps) - 2
        below = np.minimum(steps.searchsorted(size, "right") - 1, largest)
        if mode == TO_NEAREST:
            middle = (steps[below] + steps[below + 1]) / 2
            away = (size > middle) | ((size == middle) & (below % 2 == 1))
        else:
            outwards = False if mode == TO_ZERO else negative != (mode == UP)
            away = ((size > steps[below]) & outwards) | np.isinf(size)
        bits = np.minimum(below + away, largest + (self.reserved > 0 and not saturate))
        bits |= negative.astype(np.int64) << self.width - 1
        quiet_nan = largest + 1 + self.reserved // 2 if self.reserved else 0
        return np.where(np.isnan(values), quiet_nan, bits).astype(self.dtype)


class _PowerOfTwo(NarrowFloat):
    """E8M0, the scale of a block: an exponent with no sign, no fraction and no zero."""

    @property
    def width(self) -> int:
        return 8

    @cached_property
    def _magnitudes(self) -> Array:
        return np.ldexp(1.0, np.arange(256) - 127)

    def encode(self, values: Array, mode: int = TO_NEAREST, saturate: bool = False) -> Array:
        values = values.astype(np.float64)
        positive = np.where(values < 0, np.nan, np.maximum(values, self._magnitudes[0]))
        return super().encode(positive, mode, saturate)


# By `FPEncoding`.
NARROW_FLOATS: Final = {
    0: NarrowFloat("bfloat16", "E", 8, 7, reserved=128),
    4214: NarrowFloat("float8_e4m3fn", "4", 4, 3, reserved=1),
    4215: NarrowFloat("float8_e5m2", "5", 5, 2, reserved=4),
    4223: NarrowFloat("float6_e2m3fn", "2", 2, 3, reserved=0),
    4224: NarrowFloat("float6_e3m2fn", "3", 3, 2, reserved=0),
    4225: NarrowFloat("float4_e2m1fn", "1", 2, 1, reserved=0),
    4226: _PowerOfTwo("float8_e8m0fnu", "8", 8, 0, reserved=1),
}
NARROW_BY_CODE: Final = {each.code: each for each in NARROW_FLOATS.values()}


def narrow_float_of(type: Type) -> NarrowFloat | None:
    """The format of a narrow float, or of the components of a vector or matrix of them."""
    encoding = encoding_of(component_of(type))
    return None if encoding is None else NARROW_FLOATS.get(encoding)


@lru_cache
def is_narrow_dtype(dtype: np.dtype[Any]) -> bool:
    """Whether it is one that ml_dtypes adds to NumPy for these formats."""
    return any(dtype.name == each.name for each in NARROW_FLOATS.values())
