"""Which basic blocks are sure to be run by the same invocations, if by any.

Derivatives need this of the place that they, or their operands, move to. A branch keeps invocations
together only if its condition is the same throughout the draw. They meet again after a construct,
unless some have left it by another way.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.uniformity import PER_DRAW, Uniformity
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function


class Convergence:
    """Parts the basic blocks into regions, within which no invocation goes its own way."""

    def __init__(self, function: Function, uniformity: Uniformity) -> None:
        DOMINANCE.of(function)
        self._uniformity = uniformity
        self._regions: dict[int, int] = {}
        self._count = 0
        # The constructs that some invocations may leave while others go on to the merge.
        self._leaky: set[Construct] = set()
        # A call may discard in the middle of a basic block.
        self._has_calls = False
        self._walk(function.body, 0)

    def are_together(self, earlier: int, later: int) -> bool:
        """Whether all that run one basic block run another that it dominates, or else none do."""
        return self._regions[earlier] == self._regions[later] and not self._has_calls

    def _walk(self, block: Block, region: int) -> None:
        instr = block.first
        while instr is not None:
            self._regions[instr.position] = region
            if isinstance(instr, Construct):
                parts = isinstance(instr, Loop) or self._may_diverge(instr)
                for inner in instr.blocks:
                    self._walk(inner, self._new_region() if parts else region)
                if instr in self._leaky:
                    region = self._new_region()
            elif instr.op is ops.EXIT_IF or instr.op.terminates:
                if instr.op is ops.EXIT_IF and self._may_diverge(instr):
                    region = self._new_region()
                self._leave(instr, region)
            elif instr.op is ops.CALL:
                self._has_calls = True
            instr = instr.next

    def _leave(self, exit: Instr, region: int) -> None:
        target = exit.target.owner if isinstance(exit, Exit) else None
        construct = exit.block.parent
        while construct is not None and construct is not target:
            if self._regions[construct.position] != region:
                self._leaky.add(construct)
            construct = construct.block.parent

    def _may_diverge(self, branch: Instr) -> bool:
        return self._uniformity.level(branch) > PER_DRAW

    def _new_region(self) -> int:
        self._count += 1
        return self._count
