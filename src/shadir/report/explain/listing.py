"""The IR as lines that can be compared from pass to pass, and the differences between two."""

from __future__ import annotations

from bisect import bisect_left
from difflib import SequenceMatcher
from typing import Final, NamedTuple

from shadir.formats.text.print_code import COMMENT
from shadir.formats.text.printer import print_shader
from shadir.formats.text.spelling import Speller
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.report.explain.history import History

_INDENT_WIDTH: Final = 2


class Line(NamedTuple):
    """Text without its indent, and the numbers of the values that it defines."""

    text: str
    defines: tuple[int, ...]


# So many lines kept, or if it is negative dropped; or a line that is new.
Edit = int | Line


class _StableSpeller(Speller):
    shows_debug = False

    def __init__(self, history: History) -> None:
        super().__init__()
        self._history = history

    def name(self, value: Value) -> str:
        if not isinstance(value, Instr):
            super().name(value)  # It may need a definition at the top.
        return self._history.name_of(value)


def list_shader(shader: Shader, history: History) -> tuple[list[Line], list[int]]:
    """Its lines, and the depth of each. Moving code into or out of a construct changes no line."""
    comments = {value: str(history.lives[value].number) for value in history.present}
    lines, depths = [], []
    for printed in print_shader(shader, comments, _StableSpeller(history)).split("\n")[:-1]:
        text = printed.lstrip(" ")
        depths.append((len(printed) - len(text)) // _INDENT_WIDTH)
        parts, defines = text.split(COMMENT), list[int]()
        # A name may hold what looks like a comment, but it ends in a quote.
        while len(parts) > 1 and parts[-1].isdecimal():
            defines.append(int(parts.pop()))
        lines.append(Line(COMMENT.join(parts), tuple(reversed(defines))))
    return lines, depths


def edits_between(old: list[Line], new: list[Line]) -> list[Edit]:
    """Lines that define one value pair up, so a rewritten line stands next to its former self."""
    edits: list[Edit] = []
    old_start = new_start = 0
    for old_index, new_index in _pairs_in_order(old, new):
        _add_difference(edits, old[old_start:old_index], new[new_start:new_index])
        _add_difference(edits, [old[old_index]], [new[new_index]])
        old_start, new_start = old_index + 1, new_index + 1
    _add_difference(edits, old[old_start:], new[new_start:])
    return edits


def _pairs_in_order(old: list[Line], new: list[Line]) -> list[tuple[int, int]]:
    """The longest increasing subsequence of pairs, as in patience diff. The rest have moved."""
    places = {line.defines[0]: index for index, line in enumerate(old) if line.defines}
    # For each length, the lowest old index that a chain of that length can end in.
    ends: list[int] = []
    links: dict[int, tuple[int, int]] = {}
    for new_index, line in enumerate(new):
        if line.defines and (old_index := places.get(line.defines[0])) is not None:
            length = bisect_left(ends, old_index)
            links[old_index] = new_index, ends[length - 1] if length else -1
            ends[length : length + 1] = [old_index]
    pairs, old_index = [], ends[-1] if ends else -1
    while old_index >= 0:
        new_index, previous = links[old_index]
        pairs.append((old_index, new_index))
        old_index = previous
    return pairs[::-1]


def _add_difference(edits: list[Edit], old: list[Line], new: list[Line]) -> None:
    if old == new:
        _add_count(edits, len(old))
        return
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        _add_count(edits, end - start if tag == "equal" else start - end)
        if tag != "equal":
            edits += new[new_start:new_end]


def _add_count(edits: list[Edit], count: int) -> None:
    if edits and isinstance(edits[-1], int) and edits[-1] * count > 0:
        edits[-1] += count
    elif count:
        edits.append(count)
