"""Clip and cull distance packing: NIR's `nir_lower_clip_cull_distance_arrays`.

    out float gl_ClipDistance[2], gl_CullDistance[3];   ->   out float gl_ClipDistance[5];

The cull distances are appended to the clip array, since hardware keeps both in one run of
registers. `clip_size` fixes where they start, for stages that declare different arrays and must
agree; by default it is the length of the clip array in use. A block that holds either is split.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.stages import Stage, label, stages_of
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path, constant_index
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import array_like, follow_derefs, replace_variable
from shadir.ir.shader import Shader
from shadir.ir.types import F32, I32, ArrayType
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import built_in_variables, find_built_ins, is_used
from shadir.passes.stages.derefs import move_deref, split_accesses
from shadir.passes.stages.interface import IO_MODES, drop_capabilities
from shadir.passes.stages.per_member_structs import member_depth

CLIP: Final = spv.BuiltIn.ClipDistance
CULL: Final = spv.BuiltIn.CullDistance
_AS_DECLARED: Final = -1
_MOST_DISTANCES: Final = 1024


@PASSES.module_pass(
    "lower-clip-cull-distance-arrays",
    "Pack the cull distances into the array of clip distances",
    options={"clip_size": _AS_DECLARED},
)
def lower_clip_cull_distance_arrays(shader: Shader, clip_size: int) -> bool:
    if not _AS_DECLARED <= clip_size <= _MOST_DISTANCES:
        raise UsageError(f"clip-size is 0 to {_MOST_DISTANCES}, or -1 for the shader's own")
    modes = [mode for mode in sorted(IO_MODES) if is_used(shader, CULL, mode)]
    for mode in modes:
        clips = built_in_variables(shader, CLIP, mode)
        for cull in built_in_variables(shader, CULL, mode):
            _pack(shader, _matching_clip_array(shader, cull, clips), cull, clip_size)
    if modes:
        shader.require(spv.Capability.ClipDistance)
        if not find_built_ins(shader.variables, CULL):
            drop_capabilities(shader, spv.Capability.CullDistance)
    return bool(modes)


def _matching_clip_array(shader: Shader, cull: Variable, clips: list[Variable]) -> Variable | None:
    stages = stages_of(shader)

    def listing(variable: Variable) -> set[Stage]:
        return {stage for stage in stages if stage.has(variable)}

    for clip in clips:
        if listing(clip) == listing(cull):
            return clip
        if listing(clip) & listing(cull):
            raise UnsupportedError("entry points share only one of their clip and cull distances")
    return None


def _pack(shader: Shader, clip: Variable | None, cull: Variable, clip_size: int) -> None:
    declared = 0 if clip is None else _distances(clip)
    if 0 <= clip_size < declared:
        raise UsageError(f"clip-size is {clip_size}, but the shader has {declared} clip distances")
    start = max(clip_size, declared)
    type = types.array(F32, start + _distances(cull))
    if isinstance(cull.data_type, ArrayType) and cull.data_type.element is not F32:
        type = array_like(shader, cull.data_type, type)  # One for each vertex.
    packed = shader.add_variable(type, cull.mode, f"clip{start}_cull{_distances(cull)}")
    parts = {cull: start} if clip is None else {clip: 0, cull: start}
    decos = {deco.kind: deco for part in parts for deco in part.decorations}
    decos[spv.Decoration.BuiltIn] = Decoration(spv.Decoration.BuiltIn, (CLIP,))
    packed.decorations = tuple(decos.values())
    for part, offset in parts.items():
        for element in split_accesses(part, member_depth(part) - 1):
            builder = Builder.replacing(element)
            array = follow_derefs(builder, builder.deref(packed), Path(element).steps[:-1])
            move_deref(element, builder.element(array, _shifted(builder, element, offset)))
        replace_variable(shader, part, [packed])


def _distances(variable: Variable) -> int:
    """The length of the innermost array. An outer one counts vertices."""
    type = variable.data_type
    while type.element_type(0) is not F32:
        type = type.element_type(0)
    if not type.length:
        raise UnsupportedError(f"the length of {label(variable)} is a specialisation constant")
    if variable.initializer is not None:
        raise UnsupportedError(
            f"{label(variable)} has an initialiser; run lower-constant-initializers first"
        )
    if decorations.has(variable.decorations, spv.Decoration.Offset):
        raise UnsupportedError(f"transform feedback captures {label(variable)}, so it cannot move")
    return type.length


def _shifted(builder: Builder, element: Value, offset: int) -> Value:
    index, known = element.operands[1], constant_index(element)
    if known is not None:
        return builder.constants.integer(I32, known + offset)
    return builder.iadd(index, offset) if offset else index
