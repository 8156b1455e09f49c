"""The model's memory. An array of the shader's own stands for the element that was stored last."""

from __future__ import annotations

from typing import Any, Final, NamedTuple

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.types import ArrayType, Member, StructType, Type, innermost
from shadir.ir.values import Constant, Value, Variable
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, dtype_of
from shadir.run.layout import Layouts, code_of, stored_dtype
from shadir.verify.check.guide.contents import BufferContents
from shadir.verify.check.guide.forecast import LANES, SAMPLES, Forecast, by_candidate
from shadir.verify.check.guide.knobs import Binding, Knob, KnobKind
from shadir.verify.check.guide.launch import SampleLaunch, is_modelled
from shadir.verify.check.input_generation import UNBOUNDED_DESCRIPTORS

# What a variable, or a member of one, holds. None is a value that the model does not know.
Store = dict[object, Any]
# The value of a struct.
Members = list[Any]

MAX_BUFFER_BYTES: Final = 1 << 20
# For an index that the model does not know, and for a matrix that is loaded whole.
_GUESSED_BYTES: Final = 1 << 17
_MAX_LEAVES: Final = 64
_PAIRS: Final = np.triu_indices(SAMPLES, 1)


class ModelPointer(NamedTuple):
    variable: Variable
    # The members on the way, and the component of a vector: -1 if it is not constant.
    members: tuple[int, ...] = ()
    component: int | None = None
    width: int = 0
    # In a block: the byte offset if it is known, and the member that holds it.
    offset: Array | int | None = 0
    holder: Member | None = None
    in_tail: bool = False


