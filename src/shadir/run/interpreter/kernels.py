"""Finds the kernel of any instruction that is not control flow."""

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
    unknown,
)
from shadir.run.interpreter.addresses import DEREFS, AddressSpace
from shadir.run.interpreter.composites import is_opaque
from shadir.run.interpreter.floats import under_float_controls
from shadir.run.interpreter.lanes import Kernel
from shadir.run.interpreter.machine import MachineBuilder

BUILDERS: Final[dict[Op, MachineBuilder]] = {
    **access.BUILDERS,
    **atomics.BUILDERS,
    **derivatives.BUILDERS,
    **images.BUILDERS,
    **intrinsics.BUILDERS,
    **stages.BUILDERS,
    **subgroups.BUILDERS,
}
_BY_OPCODE: Final[dict[int, MachineBuilder]] = {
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


def kernel_of(instr: Value, space: AddressSpace) -> tuple[Kernel, bool]:
    """An instruction's kernel, and whether that takes the machine."""
    if space.is_kernel and (found := opencl.kernel_of(instr, space)) is not None:
        return found
    instr = pure.as_row(instr)
    op = instr.op
    kernel = pure.kernel_of(instr, space.layouts)
    if kernel is not None:
        return under_float_controls(instr, kernel, space.interface), False
    if _needs_unknown_layout(instr):
        return unknown.build(instr, space), True
    if op in DEREFS:
        return space.deref_kernel(instr), False
    builder = BUILDERS.get(op) or (None if op.extended_set else _BY_OPCODE.get(op.opcode))
    try:
        return (builder or unknown.build)(instr, space), True
    except UnsupportedError:
        return unknown.build(instr, space), True
