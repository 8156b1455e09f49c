"""Lowering of draw parameters to a uniform block, as drivers do with NIR's system values.

`BaseVertex`, `BaseInstance`, `DrawIndex` and `ViewIndex` become the four 32-bit members of one
block, in that order, which the host fills for each draw. Slang reads the first two for every
`SV_VertexID` and `SV_InstanceID`. `draw_parameters` gives the block's set and binding, as in
`0.998`. With `zero` there is no block, and all four are 0.
"""

from __future__ import annotations

from functools import partial
from typing import Final

from shadir.analysis.binding_rule import DRAW_PARAMETER_NAMES, DRAW_PARAMETERS, parse_place
from shadir.analysis.stages import label
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.shader import Shader
from shadir.ir.types import I32, Member, StructType
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import is_used, rewrite_built_in
from shadir.passes.stages.interface import Mode, bind, place_of, resources_of

_ZERO: Final = "zero"
_CAPABILITIES: Final = frozenset([spv.Capability.DrawParameters, spv.Capability.MultiView])
_BYTES: Final = 4


@PASSES.module_pass(
    "lower-draw-parameters",
    "Read BaseVertex, BaseInstance, DrawIndex and ViewIndex from a uniform block",
    options={"draw_parameters": DRAW_PARAMETERS},
)
def lower_draw_parameters(shader: Shader, draw_parameters: str) -> bool:
    place = parse_place(draw_parameters)
    if place is None and draw_parameters != _ZERO:
        raise UsageError(f"draw-parameters is SET.BINDING or {_ZERO}, not '{draw_parameters}'")
    if _CAPABILITIES.isdisjoint(shader.capabilities):
        return False
    if not any(is_used(shader, each, Mode.Input) for each in DRAW_PARAMETER_NAMES):
        return False
    block = None if place is None else _declare(shader, *place)
    for member, built_in in enumerate(DRAW_PARAMETER_NAMES):
        rewrite_built_in(shader, built_in, partial(_read, block, member))
    return True


def _declare(shader: Shader, set: int, binding: int) -> Variable:
    for other in resources_of(shader):
        if place_of(other) == (set, binding):
            raise UsageError(
                f"{label(other)} is at set {set}, binding {binding}; choose other draw-parameters"
            )
    members = [
        Member(I32, name, decorations_from(Offset=index * _BYTES))
        for index, name in enumerate(DRAW_PARAMETER_NAMES.values())
    ]
    type = StructType("DrawParameters").define(members)
    type.decorations = decorations_from(Block=True)
    block = shader.add_variable(type, Mode.Uniform, "draw")
    bind(block, set, binding)
    return block


def _read(block: Variable | None, member: int, builder: Builder, built_in: Variable) -> Value:
    if block is None:
        return builder.constants.null(built_in.data_type)
    value = builder.load(builder.member(block, member))
    return builder.convert(ops.BITCAST, value, built_in.data_type)
