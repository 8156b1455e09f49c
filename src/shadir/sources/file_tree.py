"""The folders and files that the searches of one build look at. Each is read once."""

from __future__ import annotations

import os
from collections import defaultdict
from hashlib import sha256
from typing import Final

from shadir.errors import InputError
from shadir.files import read_file
from shadir.sources.include_scan import IncludeScan

# Every listing has this entry, which stands for the names that it cannot rule out.
_UNLISTED: Final = "/"


class SourceFile:
    """`origin` is the path that it was read by, unless its `content` is given."""

    def __init__(self, origin: str, content: bytes | None = None) -> None:
        self.origin = origin
        self.content = read_file(origin) if content is None else content
        self.digest = sha256(self.content).hexdigest()


class Place:
    """A file or folder that may exist. `path` is normalised, and `origin` is what opens it."""

    def __init__(self, path: str, origin: str) -> None:
        self.path, self.origin = path, origin
        self._children: dict[str, Place] = {}

    def child(self, name: str) -> Place:
        if name not in self._children:
            path = normal(os.path.join(self.path, name))
            self._children[name] = Place(path, os.path.join(self.origin, name))
        return self._children[name]


class FileTree:
    """Normalised paths are relative to `root`."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._places: dict[tuple[str, str], Place] = {}
        self._reals: dict[str, str] = {}
        self._files: dict[str, SourceFile | None] = {}
        self._listings: dict[str, set[str] | None] = {}
        self.scans: dict[SourceFile, IncludeScan] = {}
        # For each entry of the listings so far, the real folders that have it.
        self.holders: defaultdict[str, set[str]] = defaultdict(set)

    def place(self, path: str, origin: str) -> Place:
        return self._places.setdefault((path, origin), Place(path, origin))

    def folder_of(self, file: Place) -> Place:
        return self.place(os.path.dirname(file.path) or os.curdir, os.path.dirname(file.origin))

    def real(self, folder: str) -> str:
        """Empty if there is no such folder."""
        if folder not in self._reals:
            exists = os.path.isdir(folder or os.curdir)
            self._reals[folder] = os.path.realpath(folder) if exists else ""
        return self._reals[folder]

    def is_where_its_path_says(self, folder: Place) -> bool:
        """It is not if a `..` in its origin leaves a linked folder, or one that is missing."""
        return self.real(folder.origin) == self.real(os.path.join(self._root, folder.path))

    def listing(self, real: str) -> set[str] | None:
        """`None` for a folder that cannot be read, although its files may be."""
        if real not in self._listings:
            try:
                entries = {_UNLISTED, *map(str.casefold, os.listdir(real))}
            except OSError:
                self._listings[real] = None
            else:
                self._listings[real] = entries
                for entry in entries:
                    self.holders[entry].add(real)
        return self._listings[real]

    def file(self, origin: str) -> SourceFile | None:
        """Raises `InputError` for what is there, but cannot be copied."""
        if origin not in self._files:
            if os.path.isfile(origin):
                file = self._files[origin] = SourceFile(origin)
                self.scans[file] = IncludeScan(file.content)
            elif os.path.exists(origin) and not os.path.isdir(origin):
                raise InputError("it is a device or a pipe")
            else:
                self._files[origin] = None
        return self._files[origin]


def entry_for(name: str) -> str:
    """What a folder's listing has if the name opens in it, on any file system.

    Some ignore case, the form of accents or a final dot, and some have short or unlisted names.
    """
    is_plain = name.isascii() and "~" not in name and name == name.strip(". ")
    return name.lower() if is_plain else _UNLISTED


def normal(path: str) -> str:
    """With forward slashes, which mean the same on every worker."""
    return os.path.normpath(path).replace(os.sep, "/")


def is_rooted(path: str) -> bool:
    return path.startswith("/") or bool(os.path.splitdrive(path)[0])
