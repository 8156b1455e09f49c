"""The IR as lines that can be compared from pass to pass, and the differences between two."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Final, NamedTuple, TypeVar

from shadir.formats.text.print_code import COMMENT
from shadir.formats.text.printer import print_shader
from shadir.formats.text.spelling import Speller
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.report.explain.history import History

_INDENT_WIDTH: Final = 2
_T = TypeVar("_T")


class Line(NamedTuple):
    """Text without its indent, and the numbers of the values that it defines."""

    text: str
    defines: tuple[int, ...]


# So many lines kept, or if it is negative dropped; or a line that is new.
Edit = int | Line
# The lines of each function, by its number and in order. Those ahead of all functions come first.
Sections = dict[int, list[Line]]
_HEAD: Final = -1


class _StableSpeller(Speller):
    shows_debug = False

    def __init__(self, history: History) -> None:
        super().__init__()
        self._history = history

    def name(self, value: Value) -> str:
        if not isinstance(value, Instr):
            super().name(value)  # It may need a definition at the top.
        return self._history.name_of(value)


def list_shader(shader: Shader, history: History) -> tuple[Sections, list[int]]:
    """Its lines, and the depth of each. Moving code into or out of a construct changes no line."""
    comments = {value: str(history.lives[value].number) for value in history.present}
    functions = {history.lives[each].number for each in shader.functions}
    lines, depths = list[Line](), []
    sections = {_HEAD: lines}
    for printed in print_shader(shader, comments, _StableSpeller(history)).split("\n")[:-1]:
        text = printed.lstrip(" ")
        depths.append((len(printed) - len(text)) // _INDENT_WIDTH)
        parts, defines = text.split(COMMENT), list[int]()
        # A name may hold what looks like a comment, but it ends in a quote.
        while len(parts) > 1 and parts[-1].isdecimal():
            defines.append(int(parts.pop()))
        if defines and defines[-1] in functions:
            # The blank line above a function comes and goes with it.
            lines = sections[defines[-1]] = [lines.pop()] if lines else []
        lines.append(Line(COMMENT.join(parts), tuple(reversed(defines))))
    return sections, depths


def edits_between(old: Sections, new: Sections) -> list[Edit]:
    """Each function is compared with itself, so code that came from another counts as added.

    Within it, lines that define one value pair up, so a rewritten line stands by its former self.
    """
    edits: list[Edit] = []
    for old_keys, new_keys in _aligned(list(old), list(new), lambda key: key):
        before = [line for key in old_keys for line in old[key]]
        after = [line for key in new_keys for line in new[key]]
        if old_keys != new_keys:
            _add_count(edits, -len(before))
            edits += after
        elif before == after:
            _add_count(edits, len(before))
        else:
            for old_lines, new_lines in _aligned(before, after, _subject_of):
                _add_difference(edits, old_lines, new_lines)
    return edits


def changed_functions(old: Sections, new: Sections) -> list[int]:
    return [key for key, lines in new.items() if old and key != _HEAD and lines != old.get(key)]


def _subject_of(line: Line) -> int | None:
    return line.defines[0] if line.defines else None


def _aligned(
    old: list[_T], new: list[_T], key: Callable[[_T], int | None]
) -> Iterator[tuple[list[_T], list[_T]]]:
    """Both lists in stretches: by turns what lies between two pairs, and a pair with one key."""
    old_start = new_start = 0
    for old_index, new_index in _pairs_in_order(list(map(key, old)), list(map(key, new))):
        yield old[old_start:old_index], new[new_start:new_index]
        yield [old[old_index]], [new[new_index]]
        old_start, new_start = old_index + 1, new_index + 1
    yield old[old_start:], new[new_start:]


def _pairs_in_order(old: list[int | None], new: list[int | None]) -> list[tuple[int, int]]:
    """The longest increasing subsequence of pairs, as in patience diff. The rest have moved."""
    places = {key: index for index, key in enumerate(old)}
    # For each length, the lowest old index that a chain of that length can end in.
    ends: list[int] = []
    links: dict[int, tuple[int, int]] = {}
    for new_index, key in enumerate(new):
        if key is not None and (old_index := places.get(key)) is not None:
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
