"""The text of a build's `index.json`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final, NamedTuple

from shadir.errors import Error
from shadir.files import read_file

INDEX_NAME: Final = "index.json"
INDEX_VERSION: Final = 1

_ROWS_AT_ONCE: Final = 1000
_VERSION_LINE: Final = b'{"version": %d' % INDEX_VERSION
_START: Final = _VERSION_LINE + b',\n"shaders": [\n'


class IndexContents(NamedTuple):
    """What an index names: its shaders' sources and its pipelines, and the files made of them."""

    titles: set[str]
    files: set[str]


def index_text(lists: dict[str, Iterable[dict[str, object]]]) -> Iterator[bytes]:
    """A row to a line, so that it is written as it is made, and two indexes compare well."""
    yield _VERSION_LINE
    for name, rows in lists.items():
        yield f',\n"{name}": ['.encode()
        lines, gap = map(json.dumps, rows), "\n  "
        while some := list(islice(lines, _ROWS_AT_ONCE)):
            yield (gap + ",\n  ".join(some)).encode()
            gap = ",\n  "
        yield b"\n]"
    yield b"}\n"


def starts_as_index(path: str) -> bool:
    """Quick, and true also of one that was cut short."""
    with open(path, "rb") as file:
        return _START.startswith(file.read(len(_START)))


def read_index(path: str) -> IndexContents | None:
    """`None` if the file is no index of a build."""
    try:
        content = json.loads(read_file(path))
        if content["version"] != INDEX_VERSION:
            return None
        shaders, pipelines = content["shaders"], content["pipelines"]
        rows = [*shaders, *pipelines, *content["failed"]]
        files = {row["file"] for row in shaders}.union(
            *[row["files"].values() for row in pipelines]
        )
        return IndexContents({row.get("source") or row["name"] for row in rows}, files)
    except (Error, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
