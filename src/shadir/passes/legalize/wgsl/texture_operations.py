"""Lowering of the forms of texture operation that WGSL lacks: NIR's `nir_lower_tex`.

- A projective sample divides its coordinate and its reference first.
- A fetch adds its offset to its coordinate.
- A gather with four offsets becomes four gathers.
- An offset that is computed, or is outside -8 to 7, moves the coordinate instead. That needs the
  size of the level that is read, so it is done only for a gather or for a sample of level 0.
- A comparison whose gradients are zero reads level 0.
- A minimum level of detail of 0 or less is dropped.
"""

from __future__ import annotations

from typing import Any, Final

from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.handles import image_variables, is_portable_offset, operations_on
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.textures import CHANNELS, TextureAccess, decode
from shadir.ir.types import I32
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

Operands = spv.ImageOperands

_UNPROJECTED: Final = {
    ops.SAMPLE_PROJ: ops.SAMPLE,
    ops.SAMPLE_PROJ_LOD: ops.SAMPLE_LOD,
    ops.SAMPLE_PROJ_DREF: ops.SAMPLE_DREF,
    ops.SAMPLE_PROJ_DREF_LOD: ops.SAMPLE_DREF_LOD,
}
_OFFSETS: Final = Operands.ConstOffset | Operands.Offset | Operands.ConstOffsets | Operands.Offsets
_LOWERED: Final = _OFFSETS | Operands.Grad | Operands.MinLod
_KEPT: Final = Operands.Bias | Operands.Lod | Operands.Sample
_EXTENSIONS: Final = {"SignExtend": Operands.SignExtend, "ZeroExtend": Operands.ZeroExtend}
# The component of a gather that is the texel at its offset.
_BASE_CORNER: Final = 3


@PASSES.module_pass(
    "lower-texture-operations",
    "Lower projection, and the offsets and levels of detail that WGSL lacks",
    keeps=[DOMINANCE],
    follow_up=["simplify", "dce"],
)
def lower_texture_operations(shader: Shader) -> bool:
    changed = False
    for variable in image_variables(shader):
        for instr in operations_on(variable):
            mask = instr.literals[0] if instr.literals else 0
            if instr.op in _UNPROJECTED or mask & _LOWERED:
                changed |= _lower(instr, mask)
    return changed


def _lower(instr: Instr, mask: int) -> bool:
    access = decode(instr)
    if access is None or mask & ~(_LOWERED | _KEPT | sum(_EXTENSIONS.values())):
        return False
    if instr.op is ops.IMAGE_READ or instr.op is ops.IMAGE_WRITE:
        return False
    builder, before = Builder.before(instr), _lowered_parts(access)
    if access.projects:
        _project(builder, access)
    if isinstance(access.min_lod, Constant) and access.min_lod.real <= 0:
        access.min_lod = None
    if access.reference is not None and access.min_lod is None and _has_zero_gradients(access):
        access.gradients, access.lod = [], builder.constant(types.F32, 0.0)
    _lower_offset(builder, access)
    if access.gather_offsets is not None:
        result = _gather_each(builder, instr, mask)
    elif _lowered_parts(access) != before:
        result = _emit(builder, access, mask)
    else:
        return False
    result.name = instr.name
    instr.replace_with(result)
    return True


def _lowered_parts(access: TextureAccess) -> list[object]:
    return [access.op, access.offset, access.lod, access.min_lod]


def _has_zero_gradients(access: TextureAccess) -> bool:
    return bool(access.gradients) and all(map(_is_zero, access.gradients))


def _is_zero(value: Value | None) -> bool:
    return isinstance(value, Constant) and value.is_null


def _project(builder: Builder, access: TextureAccess) -> None:
    assert access.coordinate is not None
    divisor = builder.extract(access.coordinate, access.axes)
    place = _leading(builder, access.coordinate, access.axes)
    each = [divisor] * access.axes
    divisors = builder.construct(*each, type=place.type) if access.axes > 1 else divisor
    access.op, access.coordinate = _UNPROJECTED[access.op], builder.fdiv(place, divisors)
    if access.reference is not None:
        access.reference = builder.fdiv(access.reference, divisor)


def _lower_offset(builder: Builder, access: TextureAccess) -> None:
    offset, coordinate = access.offset, access.coordinate
    if offset is None or coordinate is None:
        return
    if access.op is ops.FETCH:
        add = ops.IADD
    elif not is_portable_offset(offset) and (access.gathers or _is_zero(access.lod)):
        add, offset = ops.FADD, _in_texels(builder, access, offset)
    else:
        return
    count = access.axes + access.image.arrayed
    if access.image.arrayed:
        type = types.vector(offset.type.scalar, count)
        offset = builder.construct(offset, builder.constants.null(type.scalar), type=type)
    access.coordinate = builder.build(add, _leading(builder, coordinate, count), offset)
    access.offset = None


def _in_texels(builder: Builder, access: TextureAccess, offset: Value) -> Value:
    """An offset as a fraction of the size of level 0."""
    builder.shader.require(spv.Capability.ImageQuery)
    image = builder.image_of(access.handle)
    size = builder.query_size_lod(
        image, 0, type=types.vector(I32, access.axes + access.image.arrayed)
    )
    type = types.vector(types.F32, access.axes)
    whole = builder.s2f(_leading(builder, size, access.axes), type=type)
    return builder.fdiv(builder.s2f(offset, type=type), whole)


def _gather_each(builder: Builder, instr: Instr, mask: int) -> Value:
    corners = []
    for index in range(CHANNELS):
        access = decode(instr)
        assert access is not None and access.gather_offsets is not None
        access.offset = part_of(builder, access.gather_offsets, (index,))
        _lower_offset(builder, access)
        corners.append(builder.extract(_emit(builder, access, mask), _BASE_CORNER))
    return builder.construct(*corners, type=instr.type)


def _leading(builder: Builder, vector: Value, count: int) -> Value:
    if vector.type.components == count:
        return vector
    return (
        builder.shuffle(vector, vector, *range(count)) if count > 1 else builder.extract(vector, 0)
    )


def _emit(builder: Builder, access: TextureAccess, mask: int) -> Instr:
    """The instruction that an access now describes."""
    given = [access.handle, access.coordinate, access.reference, access.component]
    named: dict[str, Any] = {
        "Bias": access.bias,
        "Lod": access.lod,
        "Grad": access.gradients,
        "ConstOffset" if not isinstance(access.offset, Instr) else "Offset": access.offset,
        "Sample": access.sample,
        "MinLod": access.min_lod,
    }
    named |= {name: mask & bit != 0 for name, bit in _EXTENSIONS.items()}
    present = {name: value for name, value in named.items() if value}
    return builder.build(access.op, *filter(None, given), type=access.instr.type, **present)