class ModelMemory:
    def __init__(
        self,
        interface: Interface,
        layouts: Layouts,
        contents: dict[Binding, BufferContents],
        launch: SampleLaunch,
        forecast: Forecast,
    ) -> None:
        self._contents = contents
        self._layout, self._layouts = interface.layout, layouts
        self._launch, self._forecast = launch, forecast
        self._blocks = {each.variable: each for each in interface.resources if each.is_block}
        self._inputs = {port.variable: port for port in interface.inputs.values()}

    def member(self, struct: Type, index: int, parent: ModelPointer) -> ModelPointer:
        offset = parent.offset
        if parent.variable not in self._blocks:
            return ModelPointer(parent.variable, (*parent.members, index))
        assert isinstance(struct, StructType)
        offset = None if offset is None else offset + self._layout.offsets(struct)[index]
        return ModelPointer(
            parent.variable, (index,), None, 0, offset, struct.members[index], parent.in_tail
        )

    def element(
        self, deref: Value, parent: ModelPointer, index: Lanes | None, mask: Array | None
    ) -> ModelPointer:
        """`mask` has the lanes whose faults count, if any do."""
        type, given = pointer_type(deref.operands[0]).pointee, deref.operands[1]
        steps: Array | int | None = None if index is None else index.indices()[0]
        steps = given.signed if isinstance(given, Constant) else steps
        in_block = parent.variable in self._blocks and bool(parent.members)
        length = self._launch.length(type)
        is_open = isinstance(length, int) and not length
        if mask is not None and steps is not None and type.kind != types.OPAQUE_KIND:
            limit = length if not is_open else 1 << 31 if in_block else UNBOUNDED_DESCRIPTORS
            if (outside := (steps < 0) | (steps >= limit)) is not False:
                # A stray store leaves all of its variable undefined.
                self._forecast.fault(deref, mask & outside, harm=2)
        if in_block:
            offset = None
            if parent.offset is not None and steps is not None and type.kind != types.OPAQUE_KIND:
                offset = parent.offset + steps * self._layout.element_stride(type, parent.holder)
            return parent._replace(offset=offset, in_tail=parent.in_tail or is_open)
        if is_modelled(type):
            component = steps if isinstance(steps, int) and 0 <= steps < type.length else -1
            return parent._replace(component=component, width=type.length)
        return parent

    def touch(self, pointer: ModelPointer, mask: Array, is_whole: bool = True) -> None:
        """Make the buffer long enough. Unless `is_whole`, the access goes on from there."""
        if not pointer.in_tail:
            return
        resource, offset = self._blocks[pointer.variable], pointer.offset
        ends = np.where(mask, _GUESSED_BYTES if offset is None else offset, 0)
        self._forecast.fault(resource.key, ends > MAX_BUFFER_BYTES)
        ends = ends.clip(0, MAX_BUFFER_BYTES) + (0 if is_whole else _GUESSED_BYTES)
        self._forecast.need(resource.key, ends, mask)

    def check_races(self, instr: Value, pointer: ModelPointer, mask: Array) -> None:
        """Two invocations that store to one place of a buffer leave nothing to compare there."""
        if pointer.variable not in self._blocks or pointer.offset is None:
            return
        places, who, active = (
            by_candidate(np.broadcast_to(each, LANES))
            for each in (pointer.offset, self._launch.identity, mask)
        )
        a, b = _PAIRS
        clashes = active[a] & active[b] & (places[a] == places[b]) & (who[a] != who[b])
        self._forecast.fault(instr, np.tile(clashes.any(0), SAMPLES))

    def load(self, type: Type, pointer: ModelPointer, store: Store) -> Lanes | Members | None:
        if isinstance(type, StructType) and type.leaves <= _MAX_LEAVES:
            return [
                self.load(each.type, self.member(type, index, pointer), store)
                for index, each in enumerate(type.members)
            ]
        if isinstance(type, ArrayType) and 0 < type.leaves <= _MAX_LEAVES:
            return [self.load(type.element, pointer, store)] * type.length
        if not is_modelled(type):
            return None
        dtype = dtype_of(type, self._layouts)
        if (resource := self._blocks.get(pointer.variable)) is not None:
            rows = self._read(resource, type, pointer)
            if rows is None:
                return None
            value = Lanes(np.array(rows).view(dtype))
            if _is_knob(resource, pointer):
                self._forecast.origins[value] = _scalar(resource, pointer.offset, type)
            return value
        whole = store.get((pointer.variable, pointer.members))
        if whole is None and pointer.variable in self._inputs:
            data = self._launch.input(self._inputs[pointer.variable])
            whole = None if data is None else Lanes(data.astype(dtype))
        if whole is None or pointer.component == -1:
            return None
        at = pointer.component
        found: Lanes = whole if at is None else Lanes(whole.data[at : at + 1])
        return found if len(found.data) == type.components else None

    def _read(self, resource: Resource, type: Type, pointer: ModelPointer) -> list[Array] | None:
        dtype, offset = stored_dtype(code_of(type)), pointer.offset
        if offset is None or type.scalar_kind == types.BOOL_KIND:
            return None
        stride = self._layout.element_stride(type, pointer.holder) if type.components > 1 else 0
        offsets = [offset + stride * index for index in range(type.components)]
        knob = self._launch.knob
        if _is_knob(resource, pointer):
            return [knob(_scalar(resource, at, type)) for at in offsets]
        if dtype.kind == "f":
            return None
        contents = self._contents[resource.key]
        salts, ranges = knob(contents.salt), np.array([knob(each) for each in contents.ranges])
        places = [np.atleast_1d(at) for at in offsets]
        if contents.block is resource:
            return [contents.read(at, salts, ranges).astype(dtype) for at in places]
        return [
            contents.read_bytes(at, dtype.itemsize, salts, ranges).astype(dtype) for at in places
        ]

    def store(self, type: Type, pointer: ModelPointer, value: Any, store: Store) -> None:
        if pointer.variable in self._blocks:
            return
        key, at = (pointer.variable, pointer.members), pointer.component
        if isinstance(type, StructType) and isinstance(value, list) and type.leaves <= _MAX_LEAVES:
            for index, each in enumerate(type.members):
                self.store(each.type, self.member(type, index, pointer), value[index], store)
        elif isinstance(type, ArrayType) and isinstance(value, list) and value:
            self.store(type.element, pointer, value[-1], store)
        elif isinstance(innermost(type), StructType):
            depth = len(pointer.members)
            for part in store:
                if isinstance(part, tuple) and (part[0], part[1][:depth]) == key:
                    store[part] = None
        elif not is_modelled(type):
            store[key] = None
        elif at is None:
            store[key] = value
        elif value is None or at < 0 or store.get(key, value) is None:
            store[key] = None
        else:
            data = np.zeros((pointer.width, LANES), value.data.dtype)
            data[:] = store[key].data if key in store else 0
            data[at] = value.data[0]
            store[key] = Lanes(data)


def rearranged(instr: Value, operands: list[Any]) -> Any:
    """The result of an instruction that builds a struct, copies one or picks from one."""
    if instr.op is ops.CONSTRUCT:
        return operands if isinstance(instr.type, StructType) else None
    if instr.op not in (ops.MOV, ops.RELAYOUT, ops.EXTRACT):
        return None
    value = operands[0]
    for index in instr.literals:
        if isinstance(value, Lanes):
            return Lanes(value.data[index : index + 1])
        value = value[index] if isinstance(value, list) else None
    return value


def _is_knob(resource: Resource, pointer: ModelPointer) -> bool:
    return isinstance(pointer.offset, int) and not pointer.in_tail and not resource.shape


def _scalar(resource: Resource, offset: Any, type: Type) -> Knob:
    return Knob(KnobKind.SCALAR, (*resource.key, offset), stored_dtype(code_of(type)))
