"""How often a run executed some code, as `counting` finds it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class LaneCount:
    """Over all runs of some code: the lanes that were active, and the lanes that paid."""

    active: int = 0
    paying: int = 0


@dataclass
class BranchCount:
    """The subgroups that reached a branch or a loop, and those whose lanes parted there.

    Of a loop, `entries` counts the lanes that entered, and `iterations` all that they finished.
    """

    subgroups: int = 0
    divergent: int = 0
    entries: float = 0
    iterations: float = 0

    def add(self, other: BranchCount) -> None:
        self.subgroups += other.subgroups
        self.divergent += other.divergent
        self.entries += other.entries
        self.iterations += other.iterations
