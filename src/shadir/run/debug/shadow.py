"""Shadow memory: a tag for each scalar of each region, which is 0 until something is stored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shadir.ir.textures import CHANNELS, decode
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.addresses import OFFSET_MASK, REGION_SHIFT
from shadir.run.interpreter.memory import split
from shadir.run.interpreter.probe import Probe
from shadir.run.interpreter.regions import Region


@dataclass
class ShadowAccess:
    """`offsets` are bytes, with a row for each scalar and a column for each of `lanes`."""

    region: Region
    offsets: Array
    lanes: Array


class ShadowMemory:
    def __init__(self) -> None:
        # The bytes to a cell, and a row for each cell with a column for each copy.
        self._cells: dict[Region, tuple[int, Array]] = {}

    def __bool__(self) -> bool:
        return bool(self._cells)

    def start_batch(self) -> None:
        self._cells = {key: each for key, each in self._cells.items() if key.owner is None}

    def read(self, access: ShadowAccess) -> Array:
        if access.region not in self._cells:
            return np.zeros(access.offsets.shape, np.int64)
        grain, cells = self._cells[access.region]
        tags: Array = cells[access.offsets // grain, _copies(access.region, access.lanes)]
        return tags

    def write(self, access: ShadowAccess, tags: Array | int) -> None:
        region = access.region
        if region not in self._cells:
            if not np.any(tags):
                return
            shape = -(-region.size // 4), region.cells.shape[1]
            self._cells[region] = 4, np.zeros(shape, np.int64)
        grain, cells = self._cells[region]
        while (access.offsets % grain).any():
            grain, cells = self._cells[region] = grain // 2, cells.repeat(2, 0)
        cells[access.offsets // grain, _copies(region, access.lanes)] = tags

    def clear(self, region: Region, lanes: Array) -> None:
        if region in self._cells:
            self._cells[region][1][:, _copies(region, lanes)] = 0


def _copies(region: Region, lanes: Array) -> Array | int:
    return 0 if region.owner is None else region.owner[lanes]


def pointer_accesses(probe: Probe, pointer: Value, mask: Array) -> Iterator[ShadowAccess]:
    """What some lanes reach through a pointer. Those that point nowhere are left out."""
    machine, layout = probe.machine, probe.code.space.behind(pointer)
    address = probe.value_of(pointer).spread(machine.count)
    if len(address.data) > 1:
        return
    offsets = (address.data[0] & OFFSET_MASK).view(np.int64)
    for number, lanes in split(address.data[0] >> REGION_SHIFT, mask & ~address.undefined[0]):
        if (region := machine.memory.region(machine, number)) is not None:
            inside = np.flatnonzero(lanes & (offsets + layout.size <= region.size))
            yield ShadowAccess(region, layout.offsets[:, None] + offsets[inside], inside)


def texel_accesses(probe: Probe, instr: Value, mask: Array) -> Iterator[ShadowAccess]:
    """Likewise for a read or write of a storage image, with a row for each of four channels."""
    machine, access = probe.machine, decode(instr)
    assert access is not None and access.coordinate is not None
    given = probe.value_of(access.coordinate).spread(machine.count).indices()
    place = np.zeros((3, machine.count), np.int64)
    place[: access.axes] = given[: access.axes]
    if len(given) > access.axes:
        place[2] = given[access.axes]
    handles = probe.value_of(instr.operands[0]).spread(machine.count).data[0]
    for handle, lanes in split(handles, mask):
        slot = probe.code.space.slot(handle)
        image = None if slot is None else machine.memory.storage_images.get(slot)
        if image is not None and image.samples == 1:
            texels, outside = image.locate(place, 0)
            inside = np.flatnonzero(lanes & ~outside)
            channels = texels[inside] * CHANNELS + np.arange(CHANNELS)[:, None]
            yield ShadowAccess(image.region, channels * image.dtype.itemsize, inside)
