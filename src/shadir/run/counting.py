"""Counts what a run executes, as a GPU pays for it.

A subgroup runs a block if any of its lanes does, and all its lanes then pay. So it pays for both
arms of a divergent branch, and for as many iterations of a loop as its slowest lane takes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS
from shadir.ir.control import Loop
from shadir.ir.instructions import Instr
from shadir.run.counts import BranchCount, LaneCount
from shadir.run.inputs import Array
from shadir.run.interpreter.linearize import LinearBlock, LinearCode, Terminator
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.probe import Place, Probe

_CHOICES: Final = (Terminator.BRANCH, Terminator.SWITCH)


class ExecutionCounter(Probe):
    """`cost` gives the cost of one run of an instruction. Helper lanes pay, but are not active."""

    def __init__(self, cost: Callable[[Instr], float]) -> None:
        self.branches: dict[Instr, BranchCount] = defaultdict(BranchCount)
        self.invocations = 0
        self._cost = cost
        self._counts: dict[Place, LaneCount] = defaultdict(LaneCount)
        self._block_costs: dict[LinearBlock, float] = {}
        self._own: list[Array] = []
        self._paid: list[Array] = []

    def executed(self) -> Iterator[tuple[Instr, list[Instr], LaneCount]]:
        """Each instruction that ran, once for each chain of calls that led to it."""
        for place, count in self._counts.items():
            calls = self.calls(place)
            for instr in _instructions(self.code.blocks[place[-1]]):
                yield instr, calls, count

    def own_costs(self) -> Array:
        """For each invocation, the cost of what it ran itself."""
        return np.concatenate(self._own)

    def paid_costs(self) -> Array:
        """For each invocation, the cost of all that its subgroup ran."""
        return np.concatenate(self._paid)

    def start_batch(self, machine: Machine, code: LinearCode, registers: list[Any]) -> None:
        super().start_batch(machine, code, registers)
        self._subgroup = machine.subgroups[0]
        self._starts = np.flatnonzero(machine.subgroups[1] == 0)
        # A workgroup pays for the lanes that it leaves empty. Other stages are packed.
        self._sizes = np.bincount(self._subgroup)
        if machine.interface.model in WORKGROUP_MODELS:
            self._sizes[:] = machine.inputs.subgroup_size
        self.invocations += machine.count - int(np.count_nonzero(machine.helper))
        self._own.append(np.zeros(machine.count))
        self._paid_by_subgroup = np.zeros(len(self._starts))
        # For the header of each running loop: its count, and the lanes that entered by subgroup.
        self._loops: dict[LinearBlock, tuple[BranchCount, Array]] = {}
        self._continuing: dict[LinearBlock, BranchCount] = {}
        self._helper = machine.helper
        self._select(machine.mask)

    def after_block(self, block: LinearBlock) -> None:
        machine = self.machine
        if machine.mask is not self._mask:
            self._settle()
            self._select(machine.mask)
        count = self._counts[self.place]
        count.active += self._count.active
        count.paying += self._count.paying
        if block not in self._block_costs:
            self._block_costs[block] = sum(map(self._cost, _instructions(block)))
        self._unsettled += self._block_costs[block]
        if block in self._loops:
            self._count_leavers(*self._loops[block])
        if block in self._continuing:
            self._continuing[block].iterations += self._count.active
        if block.end in _CHOICES:
            self._count_choice(block)
        elif block.end is Terminator.JUMP and isinstance(block.last, Loop):
            self._count_entry(block.last)
        # Lanes that this block has discarded were active in it.
        if machine.helper is not self._helper:
            self._settle()
            self._helper = machine.helper
            self._select(machine.mask)

    def end_batch(self) -> bool:
        self._settle()
        self._paid.append(self._paid_by_subgroup[self._subgroup])
        return True

    def _select(self, mask: Array) -> None:
        """What depends on the mask is worked out once for a series of blocks."""
        self._mask, self._active = mask, mask & ~self._helper
        self._by_subgroup = self._sum_by_subgroup(self._active)
        self._is_paying = self._by_subgroup > 0
        self._subgroups = int(np.count_nonzero(self._is_paying))
        self._count = LaneCount(int(self._by_subgroup.sum()), int(self._sizes @ self._is_paying))
        self._unsettled = 0.0

    def _settle(self) -> None:
        if self._unsettled:
            self._own[-1] += self._active * self._unsettled
            self._paid_by_subgroup += self._is_paying * self._unsettled

    def _sum_by_subgroup(self, lanes: Array) -> Array:
        sums: Array = np.add.reduceat(lanes, self._starts, dtype=np.int32)
        return sums

    def _count_choice(self, block: LinearBlock) -> None:
        assert isinstance(block.last, Instr)
        count, test = self.branches[block.last], self.registers[block.test].data[0]
        count.subgroups += self._subgroups
        if len(test) == 1:
            return
        parted = np.zeros(len(self._starts), bool)
        for way in _ways(block, test):
            taking = self._sum_by_subgroup(self._active & way)
            parted |= (taking > 0) & (taking < self._by_subgroup)
        count.divergent += int(np.count_nonzero(parted))

    def _count_entry(self, loop: Loop) -> None:
        count = self.branches[loop]
        count.subgroups += self._subgroups
        count.entries += self._count.active
        self._loops[self.code.block_at(loop.header)] = count, self._by_subgroup.copy()
        self._continuing[self.code.block_at(loop.continue_target)] = count

    def _count_leavers(self, count: BranchCount, entered: Array) -> None:
        parted = self._is_paying & (self._by_subgroup < entered)
        entered[parted] = 0  # Each subgroup counts once.
        count.divergent += int(np.count_nonzero(parted))


def _ways(block: LinearBlock, test: Array) -> list[Array]:
    """The lanes that go to each target but the last, which takes the rest."""
    if block.end is Terminator.BRANCH:
        return [test]
    *targets, default = block.targets
    cases = zip(block.cases, targets, strict=True)
    return [np.isin(test, np.array(case, test.dtype)) for case, to in cases if to is not default]


def _instructions(block: LinearBlock) -> list[Instr]:
    """Those that run when the block does. A loop runs once, as it is entered."""
    found = [instr for *_, instr in block.steps if instr is not None]
    enters_loop = block.end is Terminator.JUMP and isinstance(block.last, Loop)
    if enters_loop or block.end in _CHOICES:
        assert isinstance(block.last, Instr)
        found.append(block.last)
    return found
