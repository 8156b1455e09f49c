"""Lays a recording out as one HTML file. `assets/model.js` reads the data that is made here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Final

from shadir.analysis.naming import demangled
from shadir.report.explain.cfg_layout import Graph
from shadir.report.explain.history import Lifetime, Successor
from shadir.report.explain.reasons import Reason
from shadir.report.explain.recording import PassSnapshot, Recording
from shadir.report.explain.terms import Mention
from shadir.report.explain.tokens import TOKENS
from shadir.report.pages.source_table import SourceTable
from shadir.report.pages.writer import HtmlPage
from shadir.report.statistics import CLASSES

_SCRIPTS: Final = ("model", "text", "rows", "listing", "trail", "find", "graph", "flow", "page")
PAGE: Final = HtmlPage("explain", "shadir.report.explain", [f"{name}.js" for name in _SCRIPTS])


def render_page(
    recording: Recording, title: str, recipe: str, notices: Sequence[str] = ()
) -> bytes:
    """`notices` stand at the top: what went wrong, if anything did."""
    lives = recording.history.lives.values()
    sources = SourceTable(recording.files, (life.place for life in lives))
    return PAGE.render(
        title,
        _data(recording, sources),
        notices,
        recipe=recipe,
        sources=sources,
        recording=recording,
        classes=CLASSES,
        timings=sorted(recording.timings.rows.items(), key=lambda row: -row[1][0]),
        loops=_reasons(recording, recording.loops),
        variables=_reasons(recording, recording.variables),
    )


def _reasons(recording: Recording, reasons: Iterable[Reason]) -> list[dict[str, Any]]:
    history = recording.history

    def piece(word: str | Mention) -> tuple[str, int | None]:
        """Text, and the number of the value that it leads to."""
        if isinstance(word, str):
            return word, None
        life = history.lives.get(word.value)
        return word.text, None if life is None else life.number

    return [
        {
            "subject": piece(reason.subject),
            "function": reason.function and demangled(reason.function.name),
            "place": history.lives[reason.subject.value].place,
            "words": [piece(word) for word in reason.words],
        }
        for reason in reasons
    ]


def _data(recording: Recording, sources: SourceTable) -> dict[str, object]:
    lives = recording.history.lives.values()
    # Most passes leave the graphs of most functions as they were.
    graphs: dict[Graph, int] = {}
    steps = [_step(snapshot, graphs) for snapshot in recording.snapshots]
    return {
        "tokens": list(TOKENS.items()),
        "files": sources.data(),
        "values": [_value(life, sources) for life in lives],
        "steps": steps,
        "graphs": list(graphs),
    }


def _value(life: Lifetime, sources: SourceTable) -> list[object]:
    origin = life.origin and life.origin.number
    replacement = life.replacement and _reference(life.replacement)
    contents = list(map(_reference, life.contents))
    return [
        life.names,
        life.born,
        life.died,
        origin,
        replacement,
        contents,
        sources.key(life.place),
    ]


def _reference(successor: Successor) -> int | str:
    return successor.number if isinstance(successor, Lifetime) else successor


def _step(snapshot: PassSnapshot, graphs: dict[Graph, int]) -> dict[str, object]:
    return {
        "name": snapshot.name,
        "edits": snapshot.edits,
        "depths": "".join(chr(ord("A") + depth) for depth in snapshot.depths),
        "graphs": [graphs.setdefault(graph, len(graphs)) for graph in snapshot.graphs],
        "changedFunctions": snapshot.changed_functions,
    }
