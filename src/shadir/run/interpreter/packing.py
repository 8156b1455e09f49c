"""Handlers that split and join numbers: bit fields, wide results, packed words."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import (
    Factories,
    Factory,
    Handler,
    Lanes,
    always,
    dtype_of,
    either,
    signed,
    stack,
    undef_scalars,
    with_undef,
)
from shadir.run.layout import Layouts
from shadir.run.normalized import from_normalised, to_normalised


def _field(base: Lanes, offset: Lanes, count: Lanes) -> tuple[Array, Array, Array, Array | None]:
    """A bit field's offset, length and mask in the type of `base`, and where it is undefined."""
    dtype = base.data.dtype
    outside = offset.data.astype(float) + count.data > dtype.itemsize * 8
    start, length = offset.data.astype(dtype), count.data.astype(dtype)
    ones = ~(np.full(1, np.iinfo(dtype).max, dtype) << length)
    return start, length, ones, either(outside, undef_scalars([base, offset, count]))


def _bitfield_insert(base: Lanes, part: Lanes, offset: Lanes, count: Lanes) -> Lanes:
    start, _, ones, undef = _field(base, offset, count)
    data = base.data & ~(ones << start) | (part.data & ones) << start
    return with_undef(data, undef, part.undef)


def _bitfield_uextract(base: Lanes, offset: Lanes, count: Lanes) -> Lanes:
    start, _, ones, undef = _field(base, offset, count)
    return with_undef(base.data >> start & ones, undef)


def _bitfield_sextract(base: Lanes, offset: Lanes, count: Lanes) -> Lanes:
    start, _, ones, undef = _field(base, offset, count)
    sign = ones ^ ones >> 1
    return with_undef(((base.data >> start & ones) ^ sign) - sign, undef)


def _multiply_wide(a: Array, b: Array) -> tuple[Array, Array]:
    width = a.itemsize * 8
    product = a.astype(object) * b.astype(object)
    high = (product >> width & (1 << width) - 1).astype(f"u{a.itemsize}")
    return a * b, high


_PAIRS: Final[dict[Op, Callable[..., Any]]] = {
    ops.IADD_CARRY: lambda a, b: (a + b, a + b < a),
    ops.ISUB_BORROW: lambda a, b: (a - b, a < b),
    ops.UMUL_EXTENDED: _multiply_wide,
    ops.SMUL_EXTENDED: lambda a, b: _multiply_wide(signed(a), signed(b)),
    ops.MODF: np.modf,
    ops.MODF_STORE: np.modf,
    ops.FREXP: np.frexp,
    ops.FREXP_STORE: np.frexp,
}


def two_results(op: Op, *operands: Lanes) -> tuple[Lanes, Lanes]:
    """Both results of an op that has two. The second may yet need converting to its type."""
    first, second = _PAIRS[op](*[operand.data for operand in operands])
    undef = either(operands[0].undef, operands[-1].undef)
    if _PAIRS[op] is np.frexp:
        undef = either(undef, ~np.isfinite(first))
    return with_undef(first, undef), with_undef(second, undef)


def _pair(instr: Value, layouts: Layouts) -> Handler:
    carrier = dtype_of(instr.type, layouts)
    dtype = dtype_of(instr.type.element_type(1), layouts)

    def handler(*operands: Lanes) -> Lanes:
        first, second = two_results(instr.op, *operands)
        return stack([first.recast(carrier), second.astype(dtype).recast(carrier)])

    return handler


def _pack(part: str) -> Factory:
    def handler(vector: Lanes) -> Lanes:
        narrow = with_undef(to_normalised(vector.data, np.dtype(part)), vector.undef)
        return narrow.add_undef(np.isnan(vector.data)).bitcast(np.dtype(np.uint32))

    return always(handler)


def _unpack(part: str) -> Factory:
    dtype = np.dtype(part)
    return always(lambda word: with_undef(from_normalised(word.bitcast(dtype).data), word.undef))


FACTORIES: Final[Factories] = {
    ops.BITFIELD_INSERT: always(_bitfield_insert),
    ops.BITFIELD_UEXTRACT: always(_bitfield_uextract),
    ops.BITFIELD_SEXTRACT: always(_bitfield_sextract),
    **{op: _pair for op in _PAIRS if op.pure},
    ops.PACK_SNORM_4X8: _pack("i1"),
    ops.PACK_UNORM_4X8: _pack("u1"),
    ops.PACK_SNORM_2X16: _pack("i2"),
    ops.PACK_UNORM_2X16: _pack("u2"),
    ops.PACK_HALF_2X16: _pack("f2"),
    ops.UNPACK_SNORM_4X8: _unpack("i1"),
    ops.UNPACK_UNORM_4X8: _unpack("u1"),
    ops.UNPACK_SNORM_2X16: _unpack("i2"),
    ops.UNPACK_UNORM_2X16: _unpack("u2"),
    ops.UNPACK_HALF_2X16: _unpack("f2"),
}
