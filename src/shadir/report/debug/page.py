"""Turns a trace and a picture into the page's data."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

import numpy as np

from shadir.ir.shader import Shader
from shadir.report.pages.source import place_of, source_files
from shadir.report.pages.source_table import SourceTable
from shadir.report.pages.writer import HtmlPage
from shadir.run.arrays import MAGENTA
from shadir.run.debug.line_trace import CallFrame, LineTrace, NamedValue
from shadir.run.inputs import Array
from shadir.run.pictures import data_address

PAGE: Final = HtmlPage("debug", "shadir.report.debug", ["trace.js", "picture.js", "page.js"])

_Item = TypeVar("_Item", bound=Hashable)


@dataclass(frozen=True)
class Drawing:
    """`texels` are bytes of shape (height, width, 4). `flawed` is a mask of pixels."""

    texels: Array
    flawed: Array
    pixel: tuple[int, ...]


class _Numbering(Generic[_Item]):
    def __init__(self) -> None:
        self.items: dict[_Item, int] = {}

    def __call__(self, item: _Item) -> int:
        return self.items.setdefault(item, len(self.items))


def render_page(
    title: str,
    shader: Shader,
    trace: LineTrace,
    start: int,
    drawing: Drawing | None,
    notices: Sequence[str],
) -> bytes:
    """The page opens at the line of the trace whose index is `start`."""
    texts = source_files(shader)
    sources = SourceTable(texts, (place_of(line.at.loc) for line in trace.lines))
    notices = list(notices)
    if trace.is_cut:
        notices.append(f"The trace is cut: it has only the first {len(trace.lines):,} lines.")
    if not any(texts.values()):
        notices.append("The module holds no source text. Give the source, or compile it with -g.")
    data = {"files": sources.data(), **_trace_data(trace, start, sources)}
    picture = drawing and _picture(drawing)
    return PAGE.render(title, data, notices, trace=trace, steps=len(trace.shown()), picture=picture)


def _trace_data(trace: LineTrace, start: int, sources: SourceTable) -> dict[str, object]:
    """trace.js names the fields of these rows."""
    value, frame, root = _Numbering[NamedValue](), _Numbering[CallFrame](), _Numbering[Hashable]()
    shown = trace.shown()
    step_of: dict[int | None, int] = {index: step for step, index in enumerate(shown)}
    steps = [
        [
            sources.key(place_of(line.at.loc)),
            frame(line.frame),
            list(map(value, line.reads.values())),
            list(map(value, line.writes)),
            line.events,
            [[root(each.root), int(each.is_local), value(each.value)] for each in line.updates],
        ]
        for line in (trace.lines[index] for index in shown)
    ]
    values = [
        [each.name, each.text, int(each.is_flawed), step_of.get(each.made_at)]
        for each in value.items
    ]
    frames = [[each.name, each.depth, step_of.get(each.called_at)] for each in frame.items]
    first = min(bisect_left(shown, start), len(shown) - 1)
    return {"start": first, "steps": steps, "values": values, "frames": frames}


def _picture(drawing: Drawing) -> dict[str, object]:
    height, width = drawing.flawed.shape
    marks = drawing.flawed[..., None] * (255 * np.array(MAGENTA, np.uint8))
    return {
        "width": width,
        "height": height,
        "pixel": drawing.pixel,
        "colour": data_address(drawing.texels),
        "marks": data_address(marks),
        "flawed": int(np.count_nonzero(drawing.flawed)),
    }
