"""Handlers of derivatives. One is undefined where a lane that it reads is not active."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.ir import ops
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, always, with_undef
from shadir.run.interpreter.machine import Machine, MachineFactories, MachineFactory


def _difference(machine: Machine, value: Lanes, start: Array, end: Array) -> Lanes:
    cut_short = end >= machine.count
    start, end = start % machine.count, end % machine.count
    a, b = value.across(start), value.across(end)
    absent = cut_short | ~(machine.mask[start] & machine.mask[end])
    return with_undef(np.where(absent, 0, b.data - a.data), absent, a.undef, b.undef)


def differences(machine: Machine, value: Lanes, fine: bool) -> tuple[Lanes, Lanes]:
    """The change from one pixel to the next in x, and in y."""
    quad, place = machine.quads
    row, column, lane = (place & 2) * fine, (place & 1) * fine, machine.lane
    return (
        _difference(machine, value, quad[row, lane], quad[row + 1, lane]),
        _difference(machine, value, quad[column, lane], quad[column + 2, lane]),
    )


def _slope(axis: int, fine: bool) -> MachineFactory:
    return always(lambda machine, value: differences(machine, value, fine)[axis])


def _width(fine: bool) -> MachineFactory:
    def handler(machine: Machine, value: Lanes) -> Lanes:
        dx, dy = differences(machine, value, fine)
        return with_undef(np.abs(dx.data) + np.abs(dy.data), dx.undef, dy.undef)

    return always(handler)


FACTORIES: Final[MachineFactories] = {
    **dict.fromkeys([ops.DPDX, ops.DPDX_FINE], _slope(0, fine=True)),
    **dict.fromkeys([ops.DPDY, ops.DPDY_FINE], _slope(1, fine=True)),
    **dict.fromkeys([ops.FWIDTH, ops.FWIDTH_FINE], _width(fine=True)),
    ops.DPDX_COARSE: _slope(0, fine=False),
    ops.DPDY_COARSE: _slope(1, fine=False),
    ops.FWIDTH_COARSE: _width(fine=False),
}
