"""Untyped pointers (`SPV_KHR_untyped_pointers`), and access chains into opaque types.

An untyped pointer is an address like any other. An instruction that uses one says what lies behind
it, so it runs as a twin whose operand is a cast to that type.
"""

from __future__ import annotations

from typing import Final

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.op import ATOMIC, Op
from shadir.ir.opaque import component_of, untyped_mode
from shadir.ir.types import PointerType, StructType, Type
from shadir.ir.values import Value
from shadir.run.interpreter import access
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.lanes import Handler, Lanes, always
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.interpreter.opencl.memory import copy_bytes

_BYTE: Final = types.integer(8, False)
# Whether each names its base type, and whether its first index steps the pointer itself.
CHAINS: Final = {
    **dict.fromkeys([spv.Op.AccessChain, spv.Op.InBoundsAccessChain], (False, False)),
    **dict.fromkeys([spv.Op.PtrAccessChain, spv.Op.InBoundsPtrAccessChain], (False, True)),
    spv.Op.UntypedAccessChainKHR: (True, False),
    spv.Op.UntypedInBoundsAccessChainKHR: (True, False),
    spv.Op.UntypedPtrAccessChainKHR: (True, True),
    spv.Op.UntypedInBoundsPtrAccessChainKHR: (True, True),
}
_LOADS: Final = (ops.LOAD, ops.INTERP_CENTROID, ops.INTERP_SAMPLE, ops.INTERP_OFFSET)
# How many of its first operands each takes as pointers to bytes.
_COUNTED_IN_BYTES: Final = {
    **dict.fromkeys([spv.Op.CooperativeMatrixLoadKHR, spv.Op.CooperativeMatrixStoreKHR], 1),
    spv.Op.CooperativeMatrixLoadTensorNV: 1,
    spv.Op.CooperativeMatrixStoreTensorNV: 1,
    **dict.fromkeys([spv.Op.PtrDiff, spv.Op.CopyMemorySized], 2),
}


def twin_of(instr: Value, op: Op, operands: list[Value]) -> Value:
    twin = Value(op, instr.type, operands, instr.literals, False)
    twin.flags, twin.decorations, twin.loc = instr.flags, instr.decorations, instr.loc
    return twin


def _cast(pointer: Value, pointee: Type, space: AddressSpace) -> Value:
    """A typed pointer keeps its way from a variable, which decides majorness and decorations."""
    if isinstance(pointer.type, PointerType):
        mode, stride = pointer.type.mode, pointer.type.stride
    elif (found := untyped_mode(pointer.type)) is not None and space.has_untyped_pointers:
        mode = found
        stride = decorations.number(pointer.type.decorations, spv.Decoration.ArrayStride) or 0
    else:
        raise UnsupportedError("a pointer into a descriptor heap")
    typed = space.typed.get(pointer, pointer)
    wanted = types.pointer(pointee, mode, stride)
    return typed if typed.type is wanted else Value(ops.DEREF_CAST, wanted, [typed], (), False)


def _pointees(instr: Value) -> list[Type]:
    """What an instruction reads or writes through each of its first operands."""
    op, operands = instr.op, instr.operands
    if op is ops.STORE or op is ops.ATOMIC_STORE:
        return [operands[1 if op is ops.STORE else -1].type]
    if op in _LOADS or op.traits & ATOMIC:
        return [instr.type]
    if op is ops.COPY:
        typed = [each.type.pointee for each in operands if isinstance(each.type, PointerType)]
        return typed[:1] * 2
    if op is ops.MODF_STORE or op is ops.FREXP_STORE:
        raise UnsupportedError("a second result of no stated type")
    return [_BYTE] * _COUNTED_IN_BYTES.get(0 if op.extended_set else op.opcode, 0)


def with_typed_pointers(instr: Value, space: AddressSpace) -> Value:
    """An instruction, or its twin if it accesses memory through an untyped pointer."""
    if all(untyped_mode(each.type) is None for each in instr.operands[:2]):
        return instr
    pairs = zip(instr.operands, _pointees(instr), strict=False)
    typed = [_cast(pointer, pointee, space) for pointer, pointee in pairs]
    return twin_of(instr, instr.op, typed + instr.operands[len(typed) :]) if typed else instr


def _child(parent: Value, index: Value, space: AddressSpace) -> Value:
    whole, mode = pointer_type(parent).pointee, pointer_type(parent).mode
    if isinstance(whole, StructType):
        member = space.constants.integer(index)
        if not 0 <= member < whole.length:
            raise UnsupportedError("an index is not the number of a member")
        type = types.pointer(whole.element_type(member), mode)
        return Value(ops.DEREF_MEMBER, type, [parent], (member,), False)
    if not space.constants.expand(whole).kind & types.COMPOSITE_KINDS:
        raise UnsupportedError("an index into a type that we do not know")
    part = component_of(whole) if whole.kind == types.OPAQUE_KIND else whole.element_type(0)
    return Value(ops.DEREF_ELEMENT, types.pointer(part, mode), [parent, index], (), False)


def chain_handler(instr: Value, space: AddressSpace) -> Handler:
    """An access chain that passes through runs as the derefs that it would have been read as."""
    names_type, steps_pointer = CHAINS[instr.op.opcode]
    deref, *indices = instr.operands[names_type:]
    deref = _cast(
        deref, instr.operands[0].type if names_type else pointer_type(deref).pointee, space
    )
    steps = []
    for position, index in enumerate(indices):
        if steps_pointer and not position:
            deref = Value(ops.DEREF_PTR_AS_ARRAY, deref.type, [deref, index], (), False)
        else:
            deref = _child(deref, index, space)
        steps.append((space.deref_handler(deref), len(deref.operands) > 1))
    space.typed[instr] = deref

    def handler(*operands: Lanes) -> Lanes:
        address, *given = operands[names_type:]
        for (step, takes_index), index in zip(steps, given, strict=True):
            address = step(address, index) if takes_index else step(address)
        return address

    return handler


def _variable(instr: Value, space: AddressSpace) -> Handler:
    if instr not in space.stand_ins:
        raise UnsupportedError("an untyped variable beside a descriptor heap")
    variable = space.stand_ins[instr]

    def handler(machine: Machine, *operands: Lanes) -> Lanes:
        machine.memory.enter_scope(machine, variable)
        return space.pointer_to(variable)

    return handler


def _array_length(instr: Value, space: AddressSpace) -> Handler:
    block = _cast(instr.operands[1], instr.operands[0].type, space)
    query = access.FACTORIES[ops.ARRAY_LENGTH](twin_of(instr, ops.ARRAY_LENGTH, [block]), space)
    return lambda machine, type, pointer: query(machine, pointer)


FACTORIES: Final[MachineFactories] = {
    spv.Op.CopyMemorySized: copy_bytes,
    spv.Op.UntypedVariableKHR: _variable,
    spv.Op.UntypedArrayLengthKHR: _array_length,
    spv.Op.UntypedPrefetchKHR: always(lambda machine, *operands: None),
}
