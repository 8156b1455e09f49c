"""Observers of a pipeline: printing the IR after a pass, and timing the passes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Final

from shadir.passes.manager.runner import Outcome

EVERY_PASS: Final = "all"


class PrintAfter:
    """Writes the IR after each run of the named passes. `all` names any that makes progress."""

    def __init__(self, names: Collection[str], write: Callable[[str], object]) -> None:
        self._names = names
        self._write = write

    def after_pass(self, outcome: Outcome) -> None:
        from shadir.formats.text.printer import print_shader

        if outcome.name in self._names or (outcome.changed and EVERY_PASS in self._names):
            remark = "" if outcome.changed else ", which changed nothing"
            self._write(f"// after {outcome.name}{remark}\n{print_shader(outcome.shader)}\n")


class Timings:
    """For each pass or phase: its time, how often it ran, and how often it made progress."""

    def __init__(self) -> None:
        self.rows: dict[str, tuple[float, int, int]] = {}

    def after_pass(self, outcome: Outcome) -> None:
        self.add(outcome.name, outcome.seconds, 1, int(outcome.changed))

    def add(self, name: str, seconds: float, runs: int, changes: int) -> None:
        before = self.rows.get(name, (0.0, 0, 0))
        self.rows[name] = (before[0] + seconds, before[1] + runs, before[2] + changes)

    def table(self) -> str:
        """The slowest first."""
        total = sum([row[0] for row in self.rows.values()])
        lines = [f"{'ms':>10} {'share':>6} {'runs':>8} {'changed':>8}  pass"]
        for name in sorted(self.rows, key=self.rows.__getitem__, reverse=True):
            seconds, runs, changes = self.rows[name]
            share = seconds / total if total else 0.0
            lines.append(f"{seconds * 1000:10.2f} {share:6.1%} {runs:8} {changes:8}  {name}")
        lines.append(f"{total * 1000:10.2f} {'':24}  total")
        return "\n".join(lines) + "\n"
