"""What the stage passes share: queries on entry points, and edits of what they declare."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.resources import binding_of, kind_of
from shadir.analysis.stages import Stage
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.opaque import stand_in
from shadir.ir.placement import is_variable
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes

Mode = spv.StorageClass
Model = spv.ExecutionModel

IO_MODES: Final[Modes] = frozenset([Mode.Input, Mode.Output])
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


def stages_to_change(shader: Shader, chosen: Callable[[EntryPoint], bool]) -> list[Stage]:
    """The chosen entry points, one for each function that they start at."""
    calls = CallGraph(shader)
    stages = {each.function: Stage(each, calls) for each in shader.entry_points if chosen(each)}
    if any(each.function in stages and not chosen(each) for each in shader.entry_points):
        raise UnsupportedError("an entry point that is to change shares its code with another")
    return list(stages.values())


def fragment_stages(shader: Shader) -> list[Stage]:
    return stages_to_change(shader, lambda entry: entry.model == Model.Fragment)


def place_of(variable: Variable) -> tuple[int, int] | None:
    """A resource's set and binding. OpenGL has no sets, which counts as set 0."""
    is_bound = decorations.has(variable.decorations, spv.Decoration.Binding)
    return binding_of(variable) if is_bound else None


def bind(variable: Variable, set: int, binding: int) -> None:
    if not (0 <= set <= LARGEST_WORD and 0 <= binding <= LARGEST_WORD):
        raise UsageError(f"set {set}, binding {binding} is out of range")
    place = decorations_from(DescriptorSet=set, Binding=binding)
    kept = decorations.without(variable.decorations, *(each.kind for each in place))
    variable.decorations = kept + place


def resources_of(shader: Shader) -> dict[Variable, Value]:
    """Each variable that has a binding, and itself; for an untyped one the key is a stand-in."""
    found: dict[Variable, Value] = {each: each for each in shader.variables if place_of(each)}
    for untyped in filter(is_variable, shader.declarations):
        if place_of(variable := stand_in(untyped)):
            found[variable] = untyped
    return found


def free_binding(variables: list[Variable], set: int) -> int:
    """The binding after the highest that is taken in a set."""
    places = filter(None, map(place_of, variables))
    return max((binding + 1 for number, binding in places if number == set), default=0)


def drop_capabilities(shader: Shader, *capabilities: int) -> None:
    shader.capabilities = [each for each in shader.capabilities if each not in capabilities]


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{what} is one of {', '.join(choices)}, not '{value}'")


def resource_kind(variable: Variable) -> str:
    """One of `RESOURCE_KINDS`, or nothing."""
    return _OPENGL_KINDS.get(kind_of(variable), "")
