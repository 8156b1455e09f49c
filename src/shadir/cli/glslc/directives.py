"""The directives that glslc reads or writes itself: `#version`, `#line`, `#pragma shader_stage`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Final

from shadir.cli.glslc.arguments import LONG_STAGES
from shadir.sources.glslang import VERSION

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
_BLANK: Final = rb"(?:\s|//[^\r\n\\]*+(?!\\)|/\*.*?\*/)"
# With nothing before it that could turn it off.
_PRAGMA_AT_HEAD: Final = re.compile(
    rb"(?:%s|#(?:version|extension)[\w \t:]*+[\r\n])*+%s\((\w+)\)[ \t]*[\r\n]"
    % (_BLANK, _PRAGMA.encode()),
    re.DOTALL,
)
_LINE: Final = re.compile(r'#line (\d+)(?: "(.*)")?')


def force_version(text: bytes, standard: tuple[str, str]) -> bytes:
    """The text as `-std` would have it, with every line keeping its number."""
    directive = f"#version {' '.join(standard)}".rstrip().encode()
    if found := VERSION.match(text):
        return text[: found.start(1)] + directive + text[found.end(1) :]
    return b"%s\n#line %d\n%s" % (directive, first_line(directive), text)


def restore_version(preprocessed: bytes, original: bytes) -> bytes:
    """Undo `force_version`, of which glslc's `-E` shows nothing."""
    own, forced = VERSION.match(original), VERSION.match(preprocessed)
    if own is None or forced is None:
        return preprocessed.split(b"\n", 2)[-1]
    directive = b" ".join([b"#version", own[2], own[3]]).rstrip()
    return preprocessed[: forced.start(1)] + directive + preprocessed[forced.end(1) :]


def change_of_version(text: bytes, standard: tuple[str, str]) -> str | None:
    """A warning, if `-std` goes against the text."""
    found = VERSION.match(text)
    if found is None or (own := (found[2].decode(), found[3].decode())) == standard:
        return None
    forced, written = (f"({number}, {profile or 'none'})" for number, profile in (standard, own))
    return f"(version, profile) forced to be {forced}, while in source code it is {written}"


def stage_at_head(text: bytes) -> str | None:
    """That of a `#pragma shader_stage` which is sure to be obeyed, in text not yet preprocessed."""
    found = _PRAGMA_AT_HEAD.match(text)
    return found and _PRAGMA_STAGES.get(found[1].decode())


def stage_by_pragma(preprocessed: bytes, name: str) -> tuple[str | None, list[str]]:
    """The stage that `#pragma shader_stage` gives, if any, and the errors in such pragmas."""
    first: tuple[str, str] | None = None
    has_code, errors = False, []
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
        errors += [f"{place}: error: '#pragma': {fault}" for fault in faults]
    return None if first is None else _PRAGMA_STAGES.get(first[0]), errors


def _placed_lines(preprocessed: bytes, name: str) -> Iterator[tuple[str, str]]:
    """Each line that is not empty, with the file and the number that `#line` gives it."""
    number, offset = 1, 1 - first_line(preprocessed)
    for line in map(str.strip, os.fsdecode(preprocessed).split("\n")):
        if found := _LINE.match(line):
            number, name = int(found[1]) + offset, found[2] or name
            continue
        if line:
            yield f"{name}:{number}", line
        number += 1


def first_line(text: bytes) -> int:
    """What `#line` must say to start at 1. Before GLSL 3.30 it numbers its own line."""
    found = VERSION.match(text)
    return int(found is not None and (int(found[2]) >= 330 or found[3] == b"es"))
