"""All the memory of a run. A region is made when a pointer first leads to it."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Final

import numpy as np

from shadir.analysis.interface import MESH_MODELS
from shadir.analysis.ports import Port
from shadir.analysis.resources import PUSH_CONSTANTS, Resource
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.flags import PINNED
from shadir.ir.op import ATOMIC
from shadir.ir.types import ArrayType, PointerType
from shadir.ir.values import Constant, Value, Variable
from shadir.run.inputs import HEAP_SET, Array, Inputs, Slot
from shadir.run.interpreter import builtins
from shadir.run.interpreter.addresses import (
    FIRST_VARIABLE,
    OFFSET_MASK,
    OUT_OF_BOUNDS,
    REGION_SHIFT,
    AddressSpace,
)
from shadir.run.interpreter.forwarding import CacheLine, RegionCache
from shadir.run.interpreter.lanes import DType, Lanes, choose, dtype_of, recast, some, with_undef
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.options import Options
from shadir.run.interpreter.regions import Offset, Region
from shadir.run.interpreter.texels import SampledView, StorageView
from shadir.run.interpreter.tracing import Tracer
from shadir.run.layout import FlatLayout, host_dtype
from shadir.run.observations import MemoryName

Mode = spv.StorageClass
# A region, the offset in it, and the lanes that point there.
Target = tuple[Region, Offset, Array]

_FIRST_HEAP_BLOCK: Final = (HEAP_SET, 0, 0)
_WRAP_ALIGNMENT: Final = 16
_FIRST_ADDRESS: Final = FIRST_VARIABLE << REGION_SHIFT


def shared_by_group(mode: int, model: int) -> bool:
    if mode == Mode.Output:
        return model in MESH_MODELS or model == spv.ExecutionModel.TessellationControl
    return mode in (Mode.Workgroup, Mode.TaskPayloadWorkgroupEXT)


class MachineMemory:
    def __init__(self, space: AddressSpace, inputs: Inputs, options: Options) -> None:
        self.space, self.inputs, self.options = space, inputs, options
        # Each message, with the first instruction that gave it.
        self.faults: dict[str, Value] = {}
        self.has_lost_lanes = False
        self.hidden_races: set[MemoryName] = set()
        self.tracer = Tracer(space, prod(inputs.groups)) if options.traced else None
        self.buffers: dict[Slot, Region] = {}
        self.storage_images: dict[Slot, StorageView] = {}
        self.textures: dict[tuple[Slot, Resource], SampledView] = {}
        # The buffers into which a physical pointer was made, as a matrix's decoder gets one.
        self.exposed: set[int] = set()
        # What the lanes' own variables hold, by address, and what has been read of inputs.
        self.lines: dict[int | None, CacheLine] = {}
        self.inputs_read: dict[tuple[int | None, FlatLayout], Lanes] = {}
        self._regions: dict[int, Region] = {}
        self._caches: dict[int, RegionCache] = {}
        self._tables: dict[Value, Array] = {}
        self._program_variables: dict[Variable, Region] = {}
        self._workgroup_blocks: Region | None = None

    def start_batch(self) -> None:
        self.synchronise()
        for table in (self._regions, self._caches, self.lines, self.inputs_read):
            table.clear()
        self._workgroup_blocks = None

    def synchronise(self) -> None:
        if self.options.lenient:
            for region in self._regions.values():
                region.synchronise()

    def _watch(self, region: Region, name: MemoryName) -> None:
        region.name = name
        region.watch(partial(self.hidden_races.add, name) if self._overlooks(region) else None)

    def _overlooks(self, region: Region) -> bool:
        overlooks = self.options.overlooks_races
        return overlooks is not None and overlooks(region.name)

    def store_anywhere(self, region: Region, lanes: Array | None = None) -> None:
        """A store with an index that is undefined or out of range may land anywhere in a region."""
        if self._overlooks(region):
            self.hidden_races.add(region.name)
        else:
            region.undefine(lanes)

    def buffer(self, slot: Slot, label: str) -> Region:
        slot = self.inputs.aliases.get(slot, slot)
        region = self.buffers.get(slot)
        if region is None:
            region = self.buffers[slot] = Region.of_bytes(label, self.inputs.buffers[slot])
            # A pipeline's layout backs all the push constants that its code names.
            region.slot = None if slot[:2] == PUSH_CONSTANTS else slot
            if self.options.lenient:
                self._watch(region, slot)
        return region

    def storage_image(self, slot: Slot, resource: Resource) -> StorageView:
        image = self.storage_images.get(slot)
        if image is None:
            image = self.storage_images[slot] = StorageView(self.inputs.images[slot], resource)
            if self.options.lenient:
                self._watch(image.region, slot)
        return image

    def region(self, machine: Machine, number: int) -> Region | None:
        region = self._regions.get(number)
        if region is None and (region := self._make(machine, number)) is not None:
            self._regions[number] = region
        if number in self._caches:
            self._caches[number].flush()
        return region

    def cache(self, machine: Machine, address: int | None, size: int) -> RegionCache | None:
        """For an access to a lane's own variable, at an address that is uniform and in bounds."""
        if address is None:
            return None
        cache = self._caches.get(number := address >> REGION_SHIFT)
        if cache is None:
            region = self.region(machine, number)
            if region is None or not region.private:
                return None
            cache = self._caches[number] = RegionCache(region, self.lines, machine.all_lanes)
        return cache if 0 < size <= cache.region.size - (address & OFFSET_MASK) else None

    def of_variable(self, machine: Machine, variable: Variable) -> Region:
        region = self.region(machine, self.space.numbers[variable])
        assert region is not None
        return region

    def enter_scope(self, machine: Machine, variable: Variable) -> None:
        """Give the active lanes a fresh local variable."""
        region = self._regions.get(number := self.space.numbers[variable])
        if number in self._caches:
            self._caches[number].flush(dead=machine.mask)
        if region is not None and not (region.is_blank and variable.initializer is None):
            self._initialise(machine, variable, region, machine.mask)

    def _make(self, machine: Machine, number: int) -> Region | None:
        if (slot := (HEAP_SET, number - 1, 0)) in self.inputs.buffers and number < FIRST_VARIABLE:
            return self.buffer(slot, f"the memory at {number << REGION_SHIFT:#x}")
        found = self.space.find(number)
        if found is None:
            return None
        resource = self.space.resources.get(found[0])
        if found[0].mode == Mode.CrossWorkgroup:
            return self._program_variable(machine, found[0])
        if found[0] in self.space.tables:
            return self._table(found[0])
        if resource is None:
            return self._make_variable(machine, found[0])
        slot = (*resource.key, found[1])
        if resource.is_block:
            return self.buffer(slot, resource.label) if slot in self.inputs.buffers else None
        if resource.image is not None and slot in self.inputs.images:
            return self.storage_image(slot, resource).region
        return None

    def _program_variable(self, machine: Machine, variable: Variable) -> Region:
        """A variable of a kernel's program, of which one copy serves the whole run."""
        if variable not in self._program_variables:
            contents = np.zeros(self.space.layouts.of(variable.data_type).padded_size, np.uint8)
            region = self._program_variables[variable] = Region.of_bytes(_label(variable), contents)
            self._initialise(machine, variable, region, machine.lane == 0)
            if self.options.lenient:
                self._watch(region, "shared")
        return self._program_variables[variable]

    def _table(self, variable: Variable) -> Region:
        """All lanes share it, and all tables of one constant their memory."""
        contents = self.space.tables[variable]
        if contents not in self._tables:
            layout = self.space.layouts.of(variable.data_type)
            region = Region.of_bytes("", np.zeros(layout.padded_size, np.uint8))
            region.write(0, layout, self.space.constants.lanes(contents), np.ones(1, bool), None)
            self._tables[contents] = region.cells
        return Region(_label(variable), self._tables[contents], None)

    def _make_variable(self, machine: Machine, variable: Variable) -> Region:
        interface, layouts = self.space.interface, self.space.layouts
        size = layouts.of(variable.data_type).padded_size
        overlaid = variable in self.space.workgroup_blocks
        if overlaid:
            if self._workgroup_blocks is not None:
                return self._workgroup_blocks
            size = max(layouts.of(block.data_type).size for block in self.space.workgroup_blocks)
        shared = shared_by_group(variable.mode, interface.model)
        region = Region.blank(_label(variable), size, machine.group if shared else machine.lane)
        self._initialise(machine, variable, region, machine.all_lanes)
        if shared and self.options.lenient and not region.private:
            self._watch(region, "shared")
        if overlaid:
            self._workgroup_blocks = region
        return region

    def _initialise(
        self, machine: Machine, variable: Variable, region: Region, mask: Array
    ) -> None:
        initial, space = variable.initializer, self.space
        if isinstance(initial, Constant) and initial.is_null and not region.written:
            return
        if isinstance(initial, Variable):
            value = space.pointer_to(initial)
        elif initial is not None:
            value = space.constants.lanes(initial)
        elif ports := [p for p in space.interface.inputs.values() if p.variable is variable]:
            value = self._input(machine, variable, ports)
        else:
            region.undefine(None if mask is machine.all_lanes else mask)
            return
        region.write(0, space.layouts.of(variable.data_type), value, mask, None)

    def _input(self, machine: Machine, variable: Variable, ports: list[Port]) -> Lanes:
        type, layouts = variable.data_type, self.space.layouts
        data = np.zeros((layouts.count(type), machine.count), dtype_of(type, layouts))
        undef = np.ones(data.shape, bool)
        for port in ports:
            given, rows = self.inputs.stage.get(port.key), port.positions
            if given is not None:
                values = _columns(port, given, machine)
                rows = rows[: len(values)]
            elif port.builtin is not None:
                default = builtins.DEFAULTS.get(port.builtin)
                values = np.asarray(default(machine) if default else 0)
            elif self.options.lenient:
                continue
            else:
                raise UsageError(f"nothing is given for the input '{port.name}' ({port.key})")
            data[rows] = recast(np.atleast_2d(values.astype(host_dtype(port.scalar))), data.dtype)
            undef[rows] = np.ma.getmask(values)
        return with_undef(data, undef)

    def load(
        self, machine: Machine, at: Value, pointer: Lanes, layout: FlatLayout, dtype: DType
    ) -> Lanes:
        readers = None if at.op.traits & ATOMIC or at.flags & PINNED else machine.lane
        targets = self.resolve(machine, at, pointer, layout.size, machine.mask)
        if len(targets) == 1 and targets[0][2] is machine.mask:
            value = targets[0][0].read(targets[0][1], layout, dtype, readers)
        else:
            shape = len(layout.offsets), 1
            undef = None if self.options.robust else np.ones(shape, bool)
            value = Lanes(np.zeros(shape, dtype), undef)
            for region, offset, lanes in targets:
                value = choose(lanes, region.read(offset, layout, dtype, readers), value)
        if self.options.overlooks_races and readers is not None:
            for region, offset, lanes in targets:
                region.note_readers(offset, layout, lanes)
        return value

    def store(
        self, machine: Machine, at: Value, pointer: Lanes, layout: FlatLayout, value: Lanes
    ) -> None:
        targets = self.resolve(machine, at, pointer, layout.size, machine.mask, writes=True)
        for region, offset, lanes in targets:
            if region.owner is None and machine.has_helpers:
                machine.has_no_outputs |= lanes & machine.helper
                lanes = lanes & ~machine.helper
            machine.progressed |= not region.private
            region.write(offset, layout, value, lanes, machine.lane)

    def resolve(
        self,
        machine: Machine,
        at: Value,
        pointer: Lanes,
        size: int,
        mask: Array,
        writes: bool = False,
    ) -> list[Target]:
        """Where the lanes of a mask point. Those that point nowhere fault and are left out."""
        targets = self._targets(machine, at, pointer, size, mask, writes)
        if self.tracer is not None:
            for region, offset, lanes in targets:
                if region.slot is not None:
                    for row in list(np.asarray(offset)) if len(pointer.data) > 1 else [offset]:
                        self.tracer.touch(region.slot, region.size, row, size, lanes)
        return targets

    def region_of_all(self, pointers: Lanes, size: int) -> tuple[Region, Array] | None:
        """The region and the offsets, if even the lanes that are not active point into one.

        Then, and only then, a load or a store of a scalar may be given several rows of pointers.
        """
        if pointers.undef is not None or (start := pointers.data.item(0)) < _FIRST_ADDRESS:
            return None
        region = self._regions.get(number := start >> REGION_SHIFT)
        if region is None or number in self._caches or region.size < size:
            return None
        offsets = pointers.data - (start & ~OFFSET_MASK)
        return None if some(offsets > region.size - size) else (region, offsets.view(np.int64))

    def _targets(
        self, machine: Machine, at: Value, pointer: Lanes, size: int, mask: Array, writes: bool
    ) -> list[Target]:
        if pointer.undef is None and pointer.data.size == 1:
            address = pointer.data.item()
            region = self.region(machine, address >> REGION_SHIFT)
            if region is not None and (address & OFFSET_MASK) + size <= region.size:
                return [(region, address & OFFSET_MASK, mask)]
        pointer = pointer.spread(machine.count)
        if (found := self.region_of_all(pointer, size)) is not None:
            return [(found[0], found[1][0] if len(pointer.data) == 1 else found[1], mask)]
        if pointer.undef is not None and some(bad := pointer.undef[0] & mask):
            self._refuse(machine, at, pointer.data[0], bad, writes)
            mask = mask & ~bad
        targets = []
        offsets = (pointer.data[0] & OFFSET_MASK).view(np.int64)
        for number, lanes in split(pointer.data[0] >> REGION_SHIFT, mask):
            target = self._within(machine, at, number, offsets, size, lanes)
            if writes and (target is None or target[2] is not lanes):
                self._stray(machine, number, lanes if target is None else lanes & ~target[2])
            if target is not None:
                targets.append(target)
        return targets

    def _within(
        self, machine: Machine, at: Value, number: int, offsets: Array, size: int, lanes: Array
    ) -> Target | None:
        physical = any(_is_physical(operand) for operand in at.operands[:2])
        physical = physical and number not in self.exposed
        if physical and self.options.lenient and _FIRST_HEAP_BLOCK in self.inputs.buffers:
            if (HEAP_SET, number - 1, 0) not in self.inputs.buffers:
                number = 1
            room = len(self.inputs.buffers[HEAP_SET, number - 1, 0]) & -_WRAP_ALIGNMENT
            offsets = offsets % max(room, 1)
        region = self.region(machine, number)
        if region is None:
            machine.fault(at, lanes, f"access to {self.name_missing(number)}")
            return None
        outside = offsets > region.size - size
        if some(outside):
            if some(bad := outside & lanes):
                start = offsets[np.argmax(bad)]
                span = "" if machine.lenient else f" (bytes {start} to {start + size - 1})"
                what = f"out-of-bounds access{span} to {region.label}, of {region.size} bytes"
                if physical or region.owner is not None or not self.options.robust:
                    machine.fault(at, bad, what)
                lanes = lanes & ~bad
            offsets = np.where(outside, 0, offsets)
        return (region, offsets, lanes) if some(lanes) else None

    def _stray(self, machine: Machine, number: int, lanes: Array) -> None:
        region = self.region(machine, number)
        if region is None or not region.private:
            machine.seen.strayed |= lanes & ~machine.helper

    def name_missing(self, number: int) -> str:
        found = self.space.find(number)
        resource = None if found is None else self.space.resources.get(found[0])
        if found is None or resource is None:
            return "an address at which there is no memory"
        element = f"element {found[1]} of " if resource.shape else ""
        return f"{element}{resource.label}, which is not bound"

    def _refuse(
        self, machine: Machine, at: Value, addresses: Array, bad: Array, writes: bool
    ) -> None:
        numbers = (addresses & OUT_OF_BOUNDS - 1) >> REGION_SHIFT
        for number, lanes in split(numbers, bad):
            region = self.region(machine, number)
            label = "memory" if region is None else region.label
            outside = addresses[np.argmax(lanes)] & OUT_OF_BOUNDS
            kind = "an out-of-bounds" if outside else "an undefined"
            machine.fault(at, lanes, f"access to {label} with {kind} index")
            if writes:
                self._stray(machine, number, lanes)
            if writes and region is not None and (region.private or some(lanes & ~machine.helper)):
                self.store_anywhere(region, lanes)


