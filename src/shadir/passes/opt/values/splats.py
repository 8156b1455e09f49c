"""Scalarises operations on splats (vectors of equal components). No bit changes."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.values import Value
from shadir.passes.opt.values.components import is_pinned


def splat_of(vector: Value) -> Value | None:
    """The scalar that a construct or a constant has in every component."""
    if vector.op is not ops.CONSTRUCT and vector.op is not ops.CONSTANT:
        return None
    parts = vector.operands
    if len(parts) != vector.type.components or not parts or is_pinned(vector):
        return None
    for part in parts:
        if part is not parts[0]:
            return None
    return parts[0]


def fold_splats(builder: Builder, instr: Instr) -> Value | None:
    """Simplify a `scale`, a bitcast, or a componentwise op on vectors."""
    operands = instr.operands
    first, last = splat_of(operands[0]), splat_of(operands[-1])
    if first is None and last is None:
        return None
    if first is not None:
        scalar = _compute_once(builder, instr)
        if scalar is not None:
            return builder.construct(*[scalar] * instr.type.components, type=instr.type)
    if instr.op is not ops.FMUL:
        return None
    if first is not None and (last is None or last.op is ops.CONSTANT):
        return builder.move_to_replace(instr).emit(ops.SCALE, instr.type, [operands[1], first])
    assert last is not None
    return builder.move_to_replace(instr).emit(ops.SCALE, instr.type, [operands[0], last])


def _compute_once(builder: Builder, instr: Instr) -> Value | None:
    """The op on scalars, if all operands are splats and one of them dies to pay for the new one."""
    scalars = []
    frees = False
    for operand in instr.operands:
        scalar = splat_of(operand) if operand.type.length else operand
        if scalar is None or operand.type.length not in (0, instr.type.length):
            return None
        scalars.append(scalar)
        if operand.op is ops.CONSTRUCT and operand.use_count == instr.operands.count(operand):
            frees = True
    if not frees:
        return None
    op = ops.FMUL if instr.op is ops.SCALE else instr.op
    return builder.move_to_replace(instr).emit(op, instr.type.scalar, scalars)
