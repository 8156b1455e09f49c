"""A decoded view of texture operations, like NIR's `nir_tex_instr`.

An instruction holds its operands in SPIR-V's order: the handle, those that its op requires, and
then the optional image operands that a mask in its first literal selects. The view names each.
"""

from __future__ import annotations

import re
from typing import Final

from shadir.grammar import name_of, spv
from shadir.ir import ops
from shadir.ir.op import TEXTURE, Op
from shadir.ir.types import ImageType, PointerType, SampledImageType, Type
from shadir.ir.values import HOLE, Value

CHANNELS: Final = 4
CUBE_FACES: Final = 6
# The corners that a gather returns, in order.
GATHER_ORDER: Final = ((0, 1), (1, 1), (1, 0), (0, 0))

# The optional operands that each bit of the mask brings, in their order.
_IMAGE_OPERANDS: Final = {
    spv.ImageOperands.Bias: "bias",
    spv.ImageOperands.Lod: "lod",
    spv.ImageOperands.Grad: "dx dy",
    spv.ImageOperands.ConstOffset: "offset",
    spv.ImageOperands.Offset: "offset",
    spv.ImageOperands.ConstOffsets: "gather_offsets",
    spv.ImageOperands.Sample: "sample",
    spv.ImageOperands.MinLod: "min_lod",
    spv.ImageOperands.MakeTexelAvailable: "scope",
    spv.ImageOperands.MakeTexelVisible: "scope",
    spv.ImageOperands.Offsets: "gather_offsets",
}
# A sparse instruction has no row. It gives a residency code, and what its dense form gives.
DENSE_FORMS: Final = {
    spv.Op.ImageSparseSampleImplicitLod: ops.SAMPLE,
    spv.Op.ImageSparseSampleExplicitLod: ops.SAMPLE_LOD,
    spv.Op.ImageSparseSampleDrefImplicitLod: ops.SAMPLE_DREF,
    spv.Op.ImageSparseSampleDrefExplicitLod: ops.SAMPLE_DREF_LOD,
    spv.Op.ImageSparseFetch: ops.FETCH,
    spv.Op.ImageSparseGather: ops.GATHER,
    spv.Op.ImageSparseDrefGather: ops.GATHER_DREF,
    spv.Op.ImageSparseRead: ops.IMAGE_READ,
}
_PROJECTING: Final = ops.named("sample_proj sample_proj_lod sample_proj_dref sample_proj_dref_lod")
SAMPLING: Final = _PROJECTING | ops.named("sample sample_lod sample_dref sample_dref_lod")


class TextureAccess:
    """The operands of one instruction by role, each None if it is absent. `op` is the dense form.

    The handle is an image or a sampled image, except that `texel_pointer` takes the image's deref.
    """

    def __init__(self, instr: Value, op: Op, image: ImageType) -> None:
        self.instr = instr
        self.op = op
        self.image = image
        self.handle = instr.operands[0]
        self.is_sparse = instr.op.opcode in DENSE_FORMS
        self.samples = op in SAMPLING
        self.projects = op in _PROJECTING
        self.gathers = op is ops.GATHER or op is ops.GATHER_DREF
        self.takes_sampler = self.samples or self.gathers or op is ops.QUERY_LOD
        named = _named_operands(instr, op)
        self.coordinate = named.get("coordinate")
        self.reference = named.get("reference")  # The depth to compare with.
        self.component = named.get("component")  # The channel to gather.
        self.texel = named.get("texel")  # The value to write.
        self.lod = named.get("lod")
        self.bias = named.get("bias")
        self.min_lod = named.get("min_lod")
        self.gradients = [named["dx"], named["dy"]] if "dy" in named else []
        self.offset = named.get("offset")
        self.gather_offsets = named.get("gather_offsets")  # An array, with one for each corner.
        self.sample = named.get("sample")

    @property
    def has_implicit_lod(self) -> bool:
        """Whether its level of detail comes from the derivatives of its coordinate."""
        is_given = self.lod is not None or bool(self.gradients)
        return (self.samples or self.op is ops.QUERY_LOD) and not is_given

    @property
    def axes(self) -> int:
        """How many components of the coordinate come before the layer, or before the divisor."""
        return 3 if self.takes_sampler and self.image.dim == spv.Dim.Cube else axes_of(self.image)


def decode(instr: Value) -> TextureAccess | None:
    """None unless it is a texture operation."""
    opcode = instr.op.opcode
    op = None if instr.op.extended_set else DENSE_FORMS.get(opcode, ops.BY_OPCODE.get(("", opcode)))
    if op is None or not (op.traits & TEXTURE or op is ops.TEXEL_POINTER) or not instr.operands:
        return None
    type = instr.operands[0].type
    image = image_of(type.pointee if isinstance(type, PointerType) else type)
    return None if image is None else TextureAccess(instr, op, image)


def _named_operands(instr: Value, op: Op) -> dict[str, Value]:
    assert op.signature is not None
    named = dict(zip(op.signature.roles, instr.operands, strict=False))
    if instr.literals:
        mask, given = instr.literals[0], instr.literals.count(HOLE)
        names = " ".join([name for bit, name in _IMAGE_OPERANDS.items() if mask & bit]).split()
        named.update(zip(names, instr.operands[len(instr.operands) - given :], strict=False))
    return named


def image_of(type: Type) -> ImageType | None:
    """An image type itself, or the one in a sampled image."""
    if isinstance(type, SampledImageType):
        return type.image
    return type if isinstance(type, ImageType) else None


def axes_of(type: ImageType) -> int:
    """How many coordinates name a texel within one layer or face."""
    if type.dim in (spv.Dim.Dim1D, spv.Dim.Buffer):
        return 1
    return 3 if type.dim == spv.Dim.Dim3D else 2


def channels_of(type: ImageType) -> tuple[str, int, int] | None:
    """The kind ("f", "i" or "u"), bits and number of the declared channels, unless packed."""
    match = re.fullmatch(r"(R|Rg|Rgba)(\d+)(f|i|ui|Snorm|)", name_of(spv.ImageFormat, type.format))
    if match is None:
        return None
    return {"f": "f", "i": "i", "Snorm": "i"}.get(match[3], "u"), int(match[2]), len(match[1])
