"""Instruction dispatch: finds the handler of any instruction that is not control flow."""

from __future__ import annotations

from typing import Final

from shadir.errors import UnsupportedError
from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.types import PointerType, SequenceType, StructType, Type
from shadir.ir.values import Value
from shadir.run.interpreter import (
    access,
    atomics,
    derivatives,
    images,
    intrinsics,
    opencl,
    pure,
    stages,
    subgroups,
    uninterpreted,
)
from shadir.run.interpreter.addresses import DEREFS, AddressSpace
from shadir.run.interpreter.composites import is_opaque
from shadir.run.interpreter.floats import under_float_controls
from shadir.run.interpreter.lanes import Handler
from shadir.run.interpreter.machine import MachineFactory

FACTORIES: Final[dict[Op, MachineFactory]] = {
    **access.FACTORIES,
    **atomics.FACTORIES,
    **derivatives.FACTORIES,
    **images.FACTORIES,
    **intrinsics.FACTORIES,
    **stages.FACTORIES,
    **subgroups.FACTORIES,
}
_BY_OPCODE: Final[dict[int, MachineFactory]] = {
    **access.BY_OPCODE,
    **images.BY_OPCODE,
    **stages.BY_OPCODE,
    **subgroups.BY_OPCODE,
}


def _holds_opaque(type: Type) -> bool:
    if isinstance(type, StructType):
        return not type.plain and any(_holds_opaque(member.type) for member in type.members)
    return _holds_opaque(type.element) if isinstance(type, SequenceType) else is_opaque(type)


def _needs_unknown_layout(instr: Value) -> bool:
    """Whether it goes through an untyped pointer, or into memory that holds an opaque type."""
    for operand in instr.operands[: 2 if instr.op is ops.COPY else 1]:
        type = operand.type
        if not isinstance(type, PointerType):
            return is_opaque(type)
        if type.pointee.plain:
            continue
        if is_opaque(type.pointee) and instr.op is ops.DEREF_ELEMENT:
            return True
        if type.mode in access.HOST_VISIBLE and _holds_opaque(type.pointee):
            return True
    return False


def handler_of(instr: Value, space: AddressSpace) -> tuple[Handler, bool]:
    """An instruction's handler, and whether that takes the machine."""
    if space.is_kernel and (found := opencl.handler_of(instr, space)) is not None:
        return found
    instr = pure.as_row(instr)
    op = instr.op
    handler = pure.handler_of(instr, space.layouts)
    if handler is not None:
        return under_float_controls(instr, handler, space.interface), False
    if _needs_unknown_layout(instr):
        return uninterpreted.build(instr, space), True
    if op in DEREFS:
        return space.deref_handler(instr), False
    factory = FACTORIES.get(op) or (None if op.extended_set else _BY_OPCODE.get(op.opcode))
    try:
        return (factory or uninterpreted.build)(instr, space), True
    except UnsupportedError:
        return uninterpreted.build(instr, space), True
