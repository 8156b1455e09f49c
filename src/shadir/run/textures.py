"""Turns the arrays that a caller gives for images into `Image`s, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.image_formats import PACKED_FORMATS
from shadir.ir.samplers import DEFAULT_SAMPLER, Sampler
from shadir.ir.textures import CHANNELS, CUBE_FACES, axes_of, channels_of
from shadir.ir.types import FLOAT_KIND, ImageType
from shadir.run.inputs import Array, Image
from shadir.run.normalized import from_normalised, to_normalised
from shadir.run.packed_formats import quantise


@dataclass(frozen=True, eq=False)
class Texture:
    """An image with its sampler. `mipmaps` lists the smaller levels, or is True to compute them."""

    array: Array
    sampler: Sampler = DEFAULT_SAMPLER
    mipmaps: bool | Sequence[Array] = False


@cache
def declared_format(type: ImageType) -> tuple[np.dtype[Any], int] | None:
    """The type and number of the channels that the shader states, unless they are packed."""
    if (stated := channels_of(type)) is None:
        return None
    kind, bits, channels = stated
    return np.dtype(f"{kind}{bits // 8}"), channels


def recode(texels: Array, dtype: np.dtype[Any], channels: int, type: ImageType) -> Array:
    """Texels in another format. Missing channels are 0, or 1 for alpha."""
    if texels.dtype == dtype and texels.shape[-1] == channels:
        return texels
    is_float = type.texel.kind == FLOAT_KIND
    values = from_normalised(texels) if is_float else texels
    wide = np.zeros((*texels.shape[:-1], CHANNELS), values.dtype)
    wide[..., -1] = 1
    wide[..., : texels.shape[-1]] = values
    kept = wide[..., :channels]
    return to_normalised(kept, dtype) if is_float else kept.astype(dtype)


@cache
def _axis_names(type: ImageType) -> list[str]:
    outer = {"layers": type.arrayed, "6": type.dim == spv.Dim.Cube, "samples": type.multisampled}
    extent = ["depth", "height", "width"][-axes_of(type) :]
    return [name for name, present in outer.items() if present] + extent


def as_level(array: Array, type: ImageType, label: str) -> Array:
    """An array as (z, y, x, channels)."""
    names = _axis_names(type)
    shaped = array[..., None] if array.ndim == len(names) else array
    fits = shaped.ndim == len(names) + 1 and shaped.size and shaped.shape[-1] <= CHANNELS
    if fits and type.dim == spv.Dim.Cube:
        fits = shaped.shape[-4] == CUBE_FACES and shaped.shape[-3] == shaped.shape[-2]
    if not fits:
        wanted = ", ".join([*names, "up to 4 channels"])
        raise UsageError(f"{label} takes an array of shape ({wanted}), not {array.shape}")
    if type.texel.kind == FLOAT_KIND:
        usable = array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.itemsize <= 2)
    else:
        usable = array.dtype.kind in "iu"
    if not usable:
        holds = "floats, or 8- or 16-bit integers" if type.texel.kind == FLOAT_KIND else "integers"
        raise UsageError(f"{label} takes {holds}, not {array.dtype}")
    height = 1 if axes_of(type) == 1 else shaped.shape[-3]
    return shaped.reshape(-1, height, *shaped.shape[-2:])


def _smaller(level: Array, type: ImageType) -> tuple[int, ...]:
    kept = 3 - axes_of(type)
    return (*level.shape[:kept], *(max(n // 2, 1) for n in level.shape[kept:3]), level.shape[3])


def _shrink(level: Array, type: ImageType) -> Array:
    """The next level, each texel the mean of those that it covers."""
    mean = level.astype(np.float64)
    for axis, length in enumerate(_smaller(level, type)[:3]):
        edges = np.arange(length + 1) * level.shape[axis] // length
        counts = np.diff(edges).reshape(-1, *[1] * (3 - axis))
        mean = np.add.reduceat(mean, edges[:-1], axis) / counts
    return (mean if level.dtype.kind == "f" else np.rint(mean)).astype(level.dtype)


@cache
def _usual_format(
    dtype: np.dtype[Any], channels: int, type: ImageType
) -> tuple[np.dtype[Any], int]:
    """How an array is held for an image whose format is packed, or is not declared."""
    if type.format in PACKED_FORMATS:
        return np.dtype("f4" if type.texel.kind == FLOAT_KIND else "u4"), CHANNELS
    width = max(type.texel.width // 8, 4)
    return np.dtype(f"{dtype.kind}{min(dtype.itemsize, width)}"), channels


def to_image(texture: Texture, type: ImageType, label: str) -> Image:
    array = np.asarray(texture.array)
    levels = [as_level(array, type, label)]
    if texture.mipmaps is True:
        while _smaller(levels[-1], type) != levels[-1].shape:
            levels.append(_shrink(levels[-1], type))
    for given in () if isinstance(texture.mipmaps, bool) else texture.mipmaps:
        level = as_level(np.asarray(given), type, label)
        if level.shape != _smaller(levels[-1], type) or level.shape == levels[-1].shape:
            raise UsageError(
                f"level {len(levels)} of {label} is not half the size of the one before"
            )
        levels.append(level)
    dtype, channels = declared_format(type) or _usual_format(array.dtype, levels[0].shape[-1], type)
    samples = array.shape[int(type.arrayed)] if type.multisampled else 1
    levels = [quantise(recode(level, dtype, channels, type), type) for level in levels]
    is_borrowed = (
        levels[0].flags.behaved
        and levels[0].flags.c_contiguous
        and np.may_share_memory(levels[0], texture.array)
    )
    return Image(levels, samples, is_borrowed)
