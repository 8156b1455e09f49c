"""Flattens a run's observable behaviour into named arrays, to compare element by element."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.observations import Observations, Observed
from shadir.verify.check.interfaces import port_label

_FLOAT_SIZES: Final = (4, 2, 8)
_WIDEST: Final = 8


@dataclass
class Observable:
    values: Array
    undefined: Array
    # For messages: the name of the element at an index, and the text of a value.
    describe_index: Callable[[tuple[int, ...]], str]
    describe_value: Callable[[np.generic], str] = str
    # If its rows are invocations: the aborted ones, whose padding is undefined too.
    unknown_rows: Array | None = None
    # If its values are only flags: what the flag in a row means.
    explain: Callable[[int], str] | None = None

    def fitted(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The values and the undefined mask, truncated or zero-padded to another run's shape."""
        if shape == self.values.shape:
            return self.values, self.undefined
        values, undefined = np.zeros(shape, self.values.dtype), np.zeros(shape, bool)
        shared = tuple(map(slice, map(min, shape, self.values.shape)))
        values[shared], undefined[shared] = self.values[shared], self.undefined[shared]
        if self.unknown_rows is not None:
            undefined[self.unknown_rows] = True
        return values, undefined


Observables = dict[tuple[object, ...], Observable]


class ObservableReader:
    """Flattens any run on these inputs into the same arrays as the reference run of A."""

    def __init__(self, interface: Interface, inputs: Inputs, reference: Observations) -> None:
        self._interface, self._inputs, self._reference = interface, inputs, reference

    def read(self, seen: Observations) -> Observables:
        lost, strayed = seen.lost, seen.strayed
        found: Observables = {}
        found["lost",] = Observable(
            lost, lost, lambda at: f"the end of invocation {at[0]}", _either("undefined", "reached")
        )
        found["discarded",] = Observable(
            seen.discarded, lost, lambda at: f"fragment {at[0]}", _either("discarded", "kept")
        )
        self._events(seen, found)
        for key, observed in self._reference.outputs.items():
            nothing = Observed(observed.values, np.ones_like(observed.undefined))
            found["output", key] = self._output(key, seen.outputs.get(key, nothing))
        for slot, data in self._inputs.buffers.items():
            self._buffer(slot, data, seen, found)
        for slot, image in self._inputs.images.items():
            self._image(slot, image.levels[0], seen, found)
        stores = _either("undefined", "in bounds")
        found["strayed",] = Observable(
            strayed, strayed | lost, lambda at: f"what invocation {at[0]} stores", stores
        )
        return found

    def _output_label(self, key: str) -> str:
        port = self._interface.outputs.get(key)
        return key if port is None else port_label("output", port)

    def _output(self, key: str, observed: Observed) -> Observable:
        def describe_index(at: tuple[int, ...]) -> str:
            subscripts = "".join(f"[{each}]" for each in at[1:])
            return f"{self._output_label(key)}{subscripts} of item {at[0]}"

        return Observable(observed.values, observed.undefined, describe_index)

    def _image(self, slot: Slot, before: Array, seen: Observations, found: Observables) -> None:
        def describe_index(at: tuple[int, ...]) -> str:
            return f"channel {at[3]} of texel {at[2::-1]} of the {self._interface.label_of(slot)}"

        after = seen.images.get(slot) or Observed(before, np.zeros(before.shape, bool))
        found["image", slot] = Observable(after.values, after.undefined, describe_index)

    def _buffer(self, slot: Slot, before: Array, seen: Observations, found: Observables) -> None:
        """One array for each size of float that the reference stored, and one for the rest."""
        after = seen.buffers.get(slot) or Observed(before, np.zeros(len(before), bool))
        data, undefined = _padded(after.values), _padded(after.undefined)
        stored = self._reference.buffers.get(slot)
        sizes = _padded(stored.float_size) if stored else np.zeros(len(data), np.uint8)
        rest = ~_padded(stored.undefined if stored else np.zeros(len(before), bool))
        for size in _FLOAT_SIZES:
            of_size = sizes == size
            if of_size.any():
                whole = _every(of_size, size)
                usable = whole & _every(~undefined, size)
                view = data.view(f"<f{size}")
                found["buffer", slot, size] = self._memory(slot, view, ~usable)
                rest &= ~np.repeat(whole, size)
        # Of a word that the reference defines in part, only that part counts.
        words = np.where(rest, data, 0).view("<u4")
        unknown = (rest.view("<u4") == 0) | ((rest & undefined).view("<u4") != 0)
        found["buffer", slot] = self._memory(slot, words, unknown)

    def _memory(self, slot: Slot, values: Array, undefined: Array) -> Observable:
        def describe_index(at: tuple[int, ...]) -> str:
            return f"byte {at[0] * values.itemsize} of the {self._interface.label_of(slot)}"

        return Observable(values, undefined, describe_index)

    def _events(self, seen: Observations, found: Observables) -> None:
        emissions = _Log("emission", seen.lost)
        for emission in seen.emissions:
            what = "the end of a primitive" if emission.outputs is None else "a vertex"
            outputs = emission.outputs or {}
            kept = [key for key in outputs if key in self._interface.outputs]
            parts = {self._output_label(key): outputs[key] for key in kept}
            emissions.add(f"{what} on stream {emission.stream}", emission.lanes, parts)
        effects = _Log("effect", seen.lost)
        for effect in seen.effects:
            parts = {"integer operand": effect.integers, "float operand": effect.floats}
            effects.add(effect.name, effect.lanes, parts)
        emissions.lay_out(found)
        effects.lay_out(found)


