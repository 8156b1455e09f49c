"""Compares the barriers, atomics and coherent accesses of two runs, one invocation at a time.

The interpreter has one schedule and no caches, so none of these changes its results. B must
execute each barrier and atomic of A, in order, and at least as strongly. Between two that order
memory, it must store to each coherent location that A stores to, and load each as often as A needs
to: see `MissingLoads`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shadir.grammar import spv
from shadir.run.inputs import Array
from shadir.run.observations import Observations
from shadir.run.ordering import NO_ORDERING
from shadir.run.trace import (
    INTERLOCK_END,
    INTERLOCK_START,
    CoherentAccess,
    Fence,
    MemoryLocation,
    Trace,
)

# The events of one invocation, each with its place among those of the whole run.
History = list[tuple[int, Fence | CoherentAccess]]


class AccessedScalar(NamedTuple):
    """One scalar of a coherent access."""

    event: int
    row: int
    access: CoherentAccess


class MissingLoads(NamedTuple):
    """A loads a location more often than B, which may have dropped unused loads or merged some."""

    invocation: int
    location: MemoryLocation
    in_a: list[AccessedScalar]
    in_b: int


class Histories:
    """Sorts the invocations into classes that have the same events, and compares one of each."""

    def __init__(self, a: Trace, b: Trace, among: Array) -> None:
        self._has_accesses = a.has_all_accesses and b.has_all_accesses
        # An invocation's history in A and in B, and all the invocations that it stands for.
        self._unlike: list[tuple[History, History, list[int]]] = []
        if not a.events or a.waited or b.waited:
            return
        numbers: dict[object, int] = {}
        (in_a, a_shapes), (in_b, b_shapes) = _table(a, numbers), _table(b, numbers)
        if _misplaces_interlocks(a):
            for table, trace in ((in_a, a), (in_b, b)):
                table[:, [_is_interlock(event) for event, _ in trace.events]] = False
        classes: dict[bytes, list[int]] = defaultdict(list)
        for invocation in np.flatnonzero(among).tolist():
            classes[in_a[invocation].tobytes() + in_b[invocation].tobytes()].append(invocation)
        for members in classes.values():
            ours, theirs = np.flatnonzero(in_a[members[0]]), np.flatnonzero(in_b[members[0]])
            if not np.array_equal(a_shapes[ours], b_shapes[theirs]):
                self._unlike.append((_history(a, ours), _history(b, theirs), members))

    def weakened_fences(self) -> Iterator[tuple[list[int], str]]:
        for a, b, members in self._unlike:
            if (problem := _weakened(_fences(a), _fences(b))) is not None:
                yield members, problem

    def missing_stores(self) -> Iterator[tuple[list[int], MemoryLocation]]:
        """A store to shared memory that nothing reads may go, so only bound memory counts."""
        for in_a, in_b, members in self._accesses():
            for key, scalars in in_a.items():
                writes, _, location = key
                if writes and _is_bound(location) and not _covering(in_b[key], scalars):
                    yield members, location
                    break

    def missing_loads(self) -> Iterator[MissingLoads]:
        """Only where B has another access from which it could have taken the value."""
        for in_a, in_b, members in self._accesses():
            reached = {location for _, _, location in in_b}
            for key, scalars in in_a.items():
                writes, _, location = key
                count = _covering(in_b[key], scalars)
                if not writes and count < len(scalars) and location in reached:
                    yield MissingLoads(members[0], location, scalars, count)

    def _accesses(self) -> Iterator[tuple[_Groups, _Groups, list[int]]]:
        """If B has more fences, there is no telling between which of A's an access stands."""
        for a, b, members in self._unlike if self._has_accesses else ():
            in_step = sum(map(_divides, _fences(a))) == sum(map(_divides, _fences(b)))
            yield _group(a, members[0], in_step), _group(b, members[0], in_step), members


def missing_loads(a: Observations, b: Observations, only: int | None = None) -> list[MissingLoads]:
    """In the invocations that A defines and B finishes, or in one of them."""
    if a.trace is None or b.trace is None:
        return []
    among = ~(a.trace.doubtful | b.lost)
    if only is not None:
        among &= np.arange(len(among)) == only
    return list(Histories(a.trace, b.trace, among).missing_loads())


def _table(trace: Trace, numbers: dict[object, int]) -> tuple[Array, Array]:
    """A row for each invocation that tells its events, and a number for the shape of each event."""
    masks = np.array([lanes for _, lanes in trace.events], bool).reshape(-1, len(trace.doubtful))
    shapes = [each if isinstance(each, Fence) else each.shape for each, _ in trace.events]
    numbered = [numbers.setdefault(shape, len(numbers)) for shape in shapes]
    return np.ascontiguousarray(masks.T), np.array(numbered, int)


def _is_interlock(event: Fence | CoherentAccess) -> bool:
    return isinstance(event, Fence) and event.kind in (INTERLOCK_START, INTERLOCK_END)


def _misplaces_interlocks(trace: Trace) -> bool:
    """Whether an invocation has several critical sections or half of one, as DXC's output may.

    Vulkan leaves that undefined, and legalisation moves and merges them.
    """
    starts, ends = counts = np.zeros((2, len(trace.doubtful)), int)
    for event, lanes in trace.events:
        if isinstance(event, Fence) and _is_interlock(event):
            counts[int(event.kind == INTERLOCK_END)] += lanes
    return bool(((starts > 1) | (starts != ends)).any())


def _history(trace: Trace, events: Array) -> History:
    return [(number, trace.events[number][0]) for number in events.tolist()]


def _fences(history: History) -> list[Fence]:
    return [event for _, event in history if isinstance(event, Fence)]


def _weakened(a: list[Fence], b: list[Fence]) -> str | None:
    """Matching each as early as possible finds a subsequence whenever there is one."""
    position = 0
    for fence in a:
        rest = range(position, len(b))
        match = next((index for index in rest if b[index].covers(fence)), None)
        if match is None:
            is_alike = position < len(b) and b[position].kind == fence.kind
            instead = _describe(b[position]) if is_alike else "none"
            return f"{_describe(fence)} in A, and {instead} in B"
        position = match + 1
    return None


def _describe(fence: Fence) -> str:
    promises = [str(each) for each in fence.orderings if each != NO_ORDERING]
    return (
        fence.kind
        + (f" on {fence.memory}" if fence.memory else "")
        + (f" ({', or else '.join(promises)})" if promises else "")
    )


def _divides(fence: Fence) -> bool:
    """Whether coherent accesses must stay on their side of it. All but relaxed atomics do."""
    return fence.orderings[0].orders_memory or fence.memory is None


# By whether they write, how many fences came before, and where.
_Groups = defaultdict[tuple[bool, int, MemoryLocation], list[AccessedScalar]]


def _group(history: History, invocation: int, by_fences: bool) -> _Groups:
    groups: _Groups = defaultdict(list)
    fences = 0
    for number, event in history:
        if isinstance(event, Fence):
            fences += by_fences and _divides(event)
        else:
            for row, location in enumerate(event.locate(invocation)):
                groups[event.writes, fences, location].append(AccessedScalar(number, row, event))
    return groups


def _covering(in_b: list[AccessedScalar], in_a: list[AccessedScalar]) -> int:
    """How many accesses of B are as strong as one of A."""
    promises = {each.access.visibility for each in in_a}
    return sum(any(map(each.access.visibility.covers, promises)) for each in in_b)


def _is_bound(location: MemoryLocation) -> bool:
    return location.place != spv.StorageClass.Workgroup
