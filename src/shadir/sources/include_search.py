"""Finds every file that one of some names gives in one of some folders.

A file that is found brings its folder, and more names, so trying each pair would be quadratic.
Instead the names form a trie of their components, and each node has the folders that its prefix
leads to. Folders meet components through their listings, as in a hash join.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable
from itertools import product
from typing import Final

from shadir.errors import InputError
from shadir.sources.file_tree import FileTree, Place, SourceFile, entry_for, is_rooted
from shadir.sources.include_scan import IncludeScan

MAX_INCLUDES: Final = 10_000


class _Prefix:
    """A node of the trie."""

    def __init__(self) -> None:
        # The next components, by their entry in a listing. A file's has no node.
        self.steps: dict[str, dict[tuple[str, bool], _Prefix | None]] = {}
        # By their real path, and then by their normalised one.
        self.folders: dict[str, dict[str, Place]] = {}
        self.unreadable: list[str] = []


class IncludeSearch:
    """What the source at `path` may include.

    A copy of the files has no symbolic links, so in it all spellings of a normalised path are one
    file. The copy `is_faithful` if they are in reality too.
    """

    def __init__(self, tree: FileTree, path: str, source: SourceFile) -> None:
        self._tree = tree
        self.files: dict[str, SourceFile] = {}
        # Folders that a name such as "empty/../a.h" passes through.
        self.passages: set[str] = set()
        self.is_faithful = True
        self._trie = _Prefix()
        self._folders: dict[str, Place] = {}
        self._names: dict[str, None] = {}
        self._pending: deque[tuple[Place, str, _Prefix | None]] = deque()
        # The hash of what each path was first found to hold, if anything.
        self._digests: dict[str, str | None] = {path: source.digest}
        self._has_detour = False

    def run(self, folders: list[Place], scans: Iterable[IncludeScan]) -> None:
        for scan in scans:
            self._add_names(scan)
        for folder in folders:
            self._add_folder(folder)
        while self._pending and len(self.files) < MAX_INCLUDES:
            folder, component, prefix = self._pending.popleft()
            if prefix is None:
                self._look_up(folder, component)
                continue
            if component == os.pardir:
                self.passages.add(folder.path)
            self._reach(prefix, folder.child(component))
        self.is_faithful &= not self._pending
        # A name that opens nothing here could then open something in the copy.
        if self.is_faithful and (self._has_detour or self._may_leave_missing_folder()):
            for folder, name in list(product(self._folders.values(), self._names)):
                self._look_up(folder, name)

    def _may_leave_missing_folder(self) -> bool:
        exist = all(self._tree.real(folder.origin) for folder in self._folders.values())
        return not exist and any(os.pardir in name for name in self._names)

    def _add_folder(self, folder: Place) -> None:
        known = self._folders.setdefault(folder.path, folder)
        self.is_faithful &= self._tree.real(known.origin) == self._tree.real(folder.origin)
        self._reach(self._trie, folder)

    def _reach(self, prefix: _Prefix, folder: Place) -> None:
        real = self._tree.real(folder.origin)
        if folder.path in prefix.folders.get(real, ()):
            return
        self._has_detour |= not self._tree.is_where_its_path_says(folder)
        # With no names, no folder need be read.
        if not (real and self._names):
            return
        prefix.folders.setdefault(real, {})[folder.path] = folder
        listing = self._tree.listing(real)
        if listing is None:
            prefix.unreadable.append(real)
        # Sorted, as the first spelling of a file is the one that a depfile shows.
        for entry in sorted(prefix.steps.keys() & (listing or prefix.steps)):
            steps = prefix.steps[entry].items()
            self._pending += [(folder, component, after) for (component, _), after in steps]

    def _add_names(self, scan: IncludeScan) -> None:
        for name in scan.names:
            if name in self._names:
                continue
            self._names[name] = None
            components = name.replace(os.sep, "/").split("/")
            if is_rooted("/".join(components)):
                self._pending.append((self._tree.place(os.curdir, ""), name, None))
                continue
            prefix = self._trie
            for component in components[:-1]:
                if component not in ("", os.curdir):
                    prefix = self._add_step(prefix, component, _Prefix()) or prefix
            self._add_step(prefix, components[-1], None)

    def _add_step(self, prefix: _Prefix, component: str, after: _Prefix | None) -> _Prefix | None:
        entry, step = entry_for(component), (component, after is None)
        steps = prefix.steps.setdefault(entry, {})
        if step not in steps:
            steps[step] = after
            holders = prefix.folders.keys() & self._tree.holders.get(entry, set())
            for real in [*sorted(holders), *prefix.unreadable]:
                folders = prefix.folders[real].values()
                self._pending += [(folder, component, after) for folder in folders]
        return steps[step]

    def _look_up(self, folder: Place, name: str) -> None:
        place = folder.child(name)
        try:
            file = self._tree.file(place.origin)
        except InputError:
            # Only the compiler can tell whether it is really needed.
            self.is_faithful = False
            return
        digest = None if file is None else file.digest
        self.is_faithful &= self._digests.setdefault(place.path, digest) == digest
        if file is not None:
            self.files.setdefault(place.path, file)
            self._add_folder(self._tree.folder_of(place))
            self._add_names(self._tree.scans[file])
