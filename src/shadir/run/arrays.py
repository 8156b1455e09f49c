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
from shadir.run.interpreter.packing import to_normalised

_OUTPUT_SUFFIXES: Final = (".npy", ".png")
_OPAQUE: Final = 255


def is_npy(path: str) -> bool:
    return PurePath(path).suffix.lower() == ".npy"


def load_array(path: str) -> Array:
    """A picture comes as (height, width, 4) of `uint8`, or 16-bit grey as `uint16`."""
    try:
        file = io.BytesIO(read_file(path, limit=sys.maxsize))
        return _load_npy(file) if is_npy(path) else _load_picture(file)
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from error


def _load_npy(file: io.BytesIO) -> Array:
    try:
        array: Array = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise InputError("not an array of numbers that numpy.save wrote") from error
    return array.astype(array.dtype.newbyteorder("="))


def _load_picture(file: io.BytesIO) -> Array:
    from PIL import Image, ImageOps

    try:
        picture = ImageOps.exif_transpose(Image.open(file, formats=["PNG", "JPEG"]))
        if picture.mode == "I;16":
            grey = np.asarray(picture)
            return np.stack([grey, grey, grey, np.full_like(grey, 0xFFFF)], -1)
        return np.array(picture.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise InputError("the picture is too large") from error
    except OSError as error:
        raise InputError("not a whole PNG or JPEG picture, nor named .npy") from error


def check_output_name(path: str) -> None:
    if PurePath(path).suffix.lower() not in _OUTPUT_SUFFIXES:
        raise UsageError(f"{shown(path)}: an output is named {' or '.join(_OUTPUT_SUFFIXES)}")


def save_array(path: str, array: Array, hidden: Array | None = None) -> None:
    """`hidden` is a mask of pixels that become zero, and so transparent."""
    file = io.BytesIO()
    array = array.copy() if is_npy(path) else _as_picture(path, array)
    if hidden is not None:
        array[hidden] = 0
    if is_npy(path):
        np.save(file, array)
    else:
        from PIL import Image

        Image.fromarray(array).save(file, "PNG")
    OutputKind("an array", *_OUTPUT_SUFFIXES).write(path, file.getvalue())


def _as_picture(path: str, array: Array) -> Array:
    texels = array[..., None] if array.ndim == 2 else array
    usable = texels.dtype.kind == "f" or texels.dtype == np.uint8
    if texels.ndim != 3 or texels.shape[-1] > 4 or not usable:
        raise UsageError(
            f"{shown(path)}: {array.dtype} of shape {array.shape} is no picture; use .npy"
        )
    picture = np.zeros((*texels.shape[:2], 4), np.uint8)
    picture[..., 3] = _OPAQUE
    is_float = texels.dtype.kind == "f"
    picture[..., : texels.shape[-1]] = to_normalised(texels, picture.dtype) if is_float else texels
    return picture
