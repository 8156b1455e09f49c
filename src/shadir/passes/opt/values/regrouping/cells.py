"""A view of linear algebra as scalars, whichever instructions spell it.

A compiler may write a product of matrices as one instruction, as a `dot` for each row, as a chain
of multiply-adds on columns, or one scalar at a time. Seen from one scalar of the result, each is
the same sum of products. This module finds that sum, and builds vectors and matrices of scalars.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.work import scalars
from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.types import MATRIX_KIND
from shadir.ir.values import Constant, Value
from shadir.passes.opt.values.components import SCALAR, is_pinned, trace
from shadir.passes.opt.values.regrouping.permissions import Permissions

# A matrix has no more columns or rows, so no longer sum comes from a product of them.
MAX_TERMS: Final = 4
_MAX_MOVES: Final = 8
_SUMS_OF_PRODUCTS: Final = ops.named(
    "fadd fma fmul scale dot matrix_times_vector vector_times_matrix matrix_times_matrix"
)


class Cell:
    """One scalar, traced to the value that computes it. Equal cells are one object.

    `column` is `SCALAR` unless the source is a matrix, and `row` if it is a scalar.
    """

    def __init__(self, source: Value, column: int, row: int) -> None:
        self.source = source
        self.column = column
        self.row = row
        self.sum: CellSum | None = None

    def equals(self, number: float) -> bool:
        return isinstance(self.source, Constant) and self.source.real == number


class CellSum:
    """The sum of `firsts[i] * seconds[i]`, and the instructions that compute it."""

    def __init__(self) -> None:
        self.firsts: list[Cell] = []
        self.seconds: list[Cell] = []
        self.instrs: list[Value] = []

    def add(self, first: Cell, second: Cell) -> None:
        self.firsts.append(first)
        self.seconds.append(second)


class CellTracer:
    """The cells of one function, which hold until it changes."""

    def __init__(self, constants: ConstantPool, permissions: Permissions) -> None:
        self._constants = constants
        self._permissions = permissions
        self._no_sum = CellSum()
        self._known: dict[Value, list[Cell | None]] = {}

    def of(self, value: Value, row: int, column: int = SCALAR) -> Cell:
        """A scalar, a component of a vector, or with `column` an element of a matrix."""
        for _ in range(_MAX_MOVES):
            if value.op is ops.LOAD:
                break
            if column == SCALAR:
                component = trace(self._constants, value, row if value.type.length else SCALAR)
                value, row = component.source, component.index
                if value.op is not ops.EXTRACT or is_pinned(value):
                    break
                if value.operands[0].type.kind != MATRIX_KIND:
                    break
                column, row = value.literals[0], value.literals[1] if row == SCALAR else row
                value = value.operands[0]
            elif is_known(value):
                value, column = self._constants.element(value, column), SCALAR
            elif value.op is ops.CONSTRUCT and not is_pinned(value):
                value, column = value.operands[column], SCALAR
            elif value.op is ops.TRANSPOSE and not is_pinned(value):
                value, column, row = value.operands[0], row, column
            else:
                break
        return self._intern(value, column, row if value.type.length else SCALAR)

    def _intern(self, source: Value, column: int, row: int) -> Cell:
        known = self._known.get(source)
        if known is None:
            empty: list[Cell | None] = [None]
            known = self._known[source] = empty * scalars(source.type)
        key = max(row, 0) * (1 if column == SCALAR else source.type.length) + max(column, 0)
        cell = known[key]
        if cell is None:
            cell = known[key] = Cell(source, column, row)
        return cell

    def sum_of(self, cell: Cell) -> CellSum:
        """A cell as two to `MAX_TERMS` products, or as an empty sum if it is nothing of the kind.

        It looks through values however many users they have.
        """
        found = cell.sum
        if found is None:
            found, root = self._no_sum, cell.source
            if root.op in _SUMS_OF_PRODUCTS and self._permissions.may_regroup(root):
                found = CellSum()
                self._collect(root, cell, found)
                if len(found.firsts) > MAX_TERMS and root.op is ops.FADD:
                    found = self._with_translation(cell)
                if not 2 <= len(found.firsts) <= MAX_TERMS:
                    found = self._no_sum
            cell.sum = found
        return found

    def _with_translation(self, cell: Cell) -> CellSum:
        """`m * vec4(v, 1)` adds a last column, which is one term even if it is a sum itself."""
        root = cell.source
        for index in range(2):
            found = CellSum()
            found.instrs.append(root)
            self._collect(root, self.of(root.operands[index], cell.row), found)
            if len(found.firsts) < MAX_TERMS:
                found.add(self.of(root.operands[1 - index], cell.row), self._one(root))
                return found
        return self._no_sum

    def _one(self, like: Value) -> Cell:
        return self.of(self._constants.real(like.type.scalar, 1.0), SCALAR)

    def _collect(self, root: Value, cell: Cell, found: CellSum) -> None:
        if len(found.firsts) > MAX_TERMS:
            return
        value, row, column = cell.source, cell.row, cell.column
        op, operands = value.op, value.operands
        is_open = op in _SUMS_OF_PRODUCTS and len(found.instrs) < 2 * MAX_TERMS
        if not is_open or not self._permissions.may_join(root, value):
            found.add(cell, self._one(root))
            return
        found.instrs.append(value)
        a, b = operands[0], operands[1]
        if op is ops.FADD:
            self._collect(root, self.of(a, row), found)
            self._collect(root, self.of(b, row), found)
        elif op is ops.DOT:
            for index in range(a.type.length):
                found.add(self.of(a, index), self.of(b, index))
        elif op is ops.VECTOR_TIMES_MATRIX:
            for index in range(a.type.length):
                found.add(self.of(b, index, row), self.of(a, index))
        elif op is ops.MATRIX_TIMES_VECTOR or op is ops.MATRIX_TIMES_MATRIX:
            for index in range(a.type.length):
                found.add(self.of(a, row, index), self.of(b, index, column))
        else:
            if op is ops.FMA:
                self._collect(root, self.of(operands[2], row), found)
            found.add(self.of(a, row), self.of(b, row))


def build_vector(builder: Builder, cells: list[Cell]) -> Value:
    first = cells[0]
    type = types.vector(first.source.type.scalar, len(cells))
    if not all(_in_one_vector(first, cell) for cell in cells):
        return builder.emit(ops.CONSTRUCT, type, [_build_scalar(builder, cell) for cell in cells])
    whole = first.source
    if first.column != SCALAR:
        whole = builder.emit(ops.EXTRACT, whole.type.element_type(0), [whole], (first.column,))
    if _is_whole_vector(cells):
        return whole
    return builder.emit(ops.SHUFFLE, type, [whole, whole], tuple([cell.row for cell in cells]))


def _build_scalar(builder: Builder, cell: Cell) -> Value:
    whole = cell.source
    if cell.row == SCALAR:
        return whole
    path = (cell.row,) if cell.column == SCALAR else (cell.column, cell.row)
    return builder.emit(ops.EXTRACT, whole.type.scalar, [whole], path)


def _in_one_vector(a: Cell, b: Cell) -> bool:
    return a.source is b.source and a.column == b.column and a.row != SCALAR


def _is_whole_vector(cells: list[Cell]) -> bool:
    first = cells[0]
    type = first.source.type if first.column == SCALAR else first.source.type.element_type(0)
    return len(cells) == type.length and all(
        _in_one_vector(first, cell) and cell.row == row for row, cell in enumerate(cells)
    )


def transposed(rows: list[list[Cell]]) -> list[list[Cell]]:
    return [[row[index] for row in rows] for index in range(len(rows[0]))]


def build_matrix(builder: Builder, columns: list[list[Cell]]) -> Value:
    whole = columns[0][0].source
    if len(columns) == whole.type.length and all(
        _is_whole_vector(cells) and cells[0].source is whole and cells[0].column == index
        for index, cells in enumerate(columns)
    ):
        return whole
    vectors = [build_vector(builder, column) for column in columns]
    return builder.emit(ops.CONSTRUCT, types.matrix(vectors[0].type, len(vectors)), vectors)


def build_product(builder: Builder, rows: list[list[Cell]], vector: Value) -> Value:
    """A matrix times a vector, by the instruction that takes the matrix as it is stored."""
    scalar = vector.type.scalar
    if len(rows) == 1:
        return builder.emit(ops.DOT, scalar, [build_vector(builder, rows[0]), vector])
    type = types.vector(scalar, len(rows))
    if _in_one_vector(rows[0][0], rows[0][1]):
        return builder.emit(ops.VECTOR_TIMES_MATRIX, type, [vector, build_matrix(builder, rows)])
    matrix = build_matrix(builder, transposed(rows))
    return builder.emit(ops.MATRIX_TIMES_VECTOR, type, [matrix, vector])
