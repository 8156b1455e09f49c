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


def first(b: Builder, vector: Value, count: int) -> Value:
    return b.extract(vector, 0) if count == 1 else b.shuffle(vector, vector, *range(count))


def vec4(b: Builder, *parts: Value | float) -> Value:
    values = [part if isinstance(part, Value) else b.constant(F32, part) for part in parts]
    return b.construct(*values, type=VEC4)


def _plain(op: Op) -> Callable[..., Value]:
    return lambda b, *operands: b.build(op, *operands)


def _set_if(op: Op) -> Callable[..., Value]:
    return lambda b, x, y: b.select(b.build(op, x, y), 1, 0, type=VEC4)


def _dp3(b: Builder, x: Value, y: Value) -> Value:
    return b.dot(first(b, x, 3), first(b, y, 3))


def _dst(b: Builder, x: Value, y: Value) -> Value:
    return vec4(b, 1, b.fmul(b.extract(x, 1), b.extract(y, 1)), b.extract(x, 2), b.extract(y, 3))


def _exp(b: Builder, x: Value) -> Value:
    whole = b.floor(x)
    return vec4(b, b.exp2(whole), b.fsub(x, whole), b.exp2(x), 1)


def _log(b: Builder, x: Value) -> Value:
    # The floor of an approximate logarithm could be off by one.
    size = b.fabs(x)
    parts = b.frexp(size, type=StructType().define([Member(F32), Member(I32)]))
    exponent = b.fsub(b.s2f(b.extract(parts, 1), type=F32), 1)
    return vec4(b, exponent, b.fmul(b.extract(parts, 0), 2), b.log2(size), 1)


def _pow(b: Builder, base: Value, exponent: Value) -> Value:
    # SPIR-V leaves zero to the power of zero undefined; here it is one.
    return b.select(b.feq(exponent, 0), 1, b.pow(base, exponent))


def _lit(b: Builder, x: Value) -> Value:
    diffuse, specular = (b.fmax(b.extract(x, n), 0) for n in (0, 1))
    shine = _pow(b, specular, b.fclamp(b.extract(x, 3), -_LARGEST_SHININESS, _LARGEST_SHININESS))
    return vec4(b, 1, diffuse, b.select(b.fgt(diffuse, 0), shine, 0), 1)


class Opcode(NamedTuple):
    """`operands` has a letter for each source: `v` a vector, `s` a scalar, `x` an extended swizzle.

    `compute` takes a `Builder` and the sources, and gives a vector or a scalar to replicate.
    It is None where the translator has to know more.
    """

    operands: str
    compute: Callable[..., Value] | None = None


_COMMON: Final = {
    "ABS": Opcode("v", _plain(ops.FABS)),
    "ADD": Opcode("vv", _plain(ops.FADD)),
    "DP3": Opcode("vv", _dp3),
    "DP4": Opcode("vv", _plain(ops.DOT)),
    "DPH": Opcode("vv", lambda b, x, y: b.fadd(_dp3(b, x, y), b.extract(y, 3))),
    "DST": Opcode("vv", _dst),
    "EX2": Opcode("s", _plain(ops.EXP2)),
    "FLR": Opcode("v", _plain(ops.FLOOR)),
    "FRC": Opcode("v", _plain(ops.FRACT)),
    "LG2": Opcode("s", _plain(ops.LOG2)),
    "LIT": Opcode("v", _lit),
    "MAD": Opcode("vvv", lambda b, x, y, z: b.fadd(b.fmul(x, y), z)),
    "MAX": Opcode("vv", _plain(ops.FMAX)),
    "MIN": Opcode("vv", _plain(ops.FMIN)),
    "MOV": Opcode("v", lambda b, x: x),
    "MUL": Opcode("vv", _plain(ops.FMUL)),
    "POW": Opcode("ss", _pow),
    "RCP": Opcode("s", lambda b, x: b.fdiv(1, x)),
    "RSQ": Opcode("s", lambda b, x: b.rsqrt(b.fabs(x))),
    "SGE": Opcode("vv", _set_if(ops.FGE)),
    "SLT": Opcode("vv", _set_if(ops.FLT)),
    "SUB": Opcode("vv", _plain(ops.FSUB)),
    "SWZ": Opcode("x", lambda b, x: x),
    "XPD": Opcode("vv", lambda b, x, y: vec4(b, b.cross(first(b, x, 3), first(b, y, 3)), 0)),
}

VERTEX_OPCODES: Final = _COMMON | {
    "ARL": Opcode("s", lambda b, x: b.f2s(b.floor(x), type=I32)),
    "EXP": Opcode("s", _exp),
    "LOG": Opcode("s", _log),
}

SAMPLING: Final = ("TEX", "TXB", "TXP")

FRAGMENT_OPCODES: Final = _COMMON | {
    "CMP": Opcode("vvv", lambda b, x, y, z: b.select(b.flt(x, 0), y, z)),
    "COS": Opcode("s", _plain(ops.COS)),
    "KIL": Opcode("v", lambda b, x: b.any(b.flt(x, 0))),
    "LRP": Opcode("vvv", lambda b, x, y, z: b.mix(z, y, x)),
    "SCS": Opcode("s", lambda b, x: vec4(b, b.cos(x), b.sin(x), 0, 0)),
    "SIN": Opcode("s", _plain(ops.SIN)),
    **dict.fromkeys(SAMPLING, Opcode("v")),
}
