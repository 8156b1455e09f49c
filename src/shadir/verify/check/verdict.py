"""What a check found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from shadir.run.inputs import Inputs

SAME: Final = "same"
DIFFERS: Final = "differs"
UNKNOWN: Final = "unknown"


@dataclass
class Verdict:
    """All but the counterexample is plain JSON, so that a cache can hold it."""

    differences: list[str] = field(default_factory=list)
    # Why the check was inconclusive.
    doubts: list[str] = field(default_factory=list)
    # Changes that a host does not notice, such as a dropped input that nothing read.
    notes: list[str] = field(default_factory=list)
    # The input that shows a difference, if running found one.
    counterexample: Inputs | None = None
    runs: int = 0
    # The live instructions of A, how many of them the runs covered, and how many more a proof.
    live: int = 0
    covered: int = 0
    covered_by_proof: int = 0
    # Where the others are, if too few are covered.
    unreached: list[str] = field(default_factory=list)
    # Whether a proof was asked for, and what was proved.
    needs_proof: bool = False
    proved: str = ""
    # What spirv-val said of B, or why it did not run.
    validation: str = ""
    # The fixed inputs that A does not have, each with the error to give if no module has it.
    unmatched: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return DIFFERS if self.differences else UNKNOWN if self.doubts else SAME

    def add_part(self, part: Verdict, place: str) -> None:
        """Take in the verdict on one stage of a pipeline."""
        self.differences += [f"{place}, {line}" for line in part.differences]
        self.doubts += [f"{place}, {line}" for line in part.doubts]
        self.notes += [f"{place}, {line}" for line in part.notes]
        self.unreached += [f"{place}, {line}" for line in part.unreached]
        self.runs += part.runs
        self.live += part.live
        self.covered += part.covered
        self.covered_by_proof += part.covered_by_proof