def split(keys: Array, mask: Array) -> list[tuple[int, Array]]:
    """Each key that the lanes of a mask have, with those lanes."""
    present = keys[mask]
    if not len(present):
        return []
    if not some(present != present[0]):
        return [(int(present[0]), mask)]
    return [(key, mask & (keys == key)) for key in sorted(set(present.tolist()))]


def _label(variable: Variable) -> str:
    return f"'{variable.name}'" if variable.name else "a variable"


def _is_physical(value: Value) -> bool:
    return isinstance(value.type, PointerType) and value.type.mode == Mode.PhysicalStorageBuffer


def _columns(port: Port, given: Array, machine: Machine) -> Array:
    """The host's rows for an input, as a column for each lane.

    An array need not have its declared length, which for a patch is only the most it may hold.
    """
    rows, shape = given[machine.items.start : machine.items.stop], port.shape
    if isinstance(port.variable.data_type, ArrayType) and rows.ndim > 1:
        rows = rows[:, : shape[0]]
        shape = rows.shape[1], *shape[1:]
    if rows.shape != (len(machine.items), *shape):
        wanted = (machine.items.stop, *port.shape)
        raise UsageError(
            f"the input '{port.name}' ({port.key}) has shape {given.shape}, not {wanted}"
        )
    return rows.reshape(len(rows), -1).T.repeat(machine.group_size, 1)
