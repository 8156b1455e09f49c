"""The op table: one row an op, as in NIR's `nir_opcodes.py`.

    NAME = _row(name, opcode, signature, traits, compute or define=, ub= or poison=)

- The *signature* gives the types, in the notation of `signatures`. Operands and literals are those
  of the SPIR-V instruction unless a comment says otherwise.
- *Traits* are the algebraic properties and the effects that `op` lists.
- A *primitive* op has `compute`, its value on Python numbers. A *compound* op has `define`, a
  formula over primitives that serves constant folding, lowering and the prover alike.
- `ub` and `poison` say for which operands it has undefined behaviour, or gives poison.

The interpreter takes no value from here, so that it can judge the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final

from shadir.grammar import spv
from shadir.ir import arithmetic as calc
from shadir.ir import compound
from shadir.ir.op import (
    ANYTHING,
    APPROXIMATES,
    ASSOCIATES,
    ATOMIC,
    BY_COMPONENT,
    COMMUTES,
    COMPONENTWISE,
    CONVERTS,
    DEREF,
    ENDS_INVOCATION,
    GLSL_SET,
    MIXED_WIDTHS,
    NO_SPECULATE,
    ORDERS,
    PACKS,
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

NO_OPCODE: Final = -1
ALL: Final[list[Op]] = []
BY_NAME: Final[dict[str, Op]] = {}

Function = Callable[..., Any]


def _row(
    name: str,
    opcode: int,
    signature: str,
    traits: int = 0,
    compute: Function | None = None,
    define: Function | None = None,
    ub: Function | None = None,
    poison: Function | None = None,
) -> Op:
    op = BY_NAME[name] = Op(name, opcode, traits | (NO_SPECULATE if ub else 0), "", signature)
    op.compute, op.definition, op.undefined = compute, define, ub or poison
    if define is not None:
        op.compute = _by_definition(op)
    elif compute is not None and op.undefined is not None:
        op.compute = _unless(op.undefined, compute)
    ALL.append(op)
    op.number = len(ALL)
    return op


def _unless(undefined: Function, compute: Function) -> Function:
    return lambda *arguments: None if undefined(*arguments) else compute(*arguments)


def _by_definition(op: Op) -> Function:
    def compute(width: int, *operands: Any) -> Any:
        from shadir.ir.evaluation import evaluate  # Late, as most shaders fold no compound op.

        return evaluate(BY_NAME, op, width, operands)

    return compute


def _glsl(op: Op) -> Op:
    op.extended_set = GLSL_SET
    return op


def _trinary(op: Op) -> Op:
    op.extended_set = "SPV_AMD_shader_trinary_minmax"
    return op


def _has_nan(width: int, a: Any, b: Any, c: Any) -> Any:
    return (a != a) | (b != b) | (c != c)


def named(names: str) -> frozenset[Op]:
    """The ops of some names, which spaces separate."""
    return frozenset([BY_NAME[name] for name in names.split()])


# fmt: off
_ALU: Final = COMPONENTWISE | BY_COMPONENT
_CONVERTS: Final = CONVERTS | MIXED_WIDTHS
_EXACTLY: Final = COMMUTES | ASSOCIATES
_INEXACT: Final = ROUNDS | APPROXIMATES
_SAMPLES: Final = TEXTURE | NO_SPECULATE
_DERIVES: Final = READS_OTHER_LANES
_GROUP: Final = READS | READS_OTHER_LANES
_ATOMIC: Final = ATOMIC | READS | WRITES | ORDERS | NO_SPECULATE
_ENDS: Final = TERMINATES | ENDS_INVOCATION

# Values that are not instructions, and the op of an instruction that was removed.
CONSTANT: Final[Op] = _row("constant", NO_OPCODE, "", STRUCTURE)
UNDEF: Final[Op] = _row("undef", NO_OPCODE, "", STRUCTURE)
VARIABLE: Final[Op] = _row("var", NO_OPCODE, "", STRUCTURE)
FUNCTION: Final[Op] = _row("func", NO_OPCODE, "", STRUCTURE)
TYPE: Final[Op] = _row("type", NO_OPCODE, "", STRUCTURE)
PARAM: Final[Op] = _row("param", NO_OPCODE, "", STRUCTURE)
REMOVED: Final[Op] = _row("removed", NO_OPCODE, "", STRUCTURE)

# Control flow; see `control`.
IF: Final[Op] = _row("if", NO_OPCODE, "", STRUCTURE)
LOOP: Final[Op] = _row("loop", NO_OPCODE, "", STRUCTURE)
SWITCH: Final[Op] = _row("switch", NO_OPCODE, "", STRUCTURE)
EXIT: Final[Op] = _row("exit", NO_OPCODE, "", STRUCTURE | TERMINATES)
EXIT_IF: Final[Op] = _row("exit_if", NO_OPCODE, "", STRUCTURE)
RETURN: Final[Op] = _row("return", NO_OPCODE, "void:; ?i", TERMINATES)  # [value], or nothing
UNREACHABLE: Final[Op] = _row("unreachable", spv.Op.Unreachable, "void:", TERMINATES)
KILL: Final[Op] = _row("kill", spv.Op.Kill, "void:", _ENDS)
TERMINATE: Final[Op] = _row("terminate", spv.Op.TerminateInvocation, "void:", _ENDS)
ABORT: Final[Op] = _row("abort", spv.Op.AbortKHR, "void: any any", _ENDS | ANYTHING)
IGNORE_INTERSECTION: Final[Op] = _row("ignore_intersection", spv.Op.IgnoreIntersectionKHR, "void:", _ENDS | ANYTHING)
TERMINATE_RAY: Final[Op] = _row("terminate_ray", spv.Op.TerminateRayKHR, "void:", _ENDS | ANYTHING)
EMIT_MESH_TASKS: Final[Op] = _row("emit_mesh_tasks", spv.Op.EmitMeshTasksEXT, "void: int int int; ?i", _ENDS | ANYTHING)
CALL: Final[Op] = _row("call", spv.Op.FunctionCall, "any: any; *i | call", ANYTHING)  # [function, arguments...]

# Derefs and memory. A wildcard stands for every element, and only a copy may use it.
DEREF_VAR: Final[Op] = _row("deref_var", NO_OPCODE, "pointer: pointer | deref", DEREF)  # [variable]
DEREF_MEMBER: Final[Op] = _row("member", NO_OPCODE, "pointer: pointer; l | deref", DEREF)  # [parent], (index)
DEREF_ELEMENT: Final[Op] = _row("element", NO_OPCODE, "pointer: pointer int | deref", DEREF)  # [parent, index]
DEREF_WILDCARD: Final[Op] = _row("wildcard", NO_OPCODE, "pointer: pointer | deref", DEREF)  # [parent]
DEREF_PTR_AS_ARRAY: Final[Op] = _row("ptr_as_array", NO_OPCODE, "pointer: pointer int | deref", DEREF)  # [parent, index]
DEREF_CAST: Final[Op] = _row("cast", NO_OPCODE, "pointer: pointer", DEREF)  # [pointer]
LOAD: Final[Op] = _row("load", spv.Op.Load, "data: to_result; ?M", READS | NO_SPECULATE)
STORE: Final[Op] = _row("store", spv.Op.Store, "void: pointer pointee; ?M", WRITES | NO_SPECULATE)
COPY: Final[Op] = _row("copy", spv.Op.CopyMemory, "void: pointer pointer; ?MM | copy", READS | WRITES | NO_SPECULATE)  # [target, source] of one shape
ARRAY_LENGTH: Final[Op] = _row("array_length", spv.Op.ArrayLength, "int: pointer; l | array_length", NO_SPECULATE)
PTR_TO_INT: Final[Op] = _row("ptr_to_int", spv.Op.ConvertPtrToU, "int: pointer")
INT_TO_PTR: Final[Op] = _row("int_to_ptr", spv.Op.ConvertUToPtr, "pointer: int", NO_SPECULATE)
INTERP_CENTROID: Final[Op] = _glsl(_row("interp_centroid", spv.Glsl.InterpolateAtCentroid, "floats: to_result", READS | _DERIVES))
INTERP_SAMPLE: Final[Op] = _glsl(_row("interp_sample", spv.Glsl.InterpolateAtSample, "floats: to_result int", READS | _DERIVES))
INTERP_OFFSET: Final[Op] = _glsl(_row("interp_offset", spv.Glsl.InterpolateAtOffset, "floats: to_result float2", READS | _DERIVES))

# Composites. `extract` and `insert` take a whole path as literals.
MOV: Final[Op] = _row("mov", spv.Op.CopyObject, "data: same", BY_COMPONENT)
RELAYOUT: Final[Op] = _row("relayout", spv.Op.CopyLogical, "data: data | same_shape")
CONSTRUCT: Final[Op] = _row("construct", spv.Op.CompositeConstruct, "data:; *i | construct")
EXTRACT: Final[Op] = _row("extract", spv.Op.CompositeExtract, "data: data; l*l | extract")
INSERT: Final[Op] = _row("insert", spv.Op.CompositeInsert, "data: data same; l*l | insert")  # [part, composite]
SHUFFLE: Final[Op] = _row("shuffle", spv.Op.VectorShuffle, "vector: vector vector; *l | shuffle")
EXTRACT_DYNAMIC: Final[Op] = _row("extract_dynamic", spv.Op.VectorExtractDynamic, "plain: result_vector int", NO_SPECULATE)
INSERT_DYNAMIC: Final[Op] = _row("insert_dynamic", spv.Op.VectorInsertDynamic, "vector: same component int", NO_SPECULATE)  # [vector, part, index]
SELECT: Final[Op] = _row("select", spv.Op.Select, "data: bools same same | select", BY_COMPONENT)
BITCAST: Final[Op] = _row("bitcast", spv.Op.Bitcast, "data: data | bitcast")

# Conversions. From a float that the result cannot hold, `f2u` and `f2s` have undefined behaviour.
F2U: Final[Op] = _row("f2u", spv.Op.ConvertFToU, "ints: floats", _ALU | NO_SPECULATE | _CONVERTS, lambda w, a: int(a))
F2S: Final[Op] = _row("f2s", spv.Op.ConvertFToS, "ints: floats", _ALU | NO_SPECULATE | _CONVERTS | SIGNED, lambda w, a: int(a))
S2F: Final[Op] = _row("s2f", spv.Op.ConvertSToF, "floats: ints", _ALU | _CONVERTS | SIGNED, lambda w, a: a)
U2F: Final[Op] = _row("u2f", spv.Op.ConvertUToF, "floats: ints", _ALU | _CONVERTS, lambda w, a: a)
U2U: Final[Op] = _row("u2u", spv.Op.UConvert, "ints: ints", _ALU | _CONVERTS, lambda w, a: a)
S2S: Final[Op] = _row("s2s", spv.Op.SConvert, "ints: ints", _ALU | _CONVERTS | SIGNED, lambda w, a: a)
F2F: Final[Op] = _row("f2f", spv.Op.FConvert, "floats: floats", _ALU | _CONVERTS, lambda w, a: a)
QUANTIZE: Final[Op] = _row("quantize", spv.Op.QuantizeToF16, "floats: floats", _ALU, calc.quantize)

# Integers.
INEG: Final[Op] = _row("ineg", spv.Op.SNegate, "ints: ints", _ALU, lambda w, a: -a)
IADD: Final[Op] = _row("iadd", spv.Op.IAdd, "ints: ints ints", _ALU | _EXACTLY, lambda w, a, b: a + b)
ISUB: Final[Op] = _row("isub", spv.Op.ISub, "ints: ints ints", _ALU, lambda w, a, b: a - b)
IMUL: Final[Op] = _row("imul", spv.Op.IMul, "ints: ints ints", _ALU | _EXACTLY, lambda w, a, b: a * b)
UDIV: Final[Op] = _row("udiv", spv.Op.UDiv, "ints: ints ints", _ALU | UNSIGNED_ONLY, lambda w, a, b: a // b, ub=calc.zero_divisor)
UMOD: Final[Op] = _row("umod", spv.Op.UMod, "ints: ints ints", _ALU | UNSIGNED_ONLY, lambda w, a, b: a % b, ub=calc.zero_divisor)
SDIV: Final[Op] = _row("sdiv", spv.Op.SDiv, "ints: ints ints", _ALU | SIGNED, calc.signed_quotient, ub=calc.no_signed_quotient)
SREM: Final[Op] = _row("srem", spv.Op.SRem, "ints: ints ints", _ALU | SIGNED, calc.signed_remainder, ub=calc.no_signed_quotient)
SMOD: Final[Op] = _row("smod", spv.Op.SMod, "ints: ints ints", _ALU | SIGNED, lambda w, a, b: a % b, ub=calc.no_signed_quotient)
IABS: Final[Op] = _glsl(_row("iabs", spv.Glsl.SAbs, "ints: ints", _ALU | SIGNED, lambda w, a: abs(a)))
ISIGN: Final[Op] = _glsl(_row("isign", spv.Glsl.SSign, "ints: ints", _ALU | SIGNED, define=compound.isign))
UMIN: Final[Op] = _glsl(_row("umin", spv.Glsl.UMin, "ints: ints ints", _ALU | _EXACTLY, calc.minimum))
UMAX: Final[Op] = _glsl(_row("umax", spv.Glsl.UMax, "ints: ints ints", _ALU | _EXACTLY, calc.maximum))
SMIN: Final[Op] = _glsl(_row("smin", spv.Glsl.SMin, "ints: ints ints", _ALU | _EXACTLY | SIGNED, calc.minimum))
SMAX: Final[Op] = _glsl(_row("smax", spv.Glsl.SMax, "ints: ints ints", _ALU | _EXACTLY | SIGNED, calc.maximum))
UCLAMP: Final[Op] = _glsl(_row("uclamp", spv.Glsl.UClamp, "ints: ints ints ints", _ALU, define=compound.uclamp, poison=calc.crossed_bounds))
SCLAMP: Final[Op] = _glsl(_row("sclamp", spv.Glsl.SClamp, "ints: ints ints ints", _ALU | SIGNED, define=compound.sclamp, poison=calc.crossed_bounds))
IADD_CARRY: Final[Op] = _row("iadd_carry", spv.Op.IAddCarry, "struct: ints first | pair", BY_COMPONENT, define=compound.iadd_carry)
ISUB_BORROW: Final[Op] = _row("isub_borrow", spv.Op.ISubBorrow, "struct: ints first | pair", BY_COMPONENT, define=compound.isub_borrow)
UMUL_EXTENDED: Final[Op] = _row("umul_extended", spv.Op.UMulExtended, "struct: ints first | pair", BY_COMPONENT, define=compound.umul_extended)
SMUL_EXTENDED: Final[Op] = _row("smul_extended", spv.Op.SMulExtended, "struct: ints first | pair", BY_COMPONENT, define=compound.smul_extended)

# Bits.
INOT: Final[Op] = _row("inot", spv.Op.Not, "ints: ints", _ALU, lambda w, a: ~a)
IAND: Final[Op] = _row("iand", spv.Op.BitwiseAnd, "ints: ints ints", _ALU | _EXACTLY, lambda w, a, b: a & b)
IOR: Final[Op] = _row("ior", spv.Op.BitwiseOr, "ints: ints ints", _ALU | _EXACTLY, lambda w, a, b: a | b)
IXOR: Final[Op] = _row("ixor", spv.Op.BitwiseXor, "ints: ints ints", _ALU | _EXACTLY, lambda w, a, b: a ^ b)
SHL: Final[Op] = _row("shl", spv.Op.ShiftLeftLogical, "ints: ints ints", _ALU | MIXED_WIDTHS, lambda w, a, n: a << n, poison=calc.overlong_shift)
USHR: Final[Op] = _row("ushr", spv.Op.ShiftRightLogical, "ints: ints ints", _ALU | MIXED_WIDTHS, lambda w, a, n: a >> n, poison=calc.overlong_shift)
SSHR: Final[Op] = _row("sshr", spv.Op.ShiftRightArithmetic, "ints: ints ints", _ALU | MIXED_WIDTHS | SIGNED, lambda w, a, n: a >> n, poison=calc.overlong_shift)
BIT_REVERSE: Final[Op] = _row("bit_reverse", spv.Op.BitReverse, "ints: ints", _ALU, calc.reverse_bits)
BIT_COUNT: Final[Op] = _row("bit_count", spv.Op.BitCount, "ints: ints", _ALU | MIXED_WIDTHS, lambda w, a: a.bit_count())
FIND_LSB: Final[Op] = _glsl(_row("find_lsb", spv.Glsl.FindILsb, "ints: ints", _ALU, define=compound.find_lsb))
FIND_UMSB: Final[Op] = _glsl(_row("find_umsb", spv.Glsl.FindUMsb, "ints: ints", _ALU, lambda w, a: a.bit_length() - 1))
FIND_SMSB: Final[Op] = _glsl(_row("find_smsb", spv.Glsl.FindSMsb, "ints: ints", _ALU | SIGNED, define=compound.find_smsb))
BITFIELD_INSERT: Final[Op] = _row("bitfield_insert", spv.Op.BitFieldInsert, "ints: same same int int", BY_COMPONENT, define=compound.bitfield_insert, poison=calc.overlong_field)
BITFIELD_SEXTRACT: Final[Op] = _row("bitfield_sextract", spv.Op.BitFieldSExtract, "ints: same int int", SIGNED | BY_COMPONENT, define=compound.bitfield_sextract, poison=calc.overlong_field)
BITFIELD_UEXTRACT: Final[Op] = _row("bitfield_uextract", spv.Op.BitFieldUExtract, "ints: same int int", BY_COMPONENT, define=compound.bitfield_uextract, poison=calc.overlong_field)

# Booleans and comparisons. A `u` after `f` marks a comparison that is true for NaN.
NOT: Final[Op] = _row("not", spv.Op.LogicalNot, "bools: bools", _ALU, lambda w, a: not a)
AND: Final[Op] = _row("and", spv.Op.LogicalAnd, "bools: bools bools", _ALU | _EXACTLY, lambda w, a, b: a and b)
OR: Final[Op] = _row("or", spv.Op.LogicalOr, "bools: bools bools", _ALU | _EXACTLY, lambda w, a, b: a or b)
BEQ: Final[Op] = _row("beq", spv.Op.LogicalEqual, "bools: bools bools", _ALU | _EXACTLY, lambda w, a, b: a == b)
BNE: Final[Op] = _row("bne", spv.Op.LogicalNotEqual, "bools: bools bools", _ALU | _EXACTLY, lambda w, a, b: a != b)
ANY: Final[Op] = _row("any", spv.Op.Any, "bool: bool_vector", define=compound.any_of)
EVERY: Final[Op] = _row("all", spv.Op.All, "bool: bool_vector", define=compound.all_of)
IEQ: Final[Op] = _row("ieq", spv.Op.IEqual, "bools: ints ints", _ALU | COMMUTES, lambda w, a, b: a == b)
INE: Final[Op] = _row("ine", spv.Op.INotEqual, "bools: ints ints", _ALU | COMMUTES, lambda w, a, b: a != b)
ULT: Final[Op] = _row("ult", spv.Op.ULessThan, "bools: ints ints", _ALU, lambda w, a, b: a < b)
ULE: Final[Op] = _row("ule", spv.Op.ULessThanEqual, "bools: ints ints", _ALU, lambda w, a, b: a <= b)
UGT: Final[Op] = _row("ugt", spv.Op.UGreaterThan, "bools: ints ints", _ALU, lambda w, a, b: a > b)
UGE: Final[Op] = _row("uge", spv.Op.UGreaterThanEqual, "bools: ints ints", _ALU, lambda w, a, b: a >= b)
SLT: Final[Op] = _row("slt", spv.Op.SLessThan, "bools: ints ints", _ALU | SIGNED, lambda w, a, b: a < b)
SLE: Final[Op] = _row("sle", spv.Op.SLessThanEqual, "bools: ints ints", _ALU | SIGNED, lambda w, a, b: a <= b)
SGT: Final[Op] = _row("sgt", spv.Op.SGreaterThan, "bools: ints ints", _ALU | SIGNED, lambda w, a, b: a > b)
SGE: Final[Op] = _row("sge", spv.Op.SGreaterThanEqual, "bools: ints ints", _ALU | SIGNED, lambda w, a, b: a >= b)
FEQ: Final[Op] = _row("feq", spv.Op.FOrdEqual, "bools: floats floats", _ALU | COMMUTES, lambda w, a, b: a == b)
FNE: Final[Op] = _row("fne", spv.Op.FOrdNotEqual, "bools: floats floats", _ALU | COMMUTES, lambda w, a, b: a < b or a > b)
FLT: Final[Op] = _row("flt", spv.Op.FOrdLessThan, "bools: floats floats", _ALU, lambda w, a, b: a < b)
FLE: Final[Op] = _row("fle", spv.Op.FOrdLessThanEqual, "bools: floats floats", _ALU, lambda w, a, b: a <= b)
FGT: Final[Op] = _row("fgt", spv.Op.FOrdGreaterThan, "bools: floats floats", _ALU, lambda w, a, b: a > b)
FGE: Final[Op] = _row("fge", spv.Op.FOrdGreaterThanEqual, "bools: floats floats", _ALU, lambda w, a, b: a >= b)
FUEQ: Final[Op] = _row("fueq", spv.Op.FUnordEqual, "bools: floats floats", _ALU | COMMUTES, lambda w, a, b: not (a < b or a > b))
FUNE: Final[Op] = _row("fune", spv.Op.FUnordNotEqual, "bools: floats floats", _ALU | COMMUTES, lambda w, a, b: a != b)
FULT: Final[Op] = _row("fult", spv.Op.FUnordLessThan, "bools: floats floats", _ALU, lambda w, a, b: not a >= b)
FULE: Final[Op] = _row("fule", spv.Op.FUnordLessThanEqual, "bools: floats floats", _ALU, lambda w, a, b: not a > b)
FUGT: Final[Op] = _row("fugt", spv.Op.FUnordGreaterThan, "bools: floats floats", _ALU, lambda w, a, b: not a <= b)
FUGE: Final[Op] = _row("fuge", spv.Op.FUnordGreaterThanEqual, "bools: floats floats", _ALU, lambda w, a, b: not a < b)
IS_NAN: Final[Op] = _row("is_nan", spv.Op.IsNan, "bools: floats", _ALU, lambda w, a: math.isnan(a))
IS_INF: Final[Op] = _row("is_inf", spv.Op.IsInf, "bools: floats", _ALU, lambda w, a: math.isinf(a))

# Floats.
FNEG: Final[Op] = _row("fneg", spv.Op.FNegate, "floats: floats", _ALU | ROUNDS, lambda w, a: -a)
FADD: Final[Op] = _row("fadd", spv.Op.FAdd, "floats: floats floats", _ALU | ROUNDS | _EXACTLY, lambda w, a, b: a + b)
FSUB: Final[Op] = _row("fsub", spv.Op.FSub, "floats: floats floats", _ALU | ROUNDS, lambda w, a, b: a - b)
FMUL: Final[Op] = _row("fmul", spv.Op.FMul, "floats: floats floats", _ALU | ROUNDS | _EXACTLY, lambda w, a, b: a * b)
FDIV: Final[Op] = _row("fdiv", spv.Op.FDiv, "floats: floats floats", _ALU | _INEXACT, lambda w, a, b: a / b)
FREM: Final[Op] = _row("frem", spv.Op.FRem, "floats: floats floats", _ALU | _INEXACT, calc.float_remainder, poison=calc.zero_divisor)
FMOD: Final[Op] = _row("fmod", spv.Op.FMod, "floats: floats floats", _ALU | _INEXACT, calc.float_modulo, poison=calc.zero_divisor)
FABS: Final[Op] = _glsl(_row("fabs", spv.Glsl.FAbs, "floats: floats", _ALU, lambda w, a: abs(a)))
FSIGN: Final[Op] = _glsl(_row("fsign", spv.Glsl.FSign, "floats: floats", _ALU, define=compound.fsign, poison=lambda w, a: a != a))
ROUND: Final[Op] = _glsl(_row("round", spv.Glsl.Round, "floats: floats", _ALU, calc.round_unless_tied))
ROUND_EVEN: Final[Op] = _glsl(_row("round_even", spv.Glsl.RoundEven, "floats: floats", _ALU, lambda w, a: math.copysign(round(a), a)))
TRUNC: Final[Op] = _glsl(_row("trunc", spv.Glsl.Trunc, "floats: floats", _ALU, lambda w, a: math.copysign(math.trunc(a), a)))
FLOOR: Final[Op] = _glsl(_row("floor", spv.Glsl.Floor, "floats: floats", _ALU, lambda w, a: math.copysign(math.floor(a), a)))
CEIL: Final[Op] = _glsl(_row("ceil", spv.Glsl.Ceil, "floats: floats", _ALU, lambda w, a: math.copysign(math.ceil(a), a)))
FRACT: Final[Op] = _glsl(_row("fract", spv.Glsl.Fract, "floats: floats", _ALU | _INEXACT, define=compound.fract))
RADIANS: Final[Op] = _glsl(_row("radians", spv.Glsl.Radians, "floats: floats", _ALU | _INEXACT, define=compound.radians))
DEGREES: Final[Op] = _glsl(_row("degrees", spv.Glsl.Degrees, "floats: floats", _ALU | _INEXACT, define=compound.degrees))
SIN: Final[Op] = _glsl(_row("sin", spv.Glsl.Sin, "floats: floats", _ALU | _INEXACT, lambda w, a: math.sin(a)))
COS: Final[Op] = _glsl(_row("cos", spv.Glsl.Cos, "floats: floats", _ALU | _INEXACT, lambda w, a: math.cos(a)))
TAN: Final[Op] = _glsl(_row("tan", spv.Glsl.Tan, "floats: floats", _ALU | _INEXACT, lambda w, a: math.tan(a)))
ASIN: Final[Op] = _glsl(_row("asin", spv.Glsl.Asin, "floats: floats", _ALU | _INEXACT, lambda w, a: math.asin(a), poison=lambda w, a: abs(a) > 1))
ACOS: Final[Op] = _glsl(_row("acos", spv.Glsl.Acos, "floats: floats", _ALU | _INEXACT, lambda w, a: math.acos(a), poison=lambda w, a: abs(a) > 1))
ATAN: Final[Op] = _glsl(_row("atan", spv.Glsl.Atan, "floats: floats", _ALU | _INEXACT, lambda w, a: math.atan(a)))
SINH: Final[Op] = _glsl(_row("sinh", spv.Glsl.Sinh, "floats: floats", _ALU | _INEXACT, lambda w, a: math.sinh(a)))
COSH: Final[Op] = _glsl(_row("cosh", spv.Glsl.Cosh, "floats: floats", _ALU | _INEXACT, lambda w, a: math.cosh(a)))
TANH: Final[Op] = _glsl(_row("tanh", spv.Glsl.Tanh, "floats: floats", _ALU | _INEXACT, lambda w, a: math.tanh(a)))
ASINH: Final[Op] = _glsl(_row("asinh", spv.Glsl.Asinh, "floats: floats", _ALU | _INEXACT, lambda w, a: math.asinh(a)))
ACOSH: Final[Op] = _glsl(_row("acosh", spv.Glsl.Acosh, "floats: floats", _ALU | _INEXACT, lambda w, a: math.acosh(a), poison=lambda w, a: a < 1))
ATANH: Final[Op] = _glsl(_row("atanh", spv.Glsl.Atanh, "floats: floats", _ALU | _INEXACT, lambda w, a: math.atanh(a), poison=lambda w, a: abs(a) >= 1))
ATAN2: Final[Op] = _glsl(_row("atan2", spv.Glsl.Atan2, "floats: floats floats", _ALU | _INEXACT, lambda w, y, x: math.atan2(y, x), poison=lambda w, y, x: (y == 0) & (x == 0)))
POW: Final[Op] = _glsl(_row("pow", spv.Glsl.Pow, "floats: floats floats", _ALU | _INEXACT, lambda w, x, y: math.pow(x, y), poison=lambda w, x, y: (x < 0) | (x == 0) & (y <= 0)))
EXP: Final[Op] = _glsl(_row("exp", spv.Glsl.Exp, "floats: floats", _ALU | _INEXACT, lambda w, a: math.exp(a)))
LOG: Final[Op] = _glsl(_row("log", spv.Glsl.Log, "floats: floats", _ALU | _INEXACT, lambda w, a: math.log(a), poison=calc.not_positive))
EXP2: Final[Op] = _glsl(_row("exp2", spv.Glsl.Exp2, "floats: floats", _ALU | _INEXACT, lambda w, a: math.exp2(a)))
LOG2: Final[Op] = _glsl(_row("log2", spv.Glsl.Log2, "floats: floats", _ALU | _INEXACT, lambda w, a: math.log2(a), poison=calc.not_positive))
SQRT: Final[Op] = _glsl(_row("sqrt", spv.Glsl.Sqrt, "floats: floats", _ALU | _INEXACT, lambda w, a: math.sqrt(a), poison=lambda w, a: a < 0))
RSQRT: Final[Op] = _glsl(_row("rsqrt", spv.Glsl.InverseSqrt, "floats: floats", _ALU | _INEXACT, lambda w, a: 1 / math.sqrt(a), poison=calc.not_positive))
FMIN: Final[Op] = _glsl(_row("fmin", spv.Glsl.FMin, "floats: floats floats", _ALU, calc.minimum))
FMAX: Final[Op] = _glsl(_row("fmax", spv.Glsl.FMax, "floats: floats floats", _ALU, calc.maximum))
FCLAMP: Final[Op] = _glsl(_row("fclamp", spv.Glsl.FClamp, "floats: floats floats floats", _ALU, define=compound.fclamp, poison=calc.crossed_bounds))
NMIN: Final[Op] = _glsl(_row("nmin", spv.Glsl.NMin, "floats: floats floats", _ALU, define=compound.nmin))
NMAX: Final[Op] = _glsl(_row("nmax", spv.Glsl.NMax, "floats: floats floats", _ALU, define=compound.nmax))
NCLAMP: Final[Op] = _glsl(_row("nclamp", spv.Glsl.NClamp, "floats: floats floats floats", _ALU, define=compound.nclamp, poison=calc.crossed_bounds))
MIX: Final[Op] = _glsl(_row("mix", spv.Glsl.FMix, "floats: floats floats floats", _ALU | _INEXACT, define=compound.mix))
STEP: Final[Op] = _glsl(_row("step", spv.Glsl.Step, "floats: floats floats", _ALU, define=compound.step))
SMOOTHSTEP: Final[Op] = _glsl(_row("smoothstep", spv.Glsl.SmoothStep, "floats: floats floats floats", _ALU | _INEXACT, define=compound.smoothstep, poison=lambda w, low, high, x: low >= high))
FMA: Final[Op] = _glsl(_row("fma", spv.Glsl.Fma, "floats: floats floats floats", _ALU | _INEXACT | COMMUTES, lambda w, a, b, c: a * b + c))
LDEXP: Final[Op] = _glsl(_row("ldexp", spv.Glsl.Ldexp, "floats: floats ints", _ALU | _INEXACT | MIXED_WIDTHS | SIGNED, lambda w, a, e: math.ldexp(a, e)))
MODF: Final[Op] = _glsl(_row("modf", spv.Glsl.ModfStruct, "struct: floats | pair", BY_COMPONENT, define=compound.modf))
FREXP: Final[Op] = _glsl(_row("frexp", spv.Glsl.FrexpStruct, "struct: floats | exponent_pair", BY_COMPONENT, define=compound.frexp, poison=lambda w, a: (a != a) | (abs(a) == math.inf)))
MODF_STORE: Final[Op] = _glsl(_row("modf_store", spv.Glsl.Modf, "floats: same to_result", WRITES | NO_SPECULATE))
FREXP_STORE: Final[Op] = _glsl(_row("frexp_store", spv.Glsl.Frexp, "floats: same pointer | exponent_pointer", WRITES | NO_SPECULATE))

# Linear algebra and geometry. The inverse of a singular matrix is poison.
SCALE: Final[Op] = _row("scale", spv.Op.VectorTimesScalar, "float_vector: same component", ROUNDS, define=compound.scale)
DOT: Final[Op] = _row("dot", spv.Op.Dot, "float: result_vector first", _INEXACT | COMMUTES, define=compound.dot)
MATRIX_SCALE: Final[Op] = _row("matrix_scale", spv.Op.MatrixTimesScalar, "matrix: same component", ROUNDS, define=compound.matrix_scale)
VECTOR_TIMES_MATRIX: Final[Op] = _row("vector_times_matrix", spv.Op.VectorTimesMatrix, "float_vector: float_vector matrix | product", _INEXACT, define=compound.vector_times_matrix)
MATRIX_TIMES_VECTOR: Final[Op] = _row("matrix_times_vector", spv.Op.MatrixTimesVector, "float_vector: matrix float_vector | product", _INEXACT, define=compound.matrix_times_vector)
MATRIX_TIMES_MATRIX: Final[Op] = _row("matrix_times_matrix", spv.Op.MatrixTimesMatrix, "matrix: matrix matrix | product", _INEXACT, define=compound.matrix_times_matrix)
OUTER_PRODUCT: Final[Op] = _row("outer_product", spv.Op.OuterProduct, "matrix: float_vector float_vector | outer_product", ROUNDS, define=compound.outer_product)
TRANSPOSE: Final[Op] = _row("transpose", spv.Op.Transpose, "matrix: matrix | transpose", define=compound.transpose)
DETERMINANT: Final[Op] = _glsl(_row("determinant", spv.Glsl.Determinant, "float: result_matrix | square", _INEXACT, define=compound.determinant))
INVERSE: Final[Op] = _glsl(_row("inverse", spv.Glsl.MatrixInverse, "matrix: same | square", _INEXACT, define=compound.inverse))
LENGTH: Final[Op] = _glsl(_row("length", spv.Glsl.Length, "float: results", _INEXACT, define=compound.length))
DISTANCE: Final[Op] = _glsl(_row("distance", spv.Glsl.Distance, "float: results first", _INEXACT | COMMUTES, define=compound.distance))
CROSS: Final[Op] = _glsl(_row("cross", spv.Glsl.Cross, "float3: same same", _INEXACT, define=compound.cross))
NORMALIZE: Final[Op] = _glsl(_row("normalize", spv.Glsl.Normalize, "floats: same", _INEXACT, define=compound.normalize))
FACE_FORWARD: Final[Op] = _glsl(_row("face_forward", spv.Glsl.FaceForward, "floats: same same same", _INEXACT, define=compound.face_forward))
REFLECT: Final[Op] = _glsl(_row("reflect", spv.Glsl.Reflect, "floats: same same", _INEXACT, define=compound.reflect))
REFRACT: Final[Op] = _glsl(_row("refract", spv.Glsl.Refract, "floats: same same float", _INEXACT, define=compound.refract))

# Packing.
PACK_SNORM_4X8: Final[Op] = _glsl(_row("pack_snorm_4x8", spv.Glsl.PackSnorm4x8, "i32: f32x4", PACKS, define=compound.pack_normalised(8, is_signed=True)))
PACK_UNORM_4X8: Final[Op] = _glsl(_row("pack_unorm_4x8", spv.Glsl.PackUnorm4x8, "i32: f32x4", PACKS, define=compound.pack_normalised(8, is_signed=False)))
PACK_SNORM_2X16: Final[Op] = _glsl(_row("pack_snorm_2x16", spv.Glsl.PackSnorm2x16, "i32: f32x2", PACKS, define=compound.pack_normalised(16, is_signed=True)))
PACK_UNORM_2X16: Final[Op] = _glsl(_row("pack_unorm_2x16", spv.Glsl.PackUnorm2x16, "i32: f32x2", PACKS, define=compound.pack_normalised(16, is_signed=False)))
PACK_HALF_2X16: Final[Op] = _glsl(_row("pack_half_2x16", spv.Glsl.PackHalf2x16, "i32: f32x2", PACKS, define=compound.pack_halves))
PACK_DOUBLE_2X32: Final[Op] = _glsl(_row("pack_double_2x32", spv.Glsl.PackDouble2x32, "f64: i32x2", PACKS, define=compound.pack_double))
UNPACK_SNORM_4X8: Final[Op] = _glsl(_row("unpack_snorm_4x8", spv.Glsl.UnpackSnorm4x8, "f32x4: i32", PACKS, define=compound.unpack_normalised(8, is_signed=True)))
UNPACK_UNORM_4X8: Final[Op] = _glsl(_row("unpack_unorm_4x8", spv.Glsl.UnpackUnorm4x8, "f32x4: i32", PACKS, define=compound.unpack_normalised(8, is_signed=False)))
UNPACK_SNORM_2X16: Final[Op] = _glsl(_row("unpack_snorm_2x16", spv.Glsl.UnpackSnorm2x16, "f32x2: i32", PACKS, define=compound.unpack_normalised(16, is_signed=True)))
UNPACK_UNORM_2X16: Final[Op] = _glsl(_row("unpack_unorm_2x16", spv.Glsl.UnpackUnorm2x16, "f32x2: i32", PACKS, define=compound.unpack_normalised(16, is_signed=False)))
UNPACK_HALF_2X16: Final[Op] = _glsl(_row("unpack_half_2x16", spv.Glsl.UnpackHalf2x16, "f32x2: i32", PACKS, define=compound.unpack_halves))
UNPACK_DOUBLE_2X32: Final[Op] = _glsl(_row("unpack_double_2x32", spv.Glsl.UnpackDouble2x32, "i32x2: f64", PACKS, define=compound.unpack_double))

# Derivatives.
DPDX: Final[Op] = _row("dpdx", spv.Op.DPdx, "floats: same", _DERIVES | BY_COMPONENT)
DPDY: Final[Op] = _row("dpdy", spv.Op.DPdy, "floats: same", _DERIVES | BY_COMPONENT)
FWIDTH: Final[Op] = _row("fwidth", spv.Op.Fwidth, "floats: same", _DERIVES | BY_COMPONENT)
DPDX_FINE: Final[Op] = _row("dpdx_fine", spv.Op.DPdxFine, "floats: same", _DERIVES | BY_COMPONENT)
DPDY_FINE: Final[Op] = _row("dpdy_fine", spv.Op.DPdyFine, "floats: same", _DERIVES | BY_COMPONENT)
FWIDTH_FINE: Final[Op] = _row("fwidth_fine", spv.Op.FwidthFine, "floats: same", _DERIVES | BY_COMPONENT)
DPDX_COARSE: Final[Op] = _row("dpdx_coarse", spv.Op.DPdxCoarse, "floats: same", _DERIVES | BY_COMPONENT)
DPDY_COARSE: Final[Op] = _row("dpdy_coarse", spv.Op.DPdyCoarse, "floats: same", _DERIVES | BY_COMPONENT)
FWIDTH_COARSE: Final[Op] = _row("fwidth_coarse", spv.Op.FwidthCoarse, "floats: same", _DERIVES | BY_COMPONENT)

# Textures. Their first operand is a handle: the `load` of an image's deref, or made from one.
SAMPLED_IMAGE: Final[Op] = _row("sampled_image", spv.Op.SampledImage, "sampled: image sampler", NO_SPECULATE)
IMAGE_OF: Final[Op] = _row("image_of", spv.Op.Image, "image: sampled", NO_SPECULATE)
SAMPLE: Final[Op] = _row("sample", spv.Op.ImageSampleImplicitLod, "texel: sampled coordinate=numbers; ?I", _SAMPLES | _DERIVES)
SAMPLE_LOD: Final[Op] = _row("sample_lod", spv.Op.ImageSampleExplicitLod, "texel: sampled coordinate=numbers; I", _SAMPLES)
SAMPLE_DREF: Final[Op] = _row("sample_dref", spv.Op.ImageSampleDrefImplicitLod, "numbers: sampled coordinate=numbers reference=float; ?I", _SAMPLES | _DERIVES)
SAMPLE_DREF_LOD: Final[Op] = _row("sample_dref_lod", spv.Op.ImageSampleDrefExplicitLod, "numbers: sampled coordinate=numbers reference=float; I", _SAMPLES)
SAMPLE_PROJ: Final[Op] = _row("sample_proj", spv.Op.ImageSampleProjImplicitLod, "texel: sampled coordinate=numbers; ?I", _SAMPLES | _DERIVES)
SAMPLE_PROJ_LOD: Final[Op] = _row("sample_proj_lod", spv.Op.ImageSampleProjExplicitLod, "texel: sampled coordinate=numbers; I", _SAMPLES)
SAMPLE_PROJ_DREF: Final[Op] = _row("sample_proj_dref", spv.Op.ImageSampleProjDrefImplicitLod, "numbers: sampled coordinate=numbers reference=float; ?I", _SAMPLES | _DERIVES)
SAMPLE_PROJ_DREF_LOD: Final[Op] = _row("sample_proj_dref_lod", spv.Op.ImageSampleProjDrefExplicitLod, "numbers: sampled coordinate=numbers reference=float; I", _SAMPLES)
FETCH: Final[Op] = _row("fetch", spv.Op.ImageFetch, "texel: image coordinate=numbers; ?I", _SAMPLES)
GATHER: Final[Op] = _row("gather", spv.Op.ImageGather, "texel: sampled coordinate=numbers component=int; ?I", _SAMPLES | _DERIVES)  # An AMD extension adds a bias.
GATHER_DREF: Final[Op] = _row("gather_dref", spv.Op.ImageDrefGather, "numbers: sampled coordinate=numbers reference=float; ?I", _SAMPLES)
IMAGE_READ: Final[Op] = _row("image_read", spv.Op.ImageRead, "texel: image coordinate=numbers; ?I", _SAMPLES | READS)
IMAGE_WRITE: Final[Op] = _row("image_write", spv.Op.ImageWrite, "void: image coordinate=numbers texel=numbers; ?I", _SAMPLES | WRITES)
TEXEL_POINTER: Final[Op] = _row("texel_pointer", spv.Op.ImageTexelPointer, "pointer: pointer coordinate=ints sample=int | texel_pointer", NO_SPECULATE)  # Takes the deref.
QUERY_SIZE: Final[Op] = _row("query_size", spv.Op.ImageQuerySize, "ints: image", _SAMPLES)
QUERY_SIZE_LOD: Final[Op] = _row("query_size_lod", spv.Op.ImageQuerySizeLod, "ints: image lod=int", _SAMPLES)
QUERY_LOD: Final[Op] = _row("query_lod", spv.Op.ImageQueryLod, "float2: sampled coordinate=numbers", _SAMPLES | _DERIVES)
QUERY_LEVELS: Final[Op] = _row("query_levels", spv.Op.ImageQueryLevels, "int: image", _SAMPLES)
QUERY_SAMPLES: Final[Op] = _row("query_samples", spv.Op.ImageQuerySamples, "int: image", _SAMPLES)

# Atomics and barriers.
ATOMIC_LOAD: Final[Op] = _row("atomic_load", spv.Op.AtomicLoad, "numbers: to_result scope semantics", _ATOMIC)
ATOMIC_STORE: Final[Op] = _row("atomic_store", spv.Op.AtomicStore, "void: pointer scope semantics pointee_number", _ATOMIC)
ATOMIC_EXCHANGE: Final[Op] = _row("atomic_exchange", spv.Op.AtomicExchange, "numbers: to_result scope semantics pointee", _ATOMIC)
ATOMIC_COMPARE_EXCHANGE: Final[Op] = _row("atomic_compare_exchange", spv.Op.AtomicCompareExchange, "int: to_result scope semantics semantics pointee pointee", _ATOMIC)
ATOMIC_INCREMENT: Final[Op] = _row("atomic_increment", spv.Op.AtomicIIncrement, "int: to_result scope semantics", _ATOMIC)
ATOMIC_DECREMENT: Final[Op] = _row("atomic_decrement", spv.Op.AtomicIDecrement, "int: to_result scope semantics", _ATOMIC)
ATOMIC_IADD: Final[Op] = _row("atomic_iadd", spv.Op.AtomicIAdd, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_ISUB: Final[Op] = _row("atomic_isub", spv.Op.AtomicISub, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_SMIN: Final[Op] = _row("atomic_smin", spv.Op.AtomicSMin, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_UMIN: Final[Op] = _row("atomic_umin", spv.Op.AtomicUMin, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_SMAX: Final[Op] = _row("atomic_smax", spv.Op.AtomicSMax, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_UMAX: Final[Op] = _row("atomic_umax", spv.Op.AtomicUMax, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_AND: Final[Op] = _row("atomic_and", spv.Op.AtomicAnd, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_OR: Final[Op] = _row("atomic_or", spv.Op.AtomicOr, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_XOR: Final[Op] = _row("atomic_xor", spv.Op.AtomicXor, "int: to_result scope semantics pointee", _ATOMIC)
ATOMIC_FADD: Final[Op] = _row("atomic_fadd", spv.Op.AtomicFAddEXT, "floats: to_result scope semantics pointee", _ATOMIC)
ATOMIC_FMIN: Final[Op] = _row("atomic_fmin", spv.Op.AtomicFMinEXT, "floats: to_result scope semantics pointee", _ATOMIC)
ATOMIC_FMAX: Final[Op] = _row("atomic_fmax", spv.Op.AtomicFMaxEXT, "floats: to_result scope semantics pointee", _ATOMIC)
CONTROL_BARRIER: Final[Op] = _row("control_barrier", spv.Op.ControlBarrier, "void: scope scope semantics", ORDERS | READS_OTHER_LANES)
MEMORY_BARRIER: Final[Op] = _row("memory_barrier", spv.Op.MemoryBarrier, "void: scope semantics", ORDERS)

# Stages. Emitting a vertex reads every output and leaves it undefined.
EMIT_VERTEX: Final[Op] = _row("emit_vertex", spv.Op.EmitVertex, "void:", ORDERS | UNKNOWN)
END_PRIMITIVE: Final[Op] = _row("end_primitive", spv.Op.EndPrimitive, "void:", ORDERS)
EMIT_STREAM_VERTEX: Final[Op] = _row("emit_stream_vertex", spv.Op.EmitStreamVertex, "void: int", ORDERS | UNKNOWN)
END_STREAM_PRIMITIVE: Final[Op] = _row("end_stream_primitive", spv.Op.EndStreamPrimitive, "void: int", ORDERS)
SET_MESH_OUTPUTS: Final[Op] = _row("set_mesh_outputs", spv.Op.SetMeshOutputsEXT, "void: int int", ORDERS | UNKNOWN)
DEMOTE: Final[Op] = _row("demote", spv.Op.DemoteToHelperInvocation, "void:", ORDERS)
IS_HELPER: Final[Op] = _row("is_helper", spv.Op.IsHelperInvocationEXT, "bool:", READS)

# Subgroups. Which lanes are active can change at any point, so each counts as a read.
GROUP_ELECT: Final[Op] = _row("group_elect", spv.Op.GroupNonUniformElect, "bool: scope", _GROUP)
GROUP_ALL: Final[Op] = _row("group_all", spv.Op.GroupNonUniformAll, "bool: scope bool", _GROUP)
GROUP_ANY: Final[Op] = _row("group_any", spv.Op.GroupNonUniformAny, "bool: scope bool", _GROUP)
GROUP_ALL_EQUAL: Final[Op] = _row("group_all_equal", spv.Op.GroupNonUniformAllEqual, "bool: scope plain", _GROUP)
GROUP_BROADCAST: Final[Op] = _row("group_broadcast", spv.Op.GroupNonUniformBroadcast, "plain: scope same int", _GROUP | BY_COMPONENT)
GROUP_BROADCAST_FIRST: Final[Op] = _row("group_broadcast_first", spv.Op.GroupNonUniformBroadcastFirst, "plain: scope same", _GROUP | BY_COMPONENT)
GROUP_BALLOT: Final[Op] = _row("group_ballot", spv.Op.GroupNonUniformBallot, "int4: scope bool", _GROUP)
GROUP_INVERSE_BALLOT: Final[Op] = _row("group_inverse_ballot", spv.Op.GroupNonUniformInverseBallot, "bool: scope int4", _GROUP)
GROUP_BALLOT_BIT: Final[Op] = _row("group_ballot_bit", spv.Op.GroupNonUniformBallotBitExtract, "bool: scope int4 int", _GROUP)
GROUP_BALLOT_COUNT: Final[Op] = _row("group_ballot_count", spv.Op.GroupNonUniformBallotBitCount, "int: scope; li | ballot", _GROUP)
GROUP_BALLOT_LSB: Final[Op] = _row("group_ballot_lsb", spv.Op.GroupNonUniformBallotFindLSB, "int: scope int4", _GROUP)
GROUP_BALLOT_MSB: Final[Op] = _row("group_ballot_msb", spv.Op.GroupNonUniformBallotFindMSB, "int: scope int4", _GROUP)
GROUP_SHUFFLE: Final[Op] = _row("group_shuffle", spv.Op.GroupNonUniformShuffle, "plain: scope same int", _GROUP | BY_COMPONENT)
GROUP_SHUFFLE_XOR: Final[Op] = _row("group_shuffle_xor", spv.Op.GroupNonUniformShuffleXor, "plain: scope same int", _GROUP | BY_COMPONENT)
GROUP_SHUFFLE_UP: Final[Op] = _row("group_shuffle_up", spv.Op.GroupNonUniformShuffleUp, "plain: scope same int", _GROUP | BY_COMPONENT)
GROUP_SHUFFLE_DOWN: Final[Op] = _row("group_shuffle_down", spv.Op.GroupNonUniformShuffleDown, "plain: scope same int", _GROUP | BY_COMPONENT)
GROUP_IADD: Final[Op] = _row("group_iadd", spv.Op.GroupNonUniformIAdd, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_FADD: Final[Op] = _row("group_fadd", spv.Op.GroupNonUniformFAdd, "floats: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_IMUL: Final[Op] = _row("group_imul", spv.Op.GroupNonUniformIMul, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_FMUL: Final[Op] = _row("group_fmul", spv.Op.GroupNonUniformFMul, "floats: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_SMIN: Final[Op] = _row("group_smin", spv.Op.GroupNonUniformSMin, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_UMIN: Final[Op] = _row("group_umin", spv.Op.GroupNonUniformUMin, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_FMIN: Final[Op] = _row("group_fmin", spv.Op.GroupNonUniformFMin, "floats: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_SMAX: Final[Op] = _row("group_smax", spv.Op.GroupNonUniformSMax, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_UMAX: Final[Op] = _row("group_umax", spv.Op.GroupNonUniformUMax, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_FMAX: Final[Op] = _row("group_fmax", spv.Op.GroupNonUniformFMax, "floats: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_IAND: Final[Op] = _row("group_iand", spv.Op.GroupNonUniformBitwiseAnd, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_IOR: Final[Op] = _row("group_ior", spv.Op.GroupNonUniformBitwiseOr, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_IXOR: Final[Op] = _row("group_ixor", spv.Op.GroupNonUniformBitwiseXor, "ints: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_AND: Final[Op] = _row("group_and", spv.Op.GroupNonUniformLogicalAnd, "bools: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_OR: Final[Op] = _row("group_or", spv.Op.GroupNonUniformLogicalOr, "bools: scope; li?i | reduction", _GROUP | BY_COMPONENT)
GROUP_XOR: Final[Op] = _row("group_xor", spv.Op.GroupNonUniformLogicalXor, "bools: scope; li?i | reduction", _GROUP | BY_COMPONENT)
QUAD_BROADCAST: Final[Op] = _row("quad_broadcast", spv.Op.GroupNonUniformQuadBroadcast, "plain: scope same int", _GROUP | BY_COMPONENT)
QUAD_SWAP: Final[Op] = _row("quad_swap", spv.Op.GroupNonUniformQuadSwap, "plain: scope same int", _GROUP | BY_COMPONENT)

# The minimum, maximum and median of three.
FMIN3: Final[Op] = _trinary(_row("fmin3", 1, "floats: floats floats floats", _ALU, define=compound.of_three("fmin"), poison=_has_nan))
UMIN3: Final[Op] = _trinary(_row("umin3", 2, "ints: ints ints ints", _ALU, define=compound.of_three("umin")))
SMIN3: Final[Op] = _trinary(_row("smin3", 3, "ints: ints ints ints", _ALU | SIGNED, define=compound.of_three("smin")))
FMAX3: Final[Op] = _trinary(_row("fmax3", 4, "floats: floats floats floats", _ALU, define=compound.of_three("fmax"), poison=_has_nan))
UMAX3: Final[Op] = _trinary(_row("umax3", 5, "ints: ints ints ints", _ALU, define=compound.of_three("umax")))
SMAX3: Final[Op] = _trinary(_row("smax3", 6, "ints: ints ints ints", _ALU | SIGNED, define=compound.of_three("smax")))
FMID3: Final[Op] = _trinary(_row("fmid3", 7, "floats: floats floats floats", _ALU, define=compound.median("fmin", "fmax"), poison=_has_nan))
UMID3: Final[Op] = _trinary(_row("umid3", 8, "ints: ints ints ints", _ALU, define=compound.median("umin", "umax")))
SMID3: Final[Op] = _trinary(_row("smid3", 9, "ints: ints ints ints", _ALU | SIGNED, define=compound.median("smin", "smax")))
# fmt: on

# By extended instruction set ("" for the core) and opcode.
BY_OPCODE: Final = {(op.extended_set, op.opcode): op for op in ALL if op.opcode != NO_OPCODE}
