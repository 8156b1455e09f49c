"""What each instruction that takes an image does with its operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number, constant, numbers_of
from shadir.ir.op import Op
from shadir.ir.samplers import Sampler
from shadir.ir.textures import CHANNELS, CUBE_FACES, TextureAccess
from shadir.ir.types import U32, Type
from shadir.ir.values import Value
from shadir.passes.backend.graphics import descriptors
from shadir.passes.backend.graphics.buffers import load_pixel
from shadir.passes.backend.graphics.sampling import TextureLookup
from shadir.passes.backend.graphics.texels import MipLevel, TexelMemory
from shadir.passes.backend.math.vectors import pick

Numbers = list[Number]


class ImageAccess:
    """One instruction, which `perform` builds for an image of one format and for one sampler."""

    def __init__(self, builder: Builder, decoded: TextureAccess) -> None:
        self.builder, self.decoded = builder, decoded
        self.op, self._type = decoded.op, decoded.image
        self._gradients = [self._floats(each) for each in decoded.gradients]
        if decoded.takes_sampler:
            self._split_coordinate()

    def _floats(self, value: Value | None) -> Numbers:
        return [each.to_float() for each in numbers_of(self.builder, value)] if value else []

    def _integers(self, value: Value | None) -> Numbers:
        return [each.to_signed().bits for each in numbers_of(self.builder, value)] if value else []

    def _offset(self) -> Numbers:
        return self._integers(self.decoded.offset)

    def _split_coordinate(self) -> None:
        decoded, op = self.decoded, self.op
        given, axes = self._floats(decoded.coordinate), decoded.axes
        self._position = given[:axes]
        self._layer = given[axes] if self._type.arrayed and op is not ops.QUERY_LOD else None
        self._reference = self._floats(decoded.reference)[0] if decoded.reference else None
        if decoded.projects:
            self._position = [x / given[axes] for x in self._position]
            if self._reference is not None:
                self._reference = self._reference / given[axes]

    def take_derivatives(self) -> None:
        """Ahead of any branch, in which a quad might not be whole."""
        if self.decoded.has_implicit_lod:
            slopes = (ops.DPDX_COARSE, ops.DPDY_COARSE)
            self._gradients = [[x.do(slope) for x in self._position] for slope in slopes]

    def perform(self, texels: TexelMemory, sampler: Sampler) -> Numbers:
        if not self.decoded.takes_sampler:
            return _DIRECT[self.op](self, texels)
        lookup = TextureLookup(texels, sampler, self._position, self._layer, self._reference)
        if self.decoded.gathers:
            return self._gather(lookup)
        if self.op is ops.QUERY_LOD:
            detail = self._detail(lookup)
            return [lookup.level(detail), detail]
        return lookup.sample(
            self._detail(lookup) if texels.format.has_mips else None, self._offset()
        )

    def _detail(self, lookup: TextureLookup) -> Number:
        if (given := self.decoded.lod) is not None:
            detail = self._floats(given)[0]
        else:
            detail = lookup.level_of_detail(*self._gradients)
        if (bias := self.decoded.bias) is not None:
            detail = detail + self._floats(bias)[0]
        if (least := self.decoded.min_lod) is not None:
            detail = detail.at_least(self._floats(least)[0])
        return detail

    def _gather(self, lookup: TextureLookup) -> Numbers:
        if (offsets := self.decoded.gather_offsets) is None:
            texels = lookup.gather(self._offset())
        else:
            pairs = [self.builder.extract(offsets, n) for n in range(CHANNELS)]
            texels = [lookup.gather(self._integers(pair))[-1] for pair in pairs]
        if self.op is ops.GATHER_DREF:
            return [texel[0] for texel in texels]
        return [pick(texel, self._integers(self.decoded.component)[0]) for texel in texels]

    def _locate(self, texels: TexelMemory, level: MipLevel) -> tuple[Number, Number]:
        """The number of the texel that integer coordinates name, and whether there is one."""
        type, given, axes = self._type, self._integers(self.decoded.coordinate), texels.axes
        place = given[:axes] + [constant(self.builder, U32, 0)] * (3 - axes)
        if type.arrayed or texels.is_cube:
            place[2] = given[axes]
        for axis, step in enumerate(self._offset() or self._attachment_offset(level)):
            place[axis] = place[axis] + step
        exists = level.holds(place)
        if self.decoded.sample is not None and type.multisampled:
            index = self._integers(self.decoded.sample)[0]
            samples = texels.record[descriptors.SAMPLES]
            exists = exists & (index < samples) & (place[2] < level.size[2] / samples)
            place[2] = place[2] * samples + index
        return level.number(place), exists

    def _attachment_offset(self, level: MipLevel) -> Numbers:
        """Where the fragment stands in an input attachment, which repeats if it is too small."""
        if self._type.dim != spv.Dim.SubpassData:
            return []
        pixel = self._integers(load_pixel(self.builder))
        return [*map(Number.__mod__, pixel, level.size)]

    def _read(self, texels: TexelMemory) -> Numbers:
        """Outside the image, every channel is zero."""
        given = self.decoded.lod
        wanted = constant(self.builder, U32, 0) if given is None else self._integers(given)[0]
        level = texels.level(wanted.at_most(texels.levels - 1))
        number, exists = self._locate(texels, level)
        return texels.read(number, exists if given is None else exists & (wanted < texels.levels))

    def _write(self, texels: TexelMemory) -> Numbers:
        number, exists = self._locate(texels, texels.level())
        assert self.decoded.texel is not None
        texel = numbers_of(self.builder, self.decoded.texel, self._type.texel.signed)
        with self.builder.if_(exists.value):
            texels.write(number, texel)
        return []

    def pointer(self, texels: TexelMemory, type: Type) -> Value:
        return texels.pointer(*self._locate(texels, texels.level()), type)

    def _size(self, texels: TexelMemory) -> Numbers:
        wanted = self._integers(self.decoded.lod)
        size = texels.level(wanted[0].at_most(texels.levels - 1) if wanted else None).size
        per_layer = CUBE_FACES if texels.is_cube else texels.record[descriptors.SAMPLES]
        return size[: texels.axes] + ([size[2] / per_layer] if self._type.arrayed else [])


_DIRECT: Final[dict[Op, Callable[[ImageAccess, TexelMemory], Numbers]]] = {
    ops.FETCH: ImageAccess._read,
    ops.IMAGE_READ: ImageAccess._read,
    ops.IMAGE_WRITE: ImageAccess._write,
    ops.QUERY_SIZE: ImageAccess._size,
    ops.QUERY_SIZE_LOD: ImageAccess._size,
    ops.QUERY_LEVELS: lambda access, texels: [texels.levels],
    ops.QUERY_SAMPLES: lambda access, texels: [texels.record[descriptors.SAMPLES]],
}
