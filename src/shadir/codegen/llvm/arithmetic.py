"""The instructions that compute. None can trap, and none gives LLVM's poison."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, Protocol

from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import OperationWriter, real
from shadir.codegen.llvm.types import (
    F16,
    F32,
    F64,
    I32,
    I64,
    LLVMType,
    integer,
    scalar_type,
    scalar_types,
)
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import flags, floats, ops
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.op import SIGNED, Op
from shadir.ir.opencl import OPENCL_SET
from shadir.ir.types import Type
from shadir.ir.values import Constant, Value

# From an instruction and one scalar of each operand, to one of the result.
Rule = Callable[..., Ref]

_REARRANGING: Final = (
    *("construct", "mov", "relayout", "extract", "insert", "shuffle", "bitcast"),
    *("OpCompositeConstructReplicateEXT", "OpExpectKHR"),
)


class Emitter(Protocol):
    """What arithmetic needs of a target's emitter."""

    floats: FloatRules

    @property
    def code(self) -> OperationWriter: ...


def _named(pairs: str) -> dict[Op, str]:
    return {ops.BY_NAME[pair.split(":")[0]]: pair.split(":")[-1] for pair in pairs.split()}


_BINARY: Final = _named("iadd:add isub:sub imul:mul iand:and ior:or ixor:xor and or bne:xor fdiv")
_ROUNDED: Final = _named("fadd fsub fmul")
_SHIFTS: Final = _named("shl ushr:lshr sshr:ashr")
_DIVISIONS: Final = _named("udiv umod:urem sdiv srem")
_INTRINSICS: Final = _named(
    "umin umax smin smax bit_reverse:bitreverse sqrt fabs floor ceil trunc round_even:roundeven"
)
_COMPARISONS: Final = _named(
    "beq:eq ieq:eq ine:ne ult ule ugt uge slt sle sgt sge feq:oeq fne:one flt:olt fle:ole fgt:ogt"
    " fge:oge fueq:ueq fune:une fult:ult fule:ule fugt:ugt fuge:uge"
)


def _rounded(v: Emitter, instr: Instr, a: Ref, b: Ref) -> Ref:
    fuses = v.floats.freedoms(instr) & floats.CONTRACT and a.type.bits > 16
    return v.code.binary(_ROUNDED[instr.op] + " contract" * bool(fuses), a, b)


def _fma(v: Emitter, instr: Instr, *operands: Ref) -> Ref:
    name = "fma" if instr.flags & flags.EXACT else "fmuladd"
    if instr.type.width > 16:
        return v.code.intrinsic(name, *operands)
    # LLVM would call a library that this process may lack.
    wide = [v.code.cast("fpext", each, F64) for each in operands]
    return _to_half(v.code, v.code.intrinsic("fmuladd", *wide))


def _extreme(v: Emitter, instr: Instr, a: Ref, b: Ref) -> Ref:
    """The minimum or maximum, in which -0 is less than +0 unless the sign of zero is waived."""
    code, is_minimum = v.code, instr.op is ops.FMIN
    strictly = "olt" if is_minimum else "ogt"
    # Of two zeros, this one is the result.
    winner = 1 << a.type.bits - 1 if is_minimum else 0
    if b.number == winner:
        return code.select(code.compare(strictly, a, b), a, b)
    if b.number is not None or v.floats.freedoms(instr) & floats.NO_SIGNED_ZERO:
        return code.select(code.compare(strictly, b, a), b, a)
    is_winner = code.compare("eq", code.cast("bitcast", b, integer(b.type.bits)), winner)
    wins_tie = code.both(is_winner, code.compare("oeq", b, a))
    return code.select(code.binary("or", code.compare(strictly, b, a), wins_tie), b, a)


def _to_half(code: OperationWriter, wide: Ref) -> Ref:
    """Rounding to odd on the way keeps the second rounding right."""
    near = code.cast("fptrunc", wide, F32)
    back = code.cast("fpext", near, F64)
    too_far = code.compare("ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", wide))
    bits = code.binary("sub", code.cast("bitcast", near, I32), code.resize(too_far, I32))
    odd = code.binary("or", bits, code.resize(code.compare("one", back, wide), I32))
    return code.cast("fptrunc", code.cast("bitcast", odd, F32), F16)


def _shift(v: Emitter, instr: Instr, a: Ref, count: Ref) -> Ref:
    count = v.code.binary("and", v.code.resize(count, a.type.scalar), a.type.bits - 1)
    return v.code.binary(_SHIFTS[instr.op], a, count)


