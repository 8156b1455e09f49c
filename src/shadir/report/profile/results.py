"""A profile. Every cost is an estimate for one invocation, in units of one 32-bit addition.

`active` is the share of a cost that was paid by lanes that had the work to do. Only a run has it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from shadir.report.pages.source import Place
from shadir.report.profile.text import render_text
from shadir.report.profile.wording import UNIT
from shadir.run.inputs import Array


@dataclass(frozen=True)
class WorkCost:
    """One kind of work. `count` is how much of it an invocation does, on average."""

    kind: str
    count: float
    cost: float


@dataclass(frozen=True)
class Located:
    """`file` and `line` are None where the module does not say."""

    function: str
    file: str | None
    line: int | None

    @property
    def place(self) -> Place | None:
        return None if self.file is None or self.line is None else (self.file, self.line)


@dataclass(frozen=True)
class LineCost(Located):
    """`inclusive` adds the functions that it calls. `active` and `work` are of the inclusive."""

    self_cost: float
    inclusive: float
    active: float | None
    work: tuple[WorkCost, ...]


@dataclass(frozen=True)
class CallerCost(Located):
    """A line that calls a function, and the inclusive cost of those calls."""

    cost: float


@dataclass(frozen=True)
class FunctionCost(LineCost):
    callers: tuple[CallerCost, ...]


@dataclass(frozen=True)
class BranchCost(Located):
    """An "if", a "switch" or a "loop", with the cost of all that it controls.

    `divergent` is the share of the subgroups that reached it whose lanes went different ways, or
    left the loop at different times. `iterations` is the mean for an invocation that enters.
    """

    kind: str
    inclusive: float
    active: float | None
    divergent: float | None
    iterations: float | None


@dataclass(frozen=True)
class CostMap:
    """Indexed [y, x] for a draw, [z, y, x] for a dispatch, and otherwise [n].

    `own` is the cost of what an invocation ran, and `paid` of all that its subgroup ran.
    `colour` is what a draw made, in bytes.
    """

    own: Array
    paid: Array
    colour: Array | None


@dataclass(frozen=True)
class ShaderProfile:
    """Each list has the highest cost first. `invocations` is None if nothing was run.

    `fixed_cost` belongs to no line, and is not part of `cost`.
    """

    entry: str
    cost: float
    fixed_cost: float
    registers: int
    active: float | None
    invocations: int | None
    subgroup_size: int | None
    work: tuple[WorkCost, ...]
    functions: tuple[FunctionCost, ...]
    lines: tuple[LineCost, ...]
    branches: tuple[BranchCost, ...]
    sources: dict[str, dict[int, str]] = field(repr=False)
    map: CostMap | None = field(repr=False, compare=False)

    @property
    def has_lines(self) -> bool:
        return any(each.place for each in self.lines)

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        data = {"unit": UNIT} | {k: v for k, v in vars(self).items() if k not in ("sources", "map")}
        return {key: _plain(value) for key, value in data.items()}

    def __str__(self) -> str:
        return render_text(self)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Located | WorkCost):
        return {key: _plain(each) for key, each in vars(value).items()}
    return value
