"""Arrays in files: `.npy`, and pictures."""

from __future__ import annotations

import io
import sys
from pathlib import PurePath
from typing import Final

import numpy as np

from shadir.errors import InputError, UsageError
from shadir.files import OutputKind, read_file, shown
from shadir.run.inputs import Array
from shadir.run.normalized import to_normalised

_OUTPUT_SUFFIXES: Final = (".npy", ".png")
MAGENTA: Final = (1, 0, 1, 1)


def is_npy(path: str) -> bool:
    return PurePath(path).suffix.lower() == ".npy"


def load_array(path: str) -> Array:
    """A picture comes as (height, width, 4) of `uint8` or `uint16`."""
    try:
        data = read_file(path, limit=sys.maxsize)
        if is_npy(path):
            return _load_npy(io.BytesIO(data))
        from shadir.run.pictures import decode

        return decode(data)
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from error


def _load_npy(file: io.BytesIO) -> Array:
    try:
        array: Array = np.lib.format.read_array(file, allow_pickle=False)
    except Exception as error:  # Its header is Python source, and may ask for any amount of memory.
        raise InputError("not an array of numbers that numpy.save wrote") from error
    return array.astype(array.dtype.newbyteorder("="))


def check_output_name(path: str) -> None:
    if PurePath(path).suffix.lower() not in _OUTPUT_SUFFIXES:
        raise UsageError(f"{shown(path)}: an output is named {' or '.join(_OUTPUT_SUFFIXES)}")


def save_array(
    path: str, array: Array, hidden: Array | None = None, marked: Array | None = None
) -> None:
    """Of two masks of pixels, `hidden` become zero, and so transparent, and `marked` magenta."""
    array = array.copy() if is_npy(path) else as_picture(path, array)
    if hidden is not None:
        array[hidden] = 0
    if marked is not None:
        array[marked] = np.iinfo(array.dtype).max * np.array(MAGENTA)
    if is_npy(path):
        np.save(file := io.BytesIO(), array)
        data = file.getvalue()
    else:
        from shadir.run.pictures import encode

        data = encode(array)
    OutputKind("an array", *_OUTPUT_SUFFIXES).write(path, data)


def as_picture(path: str, array: Array) -> Array:
    texels = array[..., None] if array.ndim == 2 else array
    is_float = texels.dtype.kind == "f"
    usable = is_float or texels.dtype in (np.uint8, np.uint16)
    if texels.ndim != 3 or texels.shape[-1] > 4 or not texels.size or not usable:
        raise UsageError(
            f"{shown(path)}: {array.dtype} of shape {array.shape} is no picture; use .npy"
        )
    picture = np.zeros((*texels.shape[:2], 4), np.uint8 if is_float else texels.dtype)
    picture[..., 3] = np.iinfo(picture.dtype).max
    picture[..., : texels.shape[-1]] = to_normalised(texels, picture.dtype) if is_float else texels
    return picture
