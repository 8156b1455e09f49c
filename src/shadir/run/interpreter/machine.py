"""The state of one batch of invocations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Final

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS, Interface
from shadir.grammar import spv
from shadir.ir.debug import source_line
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.lanes import Handler, Lanes, choose, either, some
from shadir.run.observations import Fault, Observations
from shadir.run.screen import pixel_of

if TYPE_CHECKING:
    from shadir.run.interpreter.memory import MachineMemory

# Makes a handler that takes the machine, then the instruction's operands.
MachineFactory = Callable[[Value, AddressSpace], Handler]
MachineFactories = dict[Op | int, MachineFactory]

_MAX_MASKS: Final = 256


class Machine:
    """Has a lane for each invocation of some items: workgroups, patches, vertices and so on."""

    def __init__(self, memory: MachineMemory, items: range) -> None:
        self.memory = memory
        self.interface: Interface = memory.space.interface
        self.inputs: Inputs = memory.inputs
        self.lenient = memory.options.lenient
        self.items: range = items
        self.group_size: int = prod(self.interface.local_size)
        self.count = len(items) * self.group_size
        self.first_invocation = items.start * self.group_size
        self.lane = np.arange(self.count)
        self.group: Array = self.lane // self.group_size
        self.local: Array = self.lane % self.group_size
        self.all_lanes = np.ones(self.count, bool)
        # The lanes that run the current block. It is `all_lanes` itself if none is missing.
        self.mask = self.all_lanes
        self._masks: dict[bytes, Array] = {}
        self.helper: Array = np.zeros(self.count, bool)
        self.has_helpers = False
        # Lanes whose outputs mean nothing even to a check: ended early, or a store was dropped.
        self.has_no_outputs = np.zeros(self.count, bool)
        # The lanes that were stopped after a fault, helpers included; None if there are none.
        self.stopped: Array | None = None
        self.tracer = memory.tracer
        if self.tracer is not None:
            self.tracer.start_batch(self)
        discarded, lost, strayed = np.zeros((3, self.count), bool)
        self.seen = Observations(discarded=discarded, lost=lost, strayed=strayed)
        # Outputs that no variable holds.
        self.results: dict[str, Lanes] = {}
        # How many unknown calls with effects each lane has made.
        self.calls = np.zeros(self.count, np.uint64)
        # For the scheduler: whether lanes looked for a change in shared memory, and made one.
        self.polled = False
        self.progressed = False
        # What the current block has cost beyond a step for each instruction.
        self.extra_steps = 0
        # Whether no lane waits yet where the current block leads.
        self.arrives_first = False
        # Set by the scheduler. It runs a function in some lanes, for an instruction that names one.
        self.call: Callable[[Value, list[Lanes], Array], Lanes]

    @property
    def acting(self) -> Array:
        """The active lanes whose writes others can see."""
        return self.mask & ~self.helper if self.has_helpers else self.mask

    def interned(self, mask: Array) -> Array:
        """Equal masks are mostly one object, which is quicker to compare."""
        if np.count_nonzero(mask) == self.count:
            return self.all_lanes
        if len(self._masks) > _MAX_MASKS:
            self._masks.clear()
        return self._masks.setdefault(mask.tobytes(), mask)

    @contextmanager
    def only(self, lanes: Array) -> Iterator[None]:
        """Within it, these are the active lanes."""
        outer = self.mask
        self.mask = self.interned(lanes)
        yield
        self.mask = outer

    def add_helpers(self, lanes: Array) -> None:
        self.helper = self.helper | lanes
        self.has_helpers = some(self.helper)

    def keep(self, new: Lanes, old: Lanes | None) -> Lanes:
        """A new value for the active lanes, the others keeping theirs."""
        if old is None or old is new or self.mask is self.all_lanes:
            return new
        return choose(self.mask, new, old)

    def join(self, new: Lanes, old: Lanes | None) -> Lanes:
        """As `keep`, for a value that only the lanes at the end of the current jump will read."""
        return new if self.arrives_first else self.keep(new, old)

    def fault(self, instr: Value, lanes: Array, what: str) -> None:
        """Raise, or in a lenient run take note; the caller then makes the outcome undefined.

        Helpers stand outside their primitive and may well stray, so they count only in a trace.
        """
        if self.tracer is not None:
            self.tracer.misbehave(source_line(instr) + what, lanes)
        if (faulting := self.memory.options.faulting) is not None:
            numbers = self.first_invocation + self.lane
            lanes = lanes & (numbers >= faulting.start) & (numbers < faulting.stop)
        if not some(lanes := lanes & ~self.helper):
            return
        message = source_line(instr) + what
        if not self.lenient:
            lane = int(np.argmax(lanes))
            fault = Fault(f"{message}, in {self._name_lane(lane)}")
            fault.instr, fault.invocation = instr, self.first_invocation + lane
            raise fault
        self.memory.faults.setdefault(message, instr)

    def lose(self, instr: Value, lanes: Array, what: str) -> None:
        """A fault after which there is no knowing what the lanes do. The caller stops them."""
        self.fault(instr, lanes, what)
        self.stopped = either(self.stopped, lanes)
        self.has_no_outputs |= lanes
        self.seen.lost |= lanes & ~self.helper
        self.memory.has_lost_lanes |= some(self.seen.lost)

    def _name_lane(self, lane: int) -> str:
        if self.inputs.screen is not None:
            x, y = pixel_of(self.first_invocation + self.lane, self.inputs.screen[0])
            return f"pixel ({x[lane]}, {y[lane]})"
        if self.interface.model not in WORKGROUP_MODELS:
            return f"invocation {self.first_invocation + lane}"
        local, group = (tuple(ids[:, lane].tolist()) for ids in (self.local_id, self.group_id))
        return f"invocation {local} of workgroup {group}"

    @cached_property
    def local_id(self) -> Array:
        return np.array(np.unravel_index(self.local, self.interface.local_size, order="F"))

    @cached_property
    def group_id(self) -> Array:
        items = self.group + self.items.start
        return np.array(np.unravel_index(items, self.inputs.groups, order="F"))

    @cached_property
    def subgroups(self) -> tuple[Array, Array]:
        """Each lane's subgroup, and its place in that. No subgroup spans two workgroups."""
        size = self.inputs.subgroup_size
        if self.interface.model not in WORKGROUP_MODELS:
            return self.lane // size, self.lane % size
        return self.group * -(-self.group_size // size) + self.local // size, self.local % size

    @cached_property
    def quads(self) -> tuple[Array, Array]:
        """The four lanes of each lane's quad, as rows, and its own place among them."""
        steps, place = np.arange(4), self.lane & 3
        if spv.ExecutionMode.DerivativeGroupQuadsKHR in self.interface.modes:
            width = self.interface.local_size[0]
            steps = np.array([0, 1, width, width + 1])
            place = self.local_id[0] % 2 + 2 * (self.local_id[1] % 2)
        return self.lane - steps[place] + steps[:, None], place
