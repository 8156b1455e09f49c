"""Finds the flaws in a run's results: the scalars that are undefined, NaN or infinite."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from shadir.analysis.interface import MESH_MODELS, TASK_MODELS, Interface
from shadir.analysis.ports import Port
from shadir.analysis.resources import Resource
from shadir.grammar import spv
from shadir.run.debug.invocations import Invocations
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.interpreter.lanes import some
from shadir.run.layout import FLOAT_CODES, layouts_of
from shadir.run.observations import Observations, Observed, ObservedBuffer

UNDEFINED: Final = "undefined"
NAN: Final = "NaN"
INFINITE: Final = "infinite"

# Here a shader need not write all of its outputs.
_PARTLY_WRITTEN: Final = (*MESH_MODELS, *TASK_MODELS, spv.ExecutionModel.TessellationControl)
# glslang declares these beside `gl_Position`, whether they are written or not.
_OPTIONAL: Final = (spv.BuiltIn.PointSize, spv.BuiltIn.ClipDistance, spv.BuiltIn.CullDistance)


@dataclass(frozen=True)
class OutputScalar:
    """`invocation` is the first of those that share the output. `position` is in the variable."""

    port: Port
    invocation: int
    position: int


@dataclass(frozen=True)
class BufferByte:
    slot: Slot
    offset: int


@dataclass(frozen=True)
class ImageChannel:
    """`texel` counts in the order of the image's array."""

    slot: Slot
    texel: int
    channel: int


Spot = OutputScalar | BufferByte | ImageChannel


@dataclass(frozen=True)
class Flaw:
    """All the scalars of one output, buffer or image that are wrong in one way, and the first."""

    kind: str
    summary: str
    first: Spot


def find_flaws(interface: Interface, inputs: Inputs, seen: Observations) -> list[Flaw]:
    flaws: list[Flaw] = []
    for key, output in (seen.outputs or _first_flawed_vertices(seen)).items():
        if not _is_clean(output) and key in interface.outputs:
            flaws += _of_output(interface, inputs, seen, interface.outputs[key], output)
    for slot, buffer in seen.buffers.items():
        flaws += _of_buffer(interface, slot, inputs.buffers[slot], buffer)
    for slot, image in seen.images.items():
        if not _is_clean(image):
            flaws += _of_image(interface, slot, inputs.images[slot].levels[0], image)
    return flaws


def _is_clean(seen: Observed) -> bool:
    is_finite = seen.values.dtype.kind != "f" or bool(np.isfinite(seen.values).all())
    return is_finite and not seen.undefined.any()


def _first_flawed_vertices(seen: Observations) -> dict[str, Observed]:
    """For each output of a geometry shader, the first flawed value that each invocation emitted."""
    firsts: dict[str, Observed] = {}
    for emission in reversed(seen.emissions):
        for key, output in (emission.outputs or {}).items():
            flawed = output.undefined | ~np.isfinite(output.values)
            lanes = emission.lanes & flawed.reshape(len(flawed), -1).any(1)
            first = firsts.setdefault(key, output.map(np.zeros_like))
            first.values[lanes], first.undefined[lanes] = (
                output.values[lanes],
                output.undefined[lanes],
            )
    return firsts


def _by_kind(seen: Observed, counted: Array) -> Iterator[tuple[str, Array]]:
    masks = {UNDEFINED: seen.undefined}
    if seen.values.dtype.kind == "f":
        masks[NAN] = np.isnan(seen.values) & ~seen.undefined
        masks[INFINITE] = np.isinf(seen.values) & ~seen.undefined
    for kind, mask in masks.items():
        if some(mask := mask & counted):
            yield kind, mask


