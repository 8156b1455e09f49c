"""Finds the handler of an instruction whose result depends on its operands alone."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.values import Value
from shadir.run.interpreter import componentwise, composites, geometry, packing
from shadir.run.interpreter.lanes import Factory, Handler
from shadir.run.layout import Layouts

FACTORIES: Final[dict[Op, Factory]] = {
    **componentwise.FACTORIES,
    **composites.FACTORIES,
    **geometry.FACTORIES,
    **packing.FACTORIES,
}

# Ops that have no row, but that are simple to run.
_BY_OPCODE: Final[dict[int, Factory]] = {
    **packing.BY_OPCODE,
    spv.Op.ExpectKHR: composites.always(lambda value, expected: value),
    spv.Op.PtrEqual: lambda i, layouts: componentwise.FACTORIES[ops.IEQ](_as(i, ops.IEQ), layouts),
    spv.Op.PtrNotEqual: lambda i, layouts: componentwise.FACTORIES[ops.INE](
        _as(i, ops.INE), layouts
    ),
    spv.Op.CompositeConstructReplicateEXT: composites.replicate,
}

_ROWS: Final = ops.BY_OPCODE | {("", spv.Op.FmaKHR): ops.FMA}
_INDIFFERENT_TO_TYPE: Final = (ops.MOV, ops.SELECT)


def _as(instr: Value, op: Op) -> Value:
    twin = Value(op, instr.type, instr.operands, instr.literals, False)
    twin.flags, twin.decorations, twin.loc = instr.flags, instr.decorations, instr.loc
    return twin


def as_row(instr: Value) -> Value:
    """An instruction, or if it passes through with the opcode of a row, a twin that has the row."""
    op = instr.op
    row = _ROWS.get((op.extended_set, op.opcode)) if op.traits & PASS_THROUGH else None
    return instr if row is None else _as(instr, row)


def _looks_inside_opaque(instr: Value) -> bool:
    if instr.op in _INDIFFERENT_TO_TYPE:
        return False
    if instr.op is ops.EXTRACT or instr.op is ops.INSERT:
        type = instr.operands[-1].type
        for index in instr.literals:
            if composites.is_opaque(type):
                return True
            type = type.element_type(index)
        return False
    if instr.op is ops.CONSTRUCT:
        return composites.is_opaque(instr.type)
    return any(composites.is_opaque(value.type) for value in (instr, *instr.operands))


def handler_of(instr: Value, layouts: Layouts) -> Handler | None:
    op = instr.op
    factory = FACTORIES.get(op) or (None if op.extended_set else _BY_OPCODE.get(op.opcode))
    if factory is None or _looks_inside_opaque(instr):
        return None
    return factory(instr, layouts)
