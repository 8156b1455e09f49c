"""Handlers that compute with whole cooperative matrices. The rest act on each component alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.errors import InputError, UnsupportedError
from shadir.grammar import spv
from shadir.ir.opaque import component_of, is_declared_by
from shadir.ir.types import INT_KIND
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.dot_products import extended, may_overflow_int64, saturating_sum
from shadir.run.interpreter.lanes import (
    Handler,
    Lanes,
    any_along,
    dtype_of,
    stack,
    undefined,
    with_undef,
)
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.interpreter.matrices.ownership import Ownership
from shadir.run.interpreter.narrow import from_double, to_double
from shadir.run.opaque_values import MatrixShape

# `CooperativeMatrixOperands`. The three lowest bits say whether A, B and C are signed.
_RESULT_IS_SIGNED: Final = 8
_SATURATES: Final = 16
# `CooperativeMatrixReduce`.
_ROWS, _COLUMNS, _BLOCKS = 1, 2, 4


def is_matrix(value: Value) -> bool:
    return is_declared_by(value.type, spv.Op.TypeCooperativeMatrixKHR)


def _require(instr: Value, sizes_agree: bool) -> None:
    if not sizes_agree:
        raise InputError(f"specialisation gives {instr.op.name} matrices of sizes that do not fit")


def check_same_shapes(instr: Value, space: AddressSpace) -> None:
    """For an instruction that acts on each element alone."""
    matrices = [each for each in (instr, *instr.operands) if is_matrix(each)]
    _require(instr, len({space.constants.matrix(each.type) for each in matrices}) <= 1)


def _length(instr: Value, space: AddressSpace) -> Handler:
    shape = space.constants.matrix(instr.operands[0].type)

    def handler(machine: Machine, type: Lanes) -> Lanes:
        if shape.size % shape.holders == 0:
            return Lanes(np.array([[shape.length]], np.uint32))
        return Lanes(Ownership(machine, shape).elements()[2].sum(0, np.uint32)[None])

    return handler


def _widening(instr: Value, index: int, signs: int, exact: bool) -> Callable[[Lanes], Array]:
    """Reads an operand of a product as the numbers that the product is computed in."""
    type, is_signed = instr.operands[index].type, bool(signs >> index & 1)
    if component_of(type).kind == INT_KIND:
        return lambda value: extended(value.data, is_signed, exact)
    if component_of(instr.type).kind == INT_KIND:
        raise UnsupportedError("a product of floats that gives integers")
    read = to_double(type)
    return lambda value: read(value).data


def _multiply_add(instr: Value, space: AddressSpace) -> Handler:
    """Floats are summed in double precision, and rounded once."""
    left, right, addend, shape = (space.constants.matrix(v.type) for v in (*instr.operands, instr))
    product = MatrixShape(left.rows, right.columns, left.holders)
    _require(instr, left.columns == right.rows and product == addend == shape)
    options, dtype = (*instr.literals, 0)[0], dtype_of(instr.type, space.layouts)
    is_integer = component_of(instr.type).kind == INT_KIND
    saturates = is_integer and bool(options & _SATURATES)
    factors = [dtype_of(each.type, space.layouts) for each in instr.operands[:2]]
    exact = saturates and any(may_overflow_int64(factor, dtype) for factor in factors)
    reads = [_widening(instr, index, options, exact) for index in range(3)]
    write = from_double(instr, space.layouts)

    def handler(machine: Machine, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
        of_a, of_b, result = (Ownership(machine, each) for each in (left, right, shape))
        undef = None
        if a.undef is not None or b.undef is not None:
            rows = any_along(of_a.gather(a.undefined), 2)[:, :, None]
            undef = rows | any_along(of_b.gather(b.undefined), 1)[:, None]
        products = result.deal(of_a.gather(reads[0](a)) @ of_b.gather(reads[1](b)), undef)
        if saturates:
            is_signed = bool(options & _RESULT_IS_SIGNED)
            total = saturating_sum(products.data, reads[2](c), dtype, is_signed)
        else:
            total = Lanes(products.data + reads[2](c))
            total = total.astype(dtype) if is_integer else write(total)
        return total.add_undef(products.undef, c.undef, result.failing(instr))

    return handler


def _transpose(instr: Value, space: AddressSpace) -> Handler:
    given, shape = (
        space.constants.matrix(instr.operands[0].type),
        space.constants.matrix(instr.type),
    )
    _require(instr, shape == MatrixShape(given.columns, given.rows, given.holders))

    def handler(machine: Machine, matrix: Lanes) -> Lanes:
        source, result = Ownership(machine, given), Ownership(machine, shape)
        parts = (source.gather(each).swapaxes(1, 2) for each in (matrix.data, matrix.undefined))
        return result.deal(*parts).add_undef(result.failing(instr))

    return handler


def _convert_use(instr: Value, space: AddressSpace) -> Handler:
    check_same_shapes(instr, space)
    return lambda machine, matrix: matrix


def _per_element(instr: Value, space: AddressSpace) -> Handler:
    check_same_shapes(instr, space)
    shape, function = space.constants.matrix(instr.type), instr.operands[1]
    by_element = [is_matrix(each) for each in instr.operands[2:]]

    def handler(machine: Machine, matrix: Lanes, callee: Lanes, *more: Lanes) -> Lanes:
        held = Ownership(machine, shape)
        row, column, exists = held.elements()
        results = []
        for k in range(shape.length):
            place = [Lanes(each[k : k + 1].astype(np.uint32)) for each in (row, column)]
            pairs = zip((matrix, *more), (True, *by_element), strict=True)
            values = [value.rows([k]) if pick else value for value, pick in pairs]
            results.append(machine.call(function, place + values, machine.mask & exists[k]))
        return stack(results).add_undef(~exists, held.failing(instr))

    return handler


def _groups(matrices: Array, mode: int) -> Array:
    """Matrices as (members of a group to reduce, teams, rows, columns)."""
    teams, rows, columns = matrices.shape
    height = 2 if mode & _BLOCKS else rows if mode & _COLUMNS else 1
    width = 2 if mode & _BLOCKS else columns if mode & _ROWS else 1
    blocks = matrices.reshape(teams, rows // height, height, columns // width, width)
    return blocks.transpose(2, 4, 0, 1, 3).reshape(-1, teams, rows // height, columns // width)


def _combine(machine: Machine, function: Value, a: Lanes, b: Lanes, held: Ownership) -> Lanes:
    """Call a function on pairs of values, which have a column for each team, across its lanes."""
    work = Ownership(machine, MatrixShape(len(a.data), 1, held.shape.holders))
    left, right = (work.deal(each.data.T, each.undefined.T) for each in (a, b))
    results = stack(
        [
            machine.call(function, [left.rows([k]), right.rows([k])], machine.mask & exists)
            for k, exists in enumerate(work.elements()[2])
        ]
    )
    return Lanes(*(work.gather(each)[..., 0].T for each in (results.data, results.undefined)))


def _reduce(instr: Value, space: AddressSpace) -> Handler:
    """Each round combines the first half of every group with the second."""
    given, shape = (
        space.constants.matrix(instr.operands[0].type),
        space.constants.matrix(instr.type),
    )
    mode, function = instr.literals[0], instr.operands[1]
    scale = 2 if mode & _BLOCKS else 1
    _require(instr, bool(mode & _COLUMNS) or given.rows == scale * shape.rows)
    _require(instr, bool(mode & _ROWS) or given.columns == scale * shape.columns)

    def handler(machine: Machine, matrix: Lanes, callee: Lanes) -> Lanes:
        source, result = Ownership(machine, given), Ownership(machine, shape)
        failing = source.failing(instr)
        if np.array_equal(failing, machine.mask):
            return undefined(instr.type, space.layouts)
        data, undef = (_groups(source.gather(v), mode) for v in (matrix.data, matrix.undefined))
        _, teams, rows, columns = data.shape
        left = with_undef(*(np.moveaxis(each, 1, -1).reshape(-1, teams) for each in (data, undef)))
        while half := len(left.data) // (2 * rows * columns) * rows * columns:
            pair = left.rows(slice(half)), left.rows(slice(half, 2 * half))
            combined = _combine(machine, function, *pair, source)
            left = stack([combined, left.rows(slice(2 * half, None))])
        parts = (each.T.reshape(teams, rows, columns) for each in (left.data, left.undefined))
        whole = (np.broadcast_to(each, (teams, shape.rows, shape.columns)) for each in parts)
        return result.deal(*whole).add_undef(failing)

    return handler


FACTORIES: Final[MachineFactories] = {
    spv.Op.CooperativeMatrixLengthKHR: _length,
    spv.Op.CooperativeMatrixMulAddKHR: _multiply_add,
    spv.Op.CooperativeMatrixTransposeNV: _transpose,
    spv.Op.CooperativeMatrixConvertUseEXT: _convert_use,
    spv.Op.CooperativeMatrixPerElementOpEXT: _per_element,
    spv.Op.CooperativeMatrixReduceEXT: _reduce,
}
