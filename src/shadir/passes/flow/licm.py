"""Move out of each loop what no trip changes.

Only what is safe to run early moves (see `speculation`), so a loop that makes no trip, or a branch
that is not taken, comes to no harm. What stands under a branch inside the loop stays there.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE, UNREACHABLE, Dominance
from shadir.ir.control import Construct, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.passes.definition import FUNCTION_SCOPE, Pass
from shadir.passes.flow.speculation import Speculation


class _Mover:
    def __init__(self, dominance: Dominance) -> None:
        self.dominance = dominance
        self.speculation = Speculation()
        self.changed = False

    def walk(self, block: Block) -> None:
        instr = block.first
        while instr is not None:
            following = instr.next
            if isinstance(instr, Construct):
                for inner in instr.blocks:
                    self.walk(inner)
            else:
                self.speculation.passed(instr)
                self._lift(instr)
            instr = following

    def _lift(self, instr: Instr) -> None:
        loop = instr.block.parent
        while isinstance(loop, Loop) and self._is_invariant(instr, loop):
            instr.unlink()
            loop.block.insert(instr, loop)
            instr.position = loop.position
            self.changed = True
            loop = loop.block.parent

    def _is_invariant(self, instr: Instr, loop: Loop) -> bool:
        for operand in instr.operands:
            if isinstance(operand, Instr) and not self.dominance.dominates(operand, loop):
                return False
        return loop.position != UNREACHABLE and self.speculation.is_safe(instr)


def move_loop_invariants(function: Function) -> bool:
    mover = _Mover(DOMINANCE.of(function))
    mover.walk(function.body)
    return mover.changed


LICM: Final = Pass(
    "licm",
    FUNCTION_SCOPE,
    move_loop_invariants,
    "Move out of each loop what no trip changes",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
