"""A module as a notebook shows it: plain HTML, as notebooks may drop scripts and style sheets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from shadir.formats.text.printer import print_shader
from shadir.formats.text.spelling import Speller
from shadir.grammar import name_of, spv
from shadir.ir.shader import Shader
from shadir.report.explain.tokens import TOKENS
from shadir.report.pages.writer import environment
from shadir.report.statistics import measure

# A notebook stores every cell's output, and grows slow with much more than this.
MOST_LINES: Final = 500
_TOKEN: Final = re.compile("|".join(f"(?P<{kind}>{text})" for kind, text in TOKENS.items()))


def render_module(shader: Shader) -> str:
    speller = Speller()
    speller.shows_debug = False
    lines = print_shader(shader, speller=speller).split("\n")[:-1]
    entries = [(name_of(spv.ExecutionModel, each.model), each.name) for each in shader.entry_points]
    display = environment("shadir.report.explain").get_template("module.html")
    text = display.render(
        entries=entries,
        figures=measure(shader),
        lines=[list(_pieces(line)) for line in lines[:MOST_LINES]],
        left_out=max(len(lines) - MOST_LINES, 0),
    )
    return text.encode(errors="replace").decode()


def _pieces(line: str) -> Iterator[tuple[str | None, str]]:
    """Each stretch of a line, with its kind if it is a token."""
    text, end = line.lstrip(" "), 0
    yield None, line[: len(line) - len(text)]
    for token in _TOKEN.finditer(text):
        yield None, text[end : token.start()]
        yield token.lastgroup, token[0]
        end = token.end()
    yield None, text[end:]
