"""What the stage passes share: queries on entry points, and edits of what they declare."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.interface import MESH_MODELS
from shadir.analysis.resources import binding_of, kind_of
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.memory import delete_variable, without_deleted
from shadir.ir.instructions import Instr
from shadir.ir.placement import is_variable
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import ArrayType, Type, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes

Mode = spv.StorageClass
Model = spv.ExecutionModel

IO_MODES: Final[Modes] = frozenset([Mode.Input, Mode.Output])
# Invocations of these stages see each other's outputs.
SHARING_MODELS: Final = (Model.TessellationControl, Model.TaskNV, *MESH_MODELS)
INTERPOLATIONS: Final = (ops.INTERP_CENTROID, ops.INTERP_SAMPLE, ops.INTERP_OFFSET)
LARGEST_WORD: Final = 0xFFFF_FFFF
# OpenGL numbers the bindings of each of these kinds apart.
_OPENGL_KINDS: Final = {
    "uniform buffer": "uniform",
    "storage buffer": "storage",
    **dict.fromkeys(["combined image sampler", "sampled image", "uniform texel buffer"], "texture"),
    **dict.fromkeys(["storage image", "storage texel buffer", "input attachment"], "image"),
    "sampler": "sampler",
    "atomic counter": "counter",
}
RESOURCE_KINDS: Final = tuple(dict.fromkeys(_OPENGL_KINDS.values()))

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
        return [instr for instr in self.main.instructions() if instr.op is ops.RETURN]

    def variables(self, mode: int) -> list[Variable]:
        return [each for each in self.main.shader.variables if each.mode == mode and self.has(each)]


def stages_of(shader: Shader) -> list[Stage]:
    calls = CallGraph(shader)
    return [Stage(entry, calls) for entry in shader.entry_points]


def stages_to_change(shader: Shader, chosen: Callable[[EntryPoint], bool]) -> list[Stage]:
    """The chosen entry points, one for each function that they start at."""
    calls = CallGraph(shader)
    stages = {each.function: Stage(each, calls) for each in shader.entry_points if chosen(each)}
    if any(each.function in stages and not chosen(each) for each in shader.entry_points):
        raise UnsupportedError("an entry point that is to change shares its code with another")
    return list(stages.values())


def fragment_stages(shader: Shader) -> list[Stage]:
    return stages_to_change(shader, lambda entry: entry.model == Model.Fragment)


def replace_variable(shader: Shader, old: Variable, new: list[Variable]) -> None:
    """Remove an unused variable. Entry points that listed it list the new ones."""
    delete_variable(old)
    shader.variables = without_deleted(shader.variables)
    for entry in shader.entry_points:
        if old in entry.interface:
            kept: list[Value] = [each for each in entry.interface if each is not old]
            entry.interface = list(dict.fromkeys([*kept, *new]))


def place_of(variable: Variable) -> tuple[int, int] | None:
    """A resource's set and binding. OpenGL has no sets, which counts as set 0."""
    is_bound = decorations.has(variable.decorations, spv.Decoration.Binding)
    return binding_of(variable) if is_bound else None


def bind(variable: Variable, set: int, binding: int) -> None:
    if not (0 <= set <= LARGEST_WORD and 0 <= binding <= LARGEST_WORD):
        raise UsageError(f"set {set}, binding {binding} is out of range")
    place = (
        Decoration(spv.Decoration.DescriptorSet, (set,)),
        Decoration(spv.Decoration.Binding, (binding,)),
    )
    variable.decorations = (
        decorations.without(
            variable.decorations, spv.Decoration.DescriptorSet, spv.Decoration.Binding
        )
        + place
    )


def resources_of(shader: Shader) -> dict[Variable, Value]:
    """Each variable that has a binding, and itself; for an untyped one the key is a stand-in."""
    found: dict[Variable, Value] = {each: each for each in shader.variables if place_of(each)}
    for untyped in filter(is_variable, shader.declarations):
        data_type = untyped.operands[0].type if untyped.operands else types.VOID
        stand_in = Variable(data_type, untyped.literals[0], untyped.name)
        stand_in.decorations = untyped.decorations
        if place_of(stand_in):
            found[stand_in] = untyped
    return found


def free_binding(variables: list[Variable], set: int) -> int:
    """The binding after the highest that is taken in a set."""
    places = filter(None, map(place_of, variables))
    return max((binding + 1 for number, binding in places if number == set), default=0)


def drop_capabilities(shader: Shader, *capabilities: int) -> None:
    shader.capabilities = [each for each in shader.capabilities if each not in capabilities]


def label(variable: Variable) -> str:
    """How a message refers to a variable."""
    name = variable.name or innermost(variable.data_type).name
    return repr(name) if name else "an unnamed variable"


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{what} is one of {', '.join(choices)}, not '{value}'")


def array_like(shader: Shader, array: ArrayType, element: Type) -> Type:
    """An array as long as another."""
    if array.spec_length is not None:
        return shader.constants.spec_array(element, array.spec_length)
    return types.array(element, array.length)


def resource_kind(variable: Variable) -> str:
    """One of `RESOURCE_KINDS`, or nothing."""
    return _OPENGL_KINDS.get(kind_of(variable), "")
