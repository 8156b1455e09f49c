"""The statistics of many shaders, summed up or set against those of others."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from shadir.driver_stats.figures import OCCUPANCY
from shadir.files import shown
from shadir.report.columns import columns
from shadir.report.statistics import CLASSES, METRICS

# Ours are whole numbers, but a driver's need not be.
Figures = Mapping[str, float]


def totals(shaders: Iterable[Figures]) -> Figures:
    """A driver's figures follow ours. A shader may lack some of them."""
    sums: dict[str, float] = dict.fromkeys(METRICS, 0)
    for figures in shaders:
        for metric, value in figures.items():
            sums[metric] = sums.get(metric, 0) + value
    return sums


def is_better_high(metric: str) -> bool:
    return metric == OCCUPANCY


class Summary:
    """One set of shaders, by name. `metric` ranks them, and `most` are listed."""

    def __init__(self, shaders: Mapping[str, Figures], metric: str, most: int) -> None:
        self._shaders, self._metric, self._most = shaders, metric, most

    def to_dict(self) -> dict[str, Any]:
        return {"totals": totals(self._shaders.values()), "shaders": self._shaders}

    def __str__(self) -> str:
        shaders, metric = self._shaders, self._metric
        sums = totals(shaders.values())
        rows = [[_label(name), number(sum)] for name, sum in sums.items()]
        if len(shaders) == 1:
            return "\n".join(columns(rows, right=[1]))
        for name, row in zip(sums, rows, strict=True):
            row.append(number(max((each.get(name, 0) for each in shaders.values()), default=0)))
        lines = columns([[f"{len(shaders):,} shaders", "total", "most"], *rows], right=[1, 2])
        values = {name: each[metric] for name, each in shaders.items() if metric in each}
        ranked = sorted(values, key=values.__getitem__, reverse=not is_better_high(metric))
        listed = [[number(values[name]), shown(name)] for name in ranked[: self._most]]
        title = f"{'least' if is_better_high(metric) else 'most'} {metric}"
        return "\n".join(lines + _section(title, listed, right=[0]))


@dataclass(frozen=True)
class Change:
    name: str
    a: float
    b: float

    @property
    def percent(self) -> float:
        if self.a == self.b:
            return 0.0
        return (self.b - self.a) * 100 / self.a if self.a else math.inf

    def cells(self) -> list[str]:
        percent = f"{self.percent:+.1f}%" if self.a else "new"
        return [number(self.a), number(self.b), "" if self.a == self.b else percent]


class Comparison:
    """Two sets of shaders. Only the shaders and the figures that both have take part."""

    def __init__(
        self, a: Mapping[str, Figures], b: Mapping[str, Figures], metric: str, most: int
    ) -> None:
        self._a = {name: _shared(a[name], b[name]) for name in a if name in b}
        self._b = {name: _shared(b[name], a[name]) for name in self._a}
        self._metric, self._most = metric, most
        self.helped, self.hurt = self._changes(metric)
        self.is_empty = not self._a
        self.only_in_a = [name for name in a if name not in b]
        self.only_in_b = [name for name in b if name not in a]

    def to_dict(self) -> dict[str, Any]:
        return {
            "totals": {"a": totals(self._a.values()), "b": totals(self._b.values())},
            "by": self._metric,
            "helped": [asdict(change) for change in self.helped],
            "hurt": [asdict(change) for change in self.hurt],
            "only_in_a": self.only_in_a,
            "only_in_b": self.only_in_b,
            "shaders": {name: {"a": self._a[name], "b": self._b[name]} for name in self._a},
        }

    def __str__(self) -> str:
        a, b, count = totals(self._a.values()), totals(self._b.values()), len(self._a)
        rows = [[_label(name), *Change(name, a[name], b[name]).cells()] for name in a]
        if count == 1:
            return "\n".join(columns([["", "A", "B", "change"], *rows], right=range(1, 4)))
        for metric, row in zip(a, rows, strict=True):
            row += [f"{len(changes):,}" for changes in self._changes(metric)]
        head = [f"{count:,} shaders", "A", "B", "change", "helped", "hurt"]
        lines = columns([head, *rows], right=range(1, 6))
        for word, changes in (("helped", self.helped), ("hurt", self.hurt)):
            listed = [[*each.cells(), shown(each.name)] for each in changes[: self._most]]
            lines += _section(f"most {word}, in {self._metric}", listed, right=range(3))
        return "\n".join(lines)

    def _changes(self, metric: str) -> tuple[list[Change], list[Change]]:
        """The helped and the hurt. Each list starts with the greatest change."""
        changes = [
            Change(name, figures[metric], self._b[name][metric])
            for name, figures in self._a.items()
            if metric in figures
        ]
        changes.sort(key=lambda each: -abs(each.percent))
        fell, rose = [c for c in changes if c.b < c.a], [c for c in changes if c.b > c.a]
        return (rose, fell) if is_better_high(metric) else (fell, rose)


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def _shared(figures: Figures, other: Figures) -> Figures:
    return {metric: value for metric, value in figures.items() if metric in other}


def _label(metric: str) -> str:
    return f"  {metric}" if metric in CLASSES else metric


def _section(title: str, rows: list[list[str]], right: Iterable[int]) -> list[str]:
    return ["", title, *(f"  {line}" for line in columns(rows, list(right)))] if rows else []
