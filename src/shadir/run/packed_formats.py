"""Packed image formats, such as `rgb10_a2`. Their texels are held unpacked, but rounded."""

from __future__ import annotations

import numpy as np

from shadir.ir.image_formats import PACKED_FORMATS, SMALL_FLOAT_EXPONENT_BITS
from shadir.ir.types import FLOAT_KIND, ImageType
from shadir.run.inputs import Array


def quantise(texels: Array, type: ImageType) -> Array:
    """Rows of four channels, as the declared format holds them if that is packed."""
    if type.format not in PACKED_FORMATS:
        return texels
    kind, widths = PACKED_FORMATS[type.format]
    stored, bits = np.ones_like(texels), np.array(widths)
    given, largest = texels[..., : len(bits)], (1 << bits) - 1
    if kind == "f":
        stored[..., : len(bits)] = _small_floats(given, bits - SMALL_FLOAT_EXPONENT_BITS)
    elif type.texel.kind == FLOAT_KIND:
        stored[...] = np.rint(np.nan_to_num(given).clip(0, 1) * largest.astype("f4")) / largest
    else:
        stored[...] = given & largest.astype(given.dtype)
    return stored


def _small_floats(values: Array, fraction_bits: Array) -> Array:
    """They have a half's exponent and no sign. A finite value stays finite."""
    clamped = values.clip(0, np.ldexp(2 - np.exp2(-fraction_bits), 15))
    step = np.ldexp(1.0, np.maximum(np.frexp(clamped)[1] - 1, -14) - fraction_bits)
    return np.where(values == np.inf, values, np.rint(clamped / step) * step)
