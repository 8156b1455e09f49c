"""Instruction dispatch: finds the handler of any instruction that is not control flow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, TypeVar

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.types import OPAQUE_KIND, PointerType, SequenceType, StructType, Type
from shadir.ir.values import Value
from shadir.run.interpreter import (
    access,
    atomics,
    componentwise,
    composites,
    derivatives,
    geometry,
    images,
    intrinsics,
    opencl,
    packing,
    stages,
    subgroups,
    uninterpreted,
)
from shadir.run.interpreter.addresses import DEREFS, AddressSpace
from shadir.run.interpreter.floats import under_float_controls
from shadir.run.interpreter.lanes import Factories, Handler
from shadir.run.interpreter.machine import MachineFactories
from shadir.run.layout import Layouts

_Factory = TypeVar("_Factory")

# For the instructions whose results depend on their operands alone.
PURE_FACTORIES: Final[Factories] = {
    **componentwise.FACTORIES,
    **composites.FACTORIES,
    **geometry.FACTORIES,
    **packing.FACTORIES,
}
FACTORIES: Final[MachineFactories] = {
    **access.FACTORIES,
    **atomics.FACTORIES,
    **derivatives.FACTORIES,
    **images.FACTORIES,
    **intrinsics.FACTORIES,
    **stages.FACTORIES,
    **subgroups.FACTORIES,
}

# Instructions that have no row, but that do what a row does.
_ROWS: Final = ops.BY_OPCODE | {
    ("", spv.Op.FmaKHR): ops.FMA,
    ("", spv.Op.PtrEqual): ops.IEQ,
    ("", spv.Op.PtrNotEqual): ops.INE,
}
_INDIFFERENT_TO_TYPE: Final = (ops.MOV, ops.SELECT)


def _find(factories: Mapping[Op | int, _Factory], op: Op) -> _Factory | None:
    return factories.get(op) or (None if op.extended_set else factories.get(op.opcode))


def _is_opaque(type: Type) -> bool:
    """Whether it is a type that we do not model, such as a cooperative matrix."""
    return type.scalar.kind == OPAQUE_KIND


def _as_row(instr: Value) -> Value:
    """An instruction, or if it passes through with the opcode of a row, a twin that has the row."""
    op = instr.op
    row = _ROWS.get((op.extended_set, op.opcode)) if op.traits & PASS_THROUGH else None
    if row is None:
        return instr
    twin = Value(row, instr.type, instr.operands, instr.literals, False)
    twin.flags, twin.decorations, twin.loc = instr.flags, instr.decorations, instr.loc
    return twin


def _looks_inside_opaque(instr: Value) -> bool:
    if instr.op in _INDIFFERENT_TO_TYPE:
        return False
    if instr.op is ops.EXTRACT or instr.op is ops.INSERT:
        type = instr.operands[-1].type
        for index in instr.literals:
            if _is_opaque(type):
                return True
            type = type.element_type(index)
        return False
    if instr.op is ops.CONSTRUCT:
        return _is_opaque(instr.type)
    return any(_is_opaque(value.type) for value in (instr, *instr.operands))


def pure_handler_of(instr: Value, layouts: Layouts) -> Handler | None:
    factory = _find(PURE_FACTORIES, instr.op)
    return None if factory is None or _looks_inside_opaque(instr) else factory(instr, layouts)


def _holds_opaque(type: Type) -> bool:
    if isinstance(type, StructType):
        return not type.plain and any(_holds_opaque(member.type) for member in type.members)
    return _holds_opaque(type.element) if isinstance(type, SequenceType) else _is_opaque(type)


def _needs_unknown_layout(instr: Value) -> bool:
    """Whether it goes through an untyped pointer, or into memory that holds an opaque type."""
    for operand in instr.operands[: 2 if instr.op is ops.COPY else 1]:
        type = operand.type
        if not isinstance(type, PointerType):
            return _is_opaque(type)
        if type.pointee.plain:
            continue
        if _is_opaque(type.pointee) and instr.op is ops.DEREF_ELEMENT:
            return True
        if type.mode in access.HOST_VISIBLE and _holds_opaque(type.pointee):
            return True
    return False


def handler_of(instr: Value, space: AddressSpace) -> tuple[Handler, bool]:
    """An instruction's handler, and whether that takes the machine."""
    if space.is_kernel and (found := opencl.handler_of(instr, space)) is not None:
        return found
    instr = _as_row(instr)
    op = instr.op
    handler = pure_handler_of(instr, space.layouts)
    if handler is not None:
        return under_float_controls(instr, handler, space.interface), False
    if _needs_unknown_layout(instr):
        return uninterpreted.build(instr, space), True
    if op in DEREFS:
        return space.deref_handler(instr), False
    try:
        return (_find(FACTORIES, op) or uninterpreted.build)(instr, space), True
    except UnsupportedError:
        return uninterpreted.build(instr, space), True
