"""What a run showed, as text."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping

import numpy as np

from shadir.analysis.interface import Interface
from shadir.run.inputs import Array, Inputs
from shadir.run.observations import Observations, Observed, ObservedBuffer


def _spell(values: Array, undefined: Array) -> str:
    """On one line, with `?` for what is undefined."""
    words = np.where(undefined, "?", np.asarray(values).astype(str))
    text = np.array2string(words, sys.maxsize, threshold=sys.maxsize, formatter={"numpystr": str})
    return text.replace("\n", "")


def _changes(before: Array, after: ObservedBuffer) -> Iterator[str]:
    """Each word, or float, that differs from what it was."""
    end = 0
    for offset in np.flatnonzero((after.values != before) | after.undefined).tolist():
        if offset >= end:
            float_size = int(after.float_size[offset])
            size = float_size or 4
            start, end = offset - offset % size, offset - offset % size + size
            data = after.values[start:end].tobytes()
            value = (
                np.frombuffer(data, f"f{size}")[0] if float_size else int.from_bytes(data, "little")
            )
            yield f"  byte {start}: {'?' if after.undefined[start:end].any() else value!s}"


def _row(names: Mapping[str, str], outputs: Mapping[str, Observed], row: int) -> Iterator[str]:
    for key, output in outputs.items():
        name = names.get(key)
        if not output.undefined[row].all():
            label = f"{name} ({key})" if name else key
            yield f"  {label}: {_spell(output.values[row], output.undefined[row])}"


def _events(names: Mapping[str, str], seen: Observations, lane: int) -> Iterator[str]:
    for emission in seen.emissions:
        if emission.lanes[lane]:
            what = "ends a primitive" if emission.outputs is None else "emits a vertex"
            yield f"invocation {lane} {what} on stream {emission.stream}"
            yield from _row(names, emission.outputs or {}, lane)
    for effect in seen.effects:
        if effect.lanes[lane]:
            parts = (effect.integers, effect.floats)
            operands = " ".join(_spell(part.values[lane], part.undefined[lane]) for part in parts)
            yield f"invocation {lane}: {effect.name} {operands}"
    if seen.discarded[lane]:
        yield f"invocation {lane} is discarded"


def stage_lines(names: Mapping[str, str], seen: Observations) -> Iterator[str]:
    """`names` are those of the outputs, by key."""
    for item in range(max((len(output.values) for output in seen.outputs.values()), default=0)):
        yield f"item {item}"
        yield from _row(names, seen.outputs, item)
    if seen.emissions or seen.effects or seen.discarded.any():
        for lane in range(len(seen.discarded)):
            yield from _events(names, seen, lane)


def memory_lines(interface: Interface, inputs: Inputs, seen: Observations) -> Iterator[str]:
    """What changed in buffers and images."""
    for slot, buffer in seen.buffers.items():
        yield interface.label_of(slot)
        yield from list(_changes(inputs.buffers[slot], buffer)) or ["  as it was given"]
    for slot, image in seen.images.items():
        yield interface.label_of(slot)
        changed = (image.values != inputs.images[slot].levels[0]) | image.undefined
        for z, y, x in np.argwhere(changed.any(-1)).tolist():
            yield f"  texel {(x, y, z)}: {_spell(image.values[z, y, x], image.undefined[z, y, x])}"
