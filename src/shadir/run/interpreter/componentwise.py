"""Handlers of the ops that act on each component alone.

An op that devices may approximate is computed in double precision and rounded once, as the constant
folder does.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Final

import numpy as np

from shadir.ir import ops
from shadir.ir.op import APPROXIMATES, SIGNED, Op
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter import lanes
from shadir.run.interpreter.lanes import (
    DType,
    Factories,
    Handler,
    Lanes,
    either,
    signed,
    undef_scalars,
    with_undef,
)
from shadir.run.layout import Layouts

Function = Callable[..., Any]

_SMALLEST_NORMAL_HALF: Final = 2.0**-14
_BYTE_BITS: Final = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_BYTE_REVERSED: Final = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def _bytes(a: Array) -> Array:
    return np.ascontiguousarray(a)[..., None].view(np.uint8)


def count_bits(a: Array) -> Any:
    return _BYTE_BITS[_bytes(a)].sum(-1, np.int64)


def _reverse_bits(a: Array) -> Array:
    return np.ascontiguousarray(_BYTE_REVERSED[_bytes(a)[..., ::-1]]).view(a.dtype)[..., 0]


def highest_bit(a: Array) -> Any:
    smeared = np.where(a < 0, ~a, a)
    for step in range((a.itemsize * 8).bit_length() - 1):
        smeared = smeared | smeared >> (1 << step)
    return count_bits(smeared) - 1


def _too_far(a: Array, count: Array) -> Any:
    return (count < 0) | (count >= a.itemsize * 8)


def _overflows(a: Array, b: Array) -> Any:
    return (b == 0) | ((b == -1) & (a == np.iinfo(a.dtype).min))


def _divisor(a: Array, b: Array) -> Array:
    return np.where(_overflows(a, b), np.ones_like(b), b)


def _signed_quotient(a: Array, b: Array) -> Any:
    b = _divisor(a, b)
    return (a - np.fmod(a, b)) // b


def _quantize(a: Array) -> Array:
    return np.where(np.abs(a) < _SMALLEST_NORMAL_HALF, np.copysign(0, a), a.astype(np.float16))


def _is_below(a: Array, b: Array) -> Any:
    """In the order of GLSL.std.450's minimum and maximum, where -0 is less than +0."""
    return (a < b) | ((a == b) & np.signbit(a) & ~np.signbit(b))


def _minimum(a: Array, b: Array) -> Array:
    return np.where(_is_below(b, a) | np.isnan(a), b, a)


def _maximum(a: Array, b: Array) -> Array:
    return np.where(_is_below(a, b) | np.isnan(a), b, a)


def _clamp(x: Array, low: Array, high: Array) -> Array:
    return _minimum(_maximum(x, low), high)


def _median(a: Array, b: Array, c: Array) -> Array:
    return _clamp(a, _minimum(b, c), _maximum(b, c))


def smoothstep(low: Array, high: Array, x: Array) -> Any:
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


