"""Tells a merged coherent load from one that was dropped because nothing uses it.

Both leave B with fewer loads than A. So A is run again with one load's value undefined at a time:
if that spoils a result, the load is needed, and B must have as many loads as A needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from shadir.verify.check.synchronisation import MissingLoads

# The runs of A that one input may take, and that all inputs may.
_RUNS_PER_INPUT: Final = 8
_RUNS: Final = 40

# Whether a result of A depends on a load: its place among the events, its invocation, its scalar.
IsNeeded = Callable[[tuple[int, int, int]], bool]


class MergedLoadSearch:
    def __init__(self) -> None:
        self._runs_left = _RUNS

    def find(self, suspects: Iterable[MissingLoads], is_needed: IsNeeded) -> MissingLoads | None:
        last = max(self._runs_left - _RUNS_PER_INPUT, 0)
        for suspect in sorted(suspects, key=lambda each: each.in_b):
            needed = 0
            for tried, load in enumerate(suspect.in_a):
                wanted = suspect.in_b + 1 - needed
                if wanted > min(len(suspect.in_a) - tried, self._runs_left - last):
                    break
                self._runs_left -= 1
                needed += is_needed((load.event, suspect.invocation, load.row))
                if needed > suspect.in_b:
                    return suspect
        return None
