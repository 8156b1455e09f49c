"""What a run did that its results do not show, but that another device or host would notice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, NamedTuple

import numpy as np

from shadir.run.inputs import Array, Slot
from shadir.run.ordering import Ordering, Visibility

# The kinds of the fences around a critical section.
INTERLOCK_START: Final = "the start of an interlock"
INTERLOCK_END: Final = "the end of an interlock"


class Fence(NamedTuple):
    """A barrier, an atomic or an end of an interlock. A compare-exchange has two orderings."""

    kind: str
    orderings: tuple[Ordering, ...]
    # The kind of memory that an atomic acts on.
    memory: str | None = None

    def covers(self, other: Fence) -> bool:
        """Whether it is at least as strong. The last ordering holds where nothing is written."""
        ours, theirs = self.orderings, other.orderings
        is_alike = self.kind == other.kind and self.memory == other.memory
        return is_alike and ours[0].covers(theirs[0]) and ours[-1].covers(theirs[-1])


class MemoryLocation(NamedTuple):
    """A scalar in a bound resource, or else in a storage class."""

    place: Slot | int
    offset: int


@dataclass(eq=False)
class CoherentAccess:
    writes: bool
    visibility: Visibility
    # The locations of its scalars, in an invocation.
    locate: Callable[[int], list[MemoryLocation]]
    # Equal for accesses that are alike but for their address.
    shape: tuple[object, ...]


@dataclass(eq=False)
class Footprint:
    """The bytes of a buffer that were read or written."""

    size: int
    # For each invocation, the end of its furthest access.
    reach: Array
    # For each size of access, a mask of the bytes at which one began.
    starts: dict[int, Array] = field(default_factory=dict)


class Trace:
    """Masks are over all the invocations, helpers included."""

    def __init__(self, invocations: int) -> None:
        # In order for each invocation, with those that took part.
        self.events: list[tuple[Fence | CoherentAccess, Array]] = []
        # False if there were too many coherent accesses to keep them all.
        self.has_all_accesses = True
        # Whether an invocation waited for another, so that the schedule decides the events.
        self.waited = False
        self.footprints: dict[Slot, Footprint] = {}
        # Each kind of undefined behaviour that certainly occurred, and where.
        self.undefined_behaviour: dict[str, Array] = {}
        # Those, and the invocations in which undefined operands may have led to some.
        self.doubtful = np.zeros(invocations, bool)
        # Whether a defined operand settled a result despite an undefined one, as in `false && x`.
        self.absorbed = False
