"""Converts between floats and normalised integers (UNORM and SNORM)."""

from __future__ import annotations

from typing import Any

import numpy as np

from shadir.run.inputs import Array


def to_normalised(values: Array, dtype: np.dtype[Any]) -> Array:
    """Floats as a narrower float, or as integers that span [0, 1] or [-1, 1]."""
    if dtype.kind == "f":
        return values.astype(dtype)
    clamped = np.clip(np.nan_to_num(values), -1.0 if dtype.kind == "i" else 0.0, 1.0)
    rounded: Array = np.rint(clamped * np.iinfo(dtype).max).astype(dtype)
    return rounded


def from_normalised(values: Array) -> Array:
    if values.dtype.kind == "f":
        return values.astype(np.float32)
    scaled: Array = np.maximum(values / np.iinfo(values.dtype).max, -1).astype(np.float32)
    return scaled
