"""Window-origin conversion of the fragment position: NIR's `nir_lower_wpos_ytransform`.

    FragCoord.y        ->  offset + scale * y
    SamplePosition.y   ->  0.5 + scale * (y - 0.5)
    dFdy(v), and the y of interpolateAtOffset's offset   ->  scale times as much

`scale` is -1 to flip, with the height of the target as `offset`; a host that also draws to targets
which need no flip gives 1 and 0 for those. The origin and pixel centre that OpenGL lets a shader
declare become Vulkan's, and an integer pixel centre is emulated.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.stages import Stage, stages_of
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations, intrinsics, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import F32
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import rewrite_built_in
from shadir.passes.stages.host_values import HostValue
from shadir.passes.stages.interface import Model, fragment_stages

ExecutionMode = spv.ExecutionMode

_DERIVATIVES: Final = (ops.DPDY, ops.DPDY_FINE, ops.DPDY_COARSE)
_SHARED: Final = "entry points that need different y transforms share a function; inline it first"


@PASSES.module_pass(
    "lower-wpos-ytransform",
    "Flip and shift the fragment position, with derivatives and offsets in y",
    options={"scale": "-1", "offset": "uniform", "integer_center": False},
)
def lower_wpos_ytransform(shader: Shader, scale: str, offset: str, integer_center: bool) -> bool:
    values = HostValue("y_scale", scale, F32), HostValue("y_offset", offset, F32)
    fragments = fragment_stages(shader)
    transform = _Transform(shader, *values, integer_center)
    changed = rewrite_built_in(shader, spv.BuiltIn.FragCoord, transform.position)
    changed |= rewrite_built_in(shader, spv.BuiltIn.SamplePosition, transform.sample_position)
    for instr in dict.fromkeys(instr for stage in fragments for instr in stage.instructions()):
        if instr.op in _DERIVATIVES:
            transform.scale_derivative(instr)
            changed = True
        elif instr.op is ops.INTERP_OFFSET or instr.op is intrinsics.INTERPOLATE_AT_OFFSET:
            transform.scale_offset(instr)
            changed = True
    for stage in fragments:
        changed |= _use_vulkan_origin(stage.main)
    return changed


class _Transform:
    def __init__(
        self, shader: Shader, scale: HostValue, offset: HostValue, integer_center: bool
    ) -> None:
        self._scale, self._offset, self._integer_center = scale, offset, integer_center
        self._stages = stages_of(shader)

    def position(self, builder: Builder, variable: Variable) -> Value:
        position = builder.load(variable)
        y = self._scaled(builder, builder.extract(position, 1))
        y = builder.fadd(self._offset.read(builder), y)
        position = builder.insert(y, position, 1)
        if not self._has_integer_center(builder.function):
            return position
        return builder.fsub(position, (0.5, 0.5, 0.0, 0.0))

    def sample_position(self, builder: Builder, variable: Variable) -> Value:
        position = builder.load(variable)
        from_center = builder.fsub(builder.extract(position, 1), 0.5)
        y = builder.fadd(0.5, self._scaled(builder, from_center))
        return builder.insert(y, position, 1)

    def scale_derivative(self, derivative: Instr) -> None:
        builder = Builder.replacing(derivative)
        if any(stage.model != Model.Fragment for stage in self._reaching(builder.function)):
            raise UnsupportedError(_SHARED)
        # Scaling the operand leaves the users of the result as they are.
        derivative.set_operand(0, self._scaled(builder, derivative.operands[0]))

    def scale_offset(self, interpolation: Instr) -> None:
        builder, offset = Builder.replacing(interpolation), interpolation.operands[-1]
        y = self._scaled(builder, builder.extract(offset, 1))
        interpolation.set_operand(len(interpolation.operands) - 1, builder.insert(y, offset, 1))

    def _scaled(self, builder: Builder, value: Value) -> Value:
        scale = builder.convert(ops.F2F, self._scale.read(builder), value.type.scalar)
        op = ops.SCALE if value.type.kind == types.VECTOR_KIND else ops.FMUL
        return builder.emit(op, value.type, [value, scale])

    def _has_integer_center(self, function: Function) -> bool:
        declared = {
            decorations.has(stage.main.execution_modes, ExecutionMode.PixelCenterInteger)
            for stage in self._reaching(function)
        }
        if len(declared) > 1 and not self._integer_center:
            raise UnsupportedError(_SHARED)
        return self._integer_center or True in declared

    def _reaching(self, function: Function) -> list[Stage]:
        return [stage for stage in self._stages if stage.calls(function)]


def _use_vulkan_origin(main: Function) -> bool:
    modes = main.execution_modes
    kept = decorations.without(
        modes, ExecutionMode.OriginLowerLeft, ExecutionMode.PixelCenterInteger
    )
    if len(kept) == len(modes):
        return False
    origin = Decoration(ExecutionMode.OriginUpperLeft)
    main.execution_modes = (origin, *decorations.without(kept, origin.kind))
    return True
