"""Register pressure: how many values are live at once, by one walk of the tree each way.

A set of values is an integer, with a bit for each in program order. Live around a whole loop is
whatever was defined before it and is needed inside or after it. That is known before the walk
enters the loop, so there is no fixed point to look for.

Constants do not count, nor does a deref that constants alone lead to: neither needs a register.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Join, Loop
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value


def peak_live_values(function: Function, callees: Mapping[Value, int]) -> int:
    """`callees` has the peak of each function that it calls, which adds to what outlives a call."""
    return _Liveness(function, callees).peak


class _Liveness:
    def __init__(self, function: Function, callees: Mapping[Value, int]) -> None:
        self.peak = 0
        self._callees = callees
        self._numbers: dict[Value, int] = {}
        # For each loop: how many values come before it, and those of them that it uses.
        self._outside: dict[Construct, tuple[int, int]] = {}
        self._at_join: dict[Join, int] = {}
        self._define(function.params)
        self._number(function.body)
        self._live_into(function.body)

    def _define(self, values: Sequence[Value]) -> None:
        for value in values:
            self._numbers[value] = len(self._numbers)

    def _set_of(self, values: Sequence[Value]) -> int:
        bits = 0
        for value in values:
            if value in self._numbers:
                bits |= 1 << self._numbers[value]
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
                before, inside = len(self._numbers), 0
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
