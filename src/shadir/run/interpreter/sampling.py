"""Texture filtering, after the "Image Operations" of the Vulkan specification; no anisotropy."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from shadir.grammar import spv
from shadir.ir.samplers import Sampler
from shadir.ir.textures import CUBE_FACES, GATHER_ORDER, axes_of
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import some
from shadir.run.interpreter.texels import SampledView

_COMPARE: Final[dict[str, Callable[[Array, Array], Any]]] = {
    "never": lambda reference, depth: np.zeros(np.broadcast(reference, depth).shape, bool),
    "less": np.less,
    "equal": np.equal,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "not_equal": np.not_equal,
    "greater_equal": np.greater_equal,
    "always": lambda reference, depth: np.ones(np.broadcast(reference, depth).shape, bool),
}


def _mirror(index: Array) -> Array:
    return np.where(index < 0, -1 - index, index)


_WRAP: Final[dict[str, Callable[[Array, Array], Any]]] = {
    "repeat": np.mod,
    "mirror": lambda index, size: size - 1 - _mirror(index % (2 * size) - size),
    "clamp": lambda index, size: np.minimum(np.maximum(index, 0), size - 1),
    "border": lambda index, size: index,
    "mirror_clamp": lambda index, size: np.minimum(_mirror(index), size - 1),
}

# For each face of a cube, the directions of its s, t and major axes.
_FACES: Final = np.array(
    [
        [(0, 0, -1), (0, -1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, -1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, 1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(1, 0, 0), (0, -1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, -1, 0), (0, 0, -1)],
    ],
    float,
)
_FAR: Final = 2.0**40


def _finite(values: Array) -> Array:
    return np.fmin(np.fmax(values, -_FAR), _FAR)


def _face_of(direction: Array) -> Array:
    axis = 2 - np.abs(direction[::-1]).argmax(0)
    face: Array = 2 * axis + (direction[axis, np.arange(direction.shape[1])] < 0)
    return face


def _onto(face: Array, direction: Array) -> Array:
    turned: Array = np.einsum("lij,jl->il", _FACES[face], direction)
    return turned


def _project(direction: Array) -> tuple[Array, Array]:
    """The face that each direction points at, and the coordinates on that face."""
    face = _face_of(direction)
    turned = _onto(face, direction)
    return face, _finite(turned[:2] / turned[2] * 0.5 + 0.5)


@dataclass
class TexelFilter:
    """One texture read in each lane. Every array has a column for each lane."""

    texture: SampledView
    sampler: Sampler
    position: Array  # Normalised coordinates, or a direction.
    layer: Array
    offset: Array  # In texels.
    reference: Array | None

    def __post_init__(self) -> None:
        type = self.texture.type
        self._axes, self._is_cube = axes_of(type), type.dim == spv.Dim.Cube
        per_layer = CUBE_FACES if self._is_cube else 1
        last = max(self.texture.sizes[2, 0] // per_layer - 1, 0)
        self._slice = np.fmin(np.fmax(np.rint(self.layer), 0), last).astype(np.int64) * per_layer
        self._face, self._place = np.zeros_like(self._slice), _finite(self.position)
        if self._is_cube:
            self._face, self._place = _project(self._place)

    def level_of_detail(self, dx: Array, dy: Array) -> Array:
        size = self.texture.sizes[: self._axes, :1]
        lengths = [((self._slope(change) * size) ** 2).sum(0) for change in (dx, dy)]
        detail: Array = 0.5 * np.log2(np.maximum(*lengths))
        return detail

    def _slope(self, change: Array) -> Any:
        if not self._is_cube:
            return change
        at, by = _onto(self._face, self.position), _onto(self._face, change)
        return 0.5 * (by[:2] * at[2] - at[:2] * by[2]) / at[2] ** 2

    def level(self, detail: Array) -> Array:
        """The level that is read; a fraction blends two."""
        level = np.fmin(np.fmax(detail, 0), self.texture.levels - 1)
        blends = self.sampler.mipmap == "linear" and self.texture.is_float
        return level if blends else np.ceil(level + 0.5) - 1

    def sample(self, detail: Array) -> Array:
        level = self.level(detail)
        lower = level.astype(np.int64)
        texel, blend = self._filter(lower), level - lower
        if some(blend):
            upper = self._filter(np.minimum(lower + 1, self.texture.levels - 1))
            texel = np.where(blend == 0, texel, texel * (1 - blend) + upper * blend)
        return texel

    def gather(self, channel: int) -> Array:
        level = np.zeros_like(self._slice)
        corner = np.floor(self._in_texels(level) - 0.5).astype(np.int64)
        steps = [np.array(step)[:, None] for step in GATHER_ORDER]
        return np.array([self._texel(corner + step, level)[channel] for step in steps])

    def _in_texels(self, level: Array) -> Any:
        is_unnormalised = self.texture.type.dim == spv.Dim.Rect
        scale = 1 if is_unnormalised else self.texture.sizes[: self._axes, level]
        return self._place * scale + self.offset

    def _filter(self, level: Array) -> Array:
        place = self._in_texels(level)
        if self.sampler.filter == "nearest" or not self.texture.is_float:
            index = np.floor(place).astype(np.int64)
            if self._is_cube:
                index = _WRAP["clamp"](index, self.texture.sizes[:2, level])
            return self._texel(index, level)
        corner = np.floor(place - 0.5)
        index, fraction = corner.astype(np.int64), place - 0.5 - corner
        total = np.zeros((1, 1))
        for choice in itertools.product((0, 1), repeat=self._axes):
            step = np.array(choice)[:, None]
            weight = np.where(step, fraction, 1 - fraction).prod(0)
            total = total + weight * self._texel(index + step, level)
        return total

    def _texel(self, index: Array, level: Array) -> Array:
        size = self.texture.sizes[: self._axes, level]
        if self._is_cube:
            return self._cube_texel(index, size, level)
        return self._read(_WRAP[self.sampler.address](index, size), self._slice, level)

    def _cube_texel(self, index: Array, size: Array, level: Array) -> Array:
        """A texel off the edge is the next face's; off a corner, the mean of the three there."""
        beyond, clamped = (index < 0) | (index >= size), _WRAP["clamp"](index, size)
        own = self._read(clamped, self._slice + self._face, level)
        if not some(beyond):
            return own
        past_s = self._across_edge(np.array([index[0], clamped[1]]), size, level)
        past_t = self._across_edge(np.array([clamped[0], index[1]]), size, level)
        texel = np.where(beyond[0], past_s, past_t)
        return np.where(beyond.all(0), self._mean(own, past_s, past_t), texel)

    def _mean(self, a: Array, b: Array, c: Array) -> Array:
        if self.texture.is_float:
            return np.asarray((a + b + c) / 3)
        # Integers are held without their sign, and their sum would wrap.
        dtype = f"{self.texture.source.dtype.kind}{a.itemsize}"
        mean = np.mean([each.astype(dtype) for each in (a, b, c)], 0).astype(dtype)
        return np.asarray(mean, a.dtype)

    def _across_edge(self, index: Array, size: Array, level: Array) -> Array:
        flat = np.clip((index + 0.5) / size * 2 - 1, -1 - 1e-6, 1 + 1e-6)
        turned = np.concatenate([flat, np.ones_like(flat[:1])])
        face, place = _project(np.einsum("lij,il->jl", _FACES[self._face], turned))
        nearest = _WRAP["clamp"](np.floor(place * size).astype(np.int64), size)
        return self._read(nearest, self._slice + face, level)

    def _read(self, index: Array, z: Array, level: Array) -> Array:
        place = np.zeros((3, len(z)), np.int64)
        place[2] = z
        place[: self._axes] = index
        texel, outside = self.texture.fetch(place, level)
        if self.sampler.address == "border":
            border = np.array(self.sampler.border[: self.texture.source.shape[-1]], np.float32)
            texel = np.where(outside, self.texture.widen(border).T, texel)
        if self.reference is None:
            return texel
        passed: Array = _COMPARE[self.sampler.compare](self.reference, texel[:1])
        return passed.astype(float)