def _of_output(
    interface: Interface, inputs: Inputs, seen: Observations, port: Port, output: Observed
) -> Iterator[Flaw]:
    output = output.map(lambda rows: rows.reshape(len(rows), -1))
    is_colour = interface.model == spv.ExecutionModel.Fragment and port.builtin is None
    is_optional = port.builtin in _OPTIONAL or not (port.used or is_colour)
    if is_optional and (output.undefined.all() or seen.emissions):
        return
    invocations = Invocations(interface, inputs)
    sharing = invocations.count // len(output.values)
    absent = seen.discarded | inputs.stage.get("HelperInvocation", False)
    counted = ~absent[::sharing, None]
    if interface.model in _PARTLY_WRITTEN:
        counted = counted & ~np.isfinite(output.values)
    name = repr(port.name) if port.name else port.key if port.builtin else f"at {port.key}"
    for kind, mask in _by_kind(output, counted):
        numbers = np.flatnonzero(mask.any(1)) * sharing
        first = int(numbers[invocations.ranks(numbers).argmin()])
        noun = invocations.noun if sharing == 1 else "group"
        where = f"in {len(numbers):,} {noun}s, first " * (len(numbers) > 1)
        where += f"in {'the group of ' * (sharing > 1)}{invocations.name(first)}"
        spot = OutputScalar(port, first, port.positions[mask[first // sharing].argmax()])
        yield Flaw(kind, f"the output {name} is {kind} {where}", spot)


def _wrote(kind: str, label: str, where: str) -> str:
    return f"the shader wrote {kind} values to {label}, first at {where}"


def _of_image(interface: Interface, slot: Slot, before: Array, image: Observed) -> Iterator[Flaw]:
    is_same = (image.values == before) | (np.isnan(image.values) & np.isnan(before))
    for kind, mask in _by_kind(image, image.undefined | ~is_same):
        first = int(mask.argmax())
        z, y, x, _ = map(int, np.unravel_index(first, mask.shape))
        summary = _wrote(kind, interface.label_of(slot), f"texel {x, y, z}")
        yield Flaw(kind, summary, ImageChannel(slot, *divmod(first, mask.shape[-1])))


def _of_buffer(
    interface: Interface, slot: Slot, before: Array, buffer: ObservedBuffer
) -> Iterator[Flaw]:
    firsts = {UNDEFINED: int(buffer.undefined.argmax())} if some(buffer.undefined) else {}
    blocks = [each for each in interface.resources if each.key == slot[:2] and each.used]
    # Memory that several blocks declare may hold what any of them says.
    if len(blocks) == 1:
        for kind, offset in _first_floats(interface, blocks[0], before, buffer):
            firsts[kind] = min(offset, firsts.get(kind, offset))
    for kind, offset in firsts.items():
        summary = _wrote(kind, interface.label_of(slot), f"byte {offset}")
        yield Flaw(kind, summary, BufferByte(slot, offset))


def _first_floats(
    interface: Interface, block: Resource, before: Array, buffer: ObservedBuffer
) -> Iterator[tuple[str, int]]:
    """For each width of float, where the shader left the first NaN and the first infinity."""
    layouts, parts = layouts_of(interface), [block.type]
    if block.tail is not None:
        parts.append(block.type.element_type(block.type.length - 1).element_type(0))
    held = {run.code for part in parts for run in layouts.of(part).runs}
    for code in sorted(held.intersection(FLOAT_CODES)):
        size = np.dtype(code).itemsize
        end = len(before) // size * size
        floats = buffer.values[:end].view(code)
        if np.count_nonzero(np.isfinite(floats)) == len(floats):
            continue
        is_new = floats.view(f"u{size}") != before[:end].view(f"u{size}")
        found = np.flatnonzero(~np.isfinite(floats) & is_new & ~buffer.undefined[:end:size]) * size
        start, stride = block.tail or (end, 1)
        in_first_element = np.where(found < start, found, start + (found - start) % stride)
        offsets, codes = layouts.scalars(block, 1)
        found = found[np.isin(in_first_element, offsets[codes == code])]
        is_nan = np.isnan(floats[found // size])
        for kind, chosen in (NAN, found[is_nan]), (INFINITE, found[~is_nan]):
            if len(chosen):
                yield kind, int(chosen[0])
