"""The output folder of a build: its modules, named by their hashes or a template, and its index.

A folder belongs to one manifest. A build replaces no index but that manifest's, and deletes no
module but those that the folder's ledger says it wrote.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Final

from shadir.batch.file_names import MODULE_NAME, folded
from shadir.batch.incremental import digest_of
from shadir.batch.index import INDEX_NAME, IndexContents, index_text, read_index, starts_as_index
from shadir.batch.ledger import LEDGER_NAME, Ledger
from shadir.errors import UsageError
from shadir.files import is_same_file, make_folder, shown, write_file
from shadir.formats.registry import FORMATS, SPIRV

# What a killed build left of a file.
_UNFINISHED: Final = re.compile(r"\.shadir-[0-9a-f]{12}")
_MOST_REMEMBERED: Final = 1 << 16
_PIECE_SIZE: Final = 1 << 16
# Early in 1980, before which FAT and ZIP have no dates.
_LONG_AGO: Final = 316_000_000


def file_name(digest: str, format: str = SPIRV) -> str:
    return digest + FORMATS[format].suffix


def outputs_in(folder: str) -> set[str]:
    """The names of the files that builds have put in a folder."""
    if ledger := Ledger.read(folder):
        return {INDEX_NAME, *ledger.written, *ledger.strays, *ledger.named}
    if listing := read_index(os.path.join(folder, INDEX_NAME)):
        return {INDEX_NAME, *_modules_in(folder), *listing.files}
    return set()


class Store:
    """`titles` are the sources of the manifest's shaders, and the names of its pipelines."""

    def __init__(self, folder: str, manifest: str, titles: set[str]) -> None:
        make_folder(folder)
        self._folder = os.path.join(folder, "")
        self._manifest = manifest
        self.index = self._folder + INDEX_NAME
        self._whole: set[str] = set()
        self._inner_folders = {""}
        self._ledger = self._claim(titles)

    def _claim(self, titles: set[str]) -> Ledger:
        ledger = Ledger.read(self._folder)
        is_ours = ledger is not None and ledger.is_of(self._manifest)
        listing = None
        if os.path.isfile(self.index) and not (is_ours and starts_as_index(self.index)):
            listing = read_index(self.index)
            if listing is None and os.path.getsize(self.index):
                raise self._foreign_index("is not the index of a build")
        if ledger is None or not is_ours:
            ledger = self._take_over(ledger, listing, titles)
            ledger.save()
        elif ledger.outdated_lines > len(ledger.named):
            ledger.save()
        return ledger

    def _take_over(
        self, old: Ledger | None, listing: IndexContents | None, titles: set[str]
    ) -> Ledger:
        """If no other manifest claims it, the folder is ours when its index is of our shaders."""
        present = _modules_in(self._folder) if old or listing else set()
        named = {} if old is None else old.named
        named = {name: named[name] for name in named if os.path.exists(self._folder + name)}
        if old and os.path.exists(old.manifest) and (listing or present & old.written or named):
            raise self._taken_by(old)
        if listing and not listing.titles & titles:
            raise self._foreign_index("lists none of this manifest's shaders")
        written = listing.files.union(old.written if old else []) if listing else set()
        built = present & (old.written | old.strays) if old else present
        ledger = Ledger(self._folder, self._manifest, written & present, built - written)
        ledger.named = named if listing else {}
        return ledger

    def _taken_by(self, other: Ledger) -> UsageError:
        return UsageError(
            f"{shown(self._folder)} holds the build of {shown(other.manifest)}; choose another"
            f" output folder, or delete its {INDEX_NAME} and {LEDGER_NAME}"
        )

    def _foreign_index(self, cause: str) -> UsageError:
        return UsageError(f"{shown(self.index)} {cause}; choose another output folder, or move it")

    def has(self, digest: str) -> bool:
        """Whether that module is there, and is still what its name says."""
        if digest in self._whole:
            return True
        whole = _is_whole(self._folder + file_name(digest), digest)
        if whole:
            self._remember(digest)
        return whole

    def add(self, digest: str, module: bytes) -> None:
        if not self.has(digest):
            self._ledger.add(file_name(digest))
            write_file(self._folder + file_name(digest), module)
            self._remember(digest)

    def add_named(self, name: str, digest: str, module: bytes) -> None:
        """`module` may be empty if the store `has` it. A file that is right keeps its time."""
        path = self._folder + name
        if not self._stays_inside(name):
            raise UsageError(f"{shown(path)} is or passes through a link, so it is not written")
        self._ledger.add_named(name, digest)
        if not _is_whole(path, digest):
            make_folder(os.path.dirname(path))
            write_file(path, module or self.read(file_name(digest), digest))

    def _stays_inside(self, name: str) -> bool:
        """Through a link it could leave the folder, or be another module's file."""
        inner = name.rpartition("/")[0]
        if inner not in self._inner_folders:
            if not self._stays_inside(inner):
                return False
            self._inner_folders.add(inner)
        return not os.path.islink(self._folder + name)

    def read(self, name: str, digest: str) -> bytes:
        module = _content(self._folder + name)
        if digest_of(module) != digest:
            raise UsageError(f"{shown(self._folder + name)} was changed during the build")
        return module

    def _remember(self, digest: str) -> None:
        if len(self._whole) == _MOST_REMEMBERED:
            self._whole.clear()
        self._whole.add(digest)

    def write_index(self, lists: dict[str, Iterable[dict[str, object]]], failed: bool) -> None:
        """That of a failed build is dated back, so that Make does not take it for up to date."""
        # Two manifests may both have found the folder empty.
        if (ledger := Ledger.read(self._folder)) and not ledger.is_of(self._manifest):
            raise self._taken_by(ledger)
        write_file(self.index, index_text(lists))
        if failed:
            self._outdate_index()

    def _outdate_index(self) -> None:
        if os.path.isfile(self.index):
            os.utime(self.index, (_LONG_AGO, _LONG_AGO))

    def prune(self, wanted: Collection[str], inputs: Collection[str]) -> None:
        """Delete the modules that are neither among the files `wanted`, nor read by the build."""
        read = {os.path.realpath(path) for path in inputs}
        digests = {name: name.partition(".")[0] for name in self._ledger.written}
        digests |= self._ledger.named
        unused = digests.keys() - wanted
        unused = {name for name in unused if os.path.realpath(self._folder + name) not in read}
        # Where case is ignored, an old name may open a file that is wanted under a new one.
        twins = {folded(name): self._folder + name for name in wanted} if unused else {}
        ours = [
            name
            for name in filter(self._stays_inside, unused)
            if not is_same_file(self._folder + name, twins.get(folded(name), ""))
        ]
        # One whose content has changed is no longer what a build wrote.
        ours = [name for name in ours if _is_whole(self._folder + name, digests[name])]
        try:
            for name in [*ours, *self._unfinished()]:
                with suppress(FileNotFoundError):
                    os.unlink(self._folder + name)
        except OSError:
            self._outdate_index()
            raise
        self._ledger.remove(unused)

    def _unfinished(self) -> Iterator[str]:
        for inner in self._inner_folders:
            with suppress(FileNotFoundError, NotADirectoryError):
                names = filter(_UNFINISHED.fullmatch, os.listdir(self._folder + inner))
                yield from [os.path.join(inner, name) for name in names]


def _modules_in(folder: str) -> set[str]:
    """The files that are named by their content."""
    names = filter(MODULE_NAME.fullmatch, os.listdir(folder or os.curdir))
    return {name for name in names if _is_whole(os.path.join(folder, name), name.partition(".")[0])}


def _is_whole(path: str, digest: str) -> bool:
    try:
        return digest_of(_content(path)) == digest
    except OSError:
        return False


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
