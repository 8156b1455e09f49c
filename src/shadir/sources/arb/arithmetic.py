"""The instruction set: what operands each instruction takes, and what it computes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.op import Op
from shadir.ir.types import F32, I32, Member, StructType
from shadir.ir.values import Value

VEC4: Final = types.vector(F32, 4)

# The exponent of LIT stays inside (-128, 128).
_LARGEST_SHININESS: Final = 128 - 1 / 256


class VectorBuilder:
    """Builds arithmetic, and takes plain numbers for operands."""

    # No subclass of `Builder`: a compiled class cannot have interpreted ones.
    def __init__(self, builder: Builder) -> None:
        self.constants = builder.constants
        self.alu, self.emit = builder.alu, builder.emit
        self.select, self.shuffle = builder.select, builder.shuffle
        self.extract, self._construct = builder.extract, builder.construct

    def number(self, number: float, like: Value | None = None) -> Value:
        return self.constants.real(F32 if like is None else like.type, float(number))

    def first(self, vector: Value, count: int) -> Value:
        if count == 1:
            return self.extract(vector, 0)
        return self.shuffle(vector, vector, *range(count))

    def vec4(self, *parts: Value | float) -> Value:
        values = [part if isinstance(part, Value) else self.number(part) for part in parts]
        return self._construct(*values, type=VEC4)

    def dot(self, a: Value, b: Value) -> Value:
        return self.emit(ops.DOT, F32, [a, b])

    def clamp(self, value: Value, low: float = 0, high: float = 1) -> Value:
        return self.alu(ops.FCLAMP, value, self.number(low, value), self.number(high, value))

    def compare(self, op: Op, value: Value, number: float) -> Value:
        return self.alu(op, value, self.number(number, value))


def _plain(op: Op) -> Callable[..., Value]:
    return lambda v, *operands: v.alu(op, *operands)


def _set_if(op: Op) -> Callable[..., Value]:
    return lambda v, a, b: v.select(v.alu(op, a, b), v.number(1, a), v.number(0, a))


def _dp3(v: VectorBuilder, a: Value, b: Value) -> Value:
    return v.dot(v.first(a, 3), v.first(b, 3))


def _xpd(v: VectorBuilder, a: Value, b: Value) -> Value:
    return v.vec4(v.alu(ops.CROSS, v.first(a, 3), v.first(b, 3)), 0)


def _dst(v: VectorBuilder, a: Value, b: Value) -> Value:
    return v.vec4(
        1, v.alu(ops.FMUL, v.extract(a, 1), v.extract(b, 1)), v.extract(a, 2), v.extract(b, 3)
    )


def _exp(v: VectorBuilder, a: Value) -> Value:
    whole = v.alu(ops.FLOOR, a)
    return v.vec4(v.alu(ops.EXP2, whole), v.alu(ops.FSUB, a, whole), v.alu(ops.EXP2, a), 1)


def _log(v: VectorBuilder, a: Value) -> Value:
    # The floor of an approximate logarithm could be off by one.
    size = v.alu(ops.FABS, a)
    parts = v.emit(ops.FREXP, StructType().define([Member(F32), Member(I32)]), [size])
    exponent = v.alu(ops.FSUB, v.emit(ops.S2F, F32, [v.extract(parts, 1)]), v.number(1))
    mantissa = v.alu(ops.FMUL, v.extract(parts, 0), v.number(2))
    return v.vec4(exponent, mantissa, v.alu(ops.LOG2, size), 1)


def _pow(v: VectorBuilder, base: Value, exponent: Value) -> Value:
    # SPIR-V leaves zero to the power of zero undefined; here it is one.
    return v.select(v.compare(ops.FEQ, exponent, 0), v.number(1), v.alu(ops.POW, base, exponent))


def _lit(v: VectorBuilder, a: Value) -> Value:
    diffuse, specular = (v.alu(ops.FMAX, v.extract(a, n), v.number(0)) for n in (0, 1))
    shine = _pow(v, specular, v.clamp(v.extract(a, 3), -_LARGEST_SHININESS, _LARGEST_SHININESS))
    return v.vec4(1, diffuse, v.select(v.compare(ops.FGT, diffuse, 0), shine, v.number(0)), 1)


class Opcode(NamedTuple):
    """`operands` has a letter for each source: `v` a vector, `s` a scalar, `x` an extended swizzle.

    `compute` takes a `VectorBuilder` and the sources, and gives a vector or a scalar to replicate.
    It is None where the translator has to know more.
    """

    operands: str
    compute: Callable[..., Value] | None = None


_COMMON: Final = {
    "ABS": Opcode("v", _plain(ops.FABS)),
    "ADD": Opcode("vv", _plain(ops.FADD)),
    "DP3": Opcode("vv", _dp3),
    "DP4": Opcode("vv", VectorBuilder.dot),
    "DPH": Opcode("vv", lambda v, a, b: v.alu(ops.FADD, _dp3(v, a, b), v.extract(b, 3))),
    "DST": Opcode("vv", _dst),
    "EX2": Opcode("s", _plain(ops.EXP2)),
    "FLR": Opcode("v", _plain(ops.FLOOR)),
    "FRC": Opcode("v", _plain(ops.FRACT)),
    "LG2": Opcode("s", _plain(ops.LOG2)),
    "LIT": Opcode("v", _lit),
    "MAD": Opcode("vvv", lambda v, a, b, c: v.alu(ops.FADD, v.alu(ops.FMUL, a, b), c)),
    "MAX": Opcode("vv", _plain(ops.FMAX)),
    "MIN": Opcode("vv", _plain(ops.FMIN)),
    "MOV": Opcode("v", lambda v, a: a),
    "MUL": Opcode("vv", _plain(ops.FMUL)),
    "POW": Opcode("ss", _pow),
    "RCP": Opcode("s", lambda v, a: v.alu(ops.FDIV, v.number(1), a)),
    "RSQ": Opcode("s", lambda v, a: v.alu(ops.RSQRT, v.alu(ops.FABS, a))),
    "SGE": Opcode("vv", _set_if(ops.FGE)),
    "SLT": Opcode("vv", _set_if(ops.FLT)),
    "SUB": Opcode("vv", _plain(ops.FSUB)),
    "SWZ": Opcode("x", lambda v, a: a),
    "XPD": Opcode("vv", _xpd),
}

VERTEX_OPCODES: Final = _COMMON | {
    "ARL": Opcode("s", lambda v, a: v.emit(ops.F2S, I32, [v.alu(ops.FLOOR, a)])),
    "EXP": Opcode("s", _exp),
    "LOG": Opcode("s", _log),
}

SAMPLING: Final = ("TEX", "TXB", "TXP")

FRAGMENT_OPCODES: Final = _COMMON | {
    "CMP": Opcode("vvv", lambda v, a, b, c: v.select(v.compare(ops.FLT, a, 0), b, c)),
    "COS": Opcode("s", _plain(ops.COS)),
    "KIL": Opcode("v", lambda v, a: v.emit(ops.ANY, types.BOOL, [v.compare(ops.FLT, a, 0)])),
    "LRP": Opcode("vvv", lambda v, a, b, c: v.alu(ops.MIX, c, b, a)),
    "SCS": Opcode("s", lambda v, a: v.vec4(v.alu(ops.COS, a), v.alu(ops.SIN, a), 0, 0)),
    "SIN": Opcode("s", _plain(ops.SIN)),
    **dict.fromkeys(SAMPLING, Opcode("v")),
}
