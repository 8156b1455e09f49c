"""Varying packing: assigns the live components to as few locations as possible.

A location holds components of one scalar type that are interpolated alike. Vectors are placed whole
by first-fit decreasing, unless splitting them across locations would use fewer.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from shadir.ir.locations import COMPONENTS
from shadir.passes.link.varyings import Leaf, LeafComponent


@dataclass
class VaryingSlice:
    """Components of one output that become one variable, and the input that reads any of them."""

    components: list[LeafComponent]
    input: Leaf | None
    location: int
    component: int

    @property
    def output(self) -> Leaf:
        return self.components[0].leaf

    @property
    def width(self) -> int:
        return 2 if self.output.type.width == 64 else 1

    @property
    def locations(self) -> range:
        end = self.component + len(self.components) * self.width
        return range(self.location, self.location + -(-end // COMPONENTS))


def pack_slices(slices: list[VaryingSlice], taken: set[int]) -> list[VaryingSlice] | None:
    """The slices placed anew, outside the locations `taken`; None if that would gain nothing."""
    kinds: dict[tuple[object, ...], list[VaryingSlice]] = {}
    for piece in sorted(slices, key=lambda each: (each.location, each.component)):
        kind = piece.output.qualifiers, (piece.input or piece.output).qualifiers
        kinds.setdefault(kind, []).append(piece)
    free = (location for location in count() if location not in taken)
    packed = [each for alike in kinds.values() for each in _place(alike, free)]
    return packed if _extent(packed, taken) < _extent(slices, taken) else None


def _extent(slices: list[VaryingSlice], taken: set[int]) -> tuple[int, int]:
    used = taken.union(*(piece.locations for piece in slices))
    return len(used), max(used, default=0)


def _place(slices: list[VaryingSlice], free: Iterator[int]) -> Iterator[VaryingSlice]:
    width = slices[0].width
    room = COMPONENTS // width
    for row in min(_whole_rows(slices, room), _full_rows(slices, room), key=len):
        location, component = next(free), 0
        for piece in row:
            yield replace(piece, location=location, component=component)
            component += len(piece.components) * width


def _whole_rows(slices: list[VaryingSlice], room: int) -> list[list[VaryingSlice]]:
    """First-fit decreasing. Only a vector too large for any location is split."""
    parts = [
        replace(piece, components=piece.components[start : start + room])
        for piece in slices
        for start in range(0, len(piece.components), room)
    ]
    rows: list[list[VaryingSlice]] = []
    for part in sorted(parts, key=lambda each: -len(each.components)):
        row = next((row for row in rows if _filled(row) + len(part.components) <= room), None)
        if row is None:
            rows.append([part])
        else:
            row.append(part)
    return rows


def _full_rows(slices: list[VaryingSlice], room: int) -> list[list[VaryingSlice]]:
    rows: list[list[VaryingSlice]] = []
    for piece in sorted(slices, key=lambda each: -len(each.components)):
        components = piece.components
        while components:
            if not rows or _filled(rows[-1]) == room:
                rows.append([])
            space = room - _filled(rows[-1])
            rows[-1].append(replace(piece, components=components[:space]))
            components = components[space:]
    return rows


def _filled(row: list[VaryingSlice]) -> int:
    return sum(len(piece.components) for piece in row)
