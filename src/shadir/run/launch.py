"""Packs the inputs of a dispatch into the arguments of a GPU kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count, takewhile

import numpy as np

from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.codegen.gpu import abi
from shadir.codegen.gpu.abi import KernelABI, KernelArgument
from shadir.errors import UnsupportedError
from shadir.run.inputs import HEAP_SET, Array, Inputs, Slot

# From some bytes, their slot unless they are a table, and whether they may be written, to their
# address on the device. That is a multiple of `BUFFER_ALIGNMENT`.
Placer = Callable[[Array, Slot | None, bool], int]


def pack_arguments(kernel: KernelABI, inputs: Inputs, place: Placer) -> bytes:
    """`place` is called once for each buffer, however many bindings share it."""
    slots = {argument: _slots(argument, inputs) for argument in kernel.arguments}
    written = {slot for argument in slots if argument.written for slot in slots[argument]}
    regions: dict[Slot, tuple[int, int]] = {}
    for slot in dict.fromkeys(slot for own in slots.values() for slot in own):
        buffer = inputs.buffers[slot]
        if len(buffer) > abi.MAX_BUFFER:
            raise UnsupportedError(f"a GPU kernel takes buffers of up to {abi.MAX_BUFFER:,} bytes")
        regions[slot] = place(buffer, slot, slot in written), len(buffer)
    packed = bytearray(kernel.size)
    for argument, own in slots.items():
        data = _contents(argument, [regions[slot] for slot in own], inputs, place)[: argument.size]
        packed[argument.offset : argument.offset + len(data)] = data
    return bytes(packed)


def _slots(argument: KernelArgument, inputs: Inputs) -> list[Slot]:
    """The buffers whose addresses or sizes an argument gives."""
    wanted: Iterable[Slot] = ()
    if argument.kind in (abi.HEAP_TABLE, abi.HEAP_COUNT):
        wanted = ((HEAP_SET, block, 0) for block in count())
    elif argument.kind != abi.VALUE and argument.set is not None and argument.binding is not None:
        elements = count() if argument.kind in (abi.TABLE, abi.COUNT) else [0]
        wanted = ((argument.set, argument.binding, element) for element in elements)
    bound = takewhile(inputs.buffers.__contains__, wanted)
    return [inputs.aliases.get(slot, slot) for slot in bound]


def _contents(
    argument: KernelArgument, regions: list[tuple[int, int]], inputs: Inputs, place: Placer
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