def _divide(v: Emitter, instr: Instr, a: Ref, b: Ref) -> Ref:
    code, name, signed = v.code, _DIVISIONS[instr.op], bool(instr.op.traits & SIGNED)
    bits, type = a.type.bits, a.type.scalar
    if b.number is not None and 0 < b.number < (1 << bits) - signed:
        return code.binary(name, a, b)
    traps = code.compare("eq", b, 0)
    if signed:
        overflows = code.both(code.compare("eq", a, 1 << bits - 1), code.compare("eq", b, -1))
        traps = code.binary("or", traps, overflows)
    b = code.select(traps, constant(type, 1), b)
    if bits > 32 or not (a.type.length or b.type.length):
        return code.binary(name, a, b)
    if bits == 32 and not signed and not b.type.length:
        quotient = _by_reciprocal(code, a, b)
    else:
        # Vector units divide only floats. With twice the bits, the whole part comes out exact.
        there, back = ("sitofp", "fptosi") if signed else ("uitofp", "fptoui")
        wide = [code.cast(there, each, F64 if bits > 16 else F32) for each in (a, b)]
        quotient = code.cast(back, code.binary("fdiv", *wide), type)
    return quotient if "div" in name else code.binary("sub", a, code.binary("mul", quotient, b))


def _by_reciprocal(code: OperationWriter, a: Ref, b: Ref) -> Ref:
    """Granlund and Montgomery's division by an invariant. The factor leaves loops if `b` does."""
    zeros = code.intrinsic("ctlz", code.binary("add", b, -1), flag=True)
    length, divisor = code.binary("sub", constant(I32, 32), zeros), code.resize(b, I64)
    power = code.binary("shl", constant(I64, 1), code.resize(length, I64))
    excess = code.binary("shl", code.binary("sub", power, divisor), 32)
    factor = code.resize(code.binary("add", code.binary("udiv", excess, divisor), 1), I32)
    wide = [code.resize(code.splat(each, a.type.length), I64) for each in (a, factor)]
    high = code.resize(code.binary("lshr", code.binary("mul", *wide), 32), I32)
    first = code.intrinsic("umin", length, constant(I32, 1))
    half = code.binary("lshr", code.binary("sub", a, high), first)
    return code.binary("lshr", code.binary("add", half, high), code.binary("sub", length, first))


def _to_integer(v: Emitter, instr: Instr, a: Ref) -> Ref:
    name = "fptosi" if instr.op is ops.F2S else "fptoui"
    number = v.code.cast(name, a, scalar_type(instr.type))
    return v.code.pure(number.type, "freeze {0}", number)


def _to_float(v: Emitter, instr: Instr, a: Ref) -> Ref:
    type = scalar_type(instr.type)
    if instr.op is not ops.F2F:
        return v.code.cast("sitofp" if instr.op is ops.S2F else "uitofp", a, type)
    if type is F16 and a.type.scalar is F64:
        return _to_half(v.code, a)
    return v.code.cast("fpext" if type.bits > a.type.bits else "fptrunc", a, type)


def _resize(v: Emitter, instr: Instr, a: Ref) -> Ref:
    return v.code.resize(a, scalar_type(instr.type), instr.op is ops.S2S)


def _highest_bit(v: Emitter, instr: Instr, a: Ref) -> Ref:
    zeros = v.code.intrinsic("ctlz", a, flag=True)
    return v.code.binary("sub", constant(a.type, a.type.bits - 1), zeros)


def _is_infinite(v: Emitter, instr: Instr, a: Ref) -> Ref:
    return v.code.compare("oeq", v.code.intrinsic("fabs", a), real(a.type, float("inf")))


_RULES: Final[dict[Op, Rule]] = {
    **dict.fromkeys(_BINARY, lambda v, i, a, b: v.code.binary(_BINARY[i.op], a, b)),
    **dict.fromkeys(_COMPARISONS, lambda v, i, a, b: v.code.compare(_COMPARISONS[i.op], a, b)),
    **dict.fromkeys(_INTRINSICS, lambda v, i, *all: v.code.intrinsic(_INTRINSICS[i.op], *all)),
    **dict.fromkeys(_ROUNDED, _rounded),
    **dict.fromkeys(_SHIFTS, _shift),
    **dict.fromkeys(_DIVISIONS, _divide),
    **dict.fromkeys([ops.F2S, ops.F2U], _to_integer),
    **dict.fromkeys([ops.S2F, ops.U2F, ops.F2F], _to_float),
    **dict.fromkeys([ops.U2U, ops.S2S, ops.PTR_TO_INT, ops.INT_TO_PTR, ops.DEREF_CAST], _resize),
    **dict.fromkeys([ops.NOT, ops.INOT], lambda v, i, a: v.code.invert(a)),
    ops.INEG: lambda v, i, a: v.code.binary("sub", constant(a.type, 0), a),
    ops.IABS: lambda v, i, a: v.code.intrinsic("abs", a, flag=True),
    ops.BIT_COUNT: lambda v, i, a: _resize(v, i, v.code.intrinsic("ctpop", a)),
    ops.FIND_UMSB: _highest_bit,
    ops.FNEG: lambda v, i, a: v.code.pure(a.type, "fneg {0}", a),
    **dict.fromkeys([ops.FMIN, ops.FMAX], _extreme),
    ops.FMA: _fma,
    ops.RSQRT: lambda v, i, a: v.code.binary("fdiv", real(a.type, 1), v.code.intrinsic("sqrt", a)),
    ops.IS_NAN: lambda v, i, a: v.code.compare("uno", a, a),
    ops.IS_INF: _is_infinite,
    ops.SELECT: lambda v, i, condition, a, b: v.code.select(condition, a, b),
}


