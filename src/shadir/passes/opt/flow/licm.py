"""Loop-invariant code motion: LLVM's `licm`, NIR's `nir_opt_licm`.

An instruction whose operands all dominate its loop is hoisted, inner loops first. It must be safe
to speculate, since the loop may leave before reaching it. Code under a branch in the loop stays.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE, UNREACHABLE, Dominance
from shadir.analysis.speculation import is_safe_to_speculate
from shadir.ir.control import Loop
from shadir.ir.instructions import Instr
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
                if _is_invariant(instr, loop, dominance) and is_safe_to_speculate(shader, instr):
                    instr.unlink()
                    loop.block.insert(instr, loop)
                    instr.position = loop.position
                    changed = True
    return changed


def _is_invariant(instr: Instr, loop: Loop, dominance: Dominance) -> bool:
    for operand in instr.operands:
        if isinstance(operand, Instr) and not dominance.dominates(operand, loop):
            return False
    return True
