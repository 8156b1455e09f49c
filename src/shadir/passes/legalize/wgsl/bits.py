"""Moves the bits of 8- and 16-bit numbers into and out of 32-bit words.

A half goes through `pack2x16float`, since naga has no `bitcast` that changes a vector's length.
"""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.types import F32, U32, Type
from shadir.ir.values import Value


def from_word(builder: Builder, word: Value, type: Type) -> Value:
    """The scalar in the low bits of a `u32`."""
    if type.width == U32.width:
        return builder.convert(ops.BITCAST, word, type)
    if type.kind == types.INT_KIND:
        return builder.emit(ops.S2S if type.signed else ops.U2U, type, [word])
    halves = builder.emit(ops.UNPACK_HALF_2X16, types.vector(F32, 2), [word])
    return builder.emit(ops.F2F, type, [builder.emit(ops.EXTRACT, F32, [halves], (0,))])


def pack(builder: Builder, scalars: list[Value]) -> Value:
    """A `u32` with scalars of one type side by side, from its low bits up, and then zeros."""
    type = scalars[0].type
    if type.width == U32.width:
        return builder.convert(ops.BITCAST, scalars[0], U32)
    if type.kind == types.FLOAT_KIND:
        halves: list[Value] = [builder.emit(ops.F2F, F32, [each]) for each in scalars]
        halves.append(builder.constants.null(F32))
        both = builder.emit(ops.CONSTRUCT, types.vector(F32, 2), halves[:2])
        return builder.emit(ops.PACK_HALF_2X16, U32, [both])
    word, *rest = [builder.emit(ops.U2U, U32, [each]) for each in scalars]
    for index, each in enumerate(rest, 1):
        shifted = builder.alu(ops.SHL, each, builder.constants.integer(U32, index * type.width))
        word = builder.alu(ops.IOR, word, shifted)
    return word
