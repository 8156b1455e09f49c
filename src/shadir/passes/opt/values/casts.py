"""Peephole folds for bitcasts.

Most integer ops take either signedness and give either, so a cast that changes nothing else is not
needed before them or after them. Relaxed precision does depend on signedness, and stays as is.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.flags import FAST_MATH, RELAXED
from shadir.ir.instructions import Instr
from shadir.ir.types import FLOAT_KIND, INT_KIND, Type
from shadir.ir.values import Value
from shadir.passes.opt.values.components import is_pinned, is_single_use

_ANY_RESULT_SIGN: Final = frozenset(
    [ops.IADD, ops.ISUB, ops.IMUL, ops.INEG, ops.INOT, ops.IAND, ops.IOR, ops.IXOR, ops.SHL]
)
_ANY_OPERAND_SIGN: Final = _ANY_RESULT_SIGN | frozenset(
    [
        *(ops.USHR, ops.SSHR, ops.S2F, ops.U2F, ops.DEREF_ELEMENT, ops.IEQ, ops.INE),
        *(ops.ULT, ops.ULE, ops.UGT, ops.UGE, ops.SLT, ops.SLE, ops.SGT, ops.SGE),
    ]
)


def fold_bitcast(builder: Builder, cast: Instr) -> Value | None:
    source = cast.operands[0]
    if source.type is cast.type:
        return source
    if not cast.type.scalar_kind or is_pinned(source) or source.flags & RELAXED:
        return None
    if source.op is ops.BITCAST and source.operands[0].type.scalar_kind:
        origin = source.operands[0]
        if origin.type is cast.type:
            return origin
        # GLSL has few casts that also regroup bits, and SPIRV-Cross drops one that it lacks.
        if origin.type.width == cast.type.width:
            direct = builder.move_to_replace(cast).emit(ops.BITCAST, cast.type, [origin])
            if origin.type.scalar_kind == FLOAT_KIND and cast.type.scalar_kind != FLOAT_KIND:
                # It reads the float in place of the first cast, and so under that one's flags.
                direct.flags = direct.flags & ~FAST_MATH | source.flags & FAST_MATH
            return direct
    # Only within a block, so that work does not sink into a loop.
    alone = isinstance(source, Instr) and is_single_use(source) and source.block is cast.block
    if alone and source.op in _ANY_RESULT_SIGN and _only_changes_sign(cast):
        return _remake(builder, cast, source, cast.type, source.operands.copy())
    return None


def skip_sign_casts(builder: Builder, instr: Instr) -> Value | None:
    """Give an op the operands from before their casts, if it takes either signedness."""
    if instr.flags & RELAXED or instr.op not in _ANY_OPERAND_SIGN:
        return None
    for index, operand in enumerate(instr.operands):
        if operand.op is ops.BITCAST and _only_changes_sign(operand):
            operands = instr.operands.copy()
            operands[index] = operand.operands[0]
            return _remake(builder, instr, instr, instr.type, operands)
    return None


def _only_changes_sign(cast: Value) -> bool:
    old, new = cast.operands[0].type, cast.type
    if old.scalar_kind != INT_KIND or new.scalar_kind != INT_KIND or old.width != new.width:
        return False
    return new.width >= 32 and not cast.flags and not is_pinned(cast)


def _remake(
    builder: Builder, cursor: Instr, original: Value, type: Type, operands: list[Value]
) -> Instr:
    made = builder.move_before(cursor).emit(original.op, type, operands)
    made.flags = original.flags
    return made
