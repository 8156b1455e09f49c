"""Dead interface variable elimination: NIR's `nir_remove_dead_variables`, on inputs and outputs.

A variable that an entry point never uses leaves its interface, and is deleted once none lists it.
Other stages and the host can see this, so `shadir opt` does not do it. With `everything=false` only
inputs with a location go, except those that turn on sample-rate shading, so the previous stage
still matches. `built_ins=true` adds the built-in inputs, on the same terms.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import is_exposed
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.stages import stages_of
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.edit.memory import delete_variable, without_deleted
from shadir.ir.locations import block_decorations
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.interface import IO_MODES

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
    dropped: set[Value] = set()
    for stage in stages_of(shader):
        entry = stage.entry
        unused: set[Value] = {
            each
            for each in entry.interface
            if isinstance(each, Variable)
            and not (is_exposed(each) or stage.uses(each))
            and (everything or _is_plain_input(each) or (built_ins and _is_plain_built_in(each)))
        }
        untyped = {each for each in entry.interface if not isinstance(each, Variable)}
        if everything and untyped:  # They are declarations, which do not know their users.
            unused |= untyped.difference(*(instr.operands for instr in stage.instructions()))
        entry.interface = [each for each in entry.interface if each not in unused]
        dropped |= unused
    listed = {each for entry in shader.entry_points for each in entry.interface}
    for variable in shader.variables:
        is_unlisted = variable in dropped and variable not in listed and not variable.use_count
        if is_unlisted and variable.mode in IO_MODES:
            delete_variable(variable)
    shader.variables = without_deleted(shader.variables)
    return bool(dropped)


def _is_plain_input(variable: Variable) -> bool:
    present = block_decorations(variable)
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
