"""Register pressure: how many 32-bit registers of each invocation are in use, by live intervals.

Instructions are numbered in program order. A value is taken to live from its definition to its last
use, or to the end of a loop that uses it from outside. One walk finds that, where `liveness`
follows every path and takes longer.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.uniformity import Uniformity
from shadir.analysis.work import scalars
from shadir.ir import ops, types
from shadir.ir.control import Construct, Loop, Param
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ROUNDS
from shadir.ir.shader import Function
from shadir.ir.values import Value

# With up to 32 registers each, a GPU keeps as many subgroups in flight as it can. A driver wants
# a few of those for itself, to issue loads early.
FREE_REGISTERS: Final = 28
# A function of more instructions is taken to have no registers to spare, and is not measured.
MAX_MEASURED: Final = 2048
# No GPU has more, so a larger value is in memory.
_MAX_REGISTERS: Final = 256


def registers_of(value: Value, uniformity: Uniformity) -> int:
    """Booleans and uniform values lie in registers that a subgroup shares, and count as none.

    Only each invocation's own units compute with floats, so their results count in any case.
    """
    type = value.type
    if not value.tracked or type.scalar_kind == types.BOOL_KIND:
        return 0
    if type.plain and not value.op.traits & ROUNDS and uniformity.is_uniform(value):
        return 0
    if not type.plain:
        return int(value.op is ops.DEREF_ELEMENT and not uniformity.is_uniform(value.operands[1]))
    return min(scalars(type) * (2 if type.width == 64 else 1), _MAX_REGISTERS)


class LiveRange:
    """From `start` up to but not including `end`, it holds so many registers."""

    def __init__(self, start: int, end: int, registers: int = 0) -> None:
        self.start = start
        self.end = end
        self.registers = registers


class Pressure:
    """A snapshot of a function. A construct's interval spans its contents."""

    def __init__(self, function: Function, uniformity: Uniformity) -> None:
        self.intervals: dict[Value, LiveRange] = {}
        self._count = 0
        # The loops that the walk is in, each with the intervals that must last to its end.
        self._loops: list[tuple[LiveRange, list[LiveRange]]] = []
        self._define(function.params)
        self._walk(function.body)
        for value, interval in self.intervals.items():
            if value.use_count:
                interval.registers = registers_of(value, uniformity)
        self._in_use = _profile(list(self.intervals.values()), 0, self._count + 1)
        self._unreserved = self._in_use.copy()
        self.peak = max(self._in_use)
        # A pass may use this many and cost no occupancy.
        self.limit = max(self.peak, FREE_REGISTERS)

    def after(self, instr: Instr) -> int:
        return self._in_use[self.intervals[instr].start]

    def spare(self, construct: Construct) -> int:
        """How many more registers may be held throughout a construct."""
        interval = self.intervals[construct]
        return self.limit - max(self._in_use[interval.start : interval.end + 1])

    def reserve(self, changes: list[LiveRange], limit: int) -> bool:
        """Add intervals, some of which may give registers back, unless that passes a limit."""
        start = min([each.start for each in changes])
        added = _profile(changes, start, max([each.end for each in changes]))
        for offset, count in enumerate(added):
            if count > 0 and self._in_use[start + offset] + count > limit:
                return False
        for offset, count in enumerate(added):
            self._in_use[start + offset] += count
        return True

    def cancel_reservations(self) -> None:
        self._in_use = self._unreserved.copy()

    def _define(self, params: list[Param]) -> None:
        for param in params:
            self.intervals[param] = LiveRange(self._count, self._count)

    def _use(self, values: list[Value]) -> None:
        for value in values:
            interval = self.intervals.get(value)
            if interval is not None:
                interval.end = self._count
                for loop, outliving in self._loops:
                    if interval.start < loop.start:
                        outliving.append(interval)
                        break

    def _walk(self, block: Block) -> None:
        if block.entry is not None:
            self._define(block.entry.params)
        instr = block.first
        while instr is not None:
            self._count += 1
            self._use(instr.operands)
            interval = self.intervals[instr] = LiveRange(self._count, self._count)
            if isinstance(instr, Construct):
                self._walk_construct(instr, interval)
            instr = instr.next

    def _walk_construct(self, construct: Construct, interval: LiveRange) -> None:
        for block in construct.blocks:
            if block.entry is not None:
                for param in block.entry.params:
                    self._use(param.operands)
        if isinstance(construct, Loop):
            self._loops.append((interval, []))
        for block in construct.blocks:
            self._walk(block)
        if isinstance(construct, Loop):
            for outliving in self._loops.pop()[1]:
                outliving.end = self._count
        interval.end = self._count
        self._define(construct.merge.params)


def _profile(intervals: list[LiveRange], start: int, end: int) -> list[int]:
    """The registers that some intervals hold at each point from `start` to `end`."""
    counts = [0] * (end - start + 1)
    for interval in intervals:
        counts[interval.start - start] += interval.registers
        counts[interval.end - start] -= interval.registers
    for offset in range(1, len(counts)):
        counts[offset] += counts[offset - 1]
    return counts
