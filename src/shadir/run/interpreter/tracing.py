"""Records the `Trace` of a run."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Final

import numpy as np

from shadir.grammar import spv
from shadir.run.inputs import Array, Slot
from shadir.run.interpreter.addresses import OFFSET_MASK, AddressSpace
from shadir.run.interpreter.lanes import Lanes, some
from shadir.run.interpreter.regions import Offset
from shadir.run.layout import FlatLayout
from shadir.run.ordering import Ordering, Visibility, ordering
from shadir.run.trace import CoherentAccess, Fence, Footprint, MemoryLocation, Trace

if TYPE_CHECKING:
    from shadir.run.interpreter.machine import Machine

# Each coherent access keeps an address for each lane.
_MAX_ADDRESSES: Final = 1 << 22


class Tracer:
    machine: Machine

    def __init__(self, space: AddressSpace, items: int) -> None:
        self.space = space
        self._count = items * prod(space.interface.local_size)
        self.trace = Trace(self._count)
        self._batch = slice(0, 0)
        self._addresses = 0

    def start_batch(self, machine: Machine) -> None:
        self.machine = machine
        self._batch = slice(self._batch.stop, self._batch.stop + machine.count)

    def _among_all(self, lanes: Array) -> Array:
        if len(lanes) == self._count:
            return lanes
        padded = np.zeros(self._count, bool)
        padded[self._batch] = lanes
        return padded

    def doubt(self, lanes: Array) -> None:
        self.trace.doubtful[self._batch] |= lanes

    def misbehave(self, what: str, lanes: Array) -> None:
        """Note undefined behaviour."""
        if some(lanes):
            self.doubt(lanes)
            found = self.trace.undefined_behaviour
            found[what] = found.get(what, False) | self._among_all(lanes)

    def touch(self, slot: Slot, length: int, offset: Offset, size: int, lanes: Array) -> None:
        """Note an access to a buffer that has `length` bytes."""
        footprint = self.trace.footprints.get(slot)
        if footprint is None:
            footprint = Footprint(length, np.zeros(self._count, np.int64))
            self.trace.footprints[slot] = footprint
        reach = footprint.reach[self._batch]
        np.maximum(reach, offset + size, out=reach, where=lanes)
        if size not in footprint.starts:
            footprint.starts[size] = np.zeros(length + 1, bool)
        footprint.starts[size][offset if isinstance(offset, int) else offset[lanes]] = True

    def ordering(
        self, execution: Lanes | None, memory: Lanes, semantics: Lanes, mode: int | None = None
    ) -> Ordering:
        """From operands, which need not be constant in a kernel."""
        first = self.machine.mask.argmax()
        shader = self.space.interface.entry.function.shader

        def number(operand: Lanes) -> int:
            return int(operand.data[0, first % operand.data.shape[1]])

        waits = spv.Scope.Invocation if execution is None else number(execution)
        return ordering(shader, waits, number(memory), number(semantics), mode)

    def fence(self, kind: str, *orderings: Ordering, memory: str | None = None) -> None:
        fence = Fence(kind, orderings, memory)
        self.trace.events.append((fence, self._among_all(self.machine.acting)))

    def store(self, visibility: Visibility, mode: int, address: Lanes, layout: FlatLayout) -> None:
        self._access(True, visibility, mode, address, layout)

    def load(
        self, visibility: Visibility, mode: int, address: Lanes, layout: FlatLayout, value: Lanes
    ) -> Lanes:
        """Note a coherent load, and give the value that stands."""
        number, doubted = len(self.trace.events), self.machine.memory.options.undefined_load
        self._access(False, visibility, mode, address, layout)
        if doubted is None or doubted[0] != number:
            return value
        undef = np.zeros((len(value.data), self.machine.count), bool)
        undef[doubted[2], doubted[1] - self._batch.start] = True
        return value.add_undef(undef)

    def _access(
        self, writes: bool, visibility: Visibility, mode: int, address: Lanes, layout: FlatLayout
    ) -> None:
        self._addresses += self.machine.count
        if self._addresses > _MAX_ADDRESSES:
            self.trace.has_all_accesses = False
            return
        space, start, addresses = self.space, self._batch.start, address.data[0]

        def locate(invocation: int) -> list[MemoryLocation]:
            pointer = int(addresses[(invocation - start) % len(addresses)])
            is_physical = mode == spv.StorageClass.PhysicalStorageBuffer
            offset = pointer if is_physical else pointer & OFFSET_MASK
            place = space.slot(pointer) or mode
            return [MemoryLocation(place, offset + each) for each in layout.offsets.tolist()]

        access = CoherentAccess(writes, visibility, locate, (writes, visibility, layout.size))
        self.trace.events.append((access, self._among_all(self.machine.acting)))
