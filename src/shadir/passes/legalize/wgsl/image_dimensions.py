"""Lowering of image dimensions: NIR's `nir_lower_tex` with `lower_1d`, and cubes as arrays.

A 1D image becomes a 2D image that is one texel high, since WebGPU gives a 1D texture neither layers
nor mip levels. A storage cube becomes a 2D array with a layer for each face. The choice depends on
the type alone, so every stage asks the host for the same view.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.handles import image_type, image_variables
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.edit.substitution import Substitution
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.textures import CUBE_FACES, TextureAccess, decode
from shadir.ir.types import ImageType, Type
from shadir.ir.values import Declaration, Value
from shadir.passes.manager.registry import PASSES

_ROW_CENTRE: Final = 0.5


@PASSES.module_pass(
    "lower-image-dimensions",
    "Turn 1D images into 2D images, and storage cubes into 2D arrays",
    keeps=[DOMINANCE],
    follow_up=["simplify", "dce"],
)
def lower_image_dimensions(shader: Shader) -> bool:
    if not any(_is_lowered(image_type(each)) for each in image_variables(shader)):
        return False
    found = [(instr, decode(instr)) for instr in shader.instructions()]
    accesses = [(instr, access) for instr, access in found if access and _is_lowered(access.image)]
    if any(isinstance(access.offset, Declaration) for _, access in accesses):
        return False  # It must stay a constant.
    for instr, access in accesses:
        if instr.op is ops.QUERY_SIZE or instr.op is ops.QUERY_SIZE_LOD:
            _lower_size(instr, access.image)
        elif access.image.dim == spv.Dim.Dim1D:
            _add_row(instr, access)
    substitution = Substitution(shader)
    images = [each for each in substitution.inventory.nodes if isinstance(each, ImageType)]
    substitution.retype({each: _as_2d(each) for each in images if _is_lowered(each)})
    return True


def _is_lowered(type: ImageType | None) -> bool:
    if type is None:
        return False
    return type.dim == spv.Dim.Dim1D or (type.dim == spv.Dim.Cube and type.storage)


def _as_2d(type: ImageType) -> Type:
    is_arrayed = type.arrayed or type.dim == spv.Dim.Cube
    return types.image(type.texel, (spv.Dim.Dim2D, type.words[1], int(is_arrayed), *type.words[3:]))


def _lower_size(query: Instr, image: ImageType) -> None:
    wanted, users, builder = query.type, query.users(), Builder.after(query)
    is_cube = image.dim == spv.Dim.Cube
    query.type = types.vector(wanted.scalar, 3 if is_cube or image.arrayed else 2)
    parts: list[Value] = [builder.extract(query, axis) for axis in range(2 if is_cube else 1)]
    if image.arrayed:
        layers, divide = builder.extract(query, 2), ops.SDIV if wanted.signed else ops.UDIV
        parts.append(builder.build(divide, layers, CUBE_FACES) if is_cube else layers)
    size = builder.construct(*parts, type=wanted) if len(parts) > 1 else parts[0]
    for user in users:
        user.replace_operand(query, size)


def _add_row(instr: Instr, access: TextureAccess) -> None:
    builder = Builder.before(instr)
    if access.coordinate is not None:
        is_float = access.coordinate.type.scalar_kind == types.FLOAT_KIND
        count = 1 + access.projects + (access.image.arrayed and instr.op is not ops.QUERY_LOD)
        row = _ROW_CENTRE if is_float else 0
        instr.set_operand(1, _with_y(builder, access.coordinate, count, row))
    # Optional operands stand last, in this order.
    per_axis = [*access.gradients, *([] if access.offset is None else [access.offset])]
    end = len(instr.operands) - (access.min_lod is not None)
    for index, value in enumerate(per_axis, end - len(per_axis)):
        instr.set_operand(index, _with_y(builder, value, 1, 0))


def _with_y(builder: Builder, value: Value, count: int, y: float) -> Value:
    """The first `count` components of a value, with another put in after the first."""
    scalar = value.type.scalar
    parts = [value if value.type is scalar else part_of(builder, value, (n,)) for n in range(count)]
    parts.insert(1, builder.constant(scalar, y))
    type = types.vector(scalar, len(parts))
    if all(map(is_known, parts)):
        return builder.constants.composite(type, parts)
    return builder.construct(*parts, type=type)
