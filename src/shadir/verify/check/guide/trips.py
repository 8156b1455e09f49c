"""Estimates a loop's trip count from its first two tests, as if all its variables were linear."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.ir import ops, types
from shadir.ir.control import Exit, If, Loop, Param, collect_op
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, SIGNED
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, signed
from shadir.verify.check.guide.memory import Store

# The difference of a comparison's operands, and its result.
Reading = tuple[Array, Array]

_TRUE_OF_A_TIE: Final = ops.named("ule uge sle sge fle fge fule fuge ieq feq fueq")
_LOGICAL: Final = (ops.AND, ops.OR, ops.NOT)


class LoopTest:
    """The first conditional break at a loop's top level, and the comparisons that decide it."""

    def __init__(self, loop: Loop) -> None:
        top = [instr for block in loop.blocks for instr in block.instructions()]
        self.instr = next((each for each in top if _breaks(each, loop)), None)
        self.comparisons: list[Value] = []
        returns = collect_op(loop.body, ops.RETURN, [])
        self.is_only_exit = len(loop.merge.exits) == 1 and not returns
        branch = self.instr.prev if self.instr and self.instr.op is ops.EXIT else self.instr
        found = [] if branch is None else [branch.operands[-1]]
        for value in found:
            if value.op in _LOGICAL:
                parts = value.operands
            elif isinstance(value, Param) and value.join and isinstance(value.join.owner, If):
                parts = [value.join.owner.condition, *value.incoming()]
            else:
                parts = []
                if _is_comparison(value):
                    self.comparisons.append(value)
            found += [each for each in parts if each not in found]


def _breaks(instr: Instr, loop: Loop) -> bool:
    if isinstance(instr, If):
        ends = [block.terminator for block in instr.blocks]
        return any(isinstance(each, Exit) and each.target is loop.merge for each in ends)
    if not isinstance(instr, Exit) or instr.target is not loop.merge:
        return False
    return instr.op is ops.EXIT_IF or (instr.prev is not None and instr.prev.op is ops.EXIT_IF)


def _is_comparison(value: Value) -> bool:
    is_binary = bool(value.op.traits & COMPONENTWISE) and len(value.operands) == 2
    return is_binary and value.operands[0].type.scalar_kind != types.BOOL_KIND


def reading(comparison: Value, a: Lanes, b: Lanes, result: Lanes) -> Reading:
    is_signed = comparison.op.traits & SIGNED or comparison.op in (ops.IEQ, ops.INE)
    x, y = (signed(each.data[0]) if is_signed else each.data[0] for each in (a, b))
    return x.astype(float) - y, result.data[0]


def first_change(comparison: Value, first: Reading, second: Reading) -> Array:
    """The iteration in which a comparison first gives another result; infinite if it never does."""
    crossing = first[0] / (first[0] - second[0])
    outlasts_tie = first[1] == (comparison.op in _TRUE_OF_A_TIE)
    trips = np.where(outlasts_tie, np.floor(crossing) + 1, np.ceil(crossing))
    return np.where(trips > 0, trips, np.inf)


class Progression:
    """The variables of a loop, as arithmetic progressions through their first two values."""

    def __init__(self, first: Store, second: Store) -> None:
        self._first, self._second = first, second
        self._steps = {
            key: (start.data, end.data - start.data)
            for key, end in second.items()
            if isinstance(end, Lanes)
            and isinstance(start := first.get(key), Lanes)
            and start is not end
            and end.data.dtype.kind != "b"
        }

    def at(self, iteration: Array, is_after_first: bool) -> Store:
        store = self._second.copy() if is_after_first else self._first.copy()
        for key, (start, step) in self._steps.items():
            store[key] = Lanes(start + step * iteration.astype(step.dtype))
        return store
