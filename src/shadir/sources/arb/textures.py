"""TEX, TXP and TXB."""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.edit.builder import Builder
from shadir.ir.types import F32, I32, ImageType
from shadir.ir.values import Value
from shadir.sources.arb.arithmetic import first, vec4


class TextureTarget(NamedTuple):
    dim: int
    coordinates: int
    # Vulkan has no rectangle textures: one is a 2D image whose coordinates count texels.
    is_rectangle: bool = False
    is_shadow: bool = False

    @property
    def image(self) -> ImageType:
        return types.image(F32, (self.dim, int(self.is_shadow), 0, 0, 1, spv.ImageFormat.Unknown))


TARGETS: Final = {
    "1D": TextureTarget(spv.Dim.Dim1D, 1),
    "2D": TextureTarget(spv.Dim.Dim2D, 2),
    "3D": TextureTarget(spv.Dim.Dim3D, 3),
    "CUBE": TextureTarget(spv.Dim.Cube, 3),
    "RECT": TextureTarget(spv.Dim.Dim2D, 2, is_rectangle=True),
}
SHADOW_TARGETS: Final = {
    f"SHADOW{name}": TARGETS[name]._replace(is_shadow=True) for name in ("1D", "2D", "RECT")
}
ALL_TARGETS: Final = TARGETS | SHADOW_TARGETS


def sample(b: Builder, opcode: str, target: TextureTarget, texture: Value, source: Value) -> Value:
    if opcode == "TXP":
        source = b.fdiv(source, b.shuffle(source, source, 3, 3, 3, 3))
    where = first(b, source, target.coordinates)
    if target.is_rectangle:
        size = b.query_size_lod(b.image_of(texture), 0, type=types.vector(I32, 2))
        where = b.fdiv(where, b.s2f(size, type=where.type))
    reference = [b.extract(source, 2)] if target.is_shadow else []
    bias = {"Bias": b.extract(source, 3)} if opcode == "TXB" else {}
    if not target.is_shadow:
        return b.sample(texture, where, **bias)
    lit = b.sample_dref(texture, where, *reference, type=F32, **bias)
    return vec4(b, lit, lit, lit, 1)
