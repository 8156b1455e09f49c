"""Arithmetic, where a CPU has its own way: a cheaper conversion, an estimate, or the C library."""

from __future__ import annotations

from typing import Final

from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm import arithmetic
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import real
from shadir.codegen.llvm.types import F16, F32, F64, I32, integer, scalar_type
from shadir.ir import floats, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value
from shadir.passes.backend.math.library import c_function

_AVX512_LANES: Final = 16


def compute(v: VectorEmitter, instr: Instr) -> list[Ref]:
    if instr.op is ops.RSQRT:
        return [_rsqrt(v, instr, each) for each in v.parts(instr.operands[0])]
    if instr.op is ops.U2F and _has_no_sign_bit(v, instr.operands[0]):
        # Before AVX-512, vector units convert only signed integers.
        return [v.code.cast("sitofp", v.one(instr.operands[0]), scalar_type(instr.type))]
    if instr.op is ops.F2F and instr.type is types.F32 and (half := _packed_half(v, instr)):
        return [v.code.cast("fpext", half, F32)]
    if (name := c_function(instr)) is not None:
        return [_call_library(v, name, [*map(v.one, instr.operands)])]
    return arithmetic.compute(v, instr, v.first if v.shape(instr).exact else v.parts)


def _has_no_sign_bit(v: VectorEmitter, value: Value) -> bool:
    return value.type.kind == types.INT_KIND and v.range(value).smin >= 0


def _packed_half(v: VectorEmitter, conversion: Instr) -> Ref | None:
    """The operand, if it is a half of a word. One shuffle then serves for both halves."""
    code, bits = v.code, conversion.operands[0]
    if bits.op is not ops.BITCAST or bits.type.width != 16 or bits.operands[0].op is not ops.U2U:
        return None
    word = bits.operands[0].operands[0]
    is_high = word.op is ops.USHR and isinstance(n := word.operands[1], Constant) and n.bits == 16
    words = v.one(word.operands[0] if is_high else word)
    if words.type is not I32.times(code.lanes) or code.lanes == 1:
        return None
    count = 2 * code.lanes
    halves = code.reinterpret(words, integer(16).times(count))
    halves = code.shuffle(halves, halves, [*range(0, count, 2), *range(1, count, 2)])
    # Or LLVM would merge the shuffles, and make one for each half again.
    halves = code.pure(halves.type, "freeze {0}", halves)
    chosen = range(code.lanes, count) if is_high else range(code.lanes)
    return code.cast("bitcast", code.shuffle(halves, halves, chosen), F16)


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
