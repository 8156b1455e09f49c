"""Which lane holds which element of a cooperative matrix; `run.opaque_values` gives the rule."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, any_along, some, with_undef
from shadir.run.interpreter.machine import Machine
from shadir.run.opaque_values import MatrixShape


class Ownership:
    """A *team* is the lanes of one subgroup or workgroup, which hold one matrix."""

    def __init__(self, machine: Machine, shape: MatrixShape) -> None:
        self.shape, self._machine = shape, machine
        whole_group = shape.holders == machine.group_size
        self.team, self.place = (machine.group, machine.local) if whole_group else machine.subgroups
        self._teams = int(self.team[-1]) + 1

    def elements(self) -> tuple[Array, Array, Array]:
        """The row and the column of each component in each lane, and whether it has an element."""
        number = np.arange(self.shape.length)[:, None] * self.shape.holders + self.place
        row, column = np.divmod(number, self.shape.columns)
        return row, column, number < self.shape.size

    def _by_team(self, rows: Array, absent: object) -> Array:
        """(rows, lanes) as (teams, rows, places)."""
        table = np.full((self._teams, len(rows), self.shape.holders), absent, rows.dtype)
        table[self.team, :, self.place] = rows.T
        return table

    def gather(self, components: Array) -> Array:
        """The matrices, as (teams, rows, columns)."""
        flat = self._by_team(components, 0).reshape(self._teams, -1)[:, : self.shape.size]
        return flat.reshape(-1, self.shape.rows, self.shape.columns)

    def deal(self, matrices: Array, undef: Array | None = None) -> Lanes:
        """The reverse of `gather`. A component that has no element is undefined."""
        number = np.arange(self.shape.length)[:, None] * self.shape.holders + self.place
        index = self.team * self.shape.size + np.minimum(number, self.shape.size - 1)
        dealt = None if undef is None else undef.take(index)
        return with_undef(matrices.take(index), dealt, number >= self.shape.size)

    def failing(self, instr: Value, uniform: Sequence[Lanes] = ()) -> Array:
        """Fault in, and give, the lanes whose team does not act as one with equal operands."""
        machine = self._machine
        if machine.mask is machine.all_lanes and machine.count == self._teams * self.shape.holders:
            apart = ~machine.mask
        else:
            present = np.bincount(self.team[machine.mask], minlength=self._teams)
            apart = (present < self.shape.holders)[self.team] & machine.mask
        machine.fault(instr, apart, f"{instr.op.name} runs in only some of its invocations")
        for value in uniform:
            if value.data.shape[1] > 1:
                first = value.data[:, machine.lane - self.place]
                if some(differs := any_along(value.data != first, 0) & machine.mask & ~apart):
                    differs = np.isin(self.team, self.team[differs])
                    machine.fault(instr, differs, f"an operand of {instr.op.name} is not uniform")
                    apart |= differs
        failed: Array = apart
        return failed
