"""Compares the bytes of buffers that two runs touch.

A host may bind a range that ends anywhere. Past its end an access is undefined behaviour, or under
robust access it has no effect, and that may hold for the whole of an access that straddles the end.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shadir.run.inputs import Array
from shadir.run.trace import Footprint


def merged_access(a: Footprint, b: Footprint) -> tuple[int, int, int] | None:
    """A byte that B reaches only by accesses that end later than all of A's, and the two ends."""
    if all(size in a.starts and not (at & ~a.starts[size]).any() for size, at in b.starts.items()):
        return None
    latest, earliest = np.zeros(a.size, np.int64), np.full(b.size, b.size + 1, np.int64)
    for covered, ends in _spans(a):
        np.maximum.at(latest, covered, ends)
    for covered, ends in _spans(b):
        np.minimum.at(earliest, covered, ends)
    merged = np.flatnonzero((latest > 0) & (earliest > latest) & (earliest <= b.size))
    return (
        (int(merged[0]), int(latest[merged[0]]), int(earliest[merged[0]])) if len(merged) else None
    )


def _spans(footprint: Footprint) -> Iterator[tuple[Array, Array]]:
    """The bytes of each access as a row, and where it ends."""
    for size, mask in footprint.starts.items():
        starts = np.flatnonzero(mask)[:, None]
        yield starts + np.arange(size), starts + size
