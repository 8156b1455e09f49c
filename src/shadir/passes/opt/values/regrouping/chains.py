"""Recognises a product of two matrices and a vector, in either grouping."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.values import Value
from shadir.passes.opt.values.regrouping.cells import MAX_TERMS, Cell, CellSum, CellTracer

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
        self.middle = row.inner
        if matrices_first:
            self.middle = [[each[k] for each in row.inner] for k in range(len(row.common))]
        self.partial = row.sums.copy()
        self.instrs = row.instrs  # The root, and the partial sums on the way to it.

    def extend(self, other: Chain) -> bool:
        """Take on the row of another chain, if it has the same `middle` and `right`."""
        if other.middle != self.middle or other.right != self.right:
            return False
        self.left.extend(other.left)
        if self.matrices_first:
            self.partial.extend(other.partial)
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


def may_end_chain(instr: Instr) -> bool:
    """A quick test that spares most code a closer look. A spelled-out chain has three terms."""
    op = instr.op
    if op is ops.FADD or op is ops.FMA:
        return _nested_terms(instr, MAX_TERMS) >= 3
    return op in PRODUCTS and _nested_terms(instr, 0) > 0


def _nested_terms(value: Value, depth: int) -> int:
    """About how many terms of a sum have a factor that is a sum of products itself.

    Any other sum of products counts as one term, since it may be the last column of a matrix.
    """
    op, operands = value.op, value.operands
    if op is ops.FADD and depth:
        a, b = _nested_terms(operands[0], depth - 1), _nested_terms(operands[1], depth - 1)
        return a + b if a and b else int(_holds_sum(value, 0))
    if op is ops.FMUL or op is ops.SCALE or op is ops.FMA or op in PRODUCTS:
        if not _holds_sum(operands[0], _MAX_MOVES) and not _holds_sum(operands[1], _MAX_MOVES):
            return int(depth > 0 and _holds_sum(value, 0))
        if op is ops.FMA:
            return 1 + (_nested_terms(operands[2], depth - 1) if depth else 0)
        return MAX_TERMS if op in PRODUCTS else 1
    return int(_holds_sum(value, _MAX_MOVES))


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
    return op is ops.FMUL or op is ops.SCALE or op is ops.FADD or op is ops.FMA or op in PRODUCTS


def chains_at(cells: CellTracer, root: Instr) -> list[Chain]:
    """The ways to read a scalar or a vector as a chain. A scalar reads in both groupings."""
    chains = _one_row_chains(cells, root, 0)
    for index in range(1, root.type.components):
        if not chains:
            break
        others = _one_row_chains(cells, root, index)
        chains = [chain for chain in chains if _extends(chain, others)]
    return chains


def _extends(chain: Chain, others: list[Chain]) -> bool:
    for other in others:
        if other.matrices_first == chain.matrices_first and chain.extend(other):
            return True
    return False


def _one_row_chains(cells: CellTracer, root: Instr, index: int) -> list[Chain]:
    total = cells.sum_of(cells.of(root, index))
    chains: list[Chain] = []
    if total.firsts:
        for a in (total.firsts[0], total.seconds[0]):
            for b in (total.firsts[1], total.seconds[1]):
                row = _factor(cells, total, _common_factors(cells.sum_of(a), cells.sum_of(b)))
                if row is not None:
                    chains.append(Chain(root, True, row))
                    chains.append(Chain(root, False, row))
    return chains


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
