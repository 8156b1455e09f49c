"""A quick search for the arithmetic that factoring may improve.

Most trees are multiply-adds that cannot get any cheaper, and to read them all would take longer
than the rest of the pass.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.edit.control import loops_around
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.types import FLOAT_KIND
from shadir.ir.values import Value
from shadir.passes.opt.values.regrouping.reading import ARITHMETIC

# How many additions are looked through for a term with the same factor.
_MAX_DISTANCE: Final = 3


def promising_arithmetic(code: list[Instr], hoists: bool) -> list[Instr]:
    """The instructions at or above a place where a rewrite may apply, in order.

    `hoists` says that a reciprocal may be worth taking out of a division even outside a loop.
    """
    found: list[Instr] = []
    promising: set[Value] = set()
    for instr in code:
        if instr.type.scalar_kind != FLOAT_KIND or instr.op not in ARITHMETIC:
            continue
        is_above = instr.op is ops.FDIV and (hoists or bool(loops_around(instr)))
        for operand in instr.operands:
            if operand.use_count == 1 and _behind_moves(operand) in promising:
                is_above = True
        if is_above or _nests_products(instr) or _repeats_factor(instr):
            promising.add(instr)
            found.append(instr)
    return found


def _behind_moves(value: Value) -> Value:
    op = value.op
    is_move = op is ops.SHUFFLE or op is ops.EXTRACT or op is ops.CONSTRUCT
    return value.operands[0] if is_move and value.use_count == 1 else value


def _multiplies(op: Op) -> bool:
    return op is ops.FMUL or op is ops.SCALE or op is ops.FDIV or op is ops.FMA or op is ops.MIX


def _adds(op: Op) -> bool:
    return op is ops.FADD or op is ops.FSUB or op is ops.FMA


def _nests_products(instr: Instr) -> bool:
    """Whether it multiplies a product, or multiplies a sum by a constant."""
    op, operands = instr.op, instr.operands
    if op is not ops.DOT and not _multiplies(op):
        return False
    has_constant = not operands[0].tracked or not operands[2 if op is ops.MIX else 1].tracked
    for index in range(2):
        inner = _behind_moves(operands[index])
        if inner.op is ops.FNEG:
            inner = inner.operands[0]
        if inner.op is ops.NORMALIZE or (op is ops.DOT and inner.op is ops.SCALE):
            return True
        may_merge = _is_weighted(inner) if has_constant else _multiplies(inner.op)
        if may_merge and (inner.use_count == 1 or inner is not operands[index]):
            return True
    return False


def _is_weighted(value: Value) -> bool:
    """Whether it is a product, or a sum that ends in one."""
    if _adds(value.op) and (_multiplies(value.operands[0].op) or _multiplies(value.operands[1].op)):
        return True
    return _multiplies(value.op)


def _repeats_factor(instr: Instr) -> bool:
    """Whether the two sides of a sum, a `mix` or a select have a factor in common."""
    op, operands = instr.op, instr.operands
    if op is ops.FMA:
        return _has_factor(operands[2], operands[0], _MAX_DISTANCE) or _has_factor(
            operands[2], operands[1], _MAX_DISTANCE
        )
    if op is ops.SELECT:
        return _share_factor(operands[1], operands[2])
    return (_adds(op) or op is ops.MIX) and _share_factor(operands[0], operands[1])


def _share_factor(a: Value, b: Value) -> bool:
    if _adds(b.op) and b.use_count == 1:
        a, b = b, a
    if b.use_count != 1:
        return _has_factor(a, b, _MAX_DISTANCE)
    if b.op is ops.FMUL and _has_factor(a, b.operands[1], _MAX_DISTANCE):
        return True
    return _multiplies(b.op) and _has_factor(a, b.operands[0], _MAX_DISTANCE)


def _has_factor(value: Value, factor: Value, distance: int) -> bool:
    if factor.use_count < 2:
        return False
    if value is factor:
        return True
    if distance and value.use_count == 1 and (_adds(value.op) or _multiplies(value.op)):
        for operand in value.operands:
            if _has_factor(operand, factor, distance - 1):
                return True
    return False
