"""What a check found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

from shadir.run.inputs import Inputs

SAME: Final = "same"
DIFFERS: Final = "differs"
UNKNOWN: Final = "unknown"


@dataclass
class Verdict:
    differences: list[str] = field(default_factory=list)
    # Why the test of some entry point was inconclusive.
    doubts: list[str] = field(default_factory=list)
    # Changes that a host does not notice, such as a dropped input that nothing read.
    notes: list[str] = field(default_factory=list)
    # The input that shows a difference, if running found one.
    counterexample: Inputs | None = None
    runs: int = 0
    # Basic blocks of the first module.
    blocks: int = 0
    blocks_reached: int = 0

    @property
    def status(self) -> str:
        return DIFFERS if self.differences else UNKNOWN if self.doubts else SAME
