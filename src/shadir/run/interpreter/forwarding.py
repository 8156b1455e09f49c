"""Store-to-load forwarding for the variables that each lane has to itself.

Unoptimised code keeps every value in a variable. A store to an address that is the same in all
lanes is only noted here, and a load gets that very value back, so what was uniform or interned
stays so. The notes are written back once the region is needed in any other way.
"""

from __future__ import annotations

import numpy as np

from shadir.run.inputs import Array
from shadir.run.interpreter.addresses import OFFSET_MASK
from shadir.run.interpreter.lanes import DType, Lanes
from shadir.run.interpreter.regions import Region
from shadir.run.layout import FlatLayout


def _is_subset(lanes: Array, of: Array) -> bool:
    return lanes is of or not np.count_nonzero(lanes > of)


class CacheLine:
    """What some lanes have at an address. The region holds what the others have."""

    __slots__ = ("is_dirty", "lanes", "layout", "readers", "value")

    def __init__(self, layout: FlatLayout, value: Lanes, lanes: Array, is_dirty: bool) -> None:
        self.layout, self.value, self.lanes, self.is_dirty = layout, value, lanes, is_dirty
        # The last mask that was found to lie within `lanes`.
        self.readers = lanes

    def serves(self, lanes: Array) -> bool:
        if lanes is not self.readers:
            if not _is_subset(lanes, self.lanes):
                return False
            self.readers = lanes
        return True


class RegionCache:
    """The lines of a region are of one size and aligned to that, so that none overlap."""

    def __init__(
        self, region: Region, lines: dict[int | None, CacheLine], all_lanes: Array
    ) -> None:
        """All regions share `lines`, which is by address, so that a hit takes one look-up."""
        self.region, self._lines, self._all_lanes = region, lines, all_lanes
        self._addresses: list[int] = []
        self._size = 0

    def load(self, address: int, layout: FlatLayout, dtype: DType, lanes: Array) -> Lanes:
        offset = address & OFFSET_MASK
        if self._addresses:
            start = address - offset % self._size
            line = self._lines.get(start)
            if line is not None and line.serves(lanes):
                if line.layout is layout and start == address:
                    return line.value
                if (rows := _rows_of(layout, address - start, line.layout)) is not None:
                    return line.value.rows(rows).recast(dtype)
            for each in range(start, address + layout.size, self._size):
                self._write_back(each)
        value = self.region.read(offset, layout, dtype, None)
        if (layout.size == self._size or not self._addresses) and offset % layout.size == 0:
            self._note(address, CacheLine(layout, value, self._all_lanes, False))
        return value

    def store(self, address: int, layout: FlatLayout, value: Lanes, lanes: Array) -> None:
        offset = address & OFFSET_MASK
        if layout.size != self._size or offset % layout.size:
            self.flush()
        if offset % layout.size:
            self.region.write(offset, layout, value, lanes, None)
            return
        old = self._lines.get(address)
        if old and old.is_dirty and not (old.layout is layout and _is_subset(old.lanes, lanes)):
            self._write_back(address)
        self._note(address, CacheLine(layout, value, lanes, True))

    def flush(self, dead: Array | None = None) -> None:
        """Bring the region up to date, except for lanes that will not read it again."""
        for address in self._addresses:
            if dead is None or not _is_subset(self._lines[address].lanes, dead):
                self._write_back(address)
            del self._lines[address]
        self._addresses.clear()

    def _note(self, address: int, line: CacheLine) -> None:
        if address not in self._lines:
            self._addresses.append(address)
        self._lines[address], self._size = line, line.layout.size

    def _write_back(self, address: int) -> None:
        line = self._lines.get(address)
        if line is not None and line.is_dirty:
            self.region.write(address & OFFSET_MASK, line.layout, line.value, line.lanes, None)
            line.is_dirty = False


def _rows_of(part: FlatLayout, offset: int, whole: FlatLayout) -> slice | None:
    """Where a part lies among the scalars of a whole, if both are rows of the same scalars."""
    size = whole.widest
    if not (part.dense and whole.dense and part.widest == size):
        return None
    is_inside = offset % size == 0 and offset + part.size <= whole.size
    return slice(offset // size, (offset + part.size) // size) if is_inside else None
