"""Instruction dispatch: finds the handler of any instruction that is not control flow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, TypeVar

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.opaque import untyped_mode
from shadir.ir.types import OPAQUE_KIND, PointerType, SequenceType, StructType, Type
from shadir.ir.values import Value
from shadir.run.interpreter import (
    access,
    atomics,
    componentwise,
    composites,
    derivatives,
    dot_products,
    geometry,
    images,
    intrinsics,
    matrices,
    narrow,
    opencl,
    packing,
    stages,
    subgroups,
    tensors,
    uninterpreted,
    untyped,
)
from shadir.run.interpreter.addresses import DEREFS, AddressSpace
from shadir.run.interpreter.floats import under_float_controls
from shadir.run.interpreter.lanes import Factories, Handler
from shadir.run.interpreter.machine import MachineFactories
from shadir.run.layout import Layouts
from shadir.run.opaque_values import is_known

_Factory = TypeVar("_Factory")

# For the instructions whose results depend on their operands alone.
PURE_FACTORIES: Final[Factories] = {
    **componentwise.FACTORIES,
    **composites.FACTORIES,
    **dot_products.FACTORIES,
    **geometry.FACTORIES,
    **narrow.FACTORIES,
    **packing.FACTORIES,
    **tensors.FACTORIES,
}
FACTORIES: Final[MachineFactories] = {
    **access.FACTORIES,
    **atomics.FACTORIES,
    **derivatives.FACTORIES,
    **images.FACTORIES,
    **intrinsics.FACTORIES,
    **matrices.FACTORIES,
    **stages.FACTORIES,
    **subgroups.FACTORIES,
    **untyped.FACTORIES,
}

# Instructions that have no row, but that do what a row does.
_ROWS: Final = ops.BY_OPCODE | {
    ("", spv.Op.FmaKHR): ops.FMA,
    ("", spv.Op.PtrEqual): ops.IEQ,
    ("", spv.Op.PtrNotEqual): ops.INE,
}
_ARITHMETIC: Final = frozenset([*componentwise.FACTORIES, *geometry.FACTORIES])
_INDIFFERENT_TO_TYPE: Final = (ops.MOV, ops.SELECT)


def _find(factories: Mapping[Op | int, _Factory], op: Op) -> _Factory | None:
    return factories.get(op) or (None if op.extended_set else factories.get(op.opcode))


def _as_row(instr: Value) -> Value:
    """An instruction, or if it passes through with the opcode of a row, a twin that has the row."""
    op = instr.op
    row = _ROWS.get((op.extended_set, op.opcode)) if op.traits & PASS_THROUGH else None
    return instr if row is None else untyped.twin_of(instr, row, instr.operands)


def _looks_inside_unknown(instr: Value) -> bool:
    """Whether it needs to know what a type holds, and we do not."""
    if instr.op in _INDIFFERENT_TO_TYPE:
        return False
    if instr.op is ops.EXTRACT or instr.op is ops.INSERT:
        type = instr.operands[-1].type
        for index in instr.literals:
            if type.kind == OPAQUE_KIND:
                return not is_known(type)
            type = type.element_type(index)
        return False
    if instr.op is ops.CONSTRUCT:
        return not is_known(instr.type)
    values = instr, *instr.operands
    is_transposed = decorations.has(instr.decorations, spv.Decoration.CooperativeMatrixTransposeEXT)
    return is_transposed or not all(is_known(each.type) for each in values)


def pure_handler_of(instr: Value, layouts: Layouts) -> Handler | None:
    factory = _find(PURE_FACTORIES, instr.op)
    return None if factory is None or _looks_inside_unknown(instr) else factory(instr, layouts)


def _controlled_handler_of(instr: Value, space: AddressSpace) -> Handler | None:
    """The pure handler, on opaque types too, under the shader's float controls."""
    factory, layouts = _find(PURE_FACTORIES, instr.op), space.layouts
    if factory is None or _looks_inside_unknown(instr):
        return None

    def build(modelled: Value) -> Handler:
        return under_float_controls(modelled, factory(modelled, layouts), space.interface)

    if all(each.type.kind != OPAQUE_KIND for each in (instr, *instr.operands)):
        return build(instr)
    matrices.check_same_shapes(instr, space)
    if instr.op is ops.BITCAST and any(
        narrow.width_of(v.type) % 8 for v in (instr, *instr.operands)
    ):
        return narrow.bitcast_by_bits(instr, layouts)
    return (
        narrow.on_modelled_types(instr, layouts, build) if instr.op in _ARITHMETIC else build(instr)
    )


def _holds_unknown(type: Type) -> bool:
    if isinstance(type, StructType):
        return not type.plain and any(_holds_unknown(member.type) for member in type.members)
    return _holds_unknown(type.element) if isinstance(type, SequenceType) else not is_known(type)


def _needs_unknown_layout(instr: Value) -> bool:
    """Whether it goes into memory that holds a type whose size we do not know."""
    if _find(matrices.FACTORIES, instr.op) and _looks_inside_unknown(instr):
        return True
    for operand in instr.operands[: 2 if instr.op is ops.COPY else 1]:
        type = operand.type
        if not isinstance(type, PointerType):
            return not is_known(type) or (untyped_mode(type) is not None and instr.op in FACTORIES)
        if type.pointee.plain:
            continue
        if not is_known(type.pointee) and instr.op is ops.DEREF_ELEMENT:
            return True
        if type.mode in access.HOST_VISIBLE and _holds_unknown(type.pointee):
            return True
    return False


def _executing_handler_of(instr: Value, space: AddressSpace) -> tuple[Handler, bool] | None:
    if (handler := _controlled_handler_of(instr, space)) is not None:
        return handler, False
    op = instr.op
    if op.opcode in untyped.CHAINS and op.traits & PASS_THROUGH and not op.extended_set:
        return untyped.chain_handler(instr, space), False
    instr = untyped.with_typed_pointers(instr, space)
    if _needs_unknown_layout(instr):
        return None
    if instr.op in DEREFS:
        return space.deref_handler(instr), False
    factory = _find(FACTORIES, instr.op)
    return None if factory is None else (factory(instr, space), True)


def handler_of(instr: Value, space: AddressSpace) -> tuple[Handler, bool]:
    """An instruction's handler, and whether that takes the machine."""
    if space.is_kernel and (found := opencl.handler_of(instr, space)) is not None:
        return found
    instr = _as_row(instr)
    try:
        found = _executing_handler_of(instr, space)
    except UnsupportedError:
        found = None
    return found or (uninterpreted.build(instr, space), True)
