"""Handlers of the dot products that widen their operands: of integers, and of small floats."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import (
    UNSIGNED,
    DType,
    Factories,
    Handler,
    Lanes,
    dtype_of,
    signed,
    undef_lanes,
    with_undef,
)
from shadir.run.interpreter.narrow import from_double, to_double
from shadir.run.layout import Layouts

# Whether each operand is signed. A third operand is added with saturation.
_INTEGER_DOTS: Final = {
    spv.Op.SDot: (True, True),
    spv.Op.UDot: (False, False),
    spv.Op.SUDot: (True, False),
    spv.Op.SDotAccSat: (True, True),
    spv.Op.UDotAccSat: (False, False),
    spv.Op.SUDotAccSat: (True, False),
}
_MIXED_DOTS: Final = (
    spv.Op.FDot2MixAcc32VALVE,
    spv.Op.FDot2MixAcc16VALVE,
    spv.Op.FDot4MixAcc32VALVE,
)


def extended(data: Array, is_signed: bool, exact: bool) -> Array:
    """Integers in 64 bits, which keeps the low bits of any sum right, or else of any size."""
    return (signed(data) if is_signed else data).astype(object if exact else np.int64)


def may_overflow_int64(factor: DType, total: DType) -> bool:
    return factor.itemsize > 2 or total.itemsize > 4


def saturating_sum(products: Array, addend: Array, dtype: DType, is_signed: bool) -> Lanes:
    """Only this last addition saturates: if the products overflow, the sum is undefined."""
    limits = np.iinfo(f"{'i' if is_signed else 'u'}{dtype.itemsize}")
    total = np.clip(products + addend, limits.min, limits.max)
    overflows = (products < limits.min) | (products > limits.max)
    return with_undef((total & (1 << limits.bits) - 1).astype(dtype), overflows)


def _integer_dot(instr: Value, layouts: Layouts) -> Handler:
    signs, dtype = _INTEGER_DOTS[instr.op.opcode], dtype_of(instr.type, layouts)
    factor = instr.operands[0].type
    part = UNSIGNED[1] if factor.components == 1 else dtype_of(factor, layouts)
    exact = len(instr.operands) > 2 and may_overflow_int64(part, dtype)

    def handler(a: Lanes, b: Lanes, *addend: Lanes) -> Lanes:
        left = extended(a.bitcast(part).data, signs[0], exact)
        total = (left * extended(b.bitcast(part).data, signs[1], exact)).sum(0, keepdims=True)
        undef = undef_lanes([a, b, *addend])
        if not addend:
            return with_undef(total.astype(dtype), undef)
        last = extended(addend[0].data, signs[0], exact)
        return saturating_sum(total, last, dtype, signs[0]).add_undef(undef)

    return handler


def _mixed_dot(instr: Value, layouts: Layouts) -> Handler:
    reads, write = [to_double(each.type) for each in instr.operands], from_double(instr, layouts)

    def handler(*operands: Lanes) -> Lanes:
        a, b, addend = (read(each).data for read, each in zip(reads, operands, strict=True))
        return write(with_undef((a * b).sum(0, keepdims=True) + addend, undef_lanes(operands)))

    return handler


FACTORIES: Final[Factories] = {
    **dict.fromkeys(_INTEGER_DOTS, _integer_dot),
    **dict.fromkeys(_MIXED_DOTS, _mixed_dot),
}
