"""The instructions that compute. None can trap, and none gives LLVM's poison."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.codegen.cpu.values import Values
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import Vectors, real
from shadir.codegen.llvm.types import F16, F32, F64, I32, I64, integer, kind_of, kinds_of
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import flags, floats, ops
from shadir.ir.instructions import Instr
from shadir.ir.op import SIGNED, Op
from shadir.ir.opencl import OPENCL_SET
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.passes.backend.math import c_function

# From an instruction and one scalar of each operand, to one of the result.
Rule = Callable[..., Ref]

_AVX512_LANES: Final = 16
_REARRANGING: Final = (
    *("construct", "mov", "relayout", "extract", "insert", "shuffle", "bitcast"),
    *("OpCompositeConstructReplicateEXT", "OpExpectKHR"),
)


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


def _rounded(v: Values, instr: Instr, a: Ref, b: Ref) -> Ref:
    fuses = v.floats.freedoms(instr) & floats.CONTRACT and a.kind.bits > 16
    return v.code.binary(_ROUNDED[instr.op] + " contract" * bool(fuses), a, b)


def _fma(v: Values, instr: Instr, *operands: Ref) -> Ref:
    name = "fma" if instr.flags & flags.EXACT else "fmuladd"
    if instr.type.width > 16:
        return v.code.intrinsic(name, *operands)
    # LLVM would call a library that this process may lack.
    wide = [v.code.cast("fpext", each, F64) for each in operands]
    return _to_half(v.code, v.code.intrinsic("fmuladd", *wide))


def _extreme(v: Values, instr: Instr, a: Ref, b: Ref) -> Ref:
    """The minimum or maximum, in which -0 is less than +0 unless the sign of zero is waived."""
    code, is_minimum = v.code, instr.op is ops.FMIN
    strictly, or_equal = ("olt", "ole") if is_minimum else ("ogt", "oge")
    # Of two zeros, this one is the result.
    winner = 1 << a.kind.bits - 1 if is_minimum else 0
    if b.number is not None or v.floats.freedoms(instr) & floats.NO_SIGNED_ZERO:
        return code.select(code.compare(or_equal if b.number == winner else strictly, b, a), b, a)
    is_winner = code.compare("eq", code.cast("bitcast", b, integer(b.kind.bits)), winner)
    wins_tie = code.both(is_winner, code.compare("oeq", b, a))
    return code.select(code.binary("or", code.compare(strictly, b, a), wins_tie), b, a)


def _to_half(code: Vectors, wide: Ref) -> Ref:
    """Rounding to odd on the way keeps the second rounding right."""
    near = code.cast("fptrunc", wide, F32)
    back = code.cast("fpext", near, F64)
    too_far = code.compare("ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", wide))
    bits = code.binary("sub", code.cast("bitcast", near, I32), code.resize(too_far, I32))
    odd = code.binary("or", bits, code.resize(code.compare("one", back, wide), I32))
    return code.cast("fptrunc", code.cast("bitcast", odd, F32), F16)


def _shift(v: Values, instr: Instr, a: Ref, count: Ref) -> Ref:
    count = v.code.binary("and", v.code.resize(count, a.kind.scalar), a.kind.bits - 1)
    return v.code.binary(_SHIFTS[instr.op], a, count)


def _divide(v: Values, instr: Instr, a: Ref, b: Ref) -> Ref:
    code, name, signed = v.code, _DIVISIONS[instr.op], bool(instr.op.traits & SIGNED)
    bits, kind = a.kind.bits, a.kind.scalar
    if b.number is not None and 0 < b.number < (1 << bits) - signed:
        return code.binary(name, a, b)
    traps = code.compare("eq", b, 0)
    if signed:
        overflows = code.both(code.compare("eq", a, 1 << bits - 1), code.compare("eq", b, -1))
        traps = code.binary("or", traps, overflows)
    b = code.select(traps, constant(kind, 1), b)
    if bits > 32 or not (a.kind.lanes or b.kind.lanes):
        return code.binary(name, a, b)
    # Vector units divide only floats. With twice the bits, the whole part comes out exact.
    there, back = ("sitofp", "fptosi") if signed else ("uitofp", "fptoui")
    wide = [code.cast(there, each, F64 if bits > 16 else F32) for each in (a, b)]
    quotient = code.cast(back, code.binary("fdiv", *wide), kind)
    return quotient if "div" in name else code.binary("sub", a, code.binary("mul", quotient, b))


def _rsqrt(v: Values, instr: Instr, a: Ref) -> Ref:
    code, one = v.code, real(a.kind, 1)
    estimates = a.kind.scalar is F32 and a.kind.lanes >= _AVX512_LANES and v.target.has("avx512f")
    if not estimates or not v.floats.freedoms(instr) & floats.APPROXIMATE:
        return code.binary("fdiv", one, code.intrinsic("sqrt", a))
    pieces = []
    for start in range(0, a.kind.lanes, _AVX512_LANES):
        piece = code.shuffle(a, a, range(start, start + _AVX512_LANES))
        operands = [piece, piece, constant(integer(_AVX512_LANES), -1)]
        call = code.callee(piece.kind, "llvm.x86.avx512.rsqrt14.ps.512", operands)
        pieces.append(code.pure(piece.kind, call, *operands))
    # One step of Newton's method takes 14 bits to within an ulp and a half. For 0 and infinity the
    # estimate is exact but the error NaN, which the minimum turns into a harmless number.
    estimate = code.joined(pieces)
    root = code.binary("fmul", a, estimate)
    error = code.intrinsic("fma", code.pure(a.kind, "fneg {0}", root), estimate, one)
    error = code.select(code.compare("olt", error, one), error, one)
    return code.intrinsic("fma", code.binary("fmul", estimate, real(F32, 0.5)), error, estimate)


def _to_integer(v: Values, instr: Instr, a: Ref) -> Ref:
    name = "fptosi" if instr.op is ops.F2S else "fptoui"
    number = v.code.cast(name, a, kind_of(instr.type))
    return v.code.pure(number.kind, "freeze {0}", number)


def _to_float(v: Values, instr: Instr, a: Ref) -> Ref:
    kind = kind_of(instr.type)
    if instr.op is not ops.F2F:
        return v.code.cast("sitofp" if instr.op is ops.S2F else "uitofp", a, kind)
    if kind is F16 and a.kind.scalar is F64:
        return _to_half(v.code, a)
    return v.code.cast("fpext" if kind.bits > a.kind.bits else "fptrunc", a, kind)


def _resize(v: Values, instr: Instr, a: Ref) -> Ref:
    return v.code.resize(a, kind_of(instr.type), instr.op is ops.S2S)


def _highest_bit(v: Values, instr: Instr, a: Ref) -> Ref:
    zeros = v.code.intrinsic("ctlz", a, flag=True)
    return v.code.binary("sub", constant(a.kind, a.kind.bits - 1), zeros)


def _is_infinite(v: Values, instr: Instr, a: Ref) -> Ref:
    return v.code.compare("oeq", v.code.intrinsic("fabs", a), real(a.kind, float("inf")))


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
    ops.INEG: lambda v, i, a: v.code.binary("sub", constant(a.kind, 0), a),
    ops.IABS: lambda v, i, a: v.code.intrinsic("abs", a, flag=True),
    ops.BIT_COUNT: lambda v, i, a: _resize(v, i, v.code.intrinsic("ctpop", a)),
    ops.FIND_UMSB: _highest_bit,
    ops.FNEG: lambda v, i, a: v.code.pure(a.kind, "fneg {0}", a),
    **dict.fromkeys([ops.FMIN, ops.FMAX], _extreme),
    ops.FMA: _fma,
    ops.RSQRT: _rsqrt,
    ops.IS_NAN: lambda v, i, a: v.code.compare("uno", a, a),
    ops.IS_INF: _is_infinite,
    ops.SELECT: lambda v, i, condition, a, b: v.code.select(condition, a, b),
}


def apply(v: Values, instr: Value, *operands: Ref) -> Ref:
    return _RULES[instr.op](v, instr, *operands)


def _span(type: Type, path: tuple[int, ...]) -> slice:
    """Which of a composite's scalars a path names."""
    start = 0
    for index in path:
        start += sum(len(kinds_of(type.element_type(earlier))) for earlier in range(index))
        type = type.element_type(index)
    return slice(start, start + len(kinds_of(type)))


