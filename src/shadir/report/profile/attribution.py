"""Adds up the costs of instructions by line, by function, by branch and by kind of work."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from shadir.analysis.costs import WEIGHTS
from shadir.analysis.work import KINDS, TRANSCENDENTAL, Work
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, If, Loop, Switch
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.report.profile.call_stacks import CallStacks, SourceFrame, SourceFunction, Stack
from shadir.report.profile.results import BranchCost, CallerCost, FunctionCost, LineCost, WorkCost
from shadir.run.counts import BranchCount

# A line, and the kind of a branch on it.
_BranchKey = tuple[SourceFrame, str]


class Tally:
    """By kind, the work that lanes did, and the work that lanes paid for."""

    def __init__(self) -> None:
        self.done: dict[int, float] = defaultdict(float)
        self.paid: dict[int, float] = defaultdict(float)

    def add_work(self, work: Work, active: float, paying: float) -> None:
        for kind, amount in ((work.kind, work.amount), (TRANSCENDENTAL, work.transcendentals)):
            if amount:
                self.done[kind] += amount * active
                self.paid[kind] += amount * paying

    def add(self, other: Tally, share: float = 1.0) -> None:
        for kind, amount in other.paid.items():
            self.done[kind] += other.done[kind] * share
            self.paid[kind] += amount * share

    @property
    def cost(self) -> float:
        return _weighed(self.paid)

    @property
    def active(self) -> float | None:
        return _weighed(self.done) / self.cost if self.cost else None


def _weighed(amounts: Mapping[int, float]) -> float:
    return sum(amount * WEIGHTS[kind] for kind, amount in amounts.items())


class Attribution:
    """Fill `own`, `called` and `branches` with sums over `invocations`, and then `close` it.

    `called` has, for each call that was not inlined, all that ran beneath it.
    """

    def __init__(self, stacks: CallStacks, invocations: int, is_measured: bool) -> None:
        self.own: dict[Instr, Tally] = defaultdict(Tally)
        self.called: dict[Instr, Tally] = defaultdict(Tally)
        self.branches: dict[Instr, BranchCount] = {}
        self.total = Tally()
        self._stacks, self._invocations, self._is_measured = stacks, invocations, is_measured
        self._self: dict[SourceFrame | SourceFunction, Tally] = defaultdict(Tally)
        self._lines: dict[SourceFrame, Tally] = defaultdict(Tally)
        self._functions: dict[SourceFunction, Tally] = defaultdict(Tally)
        self._callers: dict[SourceFunction, dict[SourceFrame, float]] = defaultdict(dict)
        self._counts: dict[_BranchKey, BranchCount] = defaultdict(BranchCount)
        self._controlled: dict[_BranchKey, Tally] = defaultdict(Tally)

    def close(self, functions: Iterable[Function]) -> None:
        by_stack: dict[Stack, Tally] = defaultdict(Tally)
        for instr, tally in self.own.items():
            by_stack[self._stacks.of(instr)].add(tally)
        for stack, tally in by_stack.items():
            for each in (self.total, self._self[stack[-1]], self._self[stack[-1].function]):
                each.add(tally)
            self._include(stack, tally)
        for call, tally in self.called.items():
            callee, stack = call.operands[0], self._stacks.of(call)
            assert isinstance(callee, Function)
            if tally.cost and self._stacks.is_from_source(call):
                self._include(stack, tally)
                start = self._stacks.of(callee.body.terminator)[0]
                self._add_call(stack[-1], start.function, tally)
        for function in functions:
            self._sum_block(function.body, Counter())

    def cost(self, tally: Tally) -> float:
        return tally.cost / self._invocations

    def active(self, tally: Tally) -> float | None:
        return tally.active if self._is_measured else None

    def work(self, tally: Tally) -> tuple[WorkCost, ...]:
        count = self._invocations
        rows = [
            WorkCost(KINDS[kind], tally.done[kind] / count, paid * WEIGHTS[kind] / count)
            for kind, paid in sorted(tally.paid.items())
            if paid
        ]
        return tuple(sorted(rows, key=lambda row: -row.cost))

    def line_costs(self) -> tuple[LineCost, ...]:
        rows = [
            self._line_cost(frame, self._self[frame], tally)
            for frame, tally in self._lines.items()
            if tally.cost
        ]
        return tuple(sorted(rows, key=lambda row: (-row.self_cost, -row.inclusive, _order(row))))

    def function_costs(self) -> tuple[FunctionCost, ...]:
        rows = [
            FunctionCost(
                **vars(self._line_cost(SourceFrame(each, each.place), self._self[each], tally)),
                callers=self._caller_costs(each),
            )
            for each, tally in self._functions.items()
            if tally.cost
        ]
        return tuple(sorted(rows, key=lambda row: (-row.inclusive, row.self_cost, _order(row))))

    def branch_costs(self) -> tuple[BranchCost, ...]:
        rows = [
            BranchCost(
                *_located(frame),
                kind,
                self.cost(tally),
                self.active(tally),
                each.divergent / each.subgroups if each.subgroups else None,
                each.iterations / each.entries if each.entries else None,
            )
            for (frame, kind), each in self._counts.items()
            if (tally := self._controlled[frame, kind]).cost
        ]
        return tuple(sorted(rows, key=lambda row: (-row.inclusive, _order(row))))

    def _line_cost(self, frame: SourceFrame, own: Tally, inclusive: Tally) -> LineCost:
        figures = self.cost(own), self.cost(inclusive), self.active(inclusive)
        return LineCost(*_located(frame), *figures, self.work(inclusive))

    def _caller_costs(self, function: SourceFunction) -> tuple[CallerCost, ...]:
        rows = [CallerCost(*_located(at), cost) for at, cost in self._callers[function].items()]
        return tuple(sorted(rows, key=lambda row: (-row.cost, _order(row))))

    def _include(self, stack: Stack, tally: Tally) -> None:
        """Shaders do not recurse, so no function is in a stack twice."""
        for frame in stack:
            self._lines[frame].add(tally)
            self._functions[frame.function].add(tally)
        for caller, callee in pairwise(stack):
            self._add_call(caller, callee.function, tally)

    def _add_call(self, caller: SourceFrame, callee: SourceFunction, tally: Tally) -> None:
        if tally.cost:
            costs = self._callers[callee]
            costs[caller] = costs.get(caller, 0.0) + self.cost(tally)

    def _sum_block(self, block: Block, around: Counter[_BranchKey | None]) -> Tally:
        """Backwards, since a branch that may leave controls the rest of its block.

        The branches of one line make one row, so one that lies under another adds no cost to it.
        `around` counts those that control the place that the walk has reached.
        """
        keyed = [(instr, self._key_of(instr), _may_leave(instr)) for instr in block.instructions()]
        around.update(key for _, key, leaves in keyed if leaves)
        total = Tally()
        for instr, key, leaves in reversed(keyed):
            inner = Tally()
            around[key] += not leaves
            for each in instr.blocks if isinstance(instr, Construct) else ():
                inner.add(self._sum_block(each, around))
            around[key] -= 1
            total.add(inner)
            if key:
                self._counts[key].add(self.branches[instr])
                if not around[key]:
                    self._controlled[key].add(total if leaves else inner)
            for tallies in (self.own, self.called):
                if instr in tallies:
                    total.add(tallies[instr])
        return total

    def _key_of(self, instr: Instr) -> _BranchKey | None:
        if instr not in self.branches:
            return None
        frame = self._stacks.of(instr)[-1]
        if isinstance(instr, Loop):
            return frame, "loop"
        if isinstance(instr, Switch):
            # One with a single case is only there to be left, as by a return that was inlined.
            return (frame, "switch") if len(instr.blocks) > 1 else None
        loop = instr.target.owner if isinstance(instr, Exit) else None
        is_loop_test = isinstance(loop, Loop) and self._stacks.of(loop)[-1] == frame
        return None if is_loop_test else (frame, "if")


def _may_leave(branch: Instr) -> bool:
    """Whether it decides which lanes go on to the code after it, as `if (x) return;` does."""
    if not isinstance(branch, If):
        return isinstance(branch, Exit)
    return any(
        not (isinstance(arm.last, Exit) and arm.last.target is branch.merge)
        or any(each.op is ops.DEMOTE for each in arm.instructions())
        for arm in branch.blocks
    )


def _located(frame: SourceFrame) -> tuple[str, str | None, int | None]:
    file, line = frame.place or (None, None)
    return frame.function.name, file, line


def _order(row: LineCost | BranchCost | CallerCost) -> tuple[str, int, str]:
    return row.file or "", row.line or 0, row.function