# The caller converts what these give to the result's type.
_FUNCTIONS: Final[dict[Op, Function]] = {
    **dict.fromkeys([ops.F2U, ops.F2S, ops.S2F, ops.U2F, ops.U2U, ops.S2S, ops.F2F], np.asarray),
    ops.QUANTIZE: _quantize,
    **dict.fromkeys([ops.INEG, ops.FNEG], np.negative),
    **dict.fromkeys([ops.IADD, ops.FADD], np.add),
    **dict.fromkeys([ops.ISUB, ops.FSUB], np.subtract),
    **dict.fromkeys([ops.IMUL, ops.FMUL], np.multiply),
    ops.UDIV: np.floor_divide,
    **dict.fromkeys([ops.UMOD, ops.FMOD], np.mod),
    ops.SDIV: _signed_quotient,
    ops.SREM: lambda a, b: np.fmod(a, _divisor(a, b)),
    ops.SMOD: lambda a, b: np.mod(a, _divisor(a, b)),
    **dict.fromkeys([ops.IABS, ops.FABS], np.abs),
    **dict.fromkeys([ops.ISIGN, ops.FSIGN], np.sign),
    **dict.fromkeys([ops.UMIN, ops.SMIN], np.minimum),
    **dict.fromkeys([ops.UMAX, ops.SMAX], np.maximum),
    **dict.fromkeys([ops.FMIN, ops.NMIN], _minimum),
    **dict.fromkeys([ops.FMAX, ops.NMAX], _maximum),
    **dict.fromkeys([ops.UCLAMP, ops.SCLAMP], lambda x, low, high: x.clip(low, high)),
    **dict.fromkeys([ops.FCLAMP, ops.NCLAMP], _clamp),
    **dict.fromkeys([ops.FMIN3, ops.UMIN3, ops.SMIN3], lambda *three: reduce(_minimum, three)),
    **dict.fromkeys([ops.FMAX3, ops.UMAX3, ops.SMAX3], lambda *three: reduce(_maximum, three)),
    **dict.fromkeys([ops.FMID3, ops.UMID3, ops.SMID3], _median),
    **dict.fromkeys([ops.INOT, ops.NOT], np.invert),
    **dict.fromkeys([ops.IAND, ops.AND], np.bitwise_and),
    **dict.fromkeys([ops.IOR, ops.OR], np.bitwise_or),
    ops.IXOR: np.bitwise_xor,
    ops.SHL: lambda a, count: a << count.astype(a.dtype),
    **dict.fromkeys([ops.USHR, ops.SSHR], lambda a, count: a >> count.astype(a.dtype)),
    ops.BIT_REVERSE: _reverse_bits,
    ops.BIT_COUNT: count_bits,
    ops.FIND_LSB: lambda a: highest_bit(a & -a),
    **dict.fromkeys([ops.FIND_UMSB, ops.FIND_SMSB], highest_bit),
    **dict.fromkeys([ops.BEQ, ops.IEQ, ops.FEQ], np.equal),
    **dict.fromkeys([ops.BNE, ops.INE, ops.FUNE], np.not_equal),
    **dict.fromkeys([ops.ULT, ops.SLT, ops.FLT], np.less),
    **dict.fromkeys([ops.ULE, ops.SLE, ops.FLE], np.less_equal),
    **dict.fromkeys([ops.UGT, ops.SGT, ops.FGT], np.greater),
    **dict.fromkeys([ops.UGE, ops.SGE, ops.FGE], np.greater_equal),
    ops.FNE: lambda a, b: (a < b) | (a > b),
    ops.FUEQ: lambda a, b: ~((a < b) | (a > b)),
    ops.FULT: lambda a, b: ~(a >= b),
    ops.FULE: lambda a, b: ~(a > b),
    ops.FUGT: lambda a, b: ~(a <= b),
    ops.FUGE: lambda a, b: ~(a < b),
    ops.IS_NAN: np.isnan,
    ops.IS_INF: np.isinf,
    ops.FDIV: np.divide,
    ops.FREM: np.fmod,
    **dict.fromkeys([ops.ROUND, ops.ROUND_EVEN], np.rint),
    ops.TRUNC: np.trunc,
    ops.FLOOR: np.floor,
    ops.CEIL: np.ceil,
    ops.FRACT: lambda a: a - np.floor(a),
    ops.RADIANS: np.radians,
    ops.DEGREES: np.degrees,
    ops.SIN: np.sin,
    ops.COS: np.cos,
    ops.TAN: np.tan,
    ops.ASIN: np.arcsin,
    ops.ACOS: np.arccos,
    ops.ATAN: np.arctan,
    ops.SINH: np.sinh,
    ops.COSH: np.cosh,
    ops.TANH: np.tanh,
    ops.ASINH: np.arcsinh,
    ops.ACOSH: np.arccosh,
    ops.ATANH: np.arctanh,
    ops.ATAN2: np.arctan2,
    ops.POW: np.power,
    ops.EXP: np.exp,
    ops.LOG: np.log,
    ops.EXP2: np.exp2,
    ops.LOG2: np.log2,
    ops.SQRT: np.sqrt,
    ops.RSQRT: lambda a: 1 / np.sqrt(a),
    ops.MIX: lambda x, y, a: x * (1 - a) + y * a,
    ops.STEP: lambda edge, x: ~(x < edge),
    ops.SMOOTHSTEP: smoothstep,
    ops.FMA: lambda a, b, c: a * b + c,
    ops.LDEXP: lambda a, e: np.ldexp(a, np.clip(e.astype(np.int64), -4096, 4096).astype(np.intc)),
}