def apply(v: Emitter, instr: Value, *operands: Ref) -> Ref:
    return _RULES[instr.op](v, instr, *operands)


def _span(type: Type, path: tuple[int, ...]) -> slice:
    """Which of a composite's scalars a path names."""
    start = 0
    for index in path:
        start += sum(len(scalar_types(type.element_type(earlier))) for earlier in range(index))
        type = type.element_type(index)
    return slice(start, start + len(scalar_types(type)))


def _bitcast(code: OperationWriter, parts: list[Ref], type: LLVMType) -> list[Ref]:
    """`lower-math` leaves only pointers to change their number of components."""
    bits = parts[0].type.bits
    if type.bits == bits:
        return [code.cast("bitcast", part, type) for part in parts]
    if type.bits < bits:
        shifts = range(0, bits, type.bits)
        return [code.resize(code.binary("lshr", parts[0], shift), type) for shift in shifts]
    whole = constant(I64, 0)
    for index, part in enumerate(parts):
        whole = code.binary("or", whole, code.binary("shl", code.resize(part, I64), index * bits))
    return [whole]


def _rearranged(v: Emitter, instr: Instr, operands: list[list[Ref]]) -> list[Ref]:
    op = instr.op
    if op is ops.CONSTRUCT or op is ops.MOV or op is ops.RELAYOUT:
        return [ref for operand in operands for ref in operand]
    if op is ops.EXTRACT:
        return operands[0][_span(instr.operands[0].type, instr.literals)]
    if op is ops.INSERT:
        whole = operands[1].copy()
        whole[_span(instr.type, instr.literals)] = operands[0]
        return whole
    if op is ops.SHUFFLE:
        both = operands[0] + operands[1]
        return [both[pick % len(both)] for pick in instr.literals]
    if op is ops.BITCAST:
        return _bitcast(v.code, operands[0], scalar_type(instr.type))
    if op.name == "OpCompositeConstructReplicateEXT":
        return operands[0] * instr.type.length
    return operands[0]


def is_hint(op: Op) -> bool:
    return op.name == "OpAssumeTrueKHR" or op.extended_set.startswith("NonSemantic.")


def _name(op: Op) -> str:
    if op.extended_set == OPENCL_SET:
        return name_of(spv.OpenCl, op.opcode)
    return op.name if op.extended_set or op.opcode < 0 else "Op" + name_of(spv.Op, op.opcode)


def compute(v: Emitter, instr: Instr, read: Callable[[Value], list[Ref]]) -> list[Ref]:
    """The scalars of a result. `read` gives those of an operand."""
    rule = _RULES.get(instr.op)
    if rule is None and instr.op.name not in _REARRANGING:
        scalar_type(instr.type)  # If the type is the cause, this names it.
        raise UnsupportedError(f"the instruction {_name(instr.op)}")
    operands = list(map(read, instr.operands))
    if rule is None:
        return _rearranged(v, instr, operands)
    count = max(map(len, operands))
    if count == 1:
        return [rule(v, instr, *[each[0] for each in operands])]
    return [rule(v, instr, *[each[n % len(each)] for each in operands]) for n in range(count)]


def constants_of(value: Value) -> list[Ref]:
    """What is undefined is zero, since LLVM's `undef` could pass a bounds check and then change."""
    if value.op is not ops.CONSTANT and value.op is not ops.UNDEF:
        if value.op.name == "OpConstantNull":
            return [constant(type, 0) for type in scalar_types(value.type)]
        raise UnsupportedError(f"constants made by {value.op.name}")
    if value.operands:
        return [ref for element in value.operands for ref in constants_of(element)]
    bits = value.bits if isinstance(value, Constant) else 0
    return [constant(type, bits) for type in scalar_types(value.type)]
