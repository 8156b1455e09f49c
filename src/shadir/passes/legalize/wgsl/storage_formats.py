"""Storage format assignment: give each storage image of unknown format a format, as WGSL requires.

`storage_format` lists formats by their names in SPIR-V, joined by `|`, such as `Rgba8|R32ui`. An
image takes the one that suits its texels: float, signed or unsigned. If none does it takes four
channels of 32 bits. WebGPU checks the format of what is bound, so a wrong choice is reported there.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.handles import image_type, image_variables
from shadir.errors import UsageError
from shadir.grammar import numbers, spv
from shadir.ir import types
from shadir.ir.edit.substitution import Substitution
from shadir.ir.shader import Shader
from shadir.ir.types import F32, I32, U32, ImageType, Type
from shadir.passes.manager.registry import PASSES

_WIDEST: Final = {
    F32: spv.ImageFormat.Rgba32f,
    I32: spv.ImageFormat.Rgba32i,
    U32: spv.ImageFormat.Rgba32ui,
}


@PASSES.module_pass(
    "assign-storage-formats",
    "Give a format to the storage images that have none",
    options={"storage_format": ""},
    keeps=[DOMINANCE],
)
def assign_storage_formats(shader: Shader, storage_format: str) -> bool:
    formats = _WIDEST | dict(map(_parse, storage_format.split("|") if storage_format else []))
    images = [image_type(each) for each in image_variables(shader)]
    replacements: dict[Type, Type] = {
        each: types.image(each.texel, (*each.words[:5], formats[each.texel], *each.words[6:]))
        for each in images
        if each is not None and _lacks_format(each)
    }
    if not replacements:
        return False
    Substitution(shader).retype(replacements)
    if formats != _WIDEST:
        shader.require(spv.Capability.StorageImageExtendedFormats)
    return True


def _lacks_format(type: ImageType) -> bool:
    is_storage = type.storage and type.dim != spv.Dim.SubpassData
    return is_storage and type.format == spv.ImageFormat.Unknown and type.texel in _WIDEST


def _parse(name: str) -> tuple[Type, int]:
    known = {key: value for key, value in numbers(spv.ImageFormat).items() if value}
    known = {key: value for key, value in known.items() if not key.startswith("R64")}
    if name not in known:
        raise UsageError(f"a storage-format is one of {', '.join(known)}, not '{name}'")
    return U32 if name.endswith("ui") else I32 if name.endswith("i") else F32, known[name]
