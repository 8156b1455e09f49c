"""Register pressure: how many values are live at once, by one walk of the tree each way.

A set of values is an integer, with a bit for each register in program order. Live around a loop is
whatever was defined before it and is needed inside or after it. That is known before the walk
enters the loop, so there is no fixed point to look for.

Constants do not count, nor does a deref that constants alone lead to: neither needs a register.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Join, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value


def peak_live_values(
    function: Function, callees: Mapping[Value, int], size: Callable[[Value], int] = lambda _: 1
) -> int:
    """The greatest total `size` of the values that are live at one point.

    `callees` has the peak of each function that it calls, which adds to what outlives a call.
    """
    return _Liveness(function, callees, size).peak


class _Liveness:
    def __init__(
        self, function: Function, callees: Mapping[Value, int], size: Callable[[Value], int]
    ) -> None:
        self.peak = 0
        self._size = size
        self._count = 0
        self._callees = callees
        # Where each value's bits start, and how many it has.
        self._numbers: dict[Value, tuple[int, int]] = {}
        # For each loop: how many bits come before it, and those of them that it uses.
        self._outside: dict[Construct, tuple[int, int]] = {}
        self._at_join: dict[Join, int] = {}
        self._define(function.params)
        self._number(function.body)
        self._live_into(function.body)

    def _define(self, values: Sequence[Value]) -> None:
        for value in values:
            size = self._size(value)
            self._numbers[value] = self._count, size
            self._count += size

    def _set_of(self, values: Sequence[Value]) -> int:
        bits = 0
        for value in values:
            if value in self._numbers:
                start, size = self._numbers[value]
                bits |= (1 << size) - 1 << start
        return bits

    def _number(self, block: Block) -> int:
        """Number the values of a block, and return the set of those that it uses."""
        used = 0
        if block.entry is not None:
            self._define(block.entry.params)
        for instr in block.instructions():
            operands = self._set_of(_operands(instr))
            used |= operands
            if isinstance(instr, Construct):
                before, inside = self._count, 0
                for inner in instr.blocks:
                    inside |= self._number(inner)
                if isinstance(instr, Loop):
                    self._outside[instr] = before, inside & ((1 << before) - 1)
                self._define(instr.merge.params)
                used |= inside
            elif instr.type is not VOID and (operands or not instr.op.is_deref):
                self._define([instr])
        return used

    def _live_into(self, block: Block) -> int:
        live = 0
        for instr in reversed(block.instructions()):
            if isinstance(instr, Construct):
                live = self._live_ahead_of(instr, live)
            elif isinstance(instr, Exit):
                live |= self._at_join[instr.target]
            else:
                live &= ~self._set_of([instr])
                if instr.op is ops.CALL:
                    self.peak = max(self.peak, live.bit_count() + self._callees[instr.operands[0]])
            live |= self._set_of(_operands(instr))
            self.peak = max(self.peak, live.bit_count())
        return live if block.entry is None else self._arrive(block.entry, live)

    def _live_ahead_of(self, construct: Construct, after: int) -> int:
        after = self._arrive(construct.merge, after)
        if isinstance(construct, Loop):
            before, used = self._outside.pop(construct)
            self._at_join[construct.header] = used | (after & ((1 << before) - 1))
            self._live_into(construct.continuing)
            return self._live_into(construct.body)
        live = 0
        # From last to first, since a case may fall into the next.
        for block in reversed(construct.blocks):
            live |= self._live_into(block)
        return live

    def _arrive(self, join: Join, live: int) -> int:
        self._at_join[join] = live & ~self._set_of(join.params)
        return self._at_join[join]


def _operands(instr: Instr) -> list[Value]:
    """Those of a construct include the values that its parameters start with."""
    if not isinstance(instr, Construct):
        return instr.operands
    entries = [block.entry for block in instr.blocks if block.entry is not None]
    return instr.operands + [v for join in entries for param in join.params for v in param.operands]
