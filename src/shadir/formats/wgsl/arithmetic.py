"""Arithmetic, comparisons and conversions as WGSL's operators and built-in functions.

In SPIR-V the op says whether integers are signed, and in WGSL their type does. So operands are
converted to the type that the op reads, and the result to the type that the IR gives it.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.syntax import Snippet, binary, call, member, unary
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.op import SIGNED, Op
from shadir.ir.types import BOOL, I32, INT_KIND, U32, Type
from shadir.ir.values import Constant, Value


def spellings(text: str) -> dict[Op, str]:
    """From words of the form `op:spelling`, or just `op` if the two are the same."""
    pairs = [word.partition(":") for word in text.split()]
    return {ops.BY_NAME[name]: spelling or name for name, _, spelling in pairs}


_PREFIXES: Final = spellings("ineg:- fneg:- inot:~ not:!")
# A scalar may stand for a splat on one side of these.
_MIXING: Final = spellings("""
    iadd:+ isub:- imul:* udiv:/ sdiv:/ umod:% srem:% fadd:+ fsub:- fmul:* fdiv:/ frem:%""")
# WGSL leaves open what a comparison gives for NaN, so the unordered ones need no form of their own.
_OPERATORS: Final = _MIXING | spellings("""
    scale:* matrix_scale:* vector_times_matrix:* matrix_times_vector:* matrix_times_matrix:*
    iand:& ior:| ixor:^ shl:<< ushr:>> sshr:>> and:& or:| beq:== bne:!= ieq:== ine:!=
    ult:< ule:<= ugt:> uge:>= slt:< sle:<= sgt:> sge:>=
    feq:== fne:!= flt:< fle:<= fgt:> fge:>= fueq:== fune:!=""")
_COMPLEMENTS: Final = spellings("fult:>= fule:> fugt:<= fuge:<")
_FUNCTIONS: Final = spellings("""
    iabs:abs isign:sign umin:min umax:max smin:min smax:max uclamp:clamp sclamp:clamp any all
    bit_reverse:reverseBits bit_count:countOneBits find_lsb:firstTrailingBit
    find_umsb:firstLeadingBit find_smsb:firstLeadingBit bitfield_insert:insertBits
    bitfield_sextract:extractBits bitfield_uextract:extractBits quantize:quantizeToF16
    fabs:abs fsign:sign round round_even:round trunc floor ceil fract radians degrees
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 pow exp log exp2 log2 sqrt
    rsqrt:inverseSqrt fmin:min fmax:max nmin:min nmax:max fclamp:clamp nclamp:clamp mix step
    smoothstep fma ldexp dot transpose determinant length distance cross normalize
    face_forward:faceForward reflect refract
    pack_snorm_4x8:pack4x8snorm pack_unorm_4x8:pack4x8unorm pack_snorm_2x16:pack2x16snorm
    pack_unorm_2x16:pack2x16unorm pack_half_2x16:pack2x16float unpack_snorm_4x8:unpack4x8snorm
    unpack_unorm_4x8:unpack4x8unorm unpack_snorm_2x16:unpack2x16snorm
    unpack_unorm_2x16:unpack2x16unorm unpack_half_2x16:unpack2x16float
    dpdx dpdy fwidth dpdx_fine:dpdxFine dpdy_fine:dpdyFine fwidth_fine:fwidthFine
    dpdx_coarse:dpdxCoarse dpdy_coarse:dpdyCoarse fwidth_coarse:fwidthCoarse""")
_UNSIGNED: Final = ops.named("""
    udiv umod ushr umin umax uclamp ult ule ugt uge find_umsb bitfield_uextract u2f f2u u2u
    pack_snorm_4x8 pack_unorm_4x8 pack_snorm_2x16 pack_unorm_2x16 pack_half_2x16 unpack_snorm_4x8
    unpack_unorm_4x8 unpack_snorm_2x16 unpack_unorm_2x16 unpack_half_2x16""")
# The first operand that is a count of bits, and so is `u32` whatever the others are.
_FIRST_COUNT: Final = {
    **dict.fromkeys(ops.named("shl ushr sshr bitfield_sextract bitfield_uextract"), 1),
    ops.BITFIELD_INSERT: 2,
}


def _integer_type(instr: Value) -> Type:
    """The type in which an instruction's integers are read and its integer result is made."""
    op = instr.op
    if op.traits & SIGNED or op is ops.INEG:
        return I32
    if op in _UNSIGNED:
        return U32
    for each in instr.operands[: _FIRST_COUNT.get(op, 2)]:
        if each.type.scalar_kind == INT_KIND and not is_known(each):
            return each.type.scalar
    return instr.type.scalar if instr.type.scalar_kind == INT_KIND else I32


