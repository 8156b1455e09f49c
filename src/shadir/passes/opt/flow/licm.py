"""Move out of each loop what no trip changes.

Only what is safe to run early moves (see `analysis.speculation`), so a loop that makes no trip
comes to no harm. What stands under a branch inside the loop stays there.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE, UNREACHABLE, Dominance
from shadir.analysis.speculation import is_safe_to_speculate
from shadir.ir.control import Loop
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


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


LICM: Final = Pass(
    "licm",
    FUNCTION_SCOPE,
    move_loop_invariants,
    "Move out of each loop what no trip changes",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
