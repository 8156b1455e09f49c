"""The output folder of a build: modules named by their content, and an index of them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Final

from shadir.batch.incremental import DIGEST_LENGTH, digest_of
from shadir.files import make_folder, write_file

INDEX_NAME: Final = "index.json"
INDEX_VERSION: Final = 1

# A module of ours, or what a killed build left of one.
_OURS: Final = re.compile(rf"[0-9a-f]{{{DIGEST_LENGTH}}}\.spv|\.shadir-[0-9a-f]{{12}}")
_MOST_REMEMBERED: Final = 1 << 16
_PIECE_SIZE: Final = 1 << 16
_ROWS_AT_ONCE: Final = 1000


def file_name(digest: str) -> str:
    return f"{digest}.spv"


def is_stored(path: str, folder: str) -> bool:
    """Whether a file is one that a build has put in that folder."""
    home, name = os.path.split(path)
    return bool(_OURS.fullmatch(name)) and os.path.realpath(home) == os.path.realpath(folder)


class Store:
    def __init__(self, folder: str) -> None:
        make_folder(folder)
        self._folder = os.path.join(folder, "")
        self.index = self._folder + INDEX_NAME
        self._whole: set[str] = set()

    def has(self, digest: str) -> bool:
        """Whether that module is there, and is still what its name says."""
        if digest in self._whole:
            return True
        try:
            whole = digest_of(_content(self._folder + file_name(digest))) == digest
        except OSError:
            return False
        if whole:
            self._remember(digest)
        return whole

    def add(self, digest: str, module: bytes) -> None:
        if not self.has(digest):
            write_file(self._folder + file_name(digest), module)
            self._remember(digest)

    def _remember(self, digest: str) -> None:
        if len(self._whole) == _MOST_REMEMBERED:
            self._whole.clear()
        self._whole.add(digest)

    def write_index(self, lists: dict[str, Iterable[dict[str, object]]]) -> None:
        write_file(self.index, _index_text(lists))

    def prune(self, wanted: set[str]) -> None:
        names = {file_name(digest) for digest in wanted}
        for name in os.listdir(self._folder):
            if name not in names and _OURS.fullmatch(name):
                with suppress(FileNotFoundError):
                    os.unlink(self._folder + name)


def _content(path: str) -> bytes:
    """Without a file object, whose system calls would be a fifth of a rebuild's time."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        pieces = [os.read(descriptor, _PIECE_SIZE)]
        while len(pieces[-1]) == _PIECE_SIZE:
            pieces.append(os.read(descriptor, _PIECE_SIZE))
        return b"".join(pieces)
    finally:
        os.close(descriptor)


def _index_text(lists: dict[str, Iterable[dict[str, object]]]) -> Iterator[bytes]:
    """A row to a line, so that it is written as it is made, and two indexes compare well."""
    yield b'{"version": %d' % INDEX_VERSION
    for name, rows in lists.items():
        yield f',\n"{name}": ['.encode()
        lines, gap = map(json.dumps, rows), "\n  "
        while some := list(islice(lines, _ROWS_AT_ONCE)):
            yield (gap + ",\n  ".join(some)).encode()
            gap = ",\n  "
        yield b"\n]"
    yield b"}\n"
