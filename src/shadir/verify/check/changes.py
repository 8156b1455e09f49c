"""What a run has changed in its buffers and images, and how much of that could show a mistake.

A result that is zero, or within the tolerance of zero, says little of the code that led to it: a
loop that never ran gives one, and so does a product with a factor that underflowed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.observations import Observations, Observed, ObservedBuffer
from shadir.verify.check.mismatches import TOLERANCES


class MemoryChange(NamedTuple):
    """Counts of a buffer's bytes, or of the channels of an image's texels."""

    undefined: int
    defined: int
    # Those of the defined that are not zero.
    significant: int


def changes_of(inputs: Inputs, seen: Observations, exact: bool) -> dict[Slot, MemoryChange]:
    found = {}
    for slot, buffer in seen.buffers.items():
        changed = _defined_changes(buffer, inputs.buffers[slot])
        is_significant = buffer.values[changed] != 0
        if not exact:
            is_significant &= ~_in_tiny_floats(buffer, changed)
        undefined = np.count_nonzero(buffer.undefined)
        found[slot] = MemoryChange(int(undefined), len(changed), int(is_significant.sum()))
    for slot, image in seen.images.items():
        defined = len(_defined_changes(image, inputs.images[slot].levels[0]))
        found[slot] = MemoryChange(int(np.count_nonzero(image.undefined)), defined, defined)
    return {slot: change for slot, change in found.items() if change.defined or change.undefined}


def significant_share(changes: dict[Slot, MemoryChange]) -> float:
    """Of all that a run has changed; 1 if that is nothing."""
    total = sum(each.defined + each.undefined for each in changes.values())
    return sum(each.significant for each in changes.values()) / total if total else 1


def _defined_changes(after: Observed, before: Array) -> Array:
    return np.flatnonzero((after.values != before) & ~after.undefined)


def _in_tiny_floats(buffer: ObservedBuffer, offsets: Array) -> Array:
    found, sizes = np.zeros(len(offsets), bool), buffer.float_size[offsets]
    for size, (absolute, _) in TOLERANCES.items():
        floats = buffer.values[: len(buffer.values) // size * size].view(f"f{size}")
        chosen = (sizes == size) & (offsets // size < len(floats))
        with np.errstate(invalid="ignore"):
            found[chosen] = np.abs(floats[offsets[chosen] // size]) <= absolute
    return found
