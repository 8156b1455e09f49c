"""Compiles a compute shader once, and runs it in place on the buffers of each call."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Final, TypeVar

import numpy as np

from shadir.analysis.interface import Interface
from shadir.codegen.cpu import storage
from shadir.codegen.cpu.storage import LINE, MAX_REGION
from shadir.codegen.cpu.target import CpuTarget
from shadir.codegen.cpu.worker import NAME, Worker, compile_worker
from shadir.codegen.llvm.initializers import Initializer
from shadir.driver import faults_as_errors
from shadir.errors import UnsupportedError
from shadir.ir.layouts import round_up
from shadir.passes.backend.entry_point import cannot_run
from shadir.passes.backend.grid import MAX_ROW
from shadir.passes.backend.native import Host
from shadir.passes.backend.pointers import REGION_SHIFT
from shadir.run.inputs import HEAP_SET, Array, Inputs, Slot
from shadir.run.native.jit import JitFunction
from shadir.run.native.workers import run_all, run_with_help
from shadir.run.observations import TIMED_OUT, Fault, Observations, ObservedBuffer
from shadir.run.preconditions import check_sizes, unbindable

MAX_WORKSPACE: Final = 1 << 30
MAX_ITEMS: Final = (1 << 32) - 1
# Each thread takes work about this many times, so that all end together.
_TURNS: Final = 32
_LONGEST_PIECE: Final = 4096
# So many instructions, of all invocations, take less time than waking other threads does.
_BRIEF: Final = 1 << 22
# So many end soon enough that the caller's thread need not stay free for an interrupt.
_SHORT: Final = 1 << 30
_LONGEST_TALLY: Final = 1 << 18
_SIGNATURE: Final = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_NOTHING: Final = np.zeros(0, bool)

E = TypeVar("E")


@dataclass(frozen=True)
class NativeSettings:
    target: CpuTarget
    threads: int
    host: Host
    timeout: float | None = None

    def builder(
        self, engine: Callable[[Interface, NativeSettings], E]
    ) -> Callable[[Interface, Host], E]:
        """What makes such an engine with these settings, but for another host."""
        return lambda interface, host: engine(interface, replace(self, host=host))


class NativeEngine:
    """The shader must not change. Code for a kernel's global offset is made when one is given."""

    def __init__(self, interface: Interface, settings: NativeSettings) -> None:
        check_sizes(interface, settings.host.subgroup_size)
        if interface.entry.function.params:
            raise UnsupportedError(unbindable(interface))
        self._entry, self._settings = interface.entry, settings
        self._compiled: dict[bool, tuple[Worker, JitFunction]] = {}
        self._compile(False)

    def _compile(self, with_offset: bool) -> tuple[Worker, JitFunction]:
        if with_offset not in self._compiled:
            settings = self._settings
            host, target = replace(settings.host, global_offset=with_offset), settings.target
            with faults_as_errors():
                worker = compile_worker(self._entry, host, target, settings.threads > 1)
                if worker.workspace_size > MAX_WORKSPACE:
                    raise cannot_run(f"workgroups that need more than {MAX_WORKSPACE:,} bytes")
                self._compiled[with_offset] = worker, JitFunction(worker.text, target, NAME)
        return self._compiled[with_offset]

    def run(self, inputs: Inputs) -> Observations:
        """Buffers change in place. What is observed of one is its own array, if that could be."""
        if not prod(inputs.groups):
            return Observations()
        given = inputs.stage.get("GlobalOffset")
        offset = [] if given is None else [*map(int, given.flat[:3])]
        worker, compiled = self._compile(any(offset))
        length = worker.longest_path * prod(inputs.groups) * worker.grid.invocations
        dispatch = _Dispatch(worker, inputs, 1 if length <= _BRIEF else self._settings.threads)
        for axis, start in enumerate(offset):
            dispatch.launch[storage.OFFSET + axis] = start
        job = partial(dispatch.work, compiled)
        if length <= _SHORT:
            run_with_help(job, dispatch.threads - 1, dispatch.stop)
        elif not run_all([job] * dispatch.threads, dispatch.stop, self._settings.timeout):
            raise Fault(TIMED_OUT)
        written = dispatch.written.items()
        return Observations(
            {slot: ObservedBuffer(each, _NOTHING, _NOTHING) for slot, each in written}
        )


def aligned_zeros(size: int) -> Array:
    spare = np.zeros(size + LINE, np.uint8)
    return spare[-spare.ctypes.data % LINE :][:size]


def _entry(region: Array | slice) -> tuple[int, int]:
    """Its address and its size. Of a slice, the address counts from the start of the workspace."""
    if isinstance(region, slice):
        return region.start, region.stop - region.start
    return region.ctypes.data, len(region)


