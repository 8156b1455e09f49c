"""Handlers of linear algebra and geometry.

A sum of products rounds at each step, first term first, as the same sum written out would. The rest
are computed in double precision and rounded once.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Final

import numpy as np

from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.types import MatrixType, Type
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.componentwise import handler_for
from shadir.run.interpreter.lanes import (
    Factories,
    Handler,
    Lanes,
    dtype_of,
    undef_lanes,
    with_undef,
)
from shadir.run.layout import Layouts

# Takes vectors of shape (components, lanes) and matrices of shape (columns, rows, lanes).
Function = Callable[..., Any]


def _dot(a: Array, b: Array) -> Any:
    return (a * b).sum(0)


def _length(a: Array) -> Any:
    return np.sqrt(_dot(a, a))


def cross(a: Array, b: Array) -> Any:
    return a[[1, 2, 0]] * b[[2, 0, 1]] - b[[1, 2, 0]] * a[[2, 0, 1]]


def _refract(incident: Array, normal: Array, eta: Array) -> Array:
    cosine = _dot(normal, incident)
    k = 1 - eta * eta * (1 - cosine * cosine)
    return np.where(k < 0, 0.0, eta * incident - (eta * cosine + np.sqrt(k)) * normal)


def _cofactor(m: Array, column: int, row: int) -> Any:
    minor = np.delete(np.delete(m, column, 0), row, 1)
    return (-1) ** (column + row) * _determinant(minor)


def _determinant(m: Array) -> Any:
    if len(m) == 1:
        return m[0, 0]
    if len(m) == 2:
        return m[0, 0] * m[1, 1] - m[1, 0] * m[0, 1]
    if len(m) == 3:
        return _dot(m[0], cross(m[1], m[2]))
    return sum(m[0, row] * _cofactor(m, 0, row) for row in range(len(m)))


def _inverse(m: Array) -> Any:
    indices = range(len(m))
    adjugate = np.array([[_cofactor(m, row, column) for row in indices] for column in indices])
    return adjugate / _determinant(m)


def _sum(terms: Array, axis: int) -> Any:
    """NumPy's own sum starts from +0, which loses the sign of a zero, and picks its own order."""
    return reduce(np.add, terms.swapaxes(0, axis))


# Sums of products. On masks, with "or" for both, they also tell what an undefined scalar reaches.
_PRODUCTS: Final[dict[Op, Function]] = {
    ops.DOT: lambda times, a, b: _sum(times(a, b), 0),
    ops.VECTOR_TIMES_MATRIX: lambda times, v, m: _sum(times(v, m), 1),
    ops.MATRIX_TIMES_VECTOR: lambda times, m, v: _sum(times(m, v[:, None]), 0),
    ops.MATRIX_TIMES_MATRIX: lambda times, a, b: _sum(times(a, b[:, :, None]), 1),
    ops.OUTER_PRODUCT: lambda times, a, b: times(a, b[:, None]),
}

_FUNCTIONS: Final[dict[Op, Function]] = {
    ops.DETERMINANT: _determinant,
    ops.INVERSE: _inverse,
    ops.LENGTH: _length,
    ops.DISTANCE: lambda a, b: _length(a - b),
    ops.CROSS: cross,
    ops.NORMALIZE: lambda a: a / _length(a),
    ops.FACE_FORWARD: lambda n, incident, reference: np.where(_dot(reference, incident) < 0, n, -n),
    ops.REFLECT: lambda incident, n: incident - 2 * _dot(n, incident) * n,
    ops.REFRACT: _refract,
}


def _shape(type: Type) -> tuple[int, ...]:
    if isinstance(type, MatrixType):
        return type.length, type.element.length, -1
    return type.components, -1


def _product(instr: Value, layouts: Layouts) -> Handler:
    function = _PRODUCTS[instr.op]
    left, right = (_shape(operand.type) for operand in instr.operands)
    flat = layouts.count(instr.type), -1

    def handler(a: Lanes, b: Lanes) -> Lanes:
        data = function(np.multiply, a.data.reshape(left), b.data.reshape(right)).reshape(flat)
        if a.undef is None and b.undef is None:
            return Lanes(data)
        reached = function(np.logical_or, a.undefined.reshape(left), b.undefined.reshape(right))
        return with_undef(data, reached.reshape(flat))

    return handler


def function_handler(instr: Value, layouts: Layouts, rounds_each_step: bool = False) -> Handler:
    function, dtype = _FUNCTIONS[instr.op], dtype_of(instr.type, layouts)
    work = dtype if rounds_each_step else np.dtype(float)
    shapes = [_shape(operand.type) for operand in instr.operands]
    flat = layouts.count(instr.type), -1

    def handler(*operands: Lanes) -> Lanes:
        arrays = [v.data.reshape(s).astype(work) for v, s in zip(operands, shapes, strict=True)]
        data = function(*arrays).reshape(flat)
        singular = ~np.isfinite(data) if instr.op is ops.INVERSE else None
        return with_undef(data.astype(dtype), undef_lanes(operands), singular)

    return handler


def _transpose(instr: Value, layouts: Layouts) -> Handler:
    columns = instr.operands[0].type.length
    order = np.arange(layouts.count(instr.type)).reshape(columns, -1).T.ravel()
    return lambda matrix: matrix.rows(order)


def _scale(instr: Value, layouts: Layouts) -> Handler:
    return handler_for(ops.FMUL, dtype_of(instr.type, layouts))


# These stand for several steps, and terms may cancel between one and the next.
COMPOUND_OPS: Final = frozenset([*_PRODUCTS, *_FUNCTIONS, ops.FMA, ops.MIX])

FACTORIES: Final[Factories] = {
    **dict.fromkeys(_PRODUCTS, _product),
    **dict.fromkeys(_FUNCTIONS, function_handler),
    ops.TRANSPOSE: _transpose,
    ops.SCALE: _scale,
    ops.MATRIX_SCALE: _scale,
}