class _Log:
    """Events in each invocation's own order, which is all that optimising has to keep."""

    def __init__(self, noun: str, lost: Array) -> None:
        self._noun, self._lost = noun, lost
        self._counts = np.zeros(len(lost), int)
        self._names = {0: "nothing"}
        # For each part of an event: the invocations, their turns, and their rows.
        self._rows: dict[str, list[tuple[Array, Array, Observed]]] = {"": []}

    def add(self, name: str, lanes: Array, parts: dict[str, Observed]) -> None:
        code = zlib.crc32(name.encode())
        self._names[code] = name
        kind = Observed(np.full(len(lanes), code, np.uint32), np.zeros(len(lanes), bool))
        active = np.flatnonzero(lanes)
        for part, observed in {"": kind, **parts}.items():
            self._rows.setdefault(part, []).append((active, self._counts[active], observed))
        self._counts[active] += 1

    def lay_out(self, found: Observables) -> None:
        for part, rows in self._rows.items():
            found[self._noun, part] = self._observable(part, rows)

    def _observable(self, part: str, rows: list[tuple[Array, Array, Observed]]) -> Observable:
        lanes = len(self._lost)
        width = max((observed.values.size // lanes for _, _, observed in rows), default=0)
        shape = lanes, int(self._counts.max(initial=0)), width
        values = np.zeros(shape, rows[0][2].values.dtype if rows else np.uint32)
        # An event that lacks a part says nothing about it.
        undefined = np.full(shape, bool(part))
        for active, turns, observed in rows:
            count = observed.values.size // lanes
            values[active, turns, :count] = observed.values.reshape(lanes, count)[active]
            undefined[active, turns, :count] = observed.undefined.reshape(lanes, count)[active]
        undefined[self._lost] = True

        def describe_index(at: tuple[int, ...]) -> str:
            event = f"{self._noun} {at[1]} of invocation {at[0]}"
            return f"{part}[{at[2]}] in {event}" if part else event

        describe_value = str if part else lambda code: self._names[int(code)]
        return Observable(values, undefined, describe_index, describe_value, self._lost)


def _either(if_true: str, if_false: str) -> Callable[[object], str]:
    return lambda flag: if_true if flag else if_false


def _padded(data: Array) -> Array:
    missing = -len(data) % _WIDEST
    return np.concatenate([data, np.zeros(missing, data.dtype)]) if missing else data


def _every(mask: Array, size: int) -> Array:
    """Whether a mask of bytes holds throughout each element of a size."""
    whole: Array = mask.view(f"<u{size}") == int.from_bytes(b"\1" * size, "little")
    return whole
