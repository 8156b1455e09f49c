"""Code that filters a texture, by the "Image Operations" of the Vulkan specification.

Texel coordinates stay floats, though whole ones, until they are wrapped: a vector unit divides
floats, but not integers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import product, zip_longest
from typing import Final, NamedTuple

from shadir.grammar import spv
from shadir.ir.edit.numbers import Number, when
from shadir.ir.numeric import F64, where
from shadir.ir.samplers import Sampler
from shadir.ir.textures import CUBE_FACES, GATHER_ORDER
from shadir.passes.backend.graphics.cubes import CubeFace
from shadir.passes.backend.graphics.texels import MipLevel, Texel, TexelMemory
from shadir.passes.backend.math.exponentials import quick_log2
from shadir.passes.backend.math.vectors import squared_length

_COMPARE: Final[dict[str, Callable[[Number, Number], Number]]] = {
    "never": lambda reference, depth: depth.like(0) > 0,
    "less": Number.__lt__,
    "equal": Number.equals,
    "less_equal": Number.__le__,
    "greater": Number.__gt__,
    "not_equal": Number.differs,
    "greater_equal": Number.__ge__,
    "always": lambda reference, depth: depth.like(0) >= 0,
}


def _repeat(index: Number, size: Number) -> Number:
    return ((index + 0.5) * (1 / size)).floor().times_plus(-size, index)


def _mirror(index: Number) -> Number:
    return where(index < 0, -1 - index, index)


_WRAP: Final[dict[str, Callable[[Number, Number], Number]]] = {
    "repeat": _repeat,
    "mirror": lambda index, size: size - 1 - _mirror(_repeat(index, size * 2) - size),
    "clamp": lambda index, size: index.clamp(0, size - 1),
    "border": lambda index, size: index,
    "mirror_clamp": lambda index, size: _mirror(index).at_most(size - 1),
}
# So many widths from a texture, no offset leads back into it.
_FAR: Final = 256.0
_FAR_IN_TEXELS: Final = 2.0**22


def _bounded(x: Number, low: float | Number, high: float | Number) -> Number:
    """NaN becomes the low bound."""
    return where(x > low, x, low).at_most(high)


def _blend(a: Texel, b: Texel, weight: Number) -> Texel:
    return [(y - x).times_plus(weight, x) for x, y in zip(a, b, strict=True)]


def _blend_all(texels: list[Texel], weights: list[Number]) -> Texel:
    for weight in reversed(weights):
        texels = [_blend(a, b, weight) for a, b in zip(texels[::2], texels[1::2], strict=True)]
    return texels[0]


class _Span(NamedTuple):
    """The two texels that a linear filter blends along one axis, and the weight of the second."""

    first: Number
    second: Number
    weight: Number


def _clamped_span(x: Number, size: Number, offset: Number | None) -> _Span:
    shift = -0.5 if offset is None else offset - 0.5
    place = _bounded(x.times_plus(size, shift), 0, size - 1)
    first = place.floor()
    weight = place - first
    return _Span(first, where(weight > 0, first + 1, first), weight)


def _repeated_span(x: Number, size: Number, offset: Number | None) -> _Span:
    within = x - x.floor()
    place = where(within > 0, within, 0).times_plus(size, -0.5)
    whole = place.floor()
    first = where(whole < 0, size - 1, whole) if offset is None else _repeat(whole + offset, size)
    return _Span(first, where(first < size - 1, first + 1, 0), place - whole)


# The usual address modes have shorter ways from a normalised coordinate to its texels.
_SPANS: Final = {"clamp": _clamped_span, "repeat": _repeated_span}


class TextureLookup:
    """One read of a texture. `position` holds normalised coordinates, or a direction."""

    def __init__(
        self,
        texels: TexelMemory,
        sampler: Sampler,
        position: list[Number],
        layer: Number | None,
        reference: Number | None,
    ) -> None:
        self._texels, self._sampler, self._reference = texels, sampler, reference
        self._position, self._is_normalised = position, texels.type.dim != spv.Dim.Rect
        self._face = CubeFace(position) if texels.is_cube else None
        if self._face is None:
            self._place = [self._near(x) for x in position]
        else:
            self._turned = *across, major = self._face.onto(position)
            self._place = [_bounded((x / major).times_plus(0.5, 0.5), 0, 1) for x in across]
        depth = texels.level().size[2]
        self._slice = depth.like(0)
        if layer is not None:
            per_layer = CUBE_FACES if texels.is_cube else 1
            last = (depth / per_layer - 1).signed.to_float()
            self._slice = _bounded(layer.nearest(), 0, last).to_signed() * per_layer

    def _near(self, x: Number) -> Number:
        """A coordinate that reads the same texels, and is small enough to count them exactly."""
        if not self._is_normalised:
            return _bounded(x, -_FAR_IN_TEXELS, _FAR_IN_TEXELS)
        if self._sampler.address not in ("repeat", "mirror"):
            return _bounded(x, -_FAR, _FAR)
        rest = (x * 0.5).trunc().times_plus(-2, x)
        return where(rest.is_nan(), 0, rest)

    def _extent(self, level: MipLevel) -> list[Number]:
        return [each.signed.to_float() for each in level.size[: self._texels.axes]]

    def level_of_detail(self, dx: list[Number], dy: list[Number]) -> Number:
        extent = self._extent(self._texels.level())
        steps = [[*map(Number.__mul__, self._slope(change), extent)] for change in (dx, dy)]
        return quick_log2(squared_length(steps[0]).at_least(squared_length(steps[1]))) * 0.5

    def _slope(self, change: list[Number]) -> list[Number]:
        if self._face is None:
            return change
        (*at, major), (*by, deeper) = self._turned, self._face.onto(change)
        scale = 0.5 / (major * major)
        return [(d * major - x * deeper) * scale for x, d in zip(at, by, strict=True)]

    @property
    def _blends_levels(self) -> bool:
        return self._sampler.mipmap == "linear" and self._texels.is_float

    def level(self, detail: Number) -> Number:
        """The level that is read; a fraction blends two."""
        level = _bounded(detail, 0, (self._texels.levels - 1).signed.to_float())
        return level if self._blends_levels else -(0.5 - level).floor()

    def sample(self, detail: Number | None, offset: list[Number]) -> Texel:
        texels = self._texels
        if detail is None:
            return self._filter(texels.level(), offset)
        level = self.level(detail)
        lower, weight = level.to_signed(), level - level.floor()
        texel = self._filter(texels.level(lower), offset)
        if not self._blends_levels:
            return texel

        def blended() -> Texel:
            return _blend(texel, self._filter(texels.level(lower + 1), offset), weight)

        return when(weight > 0, blended, texel)

    def gather(self, offset: list[Number]) -> list[Texel]:
        level = self._texels.level()
        square = self._neighbours(level, self._corner(level, offset, 0.5))
        return [square[2 * x + y] for x, y in GATHER_ORDER]

    def _split(
        self, level: MipLevel, offset: list[Number], shift: float
    ) -> list[tuple[Number, Number]]:
        """The whole and the fractional part of the place along each axis, in texels less `shift`.

        Where the place is rounded up to a whole number, the fraction is a little below zero.
        """
        parts = []
        for axis, (x, size) in enumerate(zip(self._place, self._extent(level), strict=True)):
            scale = size if self._is_normalised else 1
            whole = x.times_plus(scale, -shift).floor()
            fraction = x.times_plus(scale, -shift - whole)
            parts.append((whole + offset[axis].signed.to_float() if offset else whole, fraction))
        return parts

    def _corner(self, level: MipLevel, offset: list[Number], shift: float) -> list[Number]:
        parts = self._split(level, offset, shift)
        return [where(fraction < 0, whole - 1, whole) for whole, fraction in parts]

    def _filter(self, level: MipLevel, offset: list[Number]) -> Texel:
        sampler = self._sampler
        if sampler.filter == "nearest" or not self._texels.is_float:
            corner = self._corner(level, offset, 0)
            wrap = _WRAP["clamp" if self._face else sampler.address]
            return self._read(level, [*map(wrap, corner, self._extent(level))], self._face)
        is_plain = self._is_normalised and self._face is None and self._reference is None
        if is_plain and sampler.address in _SPANS:
            shifts = [each.signed.to_float() for each in offset]
            axes = zip_longest(self._position, self._extent(level), shifts)
            return self._filter_in_pairs(level, [_SPANS[sampler.address](*each) for each in axes])
        parts = self._split(level, offset, 0.5)
        corner, weights = [whole for whole, _ in parts], [part.at_least(0) for _, part in parts]
        return _blend_all(self._neighbours(level, corner), weights)

    def _filter_in_pairs(self, level: MipLevel, spans: list[_Span]) -> Texel:
        """But for an edge, the two texels of a row lie together in memory."""
        texels, (across, *others) = self._texels, spans
        indices = product([across.first], *[(each.first, each.second) for each in others])
        numbers = [level.number(self._position_of([*index], self._slice)) for index in indices]
        firsts = [unit for number in numbers for unit in texels.units(number)]
        seconds = [unit for number in numbers for unit in texels.units(number + 1)]
        if self._sampler.address == "clamp":
            seconds = _either(across.weight > 0, firsts, seconds)
        else:

            def across_the_edge() -> list[Number]:
                step = across.first.to_signed()
                return [unit for number in numbers for unit in texels.units(number - step)]

            seconds = when(across.second.equals(0), across_the_edge, seconds)
        units, count = firsts + seconds, len(firsts) // len(numbers)
        square = [texels.to_blend(units[at : at + count]) for at in range(0, len(units), count)]
        return texels.blended(_blend_all(square, [each.weight for each in spans]))

    def _position_of(self, index: list[Number], z: Number) -> list[Number]:
        """Along all three axes."""
        return [*(n.to_signed() for n in index), *[z.like(0), z][len(index) - 1 :]]

    def _neighbours(self, level: MipLevel, corner: list[Number]) -> list[Texel]:
        """The texels from a corner on, two along each axis. The last axis runs fastest."""
        if self._face is not None:
            return self._cube_neighbours(level, self._face, corner, self._extent(level)[0])
        wrap, axes = _WRAP[self._sampler.address], zip(corner, self._extent(level), strict=True)
        pairs = [(wrap(n, size), wrap(n + 1, size)) for n, size in axes]
        return [self._read(level, [*index], None) for index in product(*pairs)]

    def _cube_neighbours(
        self, level: MipLevel, face: CubeFace, corner: list[Number], size: Number
    ) -> list[Texel]:
        """Off a corner of the cube stands the mean of the three texels that meet there."""
        texels, missing = [], []
        for column, row in product(*[(n, n + 1) for n in corner]):
            index, is_missing, other = face.fold(column, row, size)
            texels.append([where(is_missing, 0, x) for x in self._read(level, index, other)])
            missing.append(is_missing)
        mean = [_third_of_sum(channel) for channel in zip(*texels, strict=True)]
        return [_either(*each, mean) for each in zip(missing, texels, strict=True)]

    def _read(self, level: MipLevel, index: list[Number], face: CubeFace | None) -> Texel:
        texels, sampler = self._texels, self._sampler
        z = self._slice if face is None else self._slice + face.number
        place = self._position_of(index, z)
        texel = texels.read(level.number(place))
        if sampler.address == "border" and face is None:
            border = [texels.constant(n) for n in sampler.border[: texels.format.channels]]
            texel = _either(~level.holds(place), texel, texels.padded(border))
        if self._reference is None:
            return texel
        return [where(_COMPARE[sampler.compare](self._reference, texel[0]), texel[0].like(1), 0)]


def _third_of_sum(terms: tuple[Number, ...]) -> Number:
    first = terms[0]
    if first.is_float:
        return reduce(Number.__add__, terms) * (1 / 3)
    third = reduce(Number.__add__, [each.to_float(F64) for each in terms]) / 3
    return third.to_signed(first.width) if first.is_signed else third.to_integer(first.width)


def _either(is_replaced: Number, usual: Texel, replacement: Texel) -> Texel:
    return [where(is_replaced, new, old) for old, new in zip(usual, replacement, strict=True)]
