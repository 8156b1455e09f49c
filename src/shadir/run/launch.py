"""Packs the inputs of a dispatch into the arguments of a GPU kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count, takewhile

import numpy as np

from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.codegen.gpu import abi
from shadir.codegen.gpu.abi import KernelABI, KernelArgument
from shadir.errors import UnsupportedError
from shadir.run.blocks import ADDRESS_BYTES
from shadir.run.inputs import HEAP_SET, Array, Inputs, Slot, heap_address

# From some bytes, their slot unless they are a table, and whether they may be written, to their
# address on the device. Outside the heap, that is a multiple of `BUFFER_ALIGNMENT`.
Placer = Callable[[Array, Slot | None, bool], int]
# An address and a size.
AddressRange = tuple[int, int]


def pack_arguments(
    kernel: KernelABI, inputs: Inputs, place: Placer, heap: Sequence[AddressRange] = ()
) -> bytes:
    """`place` is called once for each buffer, however many bindings share it.

    `heap` is what physical pointers may reach besides the buffers of the heap.
    """
    slots = {argument: _slots(argument, inputs) for argument in kernel.arguments}
    written = {slot for argument in slots if argument.written for slot in slots[argument]}
    blocks = _bound(((HEAP_SET, block, 0) for block in count()), inputs)
    if blocks and not inputs.pointers:
        raise UnsupportedError("these inputs hold addresses that only the interpreter can follow")
    if not kernel.checked:  # It has no table to say so.
        written.update(blocks)
    bound = [slot for each in slots if each.kind not in abi.HEAP_KINDS for slot in slots[each]]
    if any(len(inputs.buffers[slot]) > abi.MAX_BUFFER for slot in bound):
        raise UnsupportedError(f"a GPU kernel takes buffers of up to {abi.MAX_BUFFER:,} bytes")
    ranges: dict[Slot, AddressRange] = {}

    def place_all(wanted: list[Slot]) -> None:
        for slot in wanted:
            if slot not in ranges:
                buffer = inputs.buffers[slot]
                ranges[slot] = place(buffer, slot, slot in written), len(buffer)

    place_all(blocks)
    inputs = _with_addresses(inputs, [ranges[slot][0] for slot in blocks])
    place_all(bound)
    packed = bytearray(kernel.size)
    for argument, own in slots.items():
        listed = [ranges[slot] for slot in own]
        if argument.kind in abi.HEAP_KINDS:
            listed = _merged([*listed, *heap])
        data = _contents(argument, listed, inputs, place)[: argument.size]
        packed[argument.offset : argument.offset + len(data)] = data
    return bytes(packed)


def _with_addresses(inputs: Inputs, starts: list[int]) -> Inputs:
    """A copy in which each pointer is the device address of its block of the heap."""
    addresses = {heap_address(block): start for block, start in enumerate(starts)}
    changed = {slot: inputs.buffers[slot].copy() for slot in dict(inputs.pointers)}
    for slot, offset in inputs.pointers:
        pointer = changed[slot][offset : offset + ADDRESS_BYTES].view(np.uint64)
        pointer[0] = addresses[int(pointer[0])]
    return replace(inputs, buffers=inputs.buffers | changed)


def _merged(ranges: list[AddressRange]) -> list[AddressRange]:
    """Sorted and without overlaps, as the kernel's search needs them."""
    merged: list[AddressRange] = []
    for start, size in sorted(ranges):
        if merged and start < sum(merged[-1]):
            first, length = merged.pop()
            start, size = first, max(length, start + size - first)
        merged.append((start, size))
    return merged


def _bound(wanted: Iterable[Slot], inputs: Inputs) -> list[Slot]:
    """Up to the first that is missing, each as the slot that owns its memory."""
    bound = takewhile(inputs.buffers.__contains__, wanted)
    return [inputs.aliases.get(slot, slot) for slot in bound]


def _slots(argument: KernelArgument, inputs: Inputs) -> list[Slot]:
    """The buffers whose addresses or sizes an argument gives."""
    wanted: Iterable[Slot] = ()
    if argument.kind in abi.HEAP_KINDS:
        wanted = ((HEAP_SET, block, 0) for block in count())
    elif argument.kind != abi.VALUE and argument.set is not None and argument.binding is not None:
        elements = count() if argument.kind in (abi.TABLE, abi.COUNT) else [0]
        wanted = ((argument.set, argument.binding, element) for element in elements)
    return _bound(wanted, inputs)


def _contents(
    argument: KernelArgument, regions: list[AddressRange], inputs: Inputs, place: Placer
) -> bytes:
    """What it leaves out is zero."""
    match argument.kind:
        case abi.ADDRESS:
            return _numbers([address for address, _ in regions], np.uint64)
        case abi.SIZE:
            return _numbers([size for _, size in regions], np.uint64)
        case abi.TABLE | abi.HEAP_TABLE:
            table = np.array(regions, np.uint64).ravel().view(np.uint8)
            return _numbers(place(table, None, False), np.uint64)
        case abi.COUNT | abi.HEAP_COUNT:
            return _numbers(len(regions), np.uint64)
        case abi.GROUPS:
            return _numbers(inputs.groups, np.uint32)
        case abi.GLOBAL_OFFSET:
            return _numbers(inputs.stage.get("GlobalOffset", 0), np.uint64)
        case abi.DIMENSIONS:
            return _numbers(inputs.stage.get("WorkDim", 3), np.uint32)
    key = PUSH_CONSTANTS if argument.kind == abi.PUSH else (argument.set, argument.binding)
    found = (each for slot, each in inputs.buffers.items() if slot == (*key, 0))
    return _numbers(next(found, []), np.uint8)


def _numbers(numbers: object, dtype: type[np.generic]) -> bytes:
    return np.asarray(numbers, dtype).tobytes()
