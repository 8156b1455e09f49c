"""Peephole folds for selects of any type."""

from __future__ import annotations

from shadir.analysis.constant_folding import evaluate
from shadir.analysis.speculation import may_replace_undef
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.shader import VERSION_1_4
from shadir.ir.types import BOOL_KIND
from shadir.ir.values import NO_LITERALS, Constant, Value
from shadir.passes.opt.values.components import is_pinned
from shadir.passes.opt.values.splats import splat_of


def fold_select(builder: Builder, select: Instr) -> Value | None:
    condition, if_true, if_false = select.operands[0], select.operands[1], select.operands[2]
    if if_true is if_false or (if_false.op is ops.UNDEF and may_replace_undef(if_true)):
        return if_true
    if if_true.op is ops.UNDEF and may_replace_undef(if_false):
        return if_false
    if condition.op is ops.NOT:
        return builder.move_to_replace(select).select(condition.operands[0], if_false, if_true)
    if not isinstance(condition, Constant):
        # Before SPIR-V 1.4, vectors are selected by vectors alone.
        truth = splat_of(condition)
        if truth is None or builder.function.shader.version < VERSION_1_4:
            return None
        return builder.move_to_replace(select).select(truth, if_true, if_false)
    if not condition.operands:
        return if_true if condition.bits else if_false
    count = len(condition.operands)
    picks = [
        index if isinstance(bit, Constant) and bit.bits else index + count
        for index, bit in enumerate(condition.operands)
    ]
    return builder.move_to_replace(select).shuffle(if_true, if_false, *picks)


def fold_into_select(builder: Builder, floats: FloatRules, instr: Instr) -> Value | None:
    """Do a componentwise op on both constants of a select: `(c ? 1 : 0) * 4` is `c ? 4 : 0`."""
    operands = instr.operands
    select = operands[0] if operands[0].op is ops.SELECT else operands[-1]
    if select.operands[1].op is not ops.CONSTANT or select.operands[2].op is not ops.CONSTANT:
        return None
    # A select of booleans is soon gone; any other must pay for its new constants.
    if is_pinned(select) or (select.use_count > 1 and instr.type.scalar_kind != BOOL_KIND):
        return None
    if select.type.length != instr.type.length:
        return None
    arms: list[Value] = []
    for arm in select.operands[1:]:
        given = [arm if operand is select else operand for operand in operands]
        freedoms = floats.freedoms(instr)
        result = evaluate(builder.constants, instr.op, instr.type, given, NO_LITERALS, freedoms)
        if result is None:
            return None
        arms.append(result)
    return builder.move_to_replace(instr).select(select.operands[0], arms[0], arms[1])
