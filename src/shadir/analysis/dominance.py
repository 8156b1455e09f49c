"""The dominator tree, from one walk of the structured control flow.

Back edges cannot change who dominates whom in structured code, so by the time the walk reaches a
join it has seen every predecessor that matters. No iteration is needed.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.cache import Analysis
from shadir.ir import ops
from shadir.ir.control import HEADER, Construct, Exit, Join, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function

# The position of unreachable code.
UNREACHABLE: Final = -1


class Dominance:
    """Numbers the basic blocks in program order, and sets each instruction's `position`.

    Block arguments get the position of their join. The builder gives a new instruction its
    neighbour's position, so the result holds until control flow changes or code moves.
    """

    def __init__(self, function: Function) -> None:
        self.parents = [0]
        # What the walk met, which spares passes over control flow a walk of their own.
        self.constructs: list[Construct] = []  # Each after those inside it.
        self.conditional_exits: list[Exit] = []
        self._predecessors: dict[Join, list[int]] = {}
        for param in function.params:
            param.position = 0
        self._walk(function.body, 0)
        # Each block's subtree is the range of `_sizes` numbers from `_starts`.
        count = len(self.parents)
        self._sizes = [1] * count
        self._starts = [0] * count
        for block in range(count - 1, 0, -1):
            self._sizes[self.parents[block]] += self._sizes[block]
        taken = [1] * count
        for block in range(1, count):
            parent = self.parents[block]
            self._starts[block] = self._starts[parent] + taken[parent]
            taken[parent] += self._sizes[block]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dominance):
            return False
        return self.parents == other.parents and self.constructs == other.constructs

    def __hash__(self) -> int:
        return len(self.parents)

    def dominates(self, earlier: Instr, later: Instr) -> bool:
        """Whether every path to `later` passes `earlier`, given that it stands after `earlier`."""
        if earlier.position == UNREACHABLE or later.position == UNREACHABLE:
            return later.position == UNREACHABLE
        offset = self._starts[later.position] - self._starts[earlier.position]
        return 0 <= offset < self._sizes[earlier.position]

    def has_operands_at(self, instr: Instr, place: Instr) -> bool:
        """Whether an instruction's operands dominate a construct around it."""
        for operand in instr.operands:
            if isinstance(operand, Instr) and not self.dominates(operand, place):
                return False
        return True

    def _walk(self, block: Block, position: int) -> None:
        instr = block.first
        while instr is not None:
            instr.position = position
            if isinstance(instr, Construct):
                position = self._construct(instr, position)
            elif isinstance(instr, Exit):
                if position != UNREACHABLE and instr.target.kind != HEADER:
                    self._predecessors.setdefault(instr.target, []).append(position)
                if instr.op is ops.EXIT_IF:
                    self.conditional_exits.append(instr)
                    position = self._new_block(position)
            instr = instr.next

    def _construct(self, construct: Construct, position: int) -> int:
        for block in construct.blocks:
            if isinstance(construct, Loop) and block is construct.continuing:
                start = self._join(construct.continue_target)
            else:
                start = self._new_block(position)
                if block.entry is not None:
                    _place_params(block.entry, start)
            self._walk(block, start)
        self.constructs.append(construct)
        return self._join(construct.merge)

    def _join(self, join: Join) -> int:
        predecessors = self._predecessors.pop(join, None)
        position = UNREACHABLE
        if predecessors is not None:
            # From last to first, so that a long chain of exits is climbed only once.
            common = predecessors[-1]
            for other in reversed(predecessors):
                common = self._common_dominator(common, other)
            position = self._new_block(common)
        _place_params(join, position)
        return position

    def _common_dominator(self, a: int, b: int) -> int:
        while a != b:
            if a > b:
                a = self.parents[a]
            else:
                b = self.parents[b]
        return a

    def _new_block(self, parent: int) -> int:
        if parent == UNREACHABLE:
            return UNREACHABLE
        self.parents.append(parent)
        return len(self.parents) - 1


def _place_params(join: Join, position: int) -> None:
    for param in join.params:
        param.position = position


DOMINANCE: Final[Analysis[Dominance]] = Analysis("dominance", Dominance)
