"""What the passes on the inputs and outputs of vertex and fragment shaders share."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir.derefs import derefs_of
from shadir.ir.edit.memory import retarget_derefs
from shadir.ir.shader import Shader
from shadir.ir.values import Variable

# No variable of these stages has an element for each vertex.
_MODELS: Final = (
    spv.ExecutionModel.Vertex,
    spv.ExecutionModel.Fragment,
    spv.ExecutionModel.GLCompute,
)


def stage_variables(shader: Shader) -> list[Variable]:
    """The inputs and outputs; none if the module has a stage that WebGPU lacks."""
    if any(entry.model not in _MODELS for entry in shader.entry_points):
        return []
    return [
        each
        for each in shader.variables
        if each.mode == spv.StorageClass.Input or each.mode == spv.StorageClass.Output
    ]


def make_private(shader: Shader, variable: Variable) -> None:
    """Take a scalar or a vector out of the interface. Its code stays."""
    variable.retype(variable.data_type, spv.StorageClass.Private)
    variable.decorations = ()
    retarget_derefs(derefs_of(variable), variable)
    for entry in shader.entry_points:
        entry.interface = [each for each in entry.interface if each is not variable]
