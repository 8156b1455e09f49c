"""Lays a recording out as one HTML file. `assets/model.js` reads the data that is made here."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any, Final

from shadir.files import OutputKind
from shadir.ir.values import Value
from shadir.report.explain.cfg_layout import Graph
from shadir.report.explain.history import Lifetime
from shadir.report.explain.reasons import Reason
from shadir.report.explain.recording import PassSnapshot, Recording
from shadir.report.explain.templates import TOKENS, environment
from shadir.report.statistics import CLASSES

PAGE: Final = OutputKind(
    "a page", ".html", ".htm", is_own=lambda start: b" shadir explain</title>" in start
)

# In order: each may use what those before it define.
_SCRIPTS: Final = ("model.js", "text.js", "listing.js", "flow.js", "trail.js", "page.js")


def render_page(
    recording: Recording, title: str, recipe: str, notices: Sequence[str] = ()
) -> bytes:
    """`notices` stand at the top: what went wrong, if anything did."""
    script = '\n"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    page = environment().get_template("page.html")
    text = page.render(
        title=title,
        recipe=recipe,
        notices=notices,
        recording=recording,
        classes=CLASSES,
        timings=sorted(recording.timings.rows.items(), key=lambda row: -row[1][0]),
        loops=_reasons(recording, recording.loops),
        variables=_reasons(recording, recording.variables),
        data=_data(recording),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Names and source may hold bytes that are not UTF-8.
    return text.encode(errors="replace")


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _reasons(recording: Recording, reasons: Iterable[Reason]) -> list[dict[str, Any]]:
    history = recording.history

    def piece(word: str | Value) -> tuple[str, int | None]:
        """Text, and the number of the value that it leads to."""
        if isinstance(word, str):
            return word, None
        life = history.lives.get(word)
        if life is None:
            return history.name_of(word), None
        return life.names[-1] if life.names else word.op.name, life.number

    return [
        {
            "subject": piece(reason.subject),
            "function": reason.function and history.name_of(reason.function),
            "place": history.lives[reason.subject].place,
            "words": [piece(word) for word in reason.words],
        }
        for reason in reasons
    ]


def _data(recording: Recording) -> dict[str, object]:
    lives = recording.history.lives.values()
    paths = dict.fromkeys([*recording.files, *(life.place[0] for life in lives if life.place)])
    file_numbers = {path: number for number, path in enumerate(paths)}
    # Most passes leave the graphs of most functions as they were.
    graphs: dict[Graph, int] = {}
    steps = [_step(snapshot, graphs) for snapshot in recording.snapshots]
    return {
        "tokens": list(TOKENS.items()),
        "files": list(paths),
        "values": [_value(life, file_numbers) for life in lives],
        "steps": steps,
        "graphs": list(graphs),
    }


def _value(life: Lifetime, file_numbers: dict[str, int]) -> list[object]:
    origin = life.origin and life.origin.number
    successor = life.replacement
    replacement = successor.number if isinstance(successor, Lifetime) else successor
    file, line = (file_numbers[life.place[0]], life.place[1]) if life.place else (None, None)
    contents = sorted({each.number for each in life.contents})
    return [life.names, life.born, life.died, origin, replacement, contents, file, line]


def _step(snapshot: PassSnapshot, graphs: dict[Graph, int]) -> dict[str, object]:
    return {
        "name": snapshot.name,
        "edits": snapshot.edits,
        "depths": "".join(chr(ord("A") + depth) for depth in snapshot.depths),
        "graphs": [graphs.setdefault(graph, len(graphs)) for graph in snapshot.graphs],
    }
