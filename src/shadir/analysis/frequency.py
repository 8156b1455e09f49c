"""Static block frequencies, as LLVM's `BlockFrequencyInfo` guesses them, for a whole subgroup.

A subgroup enters a block if any of its invocations does, so it often takes both ways of a divergent
branch. Frequencies are relative to one iteration of the innermost loop, or else to one call.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.trip_count import find_counted_exit
from shadir.analysis.uniformity import Uniformity
from shadir.ir import ops
from shadir.ir.control import MERGE, Construct, Exit, Join, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader

# How often a subgroup takes a given way out of two.
_UNIFORM_SHARE: Final = 0.5
_DIVERGENT_SHARE: Final = 0.75
# The trip counts of loops that cannot be counted, from the outermost in.
_GUESSED_TRIP_COUNTS: Final = (8, 4, 2)


class WeightedBlock:
    def __init__(self, first: Instr, frequency: float, loop: Loop | None) -> None:
        self.first = first
        self.frequency = frequency
        self.loop = loop


class Frequencies:
    """`blocks` has each reachable basic block, by the position that `dominance` gives it."""

    def __init__(self, function: Function, uniformity: Uniformity) -> None:
        DOMINANCE.of(function)
        self.blocks: dict[int, WeightedBlock] = {}
        self._uniformity = uniformity
        self._arriving: dict[Join, float] = {}
        self._walk(function.body, 1.0, None)

    def of(self, instr: Instr) -> float:
        return 0.0 if instr.position == UNREACHABLE else self.blocks[instr.position].frequency

    def _walk(self, block: Block, frequency: float, loop: Loop | None) -> None:
        instr, position = block.first, UNREACHABLE
        while instr is not None and instr.position != UNREACHABLE:
            if instr.position != position:
                position = instr.position
                self.blocks[position] = WeightedBlock(instr, frequency, loop)
            if isinstance(instr, Loop):
                self._walk(instr.body, 1.0, instr)
                self._walk(instr.continuing, 1.0, instr)
            elif isinstance(instr, Construct):
                count = len(instr.blocks)
                for inner in instr.blocks:
                    self._walk(inner, frequency * min(1.0, self._share(instr) * 2 / count), loop)
                frequency = min(frequency, self._arriving.get(instr.merge, 0.0))
            elif isinstance(instr, Exit) and not _is_break(instr):
                if instr.op is ops.EXIT_IF:
                    frequency *= self._share(instr)
                self._arriving[instr.target] = self._arriving.get(instr.target, 0.0) + frequency
            instr = instr.next

    def _share(self, branch: Instr) -> float:
        return _UNIFORM_SHARE if self._uniformity.is_uniform(branch) else _DIVERGENT_SHARE


def _is_break(exit: Exit) -> bool:
    """The trip count accounts for these."""
    return exit.target.kind == MERGE and exit.target.owner.op is ops.LOOP


def estimate_trip_count(shader: Shader, loop: Loop, depth: int, limit: int) -> int:
    """`depth` is the number of loops around it. Counting stops just past `limit`."""
    if not loop.header.exits or not loop.continue_target.exits:
        return 1
    counted = find_counted_exit(loop)
    count = None if counted is None else counted.trip_count(shader, limit)
    if count is None:
        return _GUESSED_TRIP_COUNTS[min(depth, len(_GUESSED_TRIP_COUNTS) - 1)]
    return max(count, 1)
