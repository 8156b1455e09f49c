"""Finds places for the pieces of an interface in as few locations as may hold them.

A location holds pieces of one kind: of one scalar type, and interpolated alike. They stay whole if
that takes no more locations. Otherwise they fill each location to its end, and run on in the next.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from shadir.ir.locations import COMPONENTS
from shadir.passes.link.varyings import Lane, Leaf


@dataclass
class Piece:
    """Lanes of one output that become one variable, and the input that reads any of them."""

    lanes: list[Lane]
    input: Leaf | None
    location: int
    component: int

    @property
    def output(self) -> Leaf:
        return self.lanes[0].leaf

    @property
    def lane_size(self) -> int:
        return 2 if self.output.type.width == 64 else 1

    @property
    def locations(self) -> range:
        end = self.component + len(self.lanes) * self.lane_size
        return range(self.location, self.location + -(-end // COMPONENTS))


def pack_pieces(pieces: list[Piece], taken: set[int]) -> list[Piece] | None:
    """The pieces placed anew, outside the locations `taken`; None if that would gain nothing."""
    kinds: dict[tuple[object, ...], list[Piece]] = {}
    for piece in sorted(pieces, key=lambda each: (each.location, each.component)):
        kind = piece.output.transport, (piece.input or piece.output).transport
        kinds.setdefault(kind, []).append(piece)
    free = (location for location in count() if location not in taken)
    packed = [each for alike in kinds.values() for each in _place(alike, free)]
    return packed if _extent(packed, taken) < _extent(pieces, taken) else None


def _extent(pieces: list[Piece], taken: set[int]) -> tuple[int, int]:
    used = taken.union(*(piece.locations for piece in pieces))
    return len(used), max(used, default=0)


def _place(pieces: list[Piece], free: Iterator[int]) -> Iterator[Piece]:
    lane_size = pieces[0].lane_size
    room = COMPONENTS // lane_size
    for row in min(_whole_rows(pieces, room), _full_rows(pieces, room), key=len):
        location, component = next(free), 0
        for piece in row:
            yield replace(piece, location=location, component=component)
            component += len(piece.lanes) * lane_size


def _whole_rows(pieces: list[Piece], room: int) -> list[list[Piece]]:
    """Widest first, each where it first fits. Only what no location can hold is cut."""
    parts = [
        replace(piece, lanes=piece.lanes[start : start + room])
        for piece in pieces
        for start in range(0, len(piece.lanes), room)
    ]
    rows: list[list[Piece]] = []
    for part in sorted(parts, key=lambda each: -len(each.lanes)):
        row = next((row for row in rows if _filled(row) + len(part.lanes) <= room), None)
        if row is None:
            rows.append([part])
        else:
            row.append(part)
    return rows


def _full_rows(pieces: list[Piece], room: int) -> list[list[Piece]]:
    rows: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda each: -len(each.lanes)):
        lanes = piece.lanes
        while lanes:
            if not rows or _filled(rows[-1]) == room:
                rows.append([])
            space = room - _filled(rows[-1])
            rows[-1].append(replace(piece, lanes=lanes[:space]))
            lanes = lanes[space:]
    return rows


def _filled(row: list[Piece]) -> int:
    return sum(len(piece.lanes) for piece in row)
