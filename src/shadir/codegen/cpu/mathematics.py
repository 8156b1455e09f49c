"""Arithmetic, where a CPU has its own way: an estimate instruction, or a call to the C library."""

from __future__ import annotations

from typing import Final

from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm import arithmetic
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import real
from shadir.codegen.llvm.types import F32, F64, integer
from shadir.ir import floats, ops
from shadir.ir.instructions import Instr
from shadir.passes.backend.math.library import c_function

_AVX512_LANES: Final = 16


def compute(v: VectorEmitter, instr: Instr) -> list[Ref]:
    if instr.op is ops.RSQRT:
        return [_rsqrt(v, instr, each) for each in v.parts(instr.operands[0])]
    if (name := c_function(instr)) is not None:
        return [_call_library(v, name, [*map(v.one, instr.operands)])]
    return arithmetic.compute(v, instr, v.first if v.shape(instr).exact else v.parts)


def _rsqrt(v: VectorEmitter, instr: Instr, a: Ref) -> Ref:
    code, one = v.code, real(a.type, 1)
    estimates = a.type.scalar is F32 and a.type.length >= _AVX512_LANES and v.target.has("avx512f")
    if not estimates or not v.floats.freedoms(instr) & floats.APPROXIMATE:
        return arithmetic.apply(v, instr, a)
    pieces = []
    for start in range(0, a.type.length, _AVX512_LANES):
        piece = code.shuffle(a, a, range(start, start + _AVX512_LANES))
        operands = [piece, piece, constant(integer(_AVX512_LANES), -1)]
        call = code.callee(piece.type, "llvm.x86.avx512.rsqrt14.ps.512", operands)
        pieces.append(code.pure(piece.type, call, *operands))
    # One step of Newton's method takes 14 bits to within an ulp and a half. For 0 and infinity the
    # estimate is exact but the error NaN, which the minimum turns into a harmless number.
    estimate = code.joined(pieces)
    root = code.binary("fmul", a, estimate)
    error = code.intrinsic("fma", code.pure(a.type, "fneg {0}", root), estimate, one)
    error = code.select(code.compare("olt", error, one), error, one)
    return code.intrinsic("fma", code.binary("fmul", estimate, real(F32, 0.5)), error, estimate)


def _call_library(v: VectorEmitter, name: str, operands: list[Ref]) -> Ref:
    code = v.code
    if not any(each.type.length for each in operands):
        return code.pure(F64, code.callee(F64, name, operands), *operands)
    copies = [code.laid_out(code.spread(each)) for each in operands]
    with code.for_each_lane(v.mask) as lane:
        given = [code.load(F64, code.lane_at(copy, F64, lane)) for copy in copies]
        result = code.read(F64, code.callee(F64, name, given), *given)
        code.store(code.lane_at(copies[0], F64, lane), result)
    return code.load(F64.times(code.lanes), copies[0])
