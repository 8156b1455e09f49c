"""Loop-invariant code motion: LLVM's `licm`, NIR's `nir_opt_licm`.

An instruction whose operands all dominate its loop is hoisted, inner loops first. It must be safe
to speculate, since the loop may leave before reaching it. Code under a branch in the loop stays.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.speculation import is_safe_to_speculate
from shadir.ir.control import Loop
from shadir.ir.edit.control import hoist
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "licm", "Loop-invariant code motion", needs=[DOMINANCE], keeps=[DOMINANCE], settles=True
)
def move_loop_invariants(function: Function) -> bool:
    dominance, shader = DOMINANCE.of(function), function.shader
    changed = False
    for loop in dominance.constructs:
        if isinstance(loop, Loop) and loop.position != UNREACHABLE:
            for instr in loop.body.instructions() + loop.continuing.instructions():
                if dominance.has_operands_at(instr, loop) and is_safe_to_speculate(shader, instr):
                    hoist(instr, loop)
                    changed = True
    return changed