# Where SPIR-V and GLSL.std.450 leave the result undefined.
_UNDEFINED: Final[dict[Op, Function]] = {
    **dict.fromkeys([ops.UDIV, ops.UMOD, ops.FREM, ops.FMOD], lambda a, b: b == 0),
    **dict.fromkeys([ops.SDIV, ops.SREM, ops.SMOD], _overflows),
    **dict.fromkeys([ops.SHL, ops.USHR, ops.SSHR], _too_far),
    **dict.fromkeys([ops.UCLAMP, ops.SCLAMP, ops.NCLAMP], lambda x, low, high: low > high),
    **dict.fromkeys([ops.FMIN, ops.FMAX], lambda a, b: np.isnan(a) | np.isnan(b)),
    ops.FCLAMP: lambda x, low, high: np.isnan(x) | ~(low <= high),
    **dict.fromkeys(
        [ops.FMIN3, ops.FMAX3, ops.FMID3], lambda a, b, c: (a != a) | (b != b) | (c != c)
    ),
    ops.FSIGN: np.isnan,
    **dict.fromkeys([ops.ASIN, ops.ACOS], lambda a: np.abs(a) > 1),
    ops.ACOSH: lambda a: a < 1,
    ops.ATANH: lambda a: np.abs(a) >= 1,
    ops.ATAN2: lambda y, x: (y == 0) & (x == 0),
    ops.POW: lambda base, exponent: (base < 0) | ((base == 0) & (exponent <= 0)),
    **dict.fromkeys([ops.LOG, ops.LOG2, ops.RSQRT], lambda a: a <= 0),
    ops.SQRT: lambda a: a < 0,
    ops.SMOOTHSTEP: lambda low, high, x: low >= high,
}

# Operands that settle the result whatever the other one is, even undefined.
_ABSORBING: Final[dict[Op, Function]] = {
    **dict.fromkeys([ops.AND, ops.IAND, ops.IMUL, ops.UMIN], lambda a: a == 0),
    **dict.fromkeys([ops.OR, ops.IOR, ops.UMAX], lambda a: ~a == 0),
}


def _out_of_range(dtype: DType) -> Function:
    limits = np.iinfo(dtype)

    def test(a: Array) -> Any:
        whole = np.trunc(a.astype(np.float64))
        return ~((whole >= float(limits.min)) & (whole < float(limits.max + 1)))

    return test


def _as_signed(a: Array) -> Array:
    return signed(a) if a.dtype.kind == "u" else a


def as_double(a: Array) -> Array:
    return a.astype(np.float64) if a.dtype.kind == "f" else _as_signed(a)


def handler_for(op: Op, dtype: DType) -> Handler:
    function, is_undefined, absorbs = _FUNCTIONS[op], _UNDEFINED.get(op), _ABSORBING.get(op)
    read = as_double if op.traits & APPROXIMATES else _as_signed if op.traits & SIGNED else None
    target = lanes.SIGNED[dtype.itemsize] if op is ops.F2S else dtype
    if op is ops.F2S or op is ops.F2U:
        is_undefined = _out_of_range(target)

    def handler(*operands: Lanes) -> Lanes:
        arrays = [read(each.data) if read else each.data for each in operands]
        data = function(*arrays)
        if data.dtype is not dtype:
            data = data.astype(target).view(dtype)
        undef = undef_scalars(operands)
        if undef is not None and absorbs is not None:
            for operand in operands:
                undef = undef & ~(absorbs(operand.data) & ~operand.undefined)
        if is_undefined is not None:
            undef = either(undef, is_undefined(*arrays))
        return Lanes(data) if undef is None else with_undef(data, undef)

    return handler


def _build(instr: Value, layouts: Layouts) -> Handler:
    return handler_for(instr.op, lanes.dtype_of(instr.type, layouts))


FACTORIES: Final[Factories] = dict.fromkeys(_FUNCTIONS, _build)
