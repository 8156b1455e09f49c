"""Dead interface variable elimination: NIR's `nir_remove_dead_variables`, on inputs and outputs.

A variable that an entry point never uses leaves its interface, and is deleted once none lists it.
Other stages and the host can see this, so `shadir opt` does not do it. With `everything=false` only
inputs with a location go, except those that turn on sample-rate shading, so the previous stage
still matches. `built_ins=true` adds the built-in inputs, on the same terms.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import is_exposed
from shadir.analysis.call_graph import CallGraph
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.edit.memory import delete_variable, without_deleted
from shadir.ir.shader import Function, Shader
from shadir.ir.types import StructType, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES

_STAGE_MODES: Final = (spv.StorageClass.Input, spv.StorageClass.Output)
_SHADES_SAMPLES: Final = (spv.BuiltIn.SampleId, spv.BuiltIn.SamplePosition)


@PASSES.module_pass(
    "trim-interface",
    "Drop the inputs, or all variables, that an entry point never uses (a host can see this)",
    options={"everything": False, "built_ins": False, "keep_interface": False},
    keeps=[DOMINANCE],
)
def trim_interface(shader: Shader, everything: bool, built_ins: bool, keep_interface: bool) -> bool:
    if keep_interface:
        return False
    graph = CallGraph(shader)
    dropped: set[Value] = set()
    for entry in shader.entry_points:
        reached = set(graph.reached_from([entry.function]))
        unused: set[Value] = {
            each
            for each in entry.interface
            if isinstance(each, Variable)
            and _is_unused(each, reached)
            and (everything or _is_plain_input(each) or (built_ins and _is_plain_built_in(each)))
        }
        if everything:
            unused |= _unused_untyped(entry.interface, reached)
        entry.interface = [each for each in entry.interface if each not in unused]
        dropped |= unused
    listed = {each for entry in shader.entry_points for each in entry.interface}
    for variable in shader.variables:
        is_unlisted = variable in dropped and variable not in listed and not variable.use_count
        if is_unlisted and variable.mode in _STAGE_MODES:
            delete_variable(variable)
    shader.variables = without_deleted(shader.variables)
    return bool(dropped)


def _is_unused(variable: Variable, reached: set[Function]) -> bool:
    if is_exposed(variable):
        return False
    return not any(deref.block.function in reached for deref in variable.users())


def _unused_untyped(interface: list[Value], reached: set[Function]) -> set[Value]:
    """Untyped variables are declarations, which do not know their users."""
    untyped = {each for each in interface if not isinstance(each, Variable)}
    for function in reached if untyped else ():
        for instr in function.instructions():
            untyped.difference_update(instr.operands)
    return untyped


def _is_plain_input(variable: Variable) -> bool:
    type = innermost(variable.data_type)
    members = type.members if isinstance(type, StructType) else []
    present = variable.decorations + tuple(
        each for member in members for each in member.decorations
    )
    return (
        variable.mode == spv.StorageClass.Input
        and decorations.has(present, spv.Decoration.Location)
        and not decorations.has(present, spv.Decoration.Sample)
    )


def _is_plain_built_in(variable: Variable) -> bool:
    built_in = decorations.number(variable.decorations, spv.Decoration.BuiltIn)
    return (
        variable.mode == spv.StorageClass.Input
        and built_in not in (None, *_SHADES_SAMPLES)
        and not decorations.has(variable.decorations, spv.Decoration.Sample)
    )
