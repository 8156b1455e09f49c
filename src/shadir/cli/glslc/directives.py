"""The directives that glslc reads or writes itself: `#version`, `#line`, `#pragma shader_stage`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Final

from shadir.cli.glslc.arguments import LONG_STAGES
from shadir.cli.glslc.diagnostics import ERROR, WARNING, Diagnostics
from shadir.sources.glslang import INCLUDE_EXTENSION

_PRAGMA: Final = "#pragma shader_stage"
_PRAGMA_STAGES: Final = LONG_STAGES | {
    "raygen": "rgen",
    "intersect": "rint",
    "anyhit": "rahit",
    "closest": "rchit",
    "miss": "rmiss",
    "callable": "rcall",
    "task": "task",
    "mesh": "mesh",
}
# Only white space and comments may come before it.
_VERSION: Final = re.compile(
    rb"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+(#[ \t]*version[ \t]+(\d{1,9})[ \t]*(\w*))", re.DOTALL
)
_LINE: Final = re.compile(r'#line (\d+)(?: "(.*)")?')


def force_version(
    text: bytes, standard: tuple[str, str], name: str, diagnostics: Diagnostics
) -> bytes:
    """The text as `-std` would have it, with every line keeping its number."""
    directive = f"#version {' '.join(standard)}".rstrip().encode()
    found = _VERSION.match(text)
    if found is None:
        return b"%s\n#line %d\n%s" % (directive, _first_line(directive), text)
    own = found[2].decode(), found[3].decode()
    if own != standard:
        forced, written = (
            f"({number}, {profile or 'none'})" for number, profile in (standard, own)
        )
        message = f"(version, profile) forced to be {forced}, while in source code it is {written}"
        diagnostics.add(name, WARNING, message)
    return text[: found.start(1)] + directive + text[found.end(1) :]


def tidy_preprocessed(printed: bytes, name: str, has_includes: bool) -> bytes:
    """glslang's preprocessed text as one that can be compiled, with `#version` at its head."""
    extension = f"{INCLUDE_EXTENSION}\n".encode()
    text = printed.replace(b"\r\n", b"\n").partition(extension)[2].removesuffix(b"\n")
    if not has_includes:
        return text
    head = b""
    if found := _VERSION.match(text):
        head, text = found[1] + b"\n", text[: found.start(1)] + text[found.end(1) :]
    return b'%s%s#line %d "%s"\n%s' % (head, extension, _first_line(head), os.fsencode(name), text)


def stage_by_pragma(preprocessed: bytes, name: str, diagnostics: Diagnostics) -> str | None:
    """The stage that `#pragma shader_stage` gives, if any. Faults go to `diagnostics`."""
    first: tuple[str, str] | None = None
    has_code = False
    for place, line in _placed_lines(preprocessed, name):
        has_code |= not line.startswith("#")
        if not line.startswith(_PRAGMA):
            continue
        stage, faults = line.removeprefix(_PRAGMA).strip("() "), []
        if first is None:
            first = stage, place
            if has_code:
                faults.append(
                    "the first 'shader_stage' #pragma must appear before any non-preprocessing code"
                )
            if stage not in _PRAGMA_STAGES:
                faults.append(f"invalid stage for 'shader_stage' #pragma: '{stage}'")
        elif stage != first[0]:
            faults.append(
                f"conflicting stages for 'shader_stage' #pragma: '{stage}'"
                f" (was '{first[0]}' at {first[1]})"
            )
        for fault in faults:
            diagnostics.add(place, ERROR, f"'#pragma': {fault}")
    return None if first is None else _PRAGMA_STAGES.get(first[0])


def _placed_lines(preprocessed: bytes, name: str) -> Iterator[tuple[str, str]]:
    """Each line that is not empty, with the file and the number that `#line` gives it."""
    number, offset = 1, 1 - _first_line(preprocessed)
    for line in map(str.strip, os.fsdecode(preprocessed).split("\n")):
        if found := _LINE.match(line):
            number, name = int(found[1]) + offset, found[2] or name
            continue
        if line:
            yield f"{name}:{number}", line
        number += 1


def _first_line(text: bytes) -> int:
    """What `#line` must say to start at 1. Before GLSL 3.30 it numbers its own line."""
    found = _VERSION.match(text)
    return int(found is not None and (int(found[2]) >= 330 or found[3] == b"es"))
