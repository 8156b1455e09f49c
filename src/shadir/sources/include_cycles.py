"""Turns an `#include` that would never end into an `#error`.

glslang ignores `#pragma once` and has no limit on the depth of includes, so it follows a cycle
until no memory is left. It does limit the depth of `#if`. So only a cycle of directives that lie
outside every `#if` is endless, and finding those takes no preprocessing.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from shadir.sources.file_tree import normal

# glslang would put spaces around most punctuation.
_ERROR: Final = b"#error it includes itself without end; add an include guard"
_TOKEN: Final = re.compile(
    rb"""
      //(?:\\\r?\n|[^\r\n])*+ | /\*.*?(?:\*/|\Z) | "[^"\r\n]*+" | \\\r?\n[ \t]*+\#?
    | (?P<opens>\#(?:[ \t\f\v]|\\\r?\n|/\*.*?\*/)*+if(?:n?def)?\b)
    | (?<![^\r\n])[ \t]*+
      (?: (?P<closes>\#[ \t]*+endif\b)
        | (?P<include>\#[ \t]*+include[ \t]*+(?P<name>"[^"\r\n]++"|<[^>\r\n]++>)) )
    """,
    re.DOTALL | re.VERBOSE,
)


class _Directive(NamedTuple):
    span: tuple[int, int]
    target: str


def break_cycles(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """New texts for the files that need them. Paths are normalised."""
    by_name = defaultdict(list)
    for path in files:
        by_name[os.path.basename(path)].append(path)

    def directives(path: str) -> Iterator[_Directive]:
        for found in _unconditional_includes(files[path]):
            name = normal(os.fsdecode(found["name"][1:-1]).replace("\\", "/"))
            beside = normal(os.path.join(os.path.dirname(path), name))
            if found["name"].startswith(b'"') and beside in files:
                yield _Directive(found.span("include"), beside)
                continue
            # Versions of glslang search differently, so only a sole candidate is sure.
            tail = "/" + name.rpartition("../")[2]
            fitting = [
                each for each in by_name[os.path.basename(name)] if f"/{each}".endswith(tail)
            ]
            if len(fitting) == 1:
                yield _Directive(found.span("include"), fitting[0])

    changed: dict[str, bytes] = {}
    for path, (start, end) in reversed(_back_edges({each: directives(each) for each in files})):
        text = changed.get(path, files[path])
        changed[path] = text[:start] + _ERROR + text[end:]
    return changed


def _unconditional_includes(text: bytes) -> Iterator[re.Match[bytes]]:
    depth = 0
    for token in _TOKEN.finditer(text) if b"include" in text else ():
        depth += bool(token["opens"]) - bool(token["closes"])
        if token["include"] and depth == 0:
            yield token


def _back_edges(unvisited: dict[str, Iterator[_Directive]]) -> list[tuple[str, tuple[int, int]]]:
    """The directives that close a cycle in a depth-first search, in the order of each file."""
    edges = []
    for root in list(unvisited):
        stack = {root: unvisited.pop(root)} if root in unvisited else {}
        while stack:
            path = next(reversed(stack))
            directive = next(stack[path], None)
            if directive is None:
                del stack[path]
            elif directive.target in stack:
                edges.append((path, directive.span))
            elif directive.target in unvisited:
                stack[directive.target] = unvisited.pop(directive.target)
    return edges
