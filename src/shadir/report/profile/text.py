"""A profile as tables for a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, Final

from shadir.files import shown
from shadir.report.columns import columns
from shadir.report.pages.source_table import SourceTable
from shadir.report.profile.wording import KIND_NAMES, advice, number, percent, summary

if TYPE_CHECKING:
    from shadir.report.profile.results import Located, ShaderProfile

DEFAULT_TOP: Final = 15
_WIDTH: Final = 100
_SOURCE_WIDTH: Final = 56


def render_text(profile: ShaderProfile, top: int = DEFAULT_TOP) -> str:
    """Each table is cut to its `top` rows."""
    tables = _Tables(profile, top)
    first, *rest = summary(profile)
    parts = [[first, *wrap(" ".join(rest), _WIDTH)], tables.work(), tables.functions()]
    if profile.has_lines:
        parts += [tables.lines(), tables.branches()]
    if remark := advice(profile):
        parts.append([remark])
    return "\n\n".join("\n".join(part) for part in parts if part)


class _Tables:
    def __init__(self, profile: ShaderProfile, top: int) -> None:
        self._profile, self._top = profile, top
        rows = (*profile.lines, *profile.functions, *profile.branches)
        self._sources = SourceTable(profile.sources, (each.place for each in rows))

    def work(self) -> list[str]:
        rows = [
            [number(each.cost), self._share(each.cost), number(each.count), KIND_NAMES[each.kind]]
            for each in self._profile.work
        ]
        return self._table(["cost", "share", "count", "kind of work"], rows, 3, len(rows))

    def functions(self) -> list[str]:
        has_lines = self._profile.has_lines
        rows = [
            [
                *(number(each.inclusive), self._share(each.inclusive)),
                *(number(each.self_cost), self._share(each.self_cost), percent(each.active)),
                *(shown(each.function), self._where(each)),
            ]
            for each in self._profile.functions
            # Not the like of Shadertoy's wrapper, which the user never wrote.
            if each.place or each.self_cost or not has_lines
        ]
        heads = ["inclusive", "share", "self", "share", "active", "function", "at"]
        return self._table(heads, rows, 5, self._top)

    def lines(self) -> list[str]:
        rows = [
            [
                *(number(each.self_cost), self._share(each.self_cost), number(each.inclusive)),
                *(percent(each.active), self._where(each) or "no line", self._code(each)),
            ]
            for each in self._profile.lines
            if each.place or each.self_cost
        ]
        heads = ["self", "share", "inclusive", "active", "at", "source"]
        return self._table(heads, rows, 4, self._top)

    def branches(self) -> list[str]:
        rows = [
            [
                *(number(each.inclusive), self._share(each.inclusive), percent(each.active)),
                *(percent(each.divergent), number(each.iterations), each.kind),
                *(self._where(each) or "no line", self._code(each)),
            ]
            for each in self._profile.branches
        ]
        heads = ["controls", "share", "active", "divergent", "iterations", "branch", "at", "source"]
        return self._table(heads, rows, 5, self._top)

    @staticmethod
    def _table(heads: Sequence[str], rows: list[list[str]], figures: int, top: int) -> list[str]:
        """The first columns are `figures`. One that is empty is left out."""
        if not rows:
            return []
        heads = [head * any(row[n] for row in rows[:top]) for n, head in enumerate(heads)]
        lines = columns([heads, *rows[:top]], range(figures))
        return lines + [f"... and {len(rows) - top:,} more"] * (len(rows) > top)

    def _share(self, cost: float) -> str:
        return f"{cost / self._profile.cost:.1%}"

    def _where(self, row: Located) -> str:
        return shown(self._sources.label(row.place)) if row.place else ""

    def _code(self, row: Located) -> str:
        text = self._profile.sources.get(row.file or "", {}).get(row.line or 0, "")
        text = " ".join(text.split()) or f"in {row.function}"
        return shown(text if len(text) <= _SOURCE_WIDTH else f"{text[: _SOURCE_WIDTH - 3]}...")
