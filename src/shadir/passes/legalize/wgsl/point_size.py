"""Removal of the output `PointSize`, which WebGPU lacks. NIR has no counterpart.

A point is one pixel there. So the output goes if the shader only ever sets it to 1. With
`ignore_point_size` it goes whatever its value, which is right for all but a list of points.

Run `split-io-aggregates` first, if the output is a member of a block.
"""

from __future__ import annotations

from shadir.analysis.accesses import Accesses
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.shader import Shader
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.legalize.wgsl.stage_variables import make_private, stage_variables
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "remove-point-size",
    "Remove the output PointSize if it is always 1",
    options={"ignore_point_size": False},
    follow_up=["remove-dead-variables", "dce"],
)
def remove_point_size(shader: Shader, ignore_point_size: bool) -> bool:
    chosen = [
        each
        for each in stage_variables(shader)
        if each.mode == spv.StorageClass.Output
        and decorations.number(each.decorations, spv.Decoration.BuiltIn) == spv.BuiltIn.PointSize
        and _may_remove(each, ignore_point_size)
    ]
    for variable in chosen:
        make_private(shader, variable)
    return bool(chosen)


def _may_remove(variable: Variable, is_ignored: bool) -> bool:
    accesses = Accesses(variable)
    sizes = [each.operands[1] if each.op is ops.STORE else each for each in accesses.writes]
    # Compilers that zero every output do not mean a size of 0.
    initializer = variable.initializer
    if initializer is not None and not (isinstance(initializer, Constant) and initializer.is_null):
        sizes.append(initializer)
    return accesses.are_ordinary() and (is_ignored or all(map(_is_one, sizes)))


def _is_one(size: Value) -> bool:
    return isinstance(size, Constant) and size.real == 1
