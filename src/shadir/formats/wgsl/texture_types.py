"""Textures and samplers as WGSL declares them. Their types depend on how they are used."""

from __future__ import annotations

import re
from typing import Final

from shadir.analysis.handles import COMPARING, QUERIES, handle_users, operations_on
from shadir.analysis.resources import kind_of
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import name_of, spv
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.types import F32, HANDLE_KINDS, I32, SAMPLER, U32, ArrayType, ImageType, innermost
from shadir.ir.values import Variable

Dim = spv.Dim
Format = spv.ImageFormat

# By dimension and whether it is arrayed, as `GPUTextureViewDimension` has them.
_DIMENSIONS: Final = {
    (Dim.Dim2D, False): "2d",
    (Dim.Dim2D, True): "2d-array",
    (Dim.Dim3D, False): "3d",
    (Dim.Cube, False): "cube",
    (Dim.Cube, True): "cube-array",
}
_CHANNELS: Final = {"": "unorm", "Snorm": "snorm", "f": "float", "i": "sint", "ui": "uint"}
_PACKED: Final = {
    Format.R11fG11fB10f: "rg11b10ufloat",
    Format.Rgb10A2: "rgb10a2unorm",
    Format.Rgb10a2ui: "rgb10a2uint",
}
_READ_WRITE_FORMATS: Final = re.compile(r"(r|rgba)(8unorm|\d+([su]int|float))")


class HandleType:
    """The WGSL type of a `UniformConstant` variable. `image` is None for a sampler."""

    def __init__(self, variable: Variable) -> None:
        type = variable.data_type
        self.operations = operations_on(variable)
        self.is_compared = any(each.op in COMPARING for each in self.operations)
        self.image = type if isinstance(type, ImageType) else None
        # For an image, its view's dimension and the scalar that reading it gives.
        self.dimension = ""
        self.texel = F32
        # For a storage image only.
        self.format = self.access = ""
        if self.image is not None:
            self.name = self._texture(variable, self.image)
        elif type is SAMPLER:
            self.name = "sampler_comparison" if self.is_compared else "sampler"
        else:
            raise NotExpressible(_construct(variable), variable)
        if self.is_compared and not all(map(_suits_comparison, self.operations)):
            raise NotExpressible("texture or sampler that is used with and without comparison")

    def _texture(self, variable: Variable, image: ImageType) -> str:
        self.dimension, self.texel = _dimension(image), image.texel
        shape = self.dimension.replace("-", "_")
        if image.texel not in (F32, I32, U32):
            raise NotExpressible(f"texture of {image.texel!r}")
        if image.storage:
            for user in handle_users(variable):
                if user.op is ops.TEXEL_POINTER:
                    raise NotExpressible("atomic operation on a texture", user)
            self.format = _format(image)
            self.access = self._access()
            kind = self.format[-4:]
            self.texel = I32 if kind == "sint" else U32 if kind == "uint" else F32
            return f"texture_storage_{shape}<{self.format}, {self.access}>"
        if self.is_compared:
            if image.texel is not F32 or image.dim == Dim.Dim3D:
                raise NotExpressible("depth texture of integers or in three dimensions")
            return f"texture_depth_{shape}"
        return f"texture_{'multisampled_' if image.multisampled else ''}{shape}<{image.texel!r}>"

    def _access(self) -> str:
        """By use, since WebGPU can both read and write few formats."""
        used = {each.op for each in self.operations}
        if ops.IMAGE_WRITE not in used:
            return "read"
        if ops.IMAGE_READ not in used:
            return "write"
        if not _READ_WRITE_FORMATS.fullmatch(self.format):
            raise NotExpressible(f"{self.format} storage texture that is both read and written")
        return "read_write"


def _suits_comparison(operation: Instr) -> bool:
    return operation.op in COMPARING or operation.op in QUERIES


def _construct(variable: Variable) -> str:
    type, kind = variable.data_type, kind_of(variable)
    if isinstance(type, ArrayType) and innermost(type).kind & HANDLE_KINDS:
        size = f"{type.length} " if type.length else "an open number of "
        return f"array of {size}textures or samplers"
    return f"resource of type {type!r}" if kind == "other" else kind


def _dimension(image: ImageType) -> str:
    if image.dim == Dim.Buffer:
        raise NotExpressible("texel buffer")
    if image.multisampled and (image.arrayed or image.storage):
        raise NotExpressible(f"multisampled {'storage' if image.storage else 'array'} texture")
    dimension = _DIMENSIONS.get((image.dim, image.arrayed))
    if dimension is None or (image.storage and image.dim == Dim.Cube):
        raise NotExpressible(f"such texture of dimension {name_of(Dim, image.dim)}")
    return dimension


def _format(image: ImageType) -> str:
    if image.format in _PACKED:
        return _PACKED[image.format]
    name = name_of(Format, image.format)
    parts = re.fullmatch(r"(R|Rg|Rgba)(8|16|32)(Snorm|f|i|ui|)", name)
    if parts is None:
        raise NotExpressible(f"storage texture of format {name}")
    return f"{parts[1].lower()}{parts[2]}{_CHANNELS[parts[3]]}"
