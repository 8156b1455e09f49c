"""A copy of a source and its headers, in which every `#include` is already resolved.

glslc looks for `"a.h"` beside the file that names it, and then in the folders of `-I`. glslang also
looks beside every file that led there, so it may find another `a.h`. In the copy each file has a
number for a name, and each directive names a number, which leaves glslang no choice. The real
names and texts are then put back into all that it produces.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final

from shadir.cli.glslc.debug_info import replace_sources
from shadir.errors import InputError
from shadir.files import read_file

# No source holds such a name by chance.
_PREFIX: Final = b"shadir-5e1c7a90-"
MAIN: Final = _PREFIX + b"0"
_ALIAS: Final = re.compile(rb"(?:\./)*%s(\d+)" % _PREFIX)
_GAP: Final = rb"(?:[ \t\f\v]|\\\r?\n|/\*[^*]*+\*++(?:[^/*][^*]*+\*++)*+/)*+"
# What goes before the `#` is a line break, or the end of a comment.
_DIRECTIVE: Final = re.compile(rb"""#%sinclude%s("[^"\r\n\0]+"|<[^>\r\n\0]+>)""" % (_GAP, _GAP))


class _StagedFile:
    """`content` is None for a header that was not found."""

    def __init__(self, name: str, content: bytes | None) -> None:
        self.name = name
        self.content = content and content.removeprefix(codecs.BOM_UTF8)
        self.staged = b""


class StagedSource:
    def __init__(self, name: str, content: bytes, include_dirs: Sequence[str]) -> None:
        self._include_dirs = include_dirs
        self._files = [_StagedFile(name, content)]
        # By real folder and name: two headers that include each other have endless spellings.
        self._numbers: dict[tuple[str, str], int] = {}
        for file in self._files:  # It grows.
            file.staged = b"".join(self._resolved(file))

    @property
    def text(self) -> bytes:
        """That of the main file."""
        return self._files[0].staged

    @text.setter
    def text(self, text: bytes) -> None:
        self._files[0].staged = text

    def texts(self) -> dict[bytes, bytes]:
        """That of each file, by its name in the copy."""
        return {
            b"%s%d" % (_PREFIX, number): file.staged
            for number, file in enumerate(self._files)
            if file.content is not None
        }

    def headers_in(self, text: bytes) -> list[str]:
        """The real names of the headers that a text of glslang's mentions."""
        numbers = set(map(int, _ALIAS.findall(text))) - {0}
        return [file.name for number, file in enumerate(self._files) if number in numbers]

    def with_real_names(self, text: bytes) -> bytes:
        return _ALIAS.sub(lambda alias: os.fsencode(self._files[int(alias[1])].name), text)

    def restore_debug_info(self, module: bytes) -> bytes:
        """Put the real names and texts of the files into a module."""
        if _PREFIX not in module:
            return module
        return replace_sources(module, self.with_real_names, self._real_text)

    def _real_text(self, name: bytes, recorded: bytes) -> bytes:
        """glslang may have put comments of its own ahead of the text."""
        alias = _ALIAS.fullmatch(name)
        if alias is None:
            return recorded
        file = self._files[int(alias[1])]
        return recorded.removesuffix(file.staged) + (file.content or b"")

    def _resolved(self, file: _StagedFile) -> Iterator[bytes]:
        text, done = file.content or b"", 0
        if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text = b"#error it is saved as UTF16; save it as UTF8\n"  # glslang spaces out a hyphen.
        for directive in _DIRECTIVE.finditer(text):
            before = text[done : directive.start()].rstrip(b" \t\f\v")
            if before.endswith((b"\n", b"\r", b"*/")) or not (before or done):
                yield text[done : directive.start(1)]
                yield b'"%s%d"' % (_PREFIX, self._number_of(directive[1], file.name))
                done = directive.end()
        yield text[done:]

    def _number_of(self, spelling: bytes, includer: str) -> int:
        name = os.fsdecode(spelling[1:-1])
        beside = [os.path.dirname(includer)] if spelling.startswith(b'"') else []
        for folder in [*beside, *self._include_dirs]:
            path = f"{folder}/{name}" if folder and folder[-1] != "/" else folder + name
            path = name if os.path.isabs(name) else path
            if not os.path.isfile(path):
                continue
            key = os.path.realpath(os.path.dirname(path)), os.path.basename(path)
            with suppress(InputError):  # One that cannot be read is passed over, as in glslc.
                if key not in self._numbers:
                    self._numbers[key] = self._add(path, read_file(path))
                return self._numbers[key]
        return self._add(name, None)

    def _add(self, name: str, content: bytes | None) -> int:
        self._files.append(_StagedFile(name, content))
        return len(self._files) - 1
