"""Origin tracking, as in Valgrind's Memcheck: where did an undefined, NaN or infinite value arise?

Each such *flawed* scalar carries a tag, in shadow registers and shadow memory. A flawed result
inherits the greatest tag among the operands that it depends on, in whichever lane they are. If they
have none, the instruction is an origin, and makes a new tag. So the greatest must be the best
explanation, and a tag holds, from its highest bits down:

    severity   undefined, then NaN, then infinite: an infinity is often meant
    age        an earlier origin comes first
    lane, row  which scalar of the origin's result it was

Only data flow is followed. A NaN that turns a comparison leaves a wrong value, but no flawed one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.ir import ops, types
from shadir.ir.control import Exit
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, BY_COMPONENT, READS_OTHER_LANES, TEXTURE
from shadir.ir.textures import CHANNELS
from shadir.ir.types import PointerType, Type
from shadir.ir.values import Value, Variable
from shadir.run.debug.flaws import BufferByte, OutputScalar, Spot
from shadir.run.debug.shadow import ShadowAccess, ShadowMemory, pointer_accesses, texel_accesses
from shadir.run.debug.spelling import indices_of
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, recast, some
from shadir.run.interpreter.linearize import DISCARD, MACHINE, LinearCode, Step
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.probe import Place, Probe
from shadir.run.layout import FLOAT_CODES, Layouts

_INFINITE, _NAN, _UNDEFINED = 1, 2, 3
_FIELD_BITS: Final = 18
_FIELD: Final = (1 << _FIELD_BITS) - 1
_AGE_SHIFT: Final = 2 * _FIELD_BITS
_SEVERITY_SHIFT: Final = 60
_OLDEST: Final = (1 << _SEVERITY_SHIFT - _AGE_SHIFT) - 1
# Past this, a lane that goes wrong again at one place gets its earlier tag. That bounds the memory.
_MAX_KEPT_BYTES: Final = 1 << 26
_BYTES_PER_EVENT: Final = 1024

# Each result comes from one other lane, so their own handlers can move the tags.
_SHUFFLES: Final = ops.named(
    "group_broadcast group_broadcast_first group_shuffle group_shuffle_xor group_shuffle_up"
    " group_shuffle_down quad_broadcast quad_swap"
)
_QUAD_OPS: Final = ops.named(
    "dpdx dpdy fwidth dpdx_fine dpdy_fine fwidth_fine dpdx_coarse dpdy_coarse fwidth_coarse"
)


@dataclass(frozen=True)
class OriginEvent:
    """One run of an instruction, in all the lanes of a batch that starts at invocation `first`.

    `values` has its operands, and the indices on the way to its pointer.
    """

    instr: Instr
    calls: list[Instr]
    first: int
    values: dict[Value, Lanes]
    result: Lanes


@dataclass(frozen=True)
class FlawOrigin:
    """One scalar of a result."""

    event: OriginEvent
    lane: int
    row: int

    @property
    def invocation(self) -> int:
        return self.event.first + self.lane


class OriginTracker(Probe):
    """Ends the run once it has `found` the origins of all the spots, if there are any."""

    def __init__(self, spots: Sequence[Spot] = ()) -> None:
        self.found: dict[Spot, FlawOrigin] = {}
        self._spots = spots
        self._memory = ShadowMemory()
        self._events: list[OriginEvent] = []
        self._kept_bytes = 0
        # For each register that holds any, with a column for each lane.
        self._tags: dict[int, Array] = {}
        self._earlier: dict[tuple[Instr, Place], Array] = {}

    def start_batch(self, machine: Machine, code: LinearCode, registers: list[Lanes]) -> None:
        super().start_batch(machine, code, registers)
        self._memory.start_batch()
        self._tags, self._earlier = {}, {}

    def end_batch(self) -> bool:
        self._look_at(self._spots, self.machine.all_lanes)
        return not self._spots or len(self.found) < len(self._spots)

    def cause_of_fault(self, instr: Value, invocation: int) -> FlawOrigin | None:
        """The origin of the undefined condition, pointer or coordinate that an instruction got."""
        operands = instr.operands[-1:] if isinstance(instr, Exit) else instr.operands
        operands = operands[: 2 if instr.op.traits & TEXTURE or instr.op is ops.COPY else 1]
        lane = invocation - self.machine.first_invocation
        undefined = [v for v in operands if self.value_of(v).undef is not None]
        tag = max((int(self._tags_of(each)[:, lane].max()) for each in undefined), default=0)
        return self._origin(tag) if tag else None

    def after_step(self, step: Step) -> None:
        target, _, sources, instr = step
        if instr is None and target == DISCARD:
            self._forget(self.function().locals)
        elif instr is None:
            self._set(target, self._tags.get(sources[sources[0] == MACHINE]))
        elif instr.op is ops.STORE and _is_typed(instr.operands[0]):
            self._store(instr, instr.operands[1])
        elif instr.op is ops.EMIT_VERTEX or instr.op is ops.EMIT_STREAM_VERTEX:
            self._emit_vertex()
        elif instr.op is ops.IMAGE_WRITE:
            self._store(instr, instr.operands[2])
        elif instr.op is ops.COPY and self._memory and all(map(_is_typed, instr.operands[:2])):
            self._write(instr, self._read(instr, instr.operands[1]))
        elif target != DISCARD:
            tags = self._tags_of_result(step, instr, self.registers[target])
            self._set(target, tags)
        if instr is not None and instr.op.traits & ATOMIC and instr.op is not ops.ATOMIC_LOAD:
            self._update(instr)

    def _look_at(self, spots: Sequence[Spot], lanes: Array) -> None:
        for spot in spots:
            access = None if spot in self.found else self._locate(spot)
            if access and lanes[access.lanes] and (tag := self._memory.read(access).item()):
                self.found[spot] = self._origin(tag)

    def _emit_vertex(self) -> None:
        """It takes the outputs as they are, and leaves them undefined."""
        machine = self.machine
        outputs = [spot for spot in self._spots if isinstance(spot, OutputScalar)]
        self._look_at(outputs, machine.mask)
        self._forget([port.variable for port in machine.interface.outputs.values()])

    def _set(self, register: int, tags: Array | None) -> None:
        """Only the active lanes change, as others may read the register later."""
        old = self._tags.get(register)
        if old is not None or tags is not None:
            new = np.where(
                self.machine.mask, 0 if tags is None else tags, 0 if old is None else old
            )
            self._tags[register] = new
            if not some(new):
                del self._tags[register]

    def _tags_of(self, value: Value) -> Array:
        register = self.code.register_of(value)
        tags = self._tags.get(register)
        if tags is None:
            return np.zeros((len(self.registers[register].data), self.machine.count), np.int64)
        return tags

    def _forget(self, variables: list[Variable]) -> None:
        if self._memory:
            machine, lanes = self.machine, np.flatnonzero(self.machine.mask)
            for variable in variables:
                self._memory.clear(machine.memory.of_variable(machine, variable), lanes)

    def _tags_of_result(self, step: Step, instr: Instr, result: Lanes) -> Array | None:
        severity = self._severity(result, instr.type)
        if severity is None:
            return None
        inherited = self._inherited(step, instr)
        if len(inherited) != len(severity):
            inherited = inherited.max(0, initial=0)
        return self._completed(instr, result, severity, inherited)

    def _severity(self, value: Lanes, type: Type) -> Array | None:
        """Of each scalar in each active lane; None if none is flawed."""
        severity = severity_of(value, type, self.code.space.layouts)
        if severity is None:
            return None
        severity = severity * self.machine.mask
        return severity if some(severity) else None

    def _completed(self, instr: Instr, result: Lanes, severity: Array, inherited: Array) -> Array:
        """The inherited tags of the flawed scalars, and new ones for those that have none."""
        tags = np.where(severity, inherited, 0)
        is_new = (severity > 0) & (tags == 0)
        if not some(is_new):
            return tags
        site = instr, self.place
        if self._kept_bytes > _MAX_KEPT_BYTES and site in self._earlier:
            tags = np.where(is_new, self._earlier[site], tags)
            is_new &= tags == 0
            if not some(is_new):
                return tags
        age = _OLDEST - len(self._events)
        rows = np.minimum(np.arange(len(tags)), _FIELD)[:, None]
        place = (_FIELD - self.machine.lane) << _FIELD_BITS | _FIELD - rows
        fresh = severity.astype(np.int64) << _SEVERITY_SHIFT | age << _AGE_SHIFT | place
        self._earlier[site] = np.where(is_new, fresh, self._earlier.get(site, 0))
        self._record(instr, result)
        return np.where(is_new, fresh, tags)

    def _record(self, instr: Instr, result: Lanes) -> None:
        pointers = [each for each in (instr, *instr.operands[:1]) if _is_typed(each)]
        wanted = [*instr.operands, *(index for each in pointers for index in indices_of(each))]
        values = {each: self.value_of(each) for each in wanted}
        calls, first = self.calls(self.place), self.machine.first_invocation
        self._events.append(OriginEvent(instr, calls, first, values, result))
        self._kept_bytes += _BYTES_PER_EVENT + sum(
            v.data.nbytes for v in (result, *values.values())
        )

    def _origin(self, tag: int) -> FlawOrigin:
        event = self._events[_OLDEST - (tag >> _AGE_SHIFT & _OLDEST)]
        return FlawOrigin(event, _FIELD - (tag >> _FIELD_BITS & _FIELD), _FIELD - (tag & _FIELD))

    def _inherited(self, step: Step, instr: Instr) -> Array:
        """For each scalar of the result, or for them all, the best tag that it depends on."""
        op, operands = instr.op, [self._tags_of(each) for each in instr.operands]
        if op is ops.SELECT:
            condition = self.value_of(instr.operands[0]).data
            return np.where(operands[0], operands[0], np.where(condition, *operands[1:]))
        if op in _SHUFFLES:
            values = [self.value_of(each) for each in instr.operands]
            moved: Lanes = step[1](self.machine, values[0], Lanes(operands[1]), *values[2:])
            return np.maximum(np.where(moved.undefined, 0, moved.data), _greatest(operands[2:]))
        if (rearranged := _rearranged(instr, operands, self.code.space.layouts)) is not None:
            return rearranged
        by_component = op.traits & BY_COMPONENT or op is ops.SCALE
        if not by_component:
            operands = [each.max(0, keepdims=True, initial=0) for each in operands]
        tags = np.broadcast_to(tags := _greatest(operands), (len(tags), self.machine.count))
        reads = op is ops.LOAD or op.traits & ATOMIC
        if op is ops.IMAGE_READ or (reads and _is_typed(instr.operands[0])):
            return np.where(tags, tags, self._read(instr, instr.operands[0]))
        if op.traits & READS_OTHER_LANES:
            return self._of_neighbours(instr, tags)
        return tags

    def _of_neighbours(self, instr: Instr, tags: Array) -> Array:
        """The greatest among the active lanes of each lane's quad or subgroup."""
        machine = self.machine
        in_quads = instr.op in _QUAD_OPS or instr.op.traits & TEXTURE
        teams = machine.quads[0][0] if in_quads else machine.subgroups[0]
        greatest = np.zeros((machine.count, len(tags)), np.int64)
        np.maximum.at(greatest, teams, (tags * machine.mask).T)
        shared: Array = greatest[teams].T
        return shared

    def _accesses(self, instr: Instr, pointer: Value, mask: Array) -> Iterator[ShadowAccess]:
        if instr.op.traits & TEXTURE:
            return texel_accesses(self, instr, mask)
        return pointer_accesses(self, pointer, mask)

    def _read(self, instr: Instr, pointer: Value) -> Array:
        type = instr.type if instr.op is ops.IMAGE_READ else pointer_type(pointer).pointee
        tags = np.zeros((self.code.space.layouts.count(type), self.machine.count), np.int64)
        for access in self._accesses(instr, pointer, self.machine.mask) if self._memory else ():
            tags[:, access.lanes] = self._memory.read(access)[: len(tags)]
        return tags

    def _store(self, instr: Instr, stored: Value) -> None:
        value = self.value_of(stored)
        severity = self._severity(value, stored.type)
        if severity is not None:
            self._write(instr, self._completed(instr, value, severity, self._tags_of(stored)))
        elif self._memory:
            self._write(instr, self._tags_of(stored) * 0)

    def _update(self, atomic: Instr) -> None:
        """An atomic's flawed operand spoils the memory. A stale tag there does no harm."""
        tags = self._tags.get(self.code.register_of(atomic.operands[-1]))
        if tags is not None and _is_typed(atomic.operands[0]):
            spoiling = self.machine.acting & tags.any(0)
            for access in pointer_accesses(self, atomic.operands[0], spoiling):
                self._memory.write(access, tags[:, access.lanes])

    def _write(self, instr: Instr, tags: Array) -> None:
        for access in self._accesses(instr, instr.operands[0], self.machine.mask):
            # Others do not see what a helper writes.
            kept = ~self.machine.helper[access.lanes] | (access.region.owner is not None)
            lanes, offsets = access.lanes[kept], access.offsets[: len(tags), kept]
            self._memory.write(ShadowAccess(access.region, offsets, lanes), tags[:, lanes])

    def _locate(self, spot: Spot) -> ShadowAccess | None:
        machine, memory, lane = self.machine, self.machine.memory, 0
        if isinstance(spot, OutputScalar):
            lane, variable = spot.invocation - machine.first_invocation, spot.port.variable
            offset = self.code.space.layouts.of(variable.data_type).offsets[spot.position]
            region = memory.of_variable(machine, variable) if 0 <= lane < machine.count else None
        elif isinstance(spot, BufferByte):
            region, offset = memory.buffers.get(spot.slot), spot.offset
        elif (image := memory.storage_images.get(spot.slot)) is not None:
            region = image.region
            offset = (spot.texel * CHANNELS + spot.channel) * image.dtype.itemsize
        else:
            return None
        if region is None:
            return None
        return ShadowAccess(region, np.array([[offset]]), np.array([lane]))


