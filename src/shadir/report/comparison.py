"""The statistics of many shaders, summed up or set against those of others."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from shadir.files import shown
from shadir.report.columns import columns
from shadir.report.statistics import CLASSES, METRICS, Figures


def totals(shaders: Iterable[Figures]) -> Figures:
    listed = list(shaders)
    return {metric: sum(figures[metric] for figures in listed) for metric in METRICS}


class Summary:
    """One set of shaders, by name. `metric` ranks them, and `most` are listed."""

    def __init__(self, shaders: Mapping[str, Figures], metric: str, most: int) -> None:
        self._shaders, self._metric, self._most = shaders, metric, most

    def to_dict(self) -> dict[str, Any]:
        return {"totals": totals(self._shaders.values()), "shaders": self._shaders}

    def __str__(self) -> str:
        shaders, metric = self._shaders, self._metric
        rows = [[_label(name), f"{sum:,}"] for name, sum in totals(shaders.values()).items()]
        if len(shaders) == 1:
            return "\n".join(columns(rows, right=[1]))
        for name, row in zip(METRICS, rows, strict=True):
            row.append(f"{max((each[name] for each in shaders.values()), default=0):,}")
        lines = columns([[f"{len(shaders):,} shaders", "total", "most"], *rows], right=[1, 2])
        ranked = sorted(shaders, key=lambda name: -shaders[name][metric])[: self._most]
        listed = [[f"{shaders[name][metric]:,}", shown(name)] for name in ranked]
        return "\n".join(lines + _section(f"most {metric}", listed, right=[0]))


@dataclass(frozen=True)
class Change:
    name: str
    a: int
    b: int

    @property
    def percent(self) -> float:
        if self.a == self.b:
            return 0.0
        return (self.b - self.a) * 100 / self.a if self.a else math.inf

    def cells(self) -> list[str]:
        percent = f"{self.percent:+.1f}%" if self.a else "new"
        return [f"{self.a:,}", f"{self.b:,}", "" if self.a == self.b else percent]


class Comparison:
    """Two sets of shaders. Only those that both have take part."""

    def __init__(
        self, a: Mapping[str, Figures], b: Mapping[str, Figures], metric: str, most: int
    ) -> None:
        self._a = {name: figures for name, figures in a.items() if name in b}
        self._b = {name: b[name] for name in self._a}
        self._metric, self._most = metric, most
        changes = self._changes(metric)
        # Each list starts with the greatest change.
        self.helped = sorted((c for c in changes if c.b < c.a), key=lambda each: each.percent)
        self.hurt = sorted((c for c in changes if c.b > c.a), key=lambda each: -each.percent)
        self.is_empty = not changes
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
        rows = [[_label(name), *Change(name, a[name], b[name]).cells()] for name in METRICS]
        if count == 1:
            return "\n".join(columns([["", "A", "B", "change"], *rows], right=range(1, 4)))
        for metric, row in zip(METRICS, rows, strict=True):
            changes = self._changes(metric)
            row.append(f"{sum(each.b < each.a for each in changes):,}")
            row.append(f"{sum(each.b > each.a for each in changes):,}")
        head = [f"{count:,} shaders", "A", "B", "change", "helped", "hurt"]
        lines = columns([head, *rows], right=range(1, 6))
        for word, changes in (("helped", self.helped), ("hurt", self.hurt)):
            listed = [[*each.cells(), shown(each.name)] for each in changes[: self._most]]
            lines += _section(f"most {word}, in {self._metric}", listed, right=range(3))
        return "\n".join(lines)

    def _changes(self, metric: str) -> list[Change]:
        return [Change(name, self._a[name][metric], self._b[name][metric]) for name in self._a]


def _label(metric: str) -> str:
    return f"  {metric}" if metric in CLASSES else metric


def _section(title: str, rows: list[list[str]], right: Iterable[int]) -> list[str]:
    return ["", title, *(f"  {line}" for line in columns(rows, list(right)))] if rows else []