class _Dispatch:
    """Holds all the memory that the code is told of, for as long as a thread may be in it."""

    def __init__(self, worker: Worker, inputs: Inputs, threads: int) -> None:
        self._worker, self._inputs = worker, inputs
        self.written: dict[Slot, Array] = {}
        allocations = worker.storage.allocations.values()
        fields = storage.VARIABLES + storage.FIELDS_EACH * len(allocations)
        self.launch = array("Q", bytes(8 * fields))
        self._divide(threads)
        keys = {allocation.key for allocation in allocations if allocation.written}
        for slot in inputs.buffers:
            if worker.storage.writes_anywhere or slot[:2] in keys:
                self._make_writable(inputs.aliases.get(slot, slot))
        # A region is an array, or a slice of each thread's workspace.
        self._regions: list[Array | slice] = [_NOTHING, *self._buffers((HEAP_SET, None))]
        self._table = array("Q", [word for each in self._regions for word in _entry(each)])
        for allocation in allocations:
            own, number = self._regions_of(allocation), len(self._regions)
            self._regions += own
            for each in own:
                self._table.extend(_entry(each))
            at = allocation.field(storage.FIRST_REGION)
            self.launch[at], self.launch[at + storage.REGION_COUNT] = number, len(own)
            self.launch[at + storage.START] = self._table[2 * number]
            self.launch[at + storage.SIZE] = self._table[2 * number + 1]
        self.launch[storage.REGIONS] = len(self._regions)
        for allocation in allocations:
            if allocation.initializer is not None:
                self._initialize(allocation, allocation.initializer)
        tallies = [self._first_region(each) for each in allocations if each.is_tally]
        # The numbers of the regions of which each thread gets a copy.
        self._tallies = [*filter(self._is_worth_copies, tallies)]

    def _is_worth_copies(self, number: int) -> bool:
        """Threads would contend for a short tally. Under another name it might be read, though."""
        tally, others = self._regions[number], self._regions[:number] + self._regions[number + 1 :]
        if self.threads == 1 or isinstance(tally, slice) or not 0 < len(tally) <= _LONGEST_TALLY:
            return False
        arrays = [each for each in others if not isinstance(each, slice)]
        return not any(np.may_share_memory(tally, each) for each in arrays)

    def _divide(self, threads: int) -> None:
        grid, (x, y, z), launch = self._worker.grid, self._inputs.groups, self.launch
        pieces, rows = x, y * z
        if grid.fused:
            row, rows = x * grid.size[0], rows * grid.size[1] * grid.size[2]
            if row > MAX_ROW:
                raise UnsupportedError(
                    f"the native engine runs at most {MAX_ROW:,} invocations along x"
                )
            length = round_up(min(row * rows // (threads * _TURNS) + 1, _LONGEST_PIECE), grid.lanes)
            launch[storage.PIECE_LENGTH], pieces = length, -(-row // length)
        items = pieces * rows
        if items > MAX_ITEMS:
            raise UnsupportedError(
                f"the native engine runs at most {MAX_ITEMS:,} rows or workgroups"
            )
        self.threads = min(threads, items)
        launch[storage.PIECES], launch[storage.ITEMS] = pieces, items
        launch[storage.ITEMS_AT_ONCE] = max(items // (threads * _TURNS), 1)
        launch[storage.GROUPS : storage.GROUPS + 3] = array("Q", (x, y, z))
        launch[storage.DIMENSIONS] = self._inputs.stage.get("WorkDim", [3])[0]

    def _make_writable(self, slot: Slot) -> None:
        given, alignment = self._inputs.buffers[slot], self._worker.storage.widest_atomic
        if slot not in self.written:
            is_fit = given.flags.writeable and (alignment == 1 or not given.ctypes.data % alignment)
            self.written[slot] = given if is_fit else given.copy()

    def _buffers(self, key: tuple[int, int | None]) -> list[Array]:
        """The elements of a binding or, for no binding, the blocks of a set."""
        inputs, found = self._inputs, list[Array]()
        while True:
            slot = (key[0], len(found), 0) if key[1] is None else (key[0], key[1], len(found))
            if slot not in inputs.buffers:
                return found
            slot = inputs.aliases.get(slot, slot)
            found.append(self.written.get(slot, inputs.buffers[slot]))
            if len(found[-1]) > MAX_REGION:
                raise UnsupportedError(
                    f"the native engine takes buffers of at most {MAX_REGION:,} bytes"
                )

    def _regions_of(self, allocation: storage.Allocation) -> list[Array | slice]:
        if allocation.key is not None:
            first, *others = self._buffers(allocation.key) or [_NOTHING]
            lacking = allocation.padded_size - len(first)
            return [np.pad(first, (0, lacking)) if lacking > 0 else first, *others]
        if allocation.start is not None:
            return [slice(allocation.start, allocation.start + allocation.size)]
        return [aligned_zeros(allocation.size)]

    def _initialize(self, allocation: storage.Allocation, initializer: Initializer) -> None:
        data = self._regions[self._first_region(allocation)]
        assert not isinstance(data, slice)
        data[: len(initializer.contents)] = np.frombuffer(initializer.contents, np.uint8)
        for at, variable, offset in initializer.pointers:
            region = self._first_region(self._worker.storage.allocations[variable])
            data[at : at + 8].view(np.int64)[0] = (region << REGION_SHIFT) + offset

    def _first_region(self, allocation: storage.Allocation) -> int:
        return self.launch[allocation.field(storage.FIRST_REGION)]

    def work(self, compiled: JitFunction) -> None:
        """One thread's part."""
        memory, table = np.zeros(self._worker.workspace_size + LINE, np.uint8), self._table[:]
        workspace, copies = round_up(memory.ctypes.data, LINE), []
        for number, region in enumerate(self._regions):
            if isinstance(region, slice):
                table[2 * number] += workspace
            elif number in self._tallies:
                copies.append(aligned_zeros(len(region)))
                table[2 * number] = copies[-1].ctypes.data
        launch = self.launch.buffer_info()[0]
        _SIGNATURE(compiled.address)(launch, table.buffer_info()[0], workspace)

    def stop(self) -> None:
        self.launch[storage.STOP] = 1
