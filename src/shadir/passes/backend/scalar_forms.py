"""Linear algebra and geometry, written out over scalars as the specifications define them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Final

from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.values import Value

# The scalars of a value; those of a matrix column by column.
Scalars = list[Value]


class Forms:
    """Each method takes the scalars of an instruction's operands, and gives those of its result."""

    def __init__(self, builder: Builder, instr: Instr) -> None:
        self._builder, self._instr = builder, instr
        self._do = builder.alu

    def _real(self, number: float) -> Value:
        return self._builder.constants.real(self._instr.type.scalar, number)

    def _fold(self, op: Op, terms: Sequence[Value]) -> Value:
        return reduce(lambda total, term: self._do(op, total, term), terms)

    def _each(self, op: Op, a: Scalars, b: Scalars) -> Scalars:
        return [self._do(op, x, y) for x, y in zip(a, b, strict=True)]

    def _dot(self, a: Scalars, b: Scalars) -> Value:
        return self._fold(ops.FADD, self._each(ops.FMUL, a, b))

    def any(self, a: Scalars) -> Scalars:
        return [self._fold(ops.OR, a)]

    def all(self, a: Scalars) -> Scalars:
        return [self._fold(ops.AND, a)]

    def scale(self, a: Scalars, factor: Scalars) -> Scalars:
        return self._each(ops.FMUL, a, factor * len(a))

    def dot(self, a: Scalars, b: Scalars) -> Scalars:
        return [self._dot(a, b)]

    def product(self, a: Scalars, b: Scalars) -> Scalars:
        """A vector counts as one row on the left, and as one column on the right."""
        inner = self._instr.operands[0].type.length
        return [self._dot(row, column) for column in _columns(b, inner) for row in _rows(a, inner)]

    def outer_product(self, a: Scalars, b: Scalars) -> Scalars:
        return [self._do(ops.FMUL, x, y) for y in b for x in a]

    def transpose(self, a: Scalars) -> Scalars:
        return [each for row in _rows(a, self._instr.operands[0].type.length) for each in row]

    def length(self, a: Scalars) -> Scalars:
        return [self._do(ops.FABS, a[0]) if len(a) == 1 else self._do(ops.SQRT, self._dot(a, a))]

    def distance(self, a: Scalars, b: Scalars) -> Scalars:
        return self.length(self._each(ops.FSUB, a, b))

    def normalize(self, a: Scalars) -> Scalars:
        return self._each(ops.FDIV, a, self.length(a) * len(a))

    def cross(self, a: Scalars, b: Scalars) -> Scalars:
        ahead = self._each(ops.FMUL, a[1:] + a[:1], b[2:] + b[:2])
        return self._each(ops.FSUB, ahead, self._each(ops.FMUL, b[1:] + b[:1], a[2:] + a[:2]))

    def face_forward(self, normal: Scalars, incident: Scalars, reference: Scalars) -> Scalars:
        faces = self._do(ops.FLT, self._dot(reference, incident), self._real(0))
        return [self._builder.select(faces, each, self._do(ops.FNEG, each)) for each in normal]

    def reflect(self, incident: Scalars, normal: Scalars) -> Scalars:
        twice = self._do(ops.FMUL, self._real(2), self._dot(normal, incident))
        return self._each(ops.FSUB, incident, self.scale(normal, [twice]))

    def refract(self, incident: Scalars, normal: Scalars, ratio: Scalars) -> Scalars:
        do, one, zero, eta = self._do, self._real(1), self._real(0), ratio[0]
        if eta.type is not one.type:
            eta = self._builder.emit(ops.F2F, one.type, [eta])
        cosine = self._dot(normal, incident)
        sine_squared = do(ops.FSUB, one, do(ops.FMUL, cosine, cosine))
        k = do(ops.FSUB, one, do(ops.FMUL, do(ops.FMUL, eta, eta), sine_squared))
        reflects = do(ops.FLT, k, zero)
        bend = do(ops.FADD, do(ops.FMUL, eta, cosine), do(ops.SQRT, k))
        bent = self._each(ops.FSUB, self.scale(incident, [eta]), self.scale(normal, [bend]))
        return [self._builder.select(reflects, zero, each) for each in bent]

    def determinant(self, a: Scalars) -> Scalars:
        minors = _Minors(self._builder, a, self._instr.operands[0].type.length)
        return [minors.of(minors.indices, minors.indices)]

    def inverse(self, a: Scalars) -> Scalars:
        minors = _Minors(self._builder, a, self._instr.type.length)
        every, found = minors.indices, list[Value]()
        determinant = minors.of(every, every)
        for column in every:
            for row in every:
                minor = minors.of(_without(every, row), _without(every, column))
                cofactor = self._do(ops.FNEG, minor) if (row + column) % 2 else minor
                found.append(self._do(ops.FDIV, cofactor, determinant))
        return found


class _Minors:
    """The determinants of a square matrix's parts, each made once."""

    def __init__(self, builder: Builder, scalars: Scalars, size: int) -> None:
        self.indices = tuple(range(size))
        self._builder, self._columns = builder, _columns(scalars, size)
        self._known: dict[tuple[tuple[int, ...], tuple[int, ...]], Value] = {}

    def of(self, columns: tuple[int, ...], rows: tuple[int, ...]) -> Value:
        first = self._columns[columns[0]]
        if len(rows) == 1:
            return first[rows[0]]
        if (columns, rows) not in self._known:
            do = self._builder.alu
            terms = [do(ops.FMUL, first[n], self.of(columns[1:], _without(rows, n))) for n in rows]
            total = terms[0]
            for place, term in enumerate(terms[1:]):
                total = do(ops.FADD if place % 2 else ops.FSUB, total, term)
            self._known[columns, rows] = total
        return self._known[columns, rows]


def _without(indices: tuple[int, ...], gone: int) -> tuple[int, ...]:
    return tuple(index for index in indices if index != gone)


def _columns(scalars: Scalars, height: int) -> list[Scalars]:
    return [scalars[start : start + height] for start in range(0, len(scalars), height)]


def _rows(scalars: Scalars, width: int) -> list[Scalars]:
    height = len(scalars) // width
    return [scalars[row::height] for row in range(height)]


FORMS: Final[dict[Op, Callable[..., Scalars]]] = {
    ops.ANY: Forms.any,
    ops.EVERY: Forms.all,
    ops.SCALE: Forms.scale,
    ops.MATRIX_SCALE: Forms.scale,
    ops.DOT: Forms.dot,
    ops.VECTOR_TIMES_MATRIX: Forms.product,
    ops.MATRIX_TIMES_VECTOR: Forms.product,
    ops.MATRIX_TIMES_MATRIX: Forms.product,
    ops.OUTER_PRODUCT: Forms.outer_product,
    ops.TRANSPOSE: Forms.transpose,
    ops.DETERMINANT: Forms.determinant,
    ops.INVERSE: Forms.inverse,
    ops.LENGTH: Forms.length,
    ops.DISTANCE: Forms.distance,
    ops.NORMALIZE: Forms.normalize,
    ops.CROSS: Forms.cross,
    ops.FACE_FORWARD: Forms.face_forward,
    ops.REFLECT: Forms.reflect,
    ops.REFRACT: Forms.refract,
}
