"""TEX, TXP and TXB."""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.types import F32, I32, ImageType, SampledImageType
from shadir.ir.values import HOLE, NO_LITERALS, Value
from shadir.sources.arb.arithmetic import VEC4, VectorBuilder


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


def sample(
    v: VectorBuilder, opcode: str, target: TextureTarget, texture: Value, source: Value
) -> Value:
    if opcode == "TXP":
        source = v.alu(ops.FDIV, source, v.shuffle(source, source, 3, 3, 3, 3))
    where = v.first(source, target.coordinates)
    if target.is_rectangle:
        where = v.alu(ops.FDIV, where, _size(v, texture))
    operands = [texture, where, v.extract(source, 2)] if target.is_shadow else [texture, where]
    op, literals = ops.SAMPLE_DREF if target.is_shadow else ops.SAMPLE, NO_LITERALS
    if opcode == "TXB":
        operands.append(v.extract(source, 3))
        literals = (spv.ImageOperands.Bias, HOLE)
    if not target.is_shadow:
        return v.emit(op, VEC4, operands, literals)
    lit = v.emit(op, F32, operands, literals)
    return v.vec4(lit, lit, lit, 1)


def _size(v: VectorBuilder, texture: Value) -> Value:
    assert isinstance(texture.type, SampledImageType)
    image = v.emit(ops.IMAGE_OF, texture.type.image, [texture])
    size = v.emit(ops.QUERY_SIZE_LOD, types.vector(I32, 2), [image, v.constants.integer(I32, 0)])
    return v.emit(ops.S2F, types.vector(F32, 2), [size])
