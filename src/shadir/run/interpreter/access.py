"""Handlers of loads, stores and copies."""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import is_decorated, pointer_type
from shadir.ir.flags import PINNED
from shadir.ir.types import ArrayType
from shadir.ir.values import Value
from shadir.run.interpreter import uninterpreted
from shadir.run.interpreter.addresses import REGION_SHIFT, AddressSpace
from shadir.run.interpreter.derivatives import differences
from shadir.run.interpreter.lanes import (
    Handler,
    Lanes,
    choose,
    dtype_of,
    undef_lanes,
    undefined,
    with_undef,
)
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.interpreter.packing import two_results
from shadir.run.interpreter.variables import Loader, input_loader, own_loader, own_storer
from shadir.run.ordering import PRIVATE, Visibility, pointer_visibility

Mode = spv.StorageClass
HOST_VISIBLE: Final = (
    Mode.Uniform,
    Mode.StorageBuffer,
    Mode.PhysicalStorageBuffer,
    Mode.CrossWorkgroup,
)
_OWN: Final = (Mode.Function, Mode.Private)
_INPUTS: Final = (Mode.Input, Mode.PushConstant)


def _visibility(instr: Value, pointer: Value, space: AddressSpace) -> Visibility:
    """What an access promises, if anyone else can see its memory."""
    if pointer_type(pointer).mode not in (*HOST_VISIBLE, Mode.Workgroup):
        return PRIVATE
    return pointer_visibility(instr, pointer, space.interface.constants.integer)