def _operands(context: Context, instr: Value, operands: list[Value]) -> list[Snippet]:
    printed = []
    for index, each in enumerate(operands):
        if each.type.scalar_kind != INT_KIND:
            printed.append(context.expression(each))
            continue
        context.types.name(each.type)  # Refuses other widths.
        is_count = index >= _FIRST_COUNT.get(instr.op, len(operands))
        printed.append(context.as_scalars(each, U32 if is_count else _integer_type(instr)))
    return printed


def _result(context: Context, instr: Value, expression: Snippet) -> Snippet:
    type = instr.type
    context.types.name(type)
    if type.scalar_kind != INT_KIND:
        return expression
    return context.converted(expression, types.vector(_integer_type(instr), type.components), type)


def _prefix(context: Context, instr: Value) -> Snippet:
    (operand,) = _operands(context, instr, instr.operands)
    return _result(context, instr, unary(_PREFIXES[instr.op], operand))


def _operator(context: Context, instr: Value) -> Snippet:
    op, (a, b) = instr.op, instr.operands
    operator = _OPERATORS[op]
    if op in _MIXING and instr.type.components > 1:
        scalar = context.repeated_scalar(b)
        a, b = (context.repeated_scalar(a) or a, b) if scalar is None else (a, scalar)
    elif instr.type is BOOL and (op is ops.AND or op is ops.OR):
        operator *= 2
    left, right = _operands(context, instr, [a, b])
    if op is ops.FADD and right.text.startswith("-") and isinstance(b, Constant):
        operator, right = "-", Snippet(right.text[1:])
    return _result(context, instr, binary(left, operator, right))


def _complement(context: Context, instr: Value) -> Snippet:
    left, right = context.expressions(instr.operands)
    return unary("!", binary(left, _COMPLEMENTS[instr.op], right))


def _function(context: Context, instr: Value) -> Snippet:
    name, operands = _FUNCTIONS[instr.op], instr.operands
    if name == "mix":
        operands = [*operands[:2], context.repeated_scalar(operands[2]) or operands[2]]
    elif name == "clamp" and instr.type.scalar_kind == types.FLOAT_KIND:
        pool = context.shader.constants
        if operands[1] is pool.real(instr.type, 0) and operands[2] is pool.real(instr.type, 1):
            name, operands = "saturate", operands[:1]
    return _result(context, instr, call(name, _operands(context, instr, operands)))


def _conversion(context: Context, instr: Value) -> Snippet:
    (operand,), type = _operands(context, instr, instr.operands), instr.type
    if type.scalar_kind == INT_KIND:
        type = types.vector(_integer_type(instr), type.components)
    return _result(context, instr, call(context.types.name(type), [operand]))


def _bitcast(context: Context, instr: Value) -> Snippet:
    (operand,), name = instr.operands, context.types.name(instr.type)
    context.types.name(operand.type)
    if operand.type.scalar_kind == instr.type.scalar_kind:
        return context.as_scalars(operand, instr.type.scalar)
    return call(f"bitcast<{name}>", [context.expression(operand)])


def _select(context: Context, instr: Value) -> Snippet:
    condition, chosen, other = instr.operands
    pool, test = context.shader.constants, context.expression(condition)
    if other is pool.boolean(False):
        return binary(test, "&&", context.expression(chosen))
    if chosen is pool.boolean(True):
        return binary(test, "||", context.expression(other))
    scalar = context.repeated_scalar(condition)
    if scalar is not None:
        test = context.expression(scalar)
    context.types.name(instr.type)
    return call("select", [context.expression(other), context.expression(chosen), test])


def _decomposition(context: Context, instr: Value) -> Snippet:
    """WGSL's own struct for the result has no name, so its two members fill the IR's."""
    whole, second = (
        call(instr.op.name, context.expressions(instr.operands)),
        instr.type.element_type(1),
    )
    if instr.op is ops.MODF:
        rest = member(whole, "whole")
    else:
        rest = context.converted(member(whole, "exp"), types.vector(I32, second.components), second)
    return call(context.types.name(instr.type), [member(whole, "fract"), rest])


PRINTERS: Final[dict[Op, Printer]] = {
    **dict.fromkeys(_PREFIXES, _prefix),
    **dict.fromkeys(_OPERATORS, _operator),
    **dict.fromkeys(_COMPLEMENTS, _complement),
    **dict.fromkeys(_FUNCTIONS, _function),
    **dict.fromkeys(ops.named("f2u f2s s2f u2f f2f u2u s2s"), _conversion),
    **dict.fromkeys(ops.named("modf frexp"), _decomposition),
    ops.BITCAST: _bitcast,
    ops.SELECT: _select,
}
