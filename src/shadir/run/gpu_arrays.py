"""Arrays in a GPU's memory, such as PyTorch's and CuPy's, by their `__cuda_array_interface__`."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from shadir.errors import UsageError


def is_gpu_array(given: object) -> bool:
    try:
        return hasattr(given, "__cuda_array_interface__")
    except (RuntimeError, TypeError, KeyError) as error:
        # As PyTorch does for a tensor that requires a gradient, or whose type NumPy lacks.
        raise UsageError(f"a {type(given).__name__} does not lend its memory: {error}") from error


class GpuArray:
    """The bytes of such an array, whose number `len` gives. It keeps their owner alive."""

    def __init__(self, owner: object, label: str) -> None:
        self._owner, self.label = owner, label
        described = owner.__cuda_array_interface__  # type: ignore[attr-defined]
        shape, strides = described["shape"], described.get("strides")
        self.dtype = np.dtype(described["typestr"])
        self.address: int = described["data"][0]
        self.is_read_only: bool = described["data"][1]
        # The stream on which work on the array may be pending.
        self.stream: int | None = described.get("stream")
        self._size: int = prod(shape) * self.dtype.itemsize
        if described.get("mask") is not None:
            raise UsageError(f"the GPU array for {label} has a mask")
        if self._size and strides and not _is_contiguous(shape, strides, self.dtype.itemsize):
            raise UsageError(f"the GPU array for {label} is not contiguous")

    def __len__(self) -> int:
        return self._size


def _is_contiguous(shape: Sequence[int], strides: Sequence[int], item_size: int) -> bool:
    """In C's order. The stride of an axis of one element is of no account."""
    return all(
        length == 1 or strides[axis] == item_size * prod(shape[axis + 1 :])
        for axis, length in enumerate(shape)
    )