def _bitcast(code: Vectors, parts: list[Ref], type: Type) -> list[Ref]:
    """`lower-math` leaves only pointers to change their number of components."""
    kind, bits = kind_of(type), parts[0].kind.bits
    if kind.bits == bits:
        return [code.cast("bitcast", part, kind) for part in parts]
    if kind.bits < bits:
        shifts = range(0, bits, kind.bits)
        return [code.resize(code.binary("lshr", parts[0], shift), kind) for shift in shifts]
    whole = constant(I64, 0)
    for index, part in enumerate(parts):
        whole = code.binary("or", whole, code.binary("shl", code.resize(part, I64), index * bits))
    return [whole]


def _rearranged(v: Values, instr: Instr, operands: list[list[Ref]]) -> list[Ref]:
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
        return _bitcast(v.code, operands[0], instr.type)
    if op.name == "OpCompositeConstructReplicateEXT":
        return operands[0] * instr.type.length
    return operands[0]


def _call_library(v: Values, name: str, operands: list[Ref]) -> Ref:
    code = v.code
    if not any(each.kind.lanes for each in operands):
        return code.pure(F64, code.callee(F64, name, operands), *operands)
    copies = [code.laid_out(code.spread(each)) for each in operands]
    with code.for_each_lane(v.mask) as lane:
        given = [code.load(F64, code.lane_at(copy, F64, lane)) for copy in copies]
        result = code.read(F64, code.callee(F64, name, given), *given)
        code.store(code.lane_at(copies[0], F64, lane), result)
    return code.load(F64.times(code.lanes), copies[0])


def _name(op: Op) -> str:
    if op.extended_set == OPENCL_SET:
        return name_of(spv.OpenCl, op.opcode)
    return op.name if op.extended_set or op.opcode < 0 else "Op" + name_of(spv.Op, op.opcode)


def compute(v: Values, instr: Instr) -> list[Ref]:
    rule, name = _RULES.get(instr.op), c_function(instr)
    if rule is None and name is None and instr.op.name not in _REARRANGING:
        raise UnsupportedError(f"the instruction {_name(instr.op)}")
    operands = list(map(v.first if v.shape(instr).exact else v.parts, instr.operands))
    if rule is not None:
        count = max(map(len, operands))
        return [rule(v, instr, *[each[n % len(each)] for each in operands]) for n in range(count)]
    if name is not None:
        return [_call_library(v, name, [each[0] for each in operands])]
    return _rearranged(v, instr, operands)
