"""An entry point as a stage of a pipeline: the code and the variables that it reaches."""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.interface import MESH_MODELS, Model
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import innermost
from shadir.ir.values import Variable

# Invocations of these stages see each other's outputs.
SHARING_MODELS: Final = (Model.TessellationControl, Model.TaskNV, *MESH_MODELS)
INTERPOLATIONS: Final = (ops.INTERP_CENTROID, ops.INTERP_SAMPLE, ops.INTERP_OFFSET)
_EMITS: Final = (ops.EMIT_VERTEX, ops.EMIT_STREAM_VERTEX)


class Stage:
    """An entry point, with the functions that it reaches."""

    def __init__(self, entry: EntryPoint, calls: CallGraph) -> None:
        self.entry = entry
        self.model = entry.model
        self.main = entry.function
        self.functions: list[Function] = calls.reached_from([entry.function])
        self._reached = set(self.functions)

    def calls(self, function: Function) -> bool:
        return function in self._reached

    def reaches(self, instr: Instr) -> bool:
        return self.calls(instr.block.function)

    def uses(self, variable: Variable) -> bool:
        return any(map(self.reaches, variable.users()))

    def has(self, variable: Variable) -> bool:
        """The writer completes an interface, so one that was built by hand may lack a variable."""
        return variable in self.entry.interface or self.uses(variable)

    def instructions(self) -> list[Instr]:
        return [instr for function in self.functions for instr in function.instructions()]

    def output_points(self) -> list[Instr]:
        """The instructions at which its outputs pass to the next stage."""
        if self.model == Model.Geometry:
            return [instr for instr in self.instructions() if instr.op in _EMITS]
        return self.main.instructions_of(ops.RETURN)

    def variables(self, mode: int) -> list[Variable]:
        return [each for each in self.main.shader.variables if each.mode == mode and self.has(each)]


def stages_of(shader: Shader) -> list[Stage]:
    calls = CallGraph(shader)
    return [Stage(entry, calls) for entry in shader.entry_points]


def label(variable: Variable) -> str:
    """How a message refers to a variable."""
    name = variable.name or innermost(variable.data_type).name
    return repr(name) if name else "an unnamed variable"
