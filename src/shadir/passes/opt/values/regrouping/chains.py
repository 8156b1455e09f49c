"""Recognises a product of two matrices and a vector, in either grouping."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.passes.opt.values.regrouping.cells import (
    MAX_TERMS,
    Cell,
    CellSum,
    CellTracer,
    transposed,
)

PRODUCTS: Final = ops.named("matrix_times_vector vector_times_matrix dot")
MOVES: Final = ops.named("extract shuffle construct insert transpose")
# A matrix is seldom taken apart and put together in more steps.
_MAX_MOVES: Final = 5


class Chain:
    """`root` is `left * middle * right`. The matrices are lists of rows, and `right` is a vector.

    `partial` holds the product that the code computes first: the elements of `left * middle` if
    `matrices_first`, and else the components of `middle * right`.
    """

    def __init__(self, root: Instr, matrices_first: bool, row: _Row) -> None:
        self.root = root
        self.matrices_first = matrices_first
        self.left = [row.common if matrices_first else row.outer]
        self.right = row.outer if matrices_first else row.common
        self.middle = transposed(row.inner) if matrices_first else row.inner
        self._inner = row.inner
        self.partial = row.sums.copy()
        self.instrs = row.instrs  # The root, and the partial sums on the way to it.

    def extend(self, row: _Row) -> bool:
        """Take on another row of `left`, if it meets the same `middle` and `right`."""
        right = row.outer if self.matrices_first else row.common
        if row.inner != self._inner or right != self.right:
            return False
        self.left.append(row.common if self.matrices_first else row.outer)
        if self.matrices_first:
            self.partial.extend(row.sums)
        return True


class _Row:
    """One scalar as the sum of `outer[j] * sums[j]`, where `sums[j]` is `dot(inner[j], common)`."""

    def __init__(self, common: list[Cell], instrs: list[Value]) -> None:
        self.common = common
        self.instrs = instrs
        self.outer: list[Cell] = []
        self.sums: list[Cell] = []
        self.inner: list[list[Cell]] = []

    def add(self, cells: CellTracer, nested: Cell, outer: Cell) -> bool:
        inner = _cofactors(cells.sum_of(nested), self.common)
        if inner is None:
            return False
        self.outer.append(outer)
        self.sums.append(nested)
        self.inner.append(inner)
        return True


def may_end_chain(instr: Instr, free_uniforms: bool) -> bool:
    """A quick test that spares most code a closer look. A spelled-out chain has three terms."""
    op = instr.op
    if op is ops.MATRIX_TIMES_VECTOR or op is ops.VECTOR_TIMES_MATRIX:
        slot = 0 if op is ops.MATRIX_TIMES_VECTOR else 1
        matrix, vector = instr.operands[slot], instr.operands[1 - slot]
        may_fold = free_uniforms or not matrix.tracked
        return _holds_sum(matrix, _MAX_MOVES) or (may_fold and _holds_sum(vector, _MAX_MOVES))
    if op is ops.FADD or op is ops.FMA:
        return _nested_terms(instr, MAX_TERMS) >= 3
    return op is ops.DOT and _nested_terms(instr, 0) > 0


def _nested_terms(value: Value, depth: int) -> int:
    """About how many terms of a sum have a factor that is a sum of products itself.

    The count stops at a product that has none.
    """
    op, operands = value.op, value.operands
    if op is ops.FADD and depth:
        last = _nested_terms(operands[1], depth - 1)
        if not last and _is_product(operands[1].op):
            return 0
        return last + _nested_terms(operands[0], depth - 1)
    if not _is_product(op) and op is not ops.FMA:
        return 0
    if not _holds_sum(operands[0], _MAX_MOVES) and not _holds_sum(operands[1], _MAX_MOVES):
        return 0
    if op is ops.FMA:
        return 1 + (_nested_terms(operands[2], depth - 1) if depth else 0)
    return operands[0].type.length if op is ops.DOT else 1


def _is_product(op: Op) -> bool:
    return op is ops.FMUL or op is ops.SCALE or op is ops.DOT


def _holds_sum(value: Value, moves: int) -> bool:
    op, operands = value.op, value.operands
    if op is ops.FADD:
        return _may_be_product(operands[0]) or _may_be_product(operands[1])
    if moves and op in MOVES:
        return _holds_sum(operands[0], moves - 1) or (
            operands[-1] is not operands[0] and _holds_sum(operands[-1], moves - 1)
        )
    return op is ops.FMA or op is ops.MATRIX_TIMES_MATRIX or op in PRODUCTS


def _may_be_product(value: Value) -> bool:
    op = value.op
    return _is_product(op) or op is ops.FADD or op is ops.FMA


def chains_at(cells: CellTracer, root: Instr) -> list[Chain]:
    """The ways to read a scalar or a vector as a chain. A scalar reads in both groupings."""
    rows = _readings(cells, cells.sum_of(cells.of(root, 0)))
    chains = [Chain(root, matrices_first, row) for row in rows for matrices_first in (True, False)]
    for index in range(1, root.type.components):
        if not chains:
            break
        rows = _readings(cells, cells.sum_of(cells.of(root, index)))
        chains = [chain for chain in chains if any(chain.extend(row) for row in rows)]
    return chains


def _readings(cells: CellTracer, total: CellSum) -> list[_Row]:
    """Either factor of each product may be the one that is a sum."""
    rows: list[_Row] = []
    if total.firsts:
        for a in (total.firsts[0], total.seconds[0]):
            for b in (total.firsts[1], total.seconds[1]):
                row = _factor(cells, total, _common_factors(cells.sum_of(a), cells.sum_of(b)))
                if row is not None:
                    rows.append(row)
    return rows


def _common_factors(a: CellSum, b: CellSum) -> list[Cell]:
    """For each product of `a`, a factor that the same product of `b` has too; or nothing."""
    if len(a.firsts) != len(b.firsts):
        return []
    if a.seconds == b.seconds or a.firsts == b.firsts:
        return a.seconds if a.seconds == b.seconds else a.firsts
    common = []
    for index, first in enumerate(a.firsts):
        second, others = a.seconds[index], (b.firsts[index], b.seconds[index])
        if first not in others and second not in others:
            return []
        common.append(first if first in others else second)
    return common


def _factor(cells: CellTracer, total: CellSum, common: list[Cell]) -> _Row | None:
    if not common:
        return None
    row = _Row(common, total.instrs)
    for index, first in enumerate(total.firsts):
        second = total.seconds[index]
        if not row.add(cells, first, second) and not row.add(cells, second, first):
            return None
    return row


def _cofactors(total: CellSum, common: list[Cell]) -> list[Cell] | None:
    if len(total.firsts) != len(common):
        return None
    cofactors = []
    for index, factor in enumerate(common):
        if total.firsts[index] is factor:
            cofactors.append(total.seconds[index])
        elif total.seconds[index] is factor:
            cofactors.append(total.firsts[index])
        else:
            return None
    return cofactors
