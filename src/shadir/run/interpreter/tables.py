"""Finds the constant tables: large variables of a lane's own that only ever hold one constant.

A front end copies a constant array into a new variable for each look-up. Were each lane to hold
each copy, time and memory would grow with the product of the three.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value, Variable

_MIN_SCALARS: Final = 16
_MODES: Final = (spv.StorageClass.Function, spv.StorageClass.Private)


def constant_tables(variables: list[Variable], functions: list[Function]) -> dict[Variable, Value]:
    """Each table, and the constant that every load of it finds."""
    large = [v for v in variables if v.mode in _MODES and v.data_type.leaves >= _MIN_SCALARS]
    instrs = [instr for each in functions for instr in each.instructions()] if large else []
    order = {instr: number for number, instr in enumerate(instrs)}
    return {each: found for each in large if (found := _contents(each, order)) is not None}


def _contents(variable: Variable, order: dict[Instr, int]) -> Value | None:
    accesses = Accesses(variable)
    if accesses.escapes or len(accesses.writes) > 1:
        return None
    contents = variable.initializer
    for store in accesses.writes:
        if store.op is not ops.STORE or store.operands[0].op is not ops.DEREF_VAR:
            return None
        if not all(_dominates(store, read, order) for read in accesses.reads if read in order):
            return None
        contents = store.operands[1]
    return contents if isinstance(contents, Constant) else None


def _dominates(first: Instr, second: Instr, order: dict[Instr, int]) -> bool:
    """Whether `second`, or a construct that holds it, follows `first` in one block."""
    while second.block is not first.block:
        if second.block.parent is None:
            return False
        second = second.block.parent
    return order[first] < order[second]
