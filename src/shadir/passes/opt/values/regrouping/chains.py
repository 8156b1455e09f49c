"""Recognises a product of two matrices and a vector, in either grouping."""

from __future__ import annotations

from shadir.ir.instructions import Instr
from shadir.ir.values import Value
from shadir.passes.opt.values.regrouping.cells import Cell, CellSum, CellTracer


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
