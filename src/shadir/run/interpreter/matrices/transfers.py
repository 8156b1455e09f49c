"""Handlers that load and store cooperative matrices. Each lane moves the elements that it holds."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

import numpy as np

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir.derefs import pointer_type
from shadir.ir.opaque import component_of, is_declared_by
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter import tensors
from shadir.run.interpreter.addresses import REGION_SHIFT, AddressSpace, displaced
from shadir.run.interpreter.lanes import (
    Handler,
    Lanes,
    choose,
    dtype_of,
    some,
    stack,
    undef_lanes,
    with_undef,
)
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.interpreter.matrices.ownership import Ownership

# `CooperativeMatrixLayout`.
_ROW_MAJOR, _COLUMN_MAJOR = range(2)


class _Transfer:
    """A load or a store. Its pointer may be to narrower numbers, so elements may be unaligned."""

    def __init__(self, instr: Value, space: AddressSpace) -> None:
        self.instr, self.space = instr, space
        self.stores = instr.type is VOID
        type = instr.operands[1].type if self.stores else instr.type
        self.shape, self.component = space.constants.matrix(type), component_of(type)
        self.dtype = dtype_of(type, space.layouts)
        self.element = replace(space.layouts.of(self.component), may_be_unaligned=True)

    def _moves_at_once(self, machine: Machine, addresses: Lanes, wanted: Array) -> bool:
        found = machine.memory.region_of_all(addresses, self.element.size)
        return found is not None and not some(~wanted)

    def read(self, machine: Machine, addresses: Lanes, wanted: Array) -> Lanes:
        """Both have a row for each component."""
        memory, components = machine.memory, []
        if self._moves_at_once(machine, addresses, wanted):
            return memory.load(machine, self.instr, addresses, self.element, self.dtype)
        for k, lanes in enumerate(wanted & machine.mask):
            with machine.only(lanes):
                address = addresses.rows(slice(k, k + 1))
                components.append(
                    memory.load(machine, self.instr, address, self.element, self.dtype)
                )
        return stack(components).add_undef(~wanted)

    def write(self, machine: Machine, addresses: Lanes, wanted: Array, matrix: Lanes) -> None:
        if self._moves_at_once(machine, addresses, wanted):
            machine.memory.store(machine, self.instr, addresses, self.element, matrix)
            return
        for k, lanes in enumerate(wanted & machine.mask):
            with machine.only(lanes):
                address, value = (each.rows(slice(k, k + 1)) for each in (addresses, matrix))
                machine.memory.store(machine, self.instr, address, self.element, value)


def _strided(instr: Value, space: AddressSpace) -> Handler:
    transfer = _Transfer(instr, space)
    order, *rest = instr.operands[1 + transfer.stores :]
    majorness = space.constants.integer(order)
    if majorness not in (_ROW_MAJOR, _COLUMN_MAJOR) or not rest:
        raise UnsupportedError("a vendor's layout of a cooperative matrix")
    unit = space.layouts.of(pointer_type(instr.operands[0]).pointee).size

    def place(machine: Machine, pointer: Lanes, stride: Lanes) -> tuple[Lanes, Array]:
        held = Ownership(machine, transfer.shape)
        row, column, exists = held.elements()
        major, minor = (row, column) if majorness == _ROW_MAJOR else (column, row)
        offsets = major * (stride.indices() * unit) + minor * transfer.element.size
        unknown = held.failing(instr, [pointer, stride])
        return displaced(pointer.add_undef(stride.undef, unknown), offsets), exists

    def load(
        machine: Machine, pointer: Lanes, order: Lanes, stride: Lanes, *scopes: Lanes
    ) -> Lanes:
        return transfer.read(machine, *place(machine, pointer, stride))

    def store(machine: Machine, pointer: Lanes, matrix: Lanes, order: Lanes, *rest: Lanes) -> None:
        overlaps = (rest[0].data[0] == 0) & machine.mask
        machine.fault(instr, overlaps, "a cooperative matrix is stored with a stride of 0")
        transfer.write(machine, *place(machine, pointer, rest[0]), matrix.add_undef(overlaps))

    return store if transfer.stores else load


class _TensorTransfer(_Transfer):
    """Its operands are a pointer, a matrix, a layout, and then any scopes, view and decoders."""

    def __init__(self, instr: Value, space: AddressSpace) -> None:
        super().__init__(instr, space)
        layout, operands = instr.operands[2].type, instr.operands
        self._dimensions = space.constants.dimensions(layout)
        self._clamp = space.constants.parameters(layout)[1]
        views = [
            n for n, v in enumerate(operands) if is_declared_by(v.type, spv.Op.TypeTensorViewNV)
        ]
        self._view = views[0] if views else None
        for view in views:
            dimensions, has_extents, *_ = space.constants.parameters(operands[view].type)
            if not has_extents and dimensions != self._dimensions:
                raise UnsupportedError("a tensor view whose dimensions are not its layout's")
        self._decoders = [each for each in operands if isinstance(each, Function)]

    def __call__(self, machine: Machine, *operands: Lanes) -> Lanes | None:
        pointer, matrix, layout = operands[:3]
        held = Ownership(machine, self.shape)
        row, column, exists = held.elements()
        index, clipped, invalid = row * self.shape.columns + column, ~exists, np.zeros((1, 1), bool)
        uniform = [pointer, layout]
        if self._view is not None:
            uniform.append(view := operands[self._view])
            parameters = self.space.constants.parameters(self.instr.operands[self._view].type)
            given = view.data, parameters, layout.data, row, column, self.shape.columns
            index, clipped, invalid = tensors.through_view(*given)
        places = tensors.locate(layout.data, self._dimensions, self._clamp, index)
        wanted = exists & ~clipped
        invalid = (invalid | places.invalid) & wanted
        machine.fault(
            self.instr, invalid.any(0) & machine.mask, "an element lies outside its tensor"
        )
        unknown = held.failing(self.instr, uniform)
        pointer = pointer.add_undef(undef_lanes(uniform), unknown, invalid)
        skipped = places.outside & ~invalid & (self.stores or self._clamp == tensors.CONSTANT)
        addresses = displaced(pointer, places.index * self.element.size)
        if self.stores:
            self.write(machine, addresses, wanted & ~skipped, matrix)
            return None
        if self._decoders:
            loaded = self._decode(machine, pointer, layout, places, wanted & ~skipped)
        else:
            loaded = self.read(machine, addresses, wanted & ~skipped)
        loaded = choose(skipped, layout.rows(slice(-1, None)).recast(self.dtype), loaded)
        return choose(wanted, loaded, matrix).add_undef(undef_lanes(uniform), unknown)

    def _decode(
        self,
        machine: Machine,
        pointer: Lanes,
        layout: Lanes,
        places: tensors.TensorPlaces,
        wanted: Array,
    ) -> Lanes:
        """A device may call either of two decoders, so they take turns and both are exercised."""
        machine.memory.exposed.update((pointer.data[0] >> REGION_SHIFT).tolist())
        block_size = tensors.innermost_block_size(layout.data, self._dimensions)
        pointer, components = pointer.spread(machine.count), []
        for k, lanes in enumerate(wanted & machine.mask):
            decoder = self._decoders[k % len(self._decoders)]
            if some((block_size % self.space.layouts.count(decoder.type) != 0) & lanes):
                decoder = self._decoders[0]
            base = pointer if len(pointer.data) == 1 else pointer.rows(slice(k, k + 1))
            stride = self.space.layouts.of(pointer_type(decoder.params[0]).pointee).padded_size
            in_block = places.in_block[:, k].copy()
            part = in_block[-1] % self.space.layouts.count(decoder.type)
            in_block[-1] -= part
            address = displaced(base, places.index[k : k + 1] * stride)
            arguments = [address, Lanes(places.block[:, k]), Lanes(in_block)]
            result = machine.call(decoder, arguments, lanes).spread(machine.count)
            picked = part[None], machine.lane
            components.append(with_undef(result.data[picked], result.undefined[picked]))
        return stack(components).add_undef(pointer.undef)


FACTORIES: Final[MachineFactories] = {
    **dict.fromkeys([spv.Op.CooperativeMatrixLoadKHR, spv.Op.CooperativeMatrixStoreKHR], _strided),
    spv.Op.CooperativeMatrixLoadTensorNV: _TensorTransfer,
    spv.Op.CooperativeMatrixStoreTensorNV: _TensorTransfer,
}
