"""Lowering of `gl_PatchVerticesIn` to a constant or a uniform: NIR's `nir_lower_patch_vertices`.

Each read is replaced by `count`: the pipeline's number of control points for a control shader, and
the control shader's number of output vertices for an evaluation shader.
"""

from __future__ import annotations

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import replace_variable
from shadir.ir.shader import Shader
from shadir.ir.types import I32
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import built_in_variables, rewrite_built_in
from shadir.passes.stages.host_values import HostValue
from shadir.passes.stages.interface import Mode


@PASSES.module_pass(
    "lower-patch-vertices",
    "Replace the size of the input patch by a constant or a uniform",
    options={"count": "uniform"},
)
def lower_patch_vertices(shader: Shader, count: str) -> bool:
    source = HostValue("patch_vertices", count, I32)
    if source.is_constant and int(count) < 1:
        raise UsageError(f"a patch has at least one vertex, not {count}")

    def read(builder: Builder, variable: Variable) -> Value:
        return builder.convert(ops.BITCAST, source.read(builder), variable.data_type)

    if not rewrite_built_in(shader, spv.BuiltIn.PatchVertices, read):
        return False
    for variable in built_in_variables(shader, spv.BuiltIn.PatchVertices, Mode.Input):
        replace_variable(shader, variable, [])
    return True