def loader(instr: Value, pointer: Value, space: AddressSpace) -> Loader:
    type = pointer_type(pointer)
    descriptors = space.descriptors_in(type.pointee, type.mode)
    if descriptors is not None and type.mode == Mode.UniformConstant:
        handles = np.arange(descriptors, dtype=np.uint64) << REGION_SHIFT
        handles = handles.repeat(space.layouts.count(type.pointee) // descriptors)[:, None]
        return lambda machine, address: with_undef(address.data + handles, address.undef)
    layout, dtype = space.behind(pointer), dtype_of(type.pointee, space.layouts)
    if type.mode in _OWN:
        return own_loader(instr, layout, dtype)
    if type.mode in _INPUTS:
        return input_loader(instr, layout, dtype)
    shared = type.mode in HOST_VISIBLE or type.mode == Mode.Workgroup
    polls = shared and bool(instr.flags & PINNED or is_decorated(pointer, spv.Decoration.Coherent))
    visibility = _visibility(instr, pointer, space)
    volatile, coherent = visibility.volatile, visibility.is_coherent

    def handler(machine: Machine, address: Lanes) -> Lanes:
        value = machine.memory.load(machine, instr, address, layout, dtype)
        if polls:
            machine.polled = True
        if volatile and machine.lenient:
            uninterpreted.log(machine, "volatile load", [(layout, value)])
        if coherent and machine.tracer is not None:
            return machine.tracer.load(visibility, type.mode, address, layout, value)
        return value

    return handler


def _storer(instr: Value, pointer: Value, space: AddressSpace) -> Handler:
    layout, mode = space.behind(pointer), pointer_type(pointer).mode
    if pointer.op is ops.DEREF_VAR and pointer.operands[0] in space.tables:
        return lambda machine, *operands: None
    if mode in _OWN:
        return own_storer(instr, layout)
    visibility = _visibility(instr, pointer, space)
    volatile, coherent = visibility.volatile, visibility.is_coherent

    def handler(machine: Machine, address: Lanes, value: Lanes, *scopes: Lanes) -> None:
        machine.memory.store(machine, instr, address, layout, value)
        if volatile and machine.lenient:
            uninterpreted.log(machine, "volatile store", [(layout, value)])
        if coherent and machine.tracer is not None:
            machine.tracer.store(visibility, mode, address, layout)

    return handler


def _load(instr: Value, space: AddressSpace) -> Handler:
    source, helper = instr.operands[0], space.interface.inputs.get("HelperInvocation")
    load = loader(instr, source, space)
    if helper is not None and source.op is ops.DEREF_VAR and source.operands[0] is helper.variable:
        return lambda machine, address: Lanes(machine.helper[None])
    if len(instr.operands) == 1:
        return load
    return lambda machine, address, *scopes: load(machine, address)


def _copy(instr: Value, space: AddressSpace) -> Handler:
    store, load = _storer(instr, instr.operands[0], space), loader(instr, instr.operands[1], space)

    def handler(machine: Machine, target: Lanes, source: Lanes, *scopes: Lanes) -> None:
        if len(source.data) == 1:
            store(machine, target, load(machine, source))
            return
        rows = [slice(row, row + 1) for row in range(len(source.data))]
        values = [load(machine, source.rows(row)) for row in rows]
        for row, value in zip(rows, values, strict=True):
            store(machine, target.rows(row), value)

    return handler


def _array_length(instr: Value, space: AddressSpace) -> Handler:
    block, member = pointer_type(instr.operands[0]).pointee, instr.literals[0]
    array = block.element_type(member)
    assert isinstance(array, ArrayType)
    # An array outside a buffer has no declared stride, and its elements may be empty.
    stride = max(space.layouts.of(array).stride, 1)
    return length_query(instr, space, space.layouts.of(block).members[member], stride)


def length_query(instr: Value, space: AddressSpace, start: int = 0, stride: int = 1) -> Handler:
    """How many elements fit between a byte of a buffer and its end."""
    dtype = dtype_of(instr.type, space.layouts)

    def handler(machine: Machine, address: Lanes) -> Lanes:
        result = undefined(instr.type, space.layouts)
        for region, _, lanes in machine.memory.resolve(machine, instr, address, 0, machine.mask):
            length = max(region.size - start, 0) // stride
            result = choose(lanes, Lanes(np.array([[length]], dtype)), result)
        return result

    return handler


def _split_and_store(instr: Value, space: AddressSpace) -> Handler:
    store = _storer(instr, instr.operands[1], space)
    dtype = dtype_of(pointer_type(instr.operands[1]).pointee, space.layouts)

    def handler(machine: Machine, value: Lanes, address: Lanes) -> Lanes:
        first, second = two_results(instr.op, value)
        store(machine, address, second.astype(dtype))
        return first

    return handler


def _interpolate(instr: Value, space: AddressSpace) -> Handler:
    """A pixel has one sample, at its centre. An offset follows the input's slope over the quad.

    In a lenient run the centroid and each sample lie elsewhere, or no check could tell them apart.
    """
    load = loader(instr, instr.operands[0], space)
    if instr.op is ops.INTERP_CENTROID and is_decorated(instr.operands[0], spv.Decoration.Centroid):
        return load

    def at_sample(machine: Machine, address: Lanes, *sample: Lanes) -> Lanes:
        if not machine.lenient:
            return load(machine, address).add_undef(undef_lanes(sample))
        turn = sample[0].data + 1.0 if sample else np.zeros((1, 1))
        offset = with_undef(np.concatenate([np.cos(turn), np.sin(turn)]) / 4, undef_lanes(sample))
        return at_offset(machine, address, offset)

    def at_offset(machine: Machine, address: Lanes, offset: Lanes) -> Lanes:
        value = load(machine, address)
        dx, dy = differences(machine, value, fine=True)
        moved = value.data + dx.data * offset.data[0] + dy.data * offset.data[1]
        return with_undef(moved.astype(value.data.dtype), dx.undef, undef_lanes([dy, offset]))

    return at_offset if instr.op is ops.INTERP_OFFSET else at_sample


def _pointer_difference(instr: Value, space: AddressSpace) -> Handler:
    stride, dtype = space.pointer_stride(instr.operands[0]), dtype_of(instr.type, space.layouts)
    return lambda machine, a, b: with_undef(
        ((a.indices() - b.indices()) // stride).astype(dtype), undef_lanes([a, b])
    )


FACTORIES: Final[MachineFactories] = {
    ops.LOAD: _load,
    ops.STORE: lambda instr, space: _storer(instr, instr.operands[0], space),
    ops.COPY: _copy,
    ops.ARRAY_LENGTH: _array_length,
    **dict.fromkeys([ops.MODF_STORE, ops.FREXP_STORE], _split_and_store),
    **dict.fromkeys([ops.INTERP_CENTROID, ops.INTERP_SAMPLE, ops.INTERP_OFFSET], _interpolate),
    spv.Op.PtrDiff: _pointer_difference,
}
