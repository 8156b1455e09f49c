"""Code sinking: LLVM's `sink`, NIR's `nir_opt_sink`, the late half of Click's global code motion.

An instruction moves down to the least frequent basic block that still dominates its uses: into the
branch that alone needs it, or past an early return or discard.

      func @f(%c: bool, %x: f32x3, %y: f32x3) -> f32x3 {
    -   %n = normalize %x
        if %c { return %y }
    +   %n = normalize %x
        return %n
      }

Nothing moves into or out of a loop, into a branch that has `Flatten`, or past a write that it could
read. What takes or feeds a derivative passes only branches that are the same throughout the draw.
A block receives nothing unless that saves enough work, and its operands do not cost registers.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.convergence import Convergence
from shadir.analysis.costs import instr_cost
from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.frequency import Frequencies, WeightedBlock
from shadir.analysis.pressure import MAX_MEASURED, LiveRange, Pressure, registers_of
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import CONTINUE, Construct, Param, joins_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.sinkable import SinkingLimits, is_sinkable

# How many basic blocks an instruction may pass, which keeps the time linear.
_MAX_DISTANCE: Final = 64
# Less is not worth a change that may keep a driver from flattening the branch.
_LEAST_SAVING: Final = 2.0
# Each revision of the plan rules out the blocks that did not pay, which may change what others get.
_MAX_REVISIONS: Final = 3


class _Sinker:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._code = function.instructions()
        self._parents = DOMINANCE.of(function).parents
        self._limits = SinkingLimits(function)
        self._uniformity = self._limits.uniformity
        self._frequencies = Frequencies(function, self._uniformity)
        self._convergence: Convergence | None = None
        self._pressure: Pressure | None = None
        self._allowed: set[int] | None = None
        # The position that each instruction is to move to, from the last instruction to the first.
        self._moves: dict[Instr, int] = {}

    def run(self) -> bool:
        self._plan_all()
        for _ in range(_MAX_REVISIONS):
            groups = self._groups()
            if self._pressure is not None:
                self._pressure.cancel_reservations()
            self._allowed = {at for at, group in groups.items() if self._pays(at, group)}
            if len(self._allowed) == len(groups):
                break
            candidates, self._moves = list(self._moves), {}
            for instr in candidates:
                self._plan(instr)
        for instr, position in self._moves.items():
            self._move(instr, position)
        return bool(self._moves)

    def _move(self, instr: Instr, position: int) -> None:
        source, target = (
            self._frequencies.blocks[instr.position],
            self._frequencies.blocks[position],
        )
        if source.first is instr and instr.next is not None:
            source.first = instr.next
        instr.unlink()
        target.first.block.insert(instr, target.first)
        target.first, instr.position = instr, position

    def _plan_all(self) -> None:
        """From last to first. Only a value with no use left in its own block is looked into."""
        uses_elsewhere: dict[Value, int] = {}
        for instr in reversed(self._code):
            position, operands = instr.position, instr.operands
            if isinstance(instr, Construct):
                operands = operands + _initial_values(instr)
            elif uses_elsewhere.get(instr, -1) == instr.use_count and position != UNREACHABLE:
                position = self._plan(instr)
            for operand in operands:
                if isinstance(operand, Instr) and operand.position != position:
                    uses_elsewhere[operand] = uses_elsewhere.get(operand, 0) + 1

    def _plan(self, instr: Instr) -> int:
        """Choose its position, once its users have theirs."""
        best = self._best(instr, self._latest(instr)) if is_sinkable(instr) else instr.position
        if best != instr.position:
            self._moves[instr] = best
        return best

    def _latest(self, instr: Instr) -> int:
        """The last basic block that dominates all its uses, if that is near."""
        home, latest = instr.position, UNREACHABLE
        for user in instr.users():
            if isinstance(user, Param) and user.join is not None:
                user = user.join.owner
            position = self._moves.get(user, user.position)
            if position <= home:
                return home
            distance = 0
            while latest != UNREACHABLE and latest != position:
                distance += 1
                if distance > _MAX_DISTANCE:
                    return home
                if latest > position:
                    latest = self._parents[latest]
                else:
                    position = self._parents[position]
            latest = position
        return latest

    def _best(self, instr: Instr, latest: int) -> int:
        """The best block on the way to `latest` that it may enter."""
        way: list[int] = []
        while latest != instr.position:
            if len(way) == _MAX_DISTANCE:
                return instr.position
            way.append(latest)
            latest = self._parents[latest]
        blocks, best = self._frequencies.blocks, instr.position
        for position in reversed(way):
            is_allowed = self._allowed is None or position in self._allowed
            if is_allowed and _is_better(blocks[position], blocks[best], best == instr.position):
                if not self._may_enter(instr, position):
                    break
                best = position
        return best

    def _may_enter(self, instr: Instr, position: int) -> bool:
        first = self._frequencies.blocks[position].first
        if not _takes_code(first.block) or not self._limits.reads_the_same(instr, first):
            return False
        if not self._limits.is_convergent(instr):
            return True
        if self._convergence is None:
            self._convergence = Convergence(self._function, self._uniformity)
        return self._convergence.are_together(instr.position, position)

    def _groups(self) -> dict[int, list[Instr]]:
        groups: dict[int, list[Instr]] = {}
        for instr, position in self._moves.items():
            groups.setdefault(position, []).append(instr)
        return groups

    def _pays(self, position: int, group: list[Instr]) -> bool:
        block, saved = self._frequencies.blocks[position], 0.0
        for instr in group:
            if instr.op is not ops.LOAD:
                skipped = 1 - block.frequency / self._frequencies.of(instr)
                saved += skipped * instr_cost(instr, self._uniformity.is_uniform(instr))
        if saved < _LEAST_SAVING:
            return False
        return self._frees_registers(group) or self._fits(block.first, group)

    def _frees_registers(self, group: list[Instr]) -> bool:
        """Whether its results take as many registers as its operands. This needs no liveness."""
        uses: dict[Value, int] = {}
        for instr in group:
            for operand in instr.operands:
                uses[operand] = uses.get(operand, 0) + 1
        freed = 0
        for instr in group:
            if uses.pop(instr, 0) < instr.use_count:
                freed += registers_of(instr, self._uniformity)
        return freed >= sum([registers_of(operand, self._uniformity) for operand in uses])

    def _fits(self, place: Instr, group: list[Instr]) -> bool:
        """Whether there are registers for the operands that must now live until `place`."""
        if len(self._code) > MAX_MEASURED:
            return False
        if self._pressure is None:
            self._pressure = Pressure(self._function, self._uniformity)
        intervals, seen = self._pressure.intervals, set[Value](group)
        end = intervals[place].start
        changes: list[LiveRange] = []
        for instr in group:
            own = intervals[instr]
            changes.append(LiveRange(own.start, min(own.end, end), -own.registers))
            for operand in instr.operands:
                interval = intervals.get(operand)
                if operand not in seen and interval is not None and interval.end < end:
                    seen.add(operand)
                    changes.append(LiveRange(interval.end, end, interval.registers))
        return self._pressure.reserve(changes, self._pressure.limit)


def _initial_values(construct: Construct) -> list[Value]:
    return [value for join in joins_of(construct) for p in join.params for value in p.operands]


def _is_better(later: WeightedBlock, earlier: WeightedBlock, is_home: bool) -> bool:
    """Of two that run as often, the earlier wins, unless it is the one arm that leads on."""
    if later.loop is not earlier.loop:
        return False
    if later.frequency != earlier.frequency or is_home:
        return later.frequency < earlier.frequency
    return later.first.prev is not None and later.first.prev is earlier.first.block.parent


def _takes_code(block: Block) -> bool:
    """A continuing block must keep its shape, and a flattened arm runs in any case."""
    if block.entry is not None and block.entry.kind == CONTINUE:
        return False
    parent = block.parent
    return (
        parent is None or parent.op is ops.LOOP or not parent.control & spv.SelectionControl.Flatten
    )


@PASSES.function_pass(
    "sink",
    "Code sinking: move work into the branch that uses it",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
def sink(function: Function) -> bool:
    return bool(DOMINANCE.of(function).constructs) and _Sinker(function).run()
