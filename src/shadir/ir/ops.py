"""The op table: one row an op, shared by reader, writer, validator, folder and interpreter.

Operands and literals are those of the SPIR-V instruction unless a comment says otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final

from shadir.grammar import spv
from shadir.ir import arithmetic as calc
from shadir.ir.op import (
    ANYTHING,
    APPROXIMATES,
    ASSOCIATES,
    ATOMIC,
    COMMUTES,
    COMPONENTWISE,
    DEREF,
    ENDS_INVOCATION,
    GLSL_SET,
    MIXED_WIDTHS,
    NO_SPECULATE,
    ORDERS,
    READS,
    READS_OTHER_LANES,
    ROUNDS,
    SIGNED,
    STRUCTURE,
    TERMINATES,
    TEXTURE,
    UNKNOWN,
    UNSIGNED_ONLY,
    WRITES,
    Op,
)
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND

NO_OPCODE: Final = -1
ALL: Final[list[Op]] = []

B: Final = BOOL_KIND
N: Final = INT_KIND
F: Final = FLOAT_KIND

Compute = Callable[..., Any]


def _row(name: str, opcode: int, traits: int = 0, compute: Compute | None = None) -> Op:
    op = Op(name, opcode, traits)
    op.compute = compute
    ALL.append(op)
    op.number = len(ALL)
    return op


def _alu(
    name: str, opcode: int, operands: list[int], result: int, compute: Compute, traits: int = 0
) -> Op:
    op = _row(name, opcode, traits | COMPONENTWISE, compute)
    op.operand_kinds, op.result_kind = tuple(operands), result
    return op


def _glsl(op: Op) -> Op:
    op.extended_set = GLSL_SET
    return op


def _math(name: str, opcode: int, arity: int, compute: Compute, traits: int = 0) -> Op:
    return _glsl(_alu(name, opcode, [F] * arity, F, compute, traits))


# fmt: off
_EXACTLY: Final = COMMUTES | ASSOCIATES
_INEXACT: Final = ROUNDS | APPROXIMATES
_SAMPLES: Final = TEXTURE | NO_SPECULATE
_DERIVES: Final = READS_OTHER_LANES
_GROUP: Final = READS | READS_OTHER_LANES
_ATOMIC: Final = ATOMIC | READS | WRITES | ORDERS | NO_SPECULATE
_ENDS: Final = TERMINATES | ENDS_INVOCATION

# Values that are not instructions, and the mark of an instruction that was removed.
CONSTANT: Final[Op] = _row("constant", NO_OPCODE, STRUCTURE)
UNDEF: Final[Op] = _row("undef", NO_OPCODE, STRUCTURE)
VARIABLE: Final[Op] = _row("var", NO_OPCODE, STRUCTURE)
FUNCTION: Final[Op] = _row("func", NO_OPCODE, STRUCTURE)
TYPE: Final[Op] = _row("type", NO_OPCODE, STRUCTURE)
PARAM: Final[Op] = _row("param", NO_OPCODE, STRUCTURE)
REMOVED: Final[Op] = _row("removed", NO_OPCODE, STRUCTURE)

# Control flow; see `control`.
IF: Final[Op] = _row("if", NO_OPCODE, STRUCTURE)
LOOP: Final[Op] = _row("loop", NO_OPCODE, STRUCTURE)
SWITCH: Final[Op] = _row("switch", NO_OPCODE, STRUCTURE)
EXIT: Final[Op] = _row("exit", NO_OPCODE, STRUCTURE | TERMINATES)
EXIT_IF: Final[Op] = _row("exit_if", NO_OPCODE, STRUCTURE)
RETURN: Final[Op] = _row("return", NO_OPCODE, TERMINATES)  # [value], or nothing
UNREACHABLE: Final[Op] = _row("unreachable", spv.Op.Unreachable, TERMINATES)
KILL: Final[Op] = _row("kill", spv.Op.Kill, _ENDS)
TERMINATE: Final[Op] = _row("terminate", spv.Op.TerminateInvocation, _ENDS)
ABORT: Final[Op] = _row("abort", spv.Op.AbortKHR, _ENDS | ANYTHING)
IGNORE_INTERSECTION: Final[Op] = _row("ignore_intersection", spv.Op.IgnoreIntersectionKHR, _ENDS | ANYTHING)
TERMINATE_RAY: Final[Op] = _row("terminate_ray", spv.Op.TerminateRayKHR, _ENDS | ANYTHING)
EMIT_MESH_TASKS: Final[Op] = _row("emit_mesh_tasks", spv.Op.EmitMeshTasksEXT, _ENDS | ANYTHING)
CALL: Final[Op] = _row("call", spv.Op.FunctionCall, ANYTHING)  # [function, arguments...]

# Derefs and memory. A wildcard stands for every element, and only a copy may use it.
DEREF_VAR: Final[Op] = _row("deref_var", NO_OPCODE, DEREF)  # [variable]
DEREF_MEMBER: Final[Op] = _row("member", NO_OPCODE, DEREF)  # [parent], (index)
DEREF_ELEMENT: Final[Op] = _row("element", NO_OPCODE, DEREF)  # [parent, index]
DEREF_WILDCARD: Final[Op] = _row("wildcard", NO_OPCODE, DEREF)  # [parent]
DEREF_PTR_AS_ARRAY: Final[Op] = _row("ptr_as_array", NO_OPCODE, DEREF)  # [parent, index]
DEREF_CAST: Final[Op] = _row("cast", NO_OPCODE, DEREF)  # [pointer]
LOAD: Final[Op] = _row("load", spv.Op.Load, READS | NO_SPECULATE)
STORE: Final[Op] = _row("store", spv.Op.Store, WRITES | NO_SPECULATE)
COPY: Final[Op] = _row("copy", spv.Op.CopyMemory, READS | WRITES | NO_SPECULATE)  # [target, source] of one shape
ARRAY_LENGTH: Final[Op] = _row("array_length", spv.Op.ArrayLength, NO_SPECULATE)
PTR_TO_INT: Final[Op] = _row("ptr_to_int", spv.Op.ConvertPtrToU)
INT_TO_PTR: Final[Op] = _row("int_to_ptr", spv.Op.ConvertUToPtr, NO_SPECULATE)
INTERP_CENTROID: Final[Op] = _glsl(_row("interp_centroid", spv.Glsl.InterpolateAtCentroid, READS | _DERIVES))
INTERP_SAMPLE: Final[Op] = _glsl(_row("interp_sample", spv.Glsl.InterpolateAtSample, READS | _DERIVES))
INTERP_OFFSET: Final[Op] = _glsl(_row("interp_offset", spv.Glsl.InterpolateAtOffset, READS | _DERIVES))

# Composites. `extract` and `insert` take a whole path as literals.
MOV: Final[Op] = _row("mov", spv.Op.CopyObject)
RELAYOUT: Final[Op] = _row("relayout", spv.Op.CopyLogical)
CONSTRUCT: Final[Op] = _row("construct", spv.Op.CompositeConstruct)
EXTRACT: Final[Op] = _row("extract", spv.Op.CompositeExtract)
INSERT: Final[Op] = _row("insert", spv.Op.CompositeInsert)  # [part, composite]
SHUFFLE: Final[Op] = _row("shuffle", spv.Op.VectorShuffle)
EXTRACT_DYNAMIC: Final[Op] = _row("extract_dynamic", spv.Op.VectorExtractDynamic, NO_SPECULATE)
INSERT_DYNAMIC: Final[Op] = _row("insert_dynamic", spv.Op.VectorInsertDynamic, NO_SPECULATE)  # [vector, part, index]
SELECT: Final[Op] = _row("select", spv.Op.Select)
BITCAST: Final[Op] = _row("bitcast", spv.Op.Bitcast)

# Conversions.
F2U: Final[Op] = _alu("f2u", spv.Op.ConvertFToU, [F], N, lambda w, a: int(a), NO_SPECULATE | MIXED_WIDTHS)
F2S: Final[Op] = _alu("f2s", spv.Op.ConvertFToS, [F], N, lambda w, a: int(a), NO_SPECULATE | MIXED_WIDTHS | SIGNED)
S2F: Final[Op] = _alu("s2f", spv.Op.ConvertSToF, [N], F, lambda w, a: a, MIXED_WIDTHS | SIGNED)
U2F: Final[Op] = _alu("u2f", spv.Op.ConvertUToF, [N], F, lambda w, a: a, MIXED_WIDTHS)
U2U: Final[Op] = _alu("u2u", spv.Op.UConvert, [N], N, lambda w, a: a, MIXED_WIDTHS)
S2S: Final[Op] = _alu("s2s", spv.Op.SConvert, [N], N, lambda w, a: a, MIXED_WIDTHS | SIGNED)
F2F: Final[Op] = _alu("f2f", spv.Op.FConvert, [F], F, lambda w, a: a, MIXED_WIDTHS)
QUANTIZE: Final[Op] = _alu("quantize", spv.Op.QuantizeToF16, [F], F, calc.quantize)

# Integers.
INEG: Final[Op] = _alu("ineg", spv.Op.SNegate, [N], N, lambda w, a: -a)
IADD: Final[Op] = _alu("iadd", spv.Op.IAdd, [N, N], N, lambda w, a, b: a + b, _EXACTLY)
ISUB: Final[Op] = _alu("isub", spv.Op.ISub, [N, N], N, lambda w, a, b: a - b)
IMUL: Final[Op] = _alu("imul", spv.Op.IMul, [N, N], N, lambda w, a, b: a * b, _EXACTLY)
UDIV: Final[Op] = _alu("udiv", spv.Op.UDiv, [N, N], N, lambda w, a, b: a // b, NO_SPECULATE | UNSIGNED_ONLY)
UMOD: Final[Op] = _alu("umod", spv.Op.UMod, [N, N], N, lambda w, a, b: a % b, NO_SPECULATE | UNSIGNED_ONLY)
SDIV: Final[Op] = _alu("sdiv", spv.Op.SDiv, [N, N], N, calc.signed_quotient, NO_SPECULATE | SIGNED)
SREM: Final[Op] = _alu("srem", spv.Op.SRem, [N, N], N, calc.signed_remainder, NO_SPECULATE | SIGNED)
SMOD: Final[Op] = _alu("smod", spv.Op.SMod, [N, N], N, calc.signed_modulo, NO_SPECULATE | SIGNED)
IABS: Final[Op] = _glsl(_alu("iabs", spv.Glsl.SAbs, [N], N, lambda w, a: abs(a), SIGNED))
ISIGN: Final[Op] = _glsl(_alu("isign", spv.Glsl.SSign, [N], N, lambda w, a: (a > 0) - (a < 0), SIGNED))
UMIN: Final[Op] = _glsl(_alu("umin", spv.Glsl.UMin, [N, N], N, calc.minimum, _EXACTLY))
UMAX: Final[Op] = _glsl(_alu("umax", spv.Glsl.UMax, [N, N], N, calc.maximum, _EXACTLY))
SMIN: Final[Op] = _glsl(_alu("smin", spv.Glsl.SMin, [N, N], N, calc.minimum, _EXACTLY | SIGNED))
SMAX: Final[Op] = _glsl(_alu("smax", spv.Glsl.SMax, [N, N], N, calc.maximum, _EXACTLY | SIGNED))
UCLAMP: Final[Op] = _glsl(_alu("uclamp", spv.Glsl.UClamp, [N, N, N], N, calc.clamp))
SCLAMP: Final[Op] = _glsl(_alu("sclamp", spv.Glsl.SClamp, [N, N, N], N, calc.clamp, SIGNED))
IADD_CARRY: Final[Op] = _row("iadd_carry", spv.Op.IAddCarry)
ISUB_BORROW: Final[Op] = _row("isub_borrow", spv.Op.ISubBorrow)
UMUL_EXTENDED: Final[Op] = _row("umul_extended", spv.Op.UMulExtended)
SMUL_EXTENDED: Final[Op] = _row("smul_extended", spv.Op.SMulExtended)

# Bits.
INOT: Final[Op] = _alu("inot", spv.Op.Not, [N], N, lambda w, a: ~a)
IAND: Final[Op] = _alu("iand", spv.Op.BitwiseAnd, [N, N], N, lambda w, a, b: a & b, _EXACTLY)
IOR: Final[Op] = _alu("ior", spv.Op.BitwiseOr, [N, N], N, lambda w, a, b: a | b, _EXACTLY)
IXOR: Final[Op] = _alu("ixor", spv.Op.BitwiseXor, [N, N], N, lambda w, a, b: a ^ b, _EXACTLY)
SHL: Final[Op] = _alu("shl", spv.Op.ShiftLeftLogical, [N, N], N, calc.shift_left, MIXED_WIDTHS)
USHR: Final[Op] = _alu("ushr", spv.Op.ShiftRightLogical, [N, N], N, calc.shift_right, MIXED_WIDTHS)
SSHR: Final[Op] = _alu("sshr", spv.Op.ShiftRightArithmetic, [N, N], N, calc.shift_right, MIXED_WIDTHS | SIGNED)
BIT_REVERSE: Final[Op] = _alu("bit_reverse", spv.Op.BitReverse, [N], N, calc.reverse_bits)
BIT_COUNT: Final[Op] = _alu("bit_count", spv.Op.BitCount, [N], N, lambda w, a: a.bit_count(), MIXED_WIDTHS)
FIND_LSB: Final[Op] = _glsl(_alu("find_lsb", spv.Glsl.FindILsb, [N], N, lambda w, a: (a & -a).bit_length() - 1))
FIND_UMSB: Final[Op] = _glsl(_alu("find_umsb", spv.Glsl.FindUMsb, [N], N, calc.highest_bit))
FIND_SMSB: Final[Op] = _glsl(_alu("find_smsb", spv.Glsl.FindSMsb, [N], N, calc.highest_bit, SIGNED))
BITFIELD_INSERT: Final[Op] = _row("bitfield_insert", spv.Op.BitFieldInsert, 0, calc.insert_field)
BITFIELD_SEXTRACT: Final[Op] = _row("bitfield_sextract", spv.Op.BitFieldSExtract, SIGNED, calc.extract_signed_field)
BITFIELD_UEXTRACT: Final[Op] = _row("bitfield_uextract", spv.Op.BitFieldUExtract, 0, calc.extract_field)

# Booleans and comparisons. A `u` after `f` marks a comparison that is true for NaN.
NOT: Final[Op] = _alu("not", spv.Op.LogicalNot, [B], B, lambda w, a: not a)
AND: Final[Op] = _alu("and", spv.Op.LogicalAnd, [B, B], B, lambda w, a, b: a and b, _EXACTLY)
OR: Final[Op] = _alu("or", spv.Op.LogicalOr, [B, B], B, lambda w, a, b: a or b, _EXACTLY)
BEQ: Final[Op] = _alu("beq", spv.Op.LogicalEqual, [B, B], B, calc.equal, _EXACTLY)
BNE: Final[Op] = _alu("bne", spv.Op.LogicalNotEqual, [B, B], B, calc.unequal, _EXACTLY)
ANY: Final[Op] = _row("any", spv.Op.Any, 0, lambda w, a: any(a))
EVERY: Final[Op] = _row("all", spv.Op.All, 0, lambda w, a: all(a))
IEQ: Final[Op] = _alu("ieq", spv.Op.IEqual, [N, N], B, calc.equal, COMMUTES)
INE: Final[Op] = _alu("ine", spv.Op.INotEqual, [N, N], B, calc.unequal, COMMUTES)
ULT: Final[Op] = _alu("ult", spv.Op.ULessThan, [N, N], B, calc.less)
ULE: Final[Op] = _alu("ule", spv.Op.ULessThanEqual, [N, N], B, calc.at_most)
UGT: Final[Op] = _alu("ugt", spv.Op.UGreaterThan, [N, N], B, calc.greater)
UGE: Final[Op] = _alu("uge", spv.Op.UGreaterThanEqual, [N, N], B, calc.at_least)
SLT: Final[Op] = _alu("slt", spv.Op.SLessThan, [N, N], B, calc.less, SIGNED)
SLE: Final[Op] = _alu("sle", spv.Op.SLessThanEqual, [N, N], B, calc.at_most, SIGNED)
SGT: Final[Op] = _alu("sgt", spv.Op.SGreaterThan, [N, N], B, calc.greater, SIGNED)
SGE: Final[Op] = _alu("sge", spv.Op.SGreaterThanEqual, [N, N], B, calc.at_least, SIGNED)
FEQ: Final[Op] = _alu("feq", spv.Op.FOrdEqual, [F, F], B, calc.equal, COMMUTES)
FNE: Final[Op] = _alu("fne", spv.Op.FOrdNotEqual, [F, F], B, lambda w, a, b: a < b or a > b, COMMUTES)
FLT: Final[Op] = _alu("flt", spv.Op.FOrdLessThan, [F, F], B, calc.less)
FLE: Final[Op] = _alu("fle", spv.Op.FOrdLessThanEqual, [F, F], B, calc.at_most)
FGT: Final[Op] = _alu("fgt", spv.Op.FOrdGreaterThan, [F, F], B, calc.greater)
FGE: Final[Op] = _alu("fge", spv.Op.FOrdGreaterThanEqual, [F, F], B, calc.at_least)
FUEQ: Final[Op] = _alu("fueq", spv.Op.FUnordEqual, [F, F], B, lambda w, a, b: not (a < b or a > b), COMMUTES)
FUNE: Final[Op] = _alu("fune", spv.Op.FUnordNotEqual, [F, F], B, calc.unequal, COMMUTES)
FULT: Final[Op] = _alu("fult", spv.Op.FUnordLessThan, [F, F], B, lambda w, a, b: not a >= b)
FULE: Final[Op] = _alu("fule", spv.Op.FUnordLessThanEqual, [F, F], B, lambda w, a, b: not a > b)
FUGT: Final[Op] = _alu("fugt", spv.Op.FUnordGreaterThan, [F, F], B, lambda w, a, b: not a <= b)
FUGE: Final[Op] = _alu("fuge", spv.Op.FUnordGreaterThanEqual, [F, F], B, lambda w, a, b: not a < b)
IS_NAN: Final[Op] = _alu("is_nan", spv.Op.IsNan, [F], B, lambda w, a: math.isnan(a))
IS_INF: Final[Op] = _alu("is_inf", spv.Op.IsInf, [F], B, lambda w, a: math.isinf(a))

# Floats.
FNEG: Final[Op] = _alu("fneg", spv.Op.FNegate, [F], F, lambda w, a: -a, ROUNDS)
FADD: Final[Op] = _alu("fadd", spv.Op.FAdd, [F, F], F, lambda w, a, b: a + b, ROUNDS | _EXACTLY)
FSUB: Final[Op] = _alu("fsub", spv.Op.FSub, [F, F], F, lambda w, a, b: a - b, ROUNDS)
FMUL: Final[Op] = _alu("fmul", spv.Op.FMul, [F, F], F, lambda w, a, b: a * b, ROUNDS | _EXACTLY)
FDIV: Final[Op] = _alu("fdiv", spv.Op.FDiv, [F, F], F, lambda w, a, b: a / b, _INEXACT)
FREM: Final[Op] = _alu("frem", spv.Op.FRem, [F, F], F, calc.float_remainder, _INEXACT)
FMOD: Final[Op] = _alu("fmod", spv.Op.FMod, [F, F], F, calc.float_modulo, _INEXACT)
FABS: Final[Op] = _math("fabs", spv.Glsl.FAbs, 1, lambda w, a: abs(a))
FSIGN: Final[Op] = _math("fsign", spv.Glsl.FSign, 1, calc.sign)
ROUND: Final[Op] = _math("round", spv.Glsl.Round, 1, calc.round_unless_tied)
ROUND_EVEN: Final[Op] = _math("round_even", spv.Glsl.RoundEven, 1, lambda w, a: math.copysign(round(a), a))
TRUNC: Final[Op] = _math("trunc", spv.Glsl.Trunc, 1, lambda w, a: math.copysign(math.trunc(a), a))
FLOOR: Final[Op] = _math("floor", spv.Glsl.Floor, 1, lambda w, a: math.copysign(math.floor(a), a))
CEIL: Final[Op] = _math("ceil", spv.Glsl.Ceil, 1, lambda w, a: math.copysign(math.ceil(a), a))
FRACT: Final[Op] = _math("fract", spv.Glsl.Fract, 1, lambda w, a: a - math.floor(a) + 0.0, _INEXACT)
RADIANS: Final[Op] = _math("radians", spv.Glsl.Radians, 1, lambda w, a: math.radians(a), _INEXACT)
DEGREES: Final[Op] = _math("degrees", spv.Glsl.Degrees, 1, lambda w, a: math.degrees(a), _INEXACT)
SIN: Final[Op] = _math("sin", spv.Glsl.Sin, 1, lambda w, a: math.sin(a), _INEXACT)
COS: Final[Op] = _math("cos", spv.Glsl.Cos, 1, lambda w, a: math.cos(a), _INEXACT)
TAN: Final[Op] = _math("tan", spv.Glsl.Tan, 1, lambda w, a: math.tan(a), _INEXACT)
ASIN: Final[Op] = _math("asin", spv.Glsl.Asin, 1, lambda w, a: math.asin(a), _INEXACT)
ACOS: Final[Op] = _math("acos", spv.Glsl.Acos, 1, lambda w, a: math.acos(a), _INEXACT)
ATAN: Final[Op] = _math("atan", spv.Glsl.Atan, 1, lambda w, a: math.atan(a), _INEXACT)
SINH: Final[Op] = _math("sinh", spv.Glsl.Sinh, 1, lambda w, a: math.sinh(a), _INEXACT)
COSH: Final[Op] = _math("cosh", spv.Glsl.Cosh, 1, lambda w, a: math.cosh(a), _INEXACT)
TANH: Final[Op] = _math("tanh", spv.Glsl.Tanh, 1, lambda w, a: math.tanh(a), _INEXACT)
ASINH: Final[Op] = _math("asinh", spv.Glsl.Asinh, 1, lambda w, a: math.asinh(a), _INEXACT)
ACOSH: Final[Op] = _math("acosh", spv.Glsl.Acosh, 1, lambda w, a: math.acosh(a), _INEXACT)
ATANH: Final[Op] = _math("atanh", spv.Glsl.Atanh, 1, lambda w, a: math.atanh(a), _INEXACT)
ATAN2: Final[Op] = _math("atan2", spv.Glsl.Atan2, 2, lambda w, y, x: math.atan2(y, x) if y or x else None, _INEXACT)
POW: Final[Op] = _math("pow", spv.Glsl.Pow, 2, calc.power, _INEXACT)
EXP: Final[Op] = _math("exp", spv.Glsl.Exp, 1, lambda w, a: math.exp(a), _INEXACT)
LOG: Final[Op] = _math("log", spv.Glsl.Log, 1, lambda w, a: math.log(a), _INEXACT)
EXP2: Final[Op] = _math("exp2", spv.Glsl.Exp2, 1, lambda w, a: math.exp2(a), _INEXACT)
LOG2: Final[Op] = _math("log2", spv.Glsl.Log2, 1, lambda w, a: math.log2(a), _INEXACT)
SQRT: Final[Op] = _math("sqrt", spv.Glsl.Sqrt, 1, lambda w, a: math.sqrt(a), _INEXACT)
RSQRT: Final[Op] = _math("rsqrt", spv.Glsl.InverseSqrt, 1, lambda w, a: 1 / math.sqrt(a), _INEXACT)
FMIN: Final[Op] = _math("fmin", spv.Glsl.FMin, 2, calc.minimum)
FMAX: Final[Op] = _math("fmax", spv.Glsl.FMax, 2, calc.maximum)
FCLAMP: Final[Op] = _math("fclamp", spv.Glsl.FClamp, 3, calc.clamp)
NMIN: Final[Op] = _math("nmin", spv.Glsl.NMin, 2, calc.minimum)
NMAX: Final[Op] = _math("nmax", spv.Glsl.NMax, 2, calc.maximum)
NCLAMP: Final[Op] = _math("nclamp", spv.Glsl.NClamp, 3, calc.clamp)
MIX: Final[Op] = _math("mix", spv.Glsl.FMix, 3, lambda w, x, y, a: x * (1 - a) + y * a, _INEXACT)
STEP: Final[Op] = _math("step", spv.Glsl.Step, 2, lambda w, edge, x: 0.0 if x < edge else 1.0)
SMOOTHSTEP: Final[Op] = _math("smoothstep", spv.Glsl.SmoothStep, 3, calc.smoothstep, _INEXACT)
FMA: Final[Op] = _math("fma", spv.Glsl.Fma, 3, lambda w, a, b, c: a * b + c, _INEXACT | COMMUTES)
LDEXP: Final[Op] = _glsl(_alu("ldexp", spv.Glsl.Ldexp, [F, N], F, lambda w, a, e: math.ldexp(a, e), _INEXACT | MIXED_WIDTHS | SIGNED))
MODF: Final[Op] = _glsl(_row("modf", spv.Glsl.ModfStruct))
FREXP: Final[Op] = _glsl(_row("frexp", spv.Glsl.FrexpStruct))
MODF_STORE: Final[Op] = _glsl(_row("modf_store", spv.Glsl.Modf, WRITES | NO_SPECULATE))
FREXP_STORE: Final[Op] = _glsl(_row("frexp_store", spv.Glsl.Frexp, WRITES | NO_SPECULATE))

# Linear algebra and geometry.
SCALE: Final[Op] = _row("scale", spv.Op.VectorTimesScalar, ROUNDS, lambda w, v, s: [x * s for x in v])
DOT: Final[Op] = _row("dot", spv.Op.Dot, _INEXACT | COMMUTES, calc.dot)
MATRIX_SCALE: Final[Op] = _row("matrix_scale", spv.Op.MatrixTimesScalar, ROUNDS, lambda w, m, s: [[x * s for x in c] for c in m])
VECTOR_TIMES_MATRIX: Final[Op] = _row("vector_times_matrix", spv.Op.VectorTimesMatrix, _INEXACT, calc.vector_times_matrix)
MATRIX_TIMES_VECTOR: Final[Op] = _row("matrix_times_vector", spv.Op.MatrixTimesVector, _INEXACT, calc.matrix_times_vector)
MATRIX_TIMES_MATRIX: Final[Op] = _row("matrix_times_matrix", spv.Op.MatrixTimesMatrix, _INEXACT, calc.matrix_times_matrix)
OUTER_PRODUCT: Final[Op] = _row("outer_product", spv.Op.OuterProduct, ROUNDS, lambda w, a, b: [[x * y for x in a] for y in b])
TRANSPOSE: Final[Op] = _row("transpose", spv.Op.Transpose, 0, calc.transpose)
DETERMINANT: Final[Op] = _glsl(_row("determinant", spv.Glsl.Determinant, _INEXACT, calc.determinant))
INVERSE: Final[Op] = _glsl(_row("inverse", spv.Glsl.MatrixInverse, _INEXACT))
LENGTH: Final[Op] = _glsl(_row("length", spv.Glsl.Length, _INEXACT, calc.length))
DISTANCE: Final[Op] = _glsl(_row("distance", spv.Glsl.Distance, _INEXACT | COMMUTES, calc.distance))
CROSS: Final[Op] = _glsl(_row("cross", spv.Glsl.Cross, _INEXACT, calc.cross))
NORMALIZE: Final[Op] = _glsl(_row("normalize", spv.Glsl.Normalize, _INEXACT, calc.normalize))
FACE_FORWARD: Final[Op] = _glsl(_row("face_forward", spv.Glsl.FaceForward, _INEXACT))
REFLECT: Final[Op] = _glsl(_row("reflect", spv.Glsl.Reflect, _INEXACT, calc.reflect))
REFRACT: Final[Op] = _glsl(_row("refract", spv.Glsl.Refract, _INEXACT))

# Packing.
PACK_SNORM_4X8: Final[Op] = _glsl(_row("pack_snorm_4x8", spv.Glsl.PackSnorm4x8))
PACK_UNORM_4X8: Final[Op] = _glsl(_row("pack_unorm_4x8", spv.Glsl.PackUnorm4x8))
PACK_SNORM_2X16: Final[Op] = _glsl(_row("pack_snorm_2x16", spv.Glsl.PackSnorm2x16))
PACK_UNORM_2X16: Final[Op] = _glsl(_row("pack_unorm_2x16", spv.Glsl.PackUnorm2x16))
PACK_HALF_2X16: Final[Op] = _glsl(_row("pack_half_2x16", spv.Glsl.PackHalf2x16))
PACK_DOUBLE_2X32: Final[Op] = _glsl(_row("pack_double_2x32", spv.Glsl.PackDouble2x32))
UNPACK_SNORM_4X8: Final[Op] = _glsl(_row("unpack_snorm_4x8", spv.Glsl.UnpackSnorm4x8))
UNPACK_UNORM_4X8: Final[Op] = _glsl(_row("unpack_unorm_4x8", spv.Glsl.UnpackUnorm4x8))
UNPACK_SNORM_2X16: Final[Op] = _glsl(_row("unpack_snorm_2x16", spv.Glsl.UnpackSnorm2x16))
UNPACK_UNORM_2X16: Final[Op] = _glsl(_row("unpack_unorm_2x16", spv.Glsl.UnpackUnorm2x16))
UNPACK_HALF_2X16: Final[Op] = _glsl(_row("unpack_half_2x16", spv.Glsl.UnpackHalf2x16))
UNPACK_DOUBLE_2X32: Final[Op] = _glsl(_row("unpack_double_2x32", spv.Glsl.UnpackDouble2x32))

# Derivatives.
DPDX: Final[Op] = _row("dpdx", spv.Op.DPdx, _DERIVES)
DPDY: Final[Op] = _row("dpdy", spv.Op.DPdy, _DERIVES)
FWIDTH: Final[Op] = _row("fwidth", spv.Op.Fwidth, _DERIVES)
DPDX_FINE: Final[Op] = _row("dpdx_fine", spv.Op.DPdxFine, _DERIVES)
DPDY_FINE: Final[Op] = _row("dpdy_fine", spv.Op.DPdyFine, _DERIVES)
FWIDTH_FINE: Final[Op] = _row("fwidth_fine", spv.Op.FwidthFine, _DERIVES)
DPDX_COARSE: Final[Op] = _row("dpdx_coarse", spv.Op.DPdxCoarse, _DERIVES)
DPDY_COARSE: Final[Op] = _row("dpdy_coarse", spv.Op.DPdyCoarse, _DERIVES)
FWIDTH_COARSE: Final[Op] = _row("fwidth_coarse", spv.Op.FwidthCoarse, _DERIVES)

# Textures. Their first operand is a handle: the `load` of an image's deref, or made from one.
SAMPLED_IMAGE: Final[Op] = _row("sampled_image", spv.Op.SampledImage, NO_SPECULATE)
IMAGE_OF: Final[Op] = _row("image_of", spv.Op.Image, NO_SPECULATE)
SAMPLE: Final[Op] = _row("sample", spv.Op.ImageSampleImplicitLod, _SAMPLES | _DERIVES)
SAMPLE_LOD: Final[Op] = _row("sample_lod", spv.Op.ImageSampleExplicitLod, _SAMPLES)
SAMPLE_DREF: Final[Op] = _row("sample_dref", spv.Op.ImageSampleDrefImplicitLod, _SAMPLES | _DERIVES)
SAMPLE_DREF_LOD: Final[Op] = _row("sample_dref_lod", spv.Op.ImageSampleDrefExplicitLod, _SAMPLES)
SAMPLE_PROJ: Final[Op] = _row("sample_proj", spv.Op.ImageSampleProjImplicitLod, _SAMPLES | _DERIVES)
SAMPLE_PROJ_LOD: Final[Op] = _row("sample_proj_lod", spv.Op.ImageSampleProjExplicitLod, _SAMPLES)
SAMPLE_PROJ_DREF: Final[Op] = _row("sample_proj_dref", spv.Op.ImageSampleProjDrefImplicitLod, _SAMPLES | _DERIVES)
SAMPLE_PROJ_DREF_LOD: Final[Op] = _row("sample_proj_dref_lod", spv.Op.ImageSampleProjDrefExplicitLod, _SAMPLES)
FETCH: Final[Op] = _row("fetch", spv.Op.ImageFetch, _SAMPLES)
GATHER: Final[Op] = _row("gather", spv.Op.ImageGather, _SAMPLES | _DERIVES)  # An AMD extension adds a bias.
GATHER_DREF: Final[Op] = _row("gather_dref", spv.Op.ImageDrefGather, _SAMPLES)
IMAGE_READ: Final[Op] = _row("image_read", spv.Op.ImageRead, _SAMPLES | READS)
IMAGE_WRITE: Final[Op] = _row("image_write", spv.Op.ImageWrite, _SAMPLES | WRITES)
TEXEL_POINTER: Final[Op] = _row("texel_pointer", spv.Op.ImageTexelPointer, NO_SPECULATE)  # Takes the deref.
QUERY_SIZE: Final[Op] = _row("query_size", spv.Op.ImageQuerySize, _SAMPLES)
QUERY_SIZE_LOD: Final[Op] = _row("query_size_lod", spv.Op.ImageQuerySizeLod, _SAMPLES)
QUERY_LOD: Final[Op] = _row("query_lod", spv.Op.ImageQueryLod, _SAMPLES | _DERIVES)
QUERY_LEVELS: Final[Op] = _row("query_levels", spv.Op.ImageQueryLevels, _SAMPLES)
QUERY_SAMPLES: Final[Op] = _row("query_samples", spv.Op.ImageQuerySamples, _SAMPLES)

# Atomics and barriers.
ATOMIC_LOAD: Final[Op] = _row("atomic_load", spv.Op.AtomicLoad, _ATOMIC)
ATOMIC_STORE: Final[Op] = _row("atomic_store", spv.Op.AtomicStore, _ATOMIC)
ATOMIC_EXCHANGE: Final[Op] = _row("atomic_exchange", spv.Op.AtomicExchange, _ATOMIC)
ATOMIC_COMPARE_EXCHANGE: Final[Op] = _row("atomic_compare_exchange", spv.Op.AtomicCompareExchange, _ATOMIC)
ATOMIC_INCREMENT: Final[Op] = _row("atomic_increment", spv.Op.AtomicIIncrement, _ATOMIC)
ATOMIC_DECREMENT: Final[Op] = _row("atomic_decrement", spv.Op.AtomicIDecrement, _ATOMIC)
ATOMIC_IADD: Final[Op] = _row("atomic_iadd", spv.Op.AtomicIAdd, _ATOMIC)
ATOMIC_ISUB: Final[Op] = _row("atomic_isub", spv.Op.AtomicISub, _ATOMIC)
ATOMIC_SMIN: Final[Op] = _row("atomic_smin", spv.Op.AtomicSMin, _ATOMIC)
ATOMIC_UMIN: Final[Op] = _row("atomic_umin", spv.Op.AtomicUMin, _ATOMIC)
ATOMIC_SMAX: Final[Op] = _row("atomic_smax", spv.Op.AtomicSMax, _ATOMIC)
ATOMIC_UMAX: Final[Op] = _row("atomic_umax", spv.Op.AtomicUMax, _ATOMIC)
ATOMIC_AND: Final[Op] = _row("atomic_and", spv.Op.AtomicAnd, _ATOMIC)
ATOMIC_OR: Final[Op] = _row("atomic_or", spv.Op.AtomicOr, _ATOMIC)
ATOMIC_XOR: Final[Op] = _row("atomic_xor", spv.Op.AtomicXor, _ATOMIC)
ATOMIC_FADD: Final[Op] = _row("atomic_fadd", spv.Op.AtomicFAddEXT, _ATOMIC)
ATOMIC_FMIN: Final[Op] = _row("atomic_fmin", spv.Op.AtomicFMinEXT, _ATOMIC)
ATOMIC_FMAX: Final[Op] = _row("atomic_fmax", spv.Op.AtomicFMaxEXT, _ATOMIC)
CONTROL_BARRIER: Final[Op] = _row("control_barrier", spv.Op.ControlBarrier, ORDERS | READS_OTHER_LANES)
MEMORY_BARRIER: Final[Op] = _row("memory_barrier", spv.Op.MemoryBarrier, ORDERS)

# Stages. Emitting a vertex reads every output and leaves it undefined.
EMIT_VERTEX: Final[Op] = _row("emit_vertex", spv.Op.EmitVertex, ORDERS | UNKNOWN)
END_PRIMITIVE: Final[Op] = _row("end_primitive", spv.Op.EndPrimitive, ORDERS)
EMIT_STREAM_VERTEX: Final[Op] = _row("emit_stream_vertex", spv.Op.EmitStreamVertex, ORDERS | UNKNOWN)
END_STREAM_PRIMITIVE: Final[Op] = _row("end_stream_primitive", spv.Op.EndStreamPrimitive, ORDERS)
SET_MESH_OUTPUTS: Final[Op] = _row("set_mesh_outputs", spv.Op.SetMeshOutputsEXT, ORDERS | UNKNOWN)
DEMOTE: Final[Op] = _row("demote", spv.Op.DemoteToHelperInvocation, ORDERS)
IS_HELPER: Final[Op] = _row("is_helper", spv.Op.IsHelperInvocationEXT, READS)

# Subgroups. Which lanes are active can change at any point, so each counts as a read.
GROUP_ELECT: Final[Op] = _row("group_elect", spv.Op.GroupNonUniformElect, _GROUP)
GROUP_ALL: Final[Op] = _row("group_all", spv.Op.GroupNonUniformAll, _GROUP)
GROUP_ANY: Final[Op] = _row("group_any", spv.Op.GroupNonUniformAny, _GROUP)
GROUP_ALL_EQUAL: Final[Op] = _row("group_all_equal", spv.Op.GroupNonUniformAllEqual, _GROUP)
GROUP_BROADCAST: Final[Op] = _row("group_broadcast", spv.Op.GroupNonUniformBroadcast, _GROUP)
GROUP_BROADCAST_FIRST: Final[Op] = _row("group_broadcast_first", spv.Op.GroupNonUniformBroadcastFirst, _GROUP)
GROUP_BALLOT: Final[Op] = _row("group_ballot", spv.Op.GroupNonUniformBallot, _GROUP)
GROUP_INVERSE_BALLOT: Final[Op] = _row("group_inverse_ballot", spv.Op.GroupNonUniformInverseBallot, _GROUP)
GROUP_BALLOT_BIT: Final[Op] = _row("group_ballot_bit", spv.Op.GroupNonUniformBallotBitExtract, _GROUP)
GROUP_BALLOT_COUNT: Final[Op] = _row("group_ballot_count", spv.Op.GroupNonUniformBallotBitCount, _GROUP)
GROUP_BALLOT_LSB: Final[Op] = _row("group_ballot_lsb", spv.Op.GroupNonUniformBallotFindLSB, _GROUP)
GROUP_BALLOT_MSB: Final[Op] = _row("group_ballot_msb", spv.Op.GroupNonUniformBallotFindMSB, _GROUP)
GROUP_SHUFFLE: Final[Op] = _row("group_shuffle", spv.Op.GroupNonUniformShuffle, _GROUP)
GROUP_SHUFFLE_XOR: Final[Op] = _row("group_shuffle_xor", spv.Op.GroupNonUniformShuffleXor, _GROUP)
GROUP_SHUFFLE_UP: Final[Op] = _row("group_shuffle_up", spv.Op.GroupNonUniformShuffleUp, _GROUP)
GROUP_SHUFFLE_DOWN: Final[Op] = _row("group_shuffle_down", spv.Op.GroupNonUniformShuffleDown, _GROUP)
GROUP_IADD: Final[Op] = _row("group_iadd", spv.Op.GroupNonUniformIAdd, _GROUP)
GROUP_FADD: Final[Op] = _row("group_fadd", spv.Op.GroupNonUniformFAdd, _GROUP)
GROUP_IMUL: Final[Op] = _row("group_imul", spv.Op.GroupNonUniformIMul, _GROUP)
GROUP_FMUL: Final[Op] = _row("group_fmul", spv.Op.GroupNonUniformFMul, _GROUP)
GROUP_SMIN: Final[Op] = _row("group_smin", spv.Op.GroupNonUniformSMin, _GROUP)
GROUP_UMIN: Final[Op] = _row("group_umin", spv.Op.GroupNonUniformUMin, _GROUP)
GROUP_FMIN: Final[Op] = _row("group_fmin", spv.Op.GroupNonUniformFMin, _GROUP)
GROUP_SMAX: Final[Op] = _row("group_smax", spv.Op.GroupNonUniformSMax, _GROUP)
GROUP_UMAX: Final[Op] = _row("group_umax", spv.Op.GroupNonUniformUMax, _GROUP)
GROUP_FMAX: Final[Op] = _row("group_fmax", spv.Op.GroupNonUniformFMax, _GROUP)
GROUP_IAND: Final[Op] = _row("group_iand", spv.Op.GroupNonUniformBitwiseAnd, _GROUP)
GROUP_IOR: Final[Op] = _row("group_ior", spv.Op.GroupNonUniformBitwiseOr, _GROUP)
GROUP_IXOR: Final[Op] = _row("group_ixor", spv.Op.GroupNonUniformBitwiseXor, _GROUP)
GROUP_AND: Final[Op] = _row("group_and", spv.Op.GroupNonUniformLogicalAnd, _GROUP)
GROUP_OR: Final[Op] = _row("group_or", spv.Op.GroupNonUniformLogicalOr, _GROUP)
GROUP_XOR: Final[Op] = _row("group_xor", spv.Op.GroupNonUniformLogicalXor, _GROUP)
QUAD_BROADCAST: Final[Op] = _row("quad_broadcast", spv.Op.GroupNonUniformQuadBroadcast, _GROUP)
QUAD_SWAP: Final[Op] = _row("quad_swap", spv.Op.GroupNonUniformQuadSwap, _GROUP)
# fmt: on

BY_NAME: Final = {op.name: op for op in ALL}
# By extended instruction set ("" for the core) and opcode.
BY_OPCODE: Final = {(op.extended_set, op.opcode): op for op in ALL if op.opcode != NO_OPCODE}


def named(names: str) -> frozenset[Op]:
    """The ops of some names, which spaces separate."""
    return frozenset([BY_NAME[name] for name in names.split()])