def _is_typed(pointer: Value) -> bool:
    return isinstance(pointer.type, PointerType)


def severity_of(value: Lanes, type: Type, layouts: Layouts) -> Array | None:
    """Above 0 for each flawed scalar. It may be None if there are none."""
    data, severity = value.data, None
    if data.dtype.kind == "f":
        if np.count_nonzero(np.isfinite(data)) < data.size:
            severity = _of_floats(data)
    elif type.kind & (types.ARRAY_KIND | types.STRUCT_KIND):
        severity = np.zeros(data.shape, np.int8)
        for run in layouts.of(type).runs:
            if run.code in FLOAT_CODES:
                severity[run.positions] = _of_floats(
                    recast(data[run.positions], np.dtype(run.code))
                )
    if value.undef is None:
        return severity
    return np.where(value.undef, np.int8(_UNDEFINED), 0 if severity is None else severity)


def _of_floats(data: Array) -> Array:
    severity: Array = np.isnan(data) * np.int8(_NAN) + np.isinf(data) * np.int8(_INFINITE)
    return severity


def _greatest(tags: Sequence[Array]) -> Array:
    greatest = np.zeros((1, 1), np.int64)
    for each in tags:
        greatest = np.maximum(greatest, each)
    return greatest


def _rearranged(instr: Instr, operands: list[Array], layouts: Layouts) -> Array | None:
    """The tags of a result that is only scalars of its operands, in a fixed order."""
    if instr.op is ops.CONSTRUCT and operands:
        return np.concatenate(operands)
    if instr.op is ops.RELAYOUT:
        return operands[0]
    if instr.op is ops.EXTRACT:
        start = layouts.position(instr.operands[0].type, instr.literals)
        return operands[0][start : start + layouts.count(instr.type)]
    if instr.op is ops.INSERT:
        (part, whole), start = operands, layouts.position(instr.type, instr.literals)
        return np.concatenate([whole[:start], part, whole[start + len(part) :]])
    if instr.op is ops.SHUFFLE:
        # The last row stands for the component that a shuffle may leave undefined.
        rows = np.concatenate([*operands, operands[0][:1] * 0])
        return rows.take(instr.literals, 0, mode="clip")
    return None
