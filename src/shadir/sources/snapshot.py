"""A source with all that it may include, as data that can be hashed and sent to another machine.

The compiler is shown a copy of the snapshot and not the files themselves, so a result always
belongs to the bytes that were hashed, even if someone saves a file during the build.

Every name that a scan finds is looked for in every folder that the compiler could search. The
compiler then says which files it really read. Where a copy might not give what the files themselves
give, the snapshot is `in_place`: the compiler reads the files, and the result must not be cached.
"""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable
from functools import cached_property
from hashlib import sha256

from shadir.errors import InputError
from shadir.files import read_file, relative_path, shown, write_file
from shadir.sources import compilers, glslang, languages, opencl
from shadir.sources.commands import UNKNOWN_INPUTS
from shadir.sources.file_tree import FileTree, SourceFile, is_rooted, normal
from shadir.sources.include_cycles import break_cycles
from shadir.sources.include_scan import IncludeScan
from shadir.sources.include_search import IncludeSearch
from shadir.sources.options import SourceOptions
from shadir.sources.reported_inputs import ReportedInputs
from shadir.sources.scratch_paths import without_folder
from shadir.sources.tools import temporary_folder


class Snapshot:
    """Paths are normalised and relative to `root`. A file that has no such path is not copied."""

    def __init__(self, root: str, path: str, source: SourceFile, options: SourceOptions) -> None:
        self._root = root
        self._as_given = path, options.include_dirs
        self.path = _inside(root, path)
        self.source = source
        # The language if another program must translate it, and that program's version.
        self.language: str | None = None
        self.compiler = ""
        self.include_dirs: list[str] = []
        self.includes: dict[str, SourceFile] = {}
        # Folders that a name such as "empty/../a.h" passes through.
        self.passages: set[str] = set()
        self.in_place = False
        # If the compile is customised. It then reads the files themselves, and may yet be cached.
        self.reported: ReportedInputs | None = None
        self._fingerprints: dict[tuple[str, ...], str] = {}

    @cached_property
    def is_portable(self) -> bool:
        """Whether it holds all that a compiler on another machine needs."""
        paths = [self.path, *self.include_dirs, *self.includes] if self.language else []
        return not (self.in_place or self.reported or any(map(is_rooted, paths)))

    def is_spelt_as_given(self) -> bool:
        return self._as_given == (self.path, self.include_dirs)

    def origin_of(self, used: str) -> str:
        """A path that opens from the current folder, for one that `compile` has given."""
        if used == UNKNOWN_INPUTS:
            return used
        is_copied = not (self.in_place or self.reported)
        return self.includes[used].origin if is_copied else os.path.join(self._root, used)

    def fingerprint(self, used: tuple[str, ...]) -> str:
        """A hash of the included files `used`, and of where others lie that could matter."""
        if self.reported:
            return self.reported.fingerprint(used)
        if used not in self._fingerprints:
            read, names = set(used), {os.path.basename(path) for path in used}
            state = [
                (path, file.digest if path in read else "")
                for path, file in sorted(self.includes.items())
                # Any that could hide one of them, and any that `__has_include` could ask for.
                if os.path.basename(path) in names or self.language == languages.OPENCL
            ]
            self._fingerprints[used] = sha256(repr((used, state)).encode()).hexdigest()
        return self._fingerprints[used]

    def compile(
        self,
        used: list[str],
        path: str,
        language: str,
        options: SourceOptions,
        warn: Callable[[str], object],
    ) -> bytes:
        """As `compilers.compile_source`, in a pool's worker. What it includes goes in `used`."""
        is_copied = not (self.in_place or self.reported)
        if is_copied and language == languages.GLSL:
            from shadir.sources.in_process import compile_in_process

            if done := compile_in_process(self.path, self._texts(), self.include_dirs, options):
                used += done[1]
                compilers.report_collisions(done[0], language, options, warn)
                return done[0]
        if is_copied or self.broken_cycles:
            return self.compile_copy(used, language, options, warn)
        path, folders = self._as_given
        given, read = options.replace(folders, options.defines), list[str]()
        try:
            module = compilers.compile_source(
                path, language, given, warn, self._root or os.curdir, read
            )
        except glslang.ByteOrderMarkError:
            return self.compile_copy(used, language, options, warn)
        used += [name for name in read if os.path.normpath(name) != os.path.normpath(path)]
        return module

    def compile_copy(
        self, used: list[str], language: str, options: SourceOptions, warn: Callable[[str], object]
    ) -> bytes:
        options, read = options.replace(self.include_dirs, options.defines), list[str]()
        with temporary_folder() as folder:
            root = self._lay_out(folder)
            module = compilers.compile_source(self.path, language, options, warn, root, read)
            module = without_folder(module, os.path.realpath(root))
        files = self.files()
        for name in sorted(set(map(normal, read))):
            file = files.get(name)
            if file is None or (is_rooted(name) and read_file(file.origin) != file.content):
                raise InputError(f"it reads {shown(name)}, which is not as the build found it")
            if name != self.path:
                used.append(name)
        return module

    def files(self) -> dict[str, SourceFile]:
        return self.includes | {self.path: self.source}

    @cached_property
    def broken_cycles(self) -> dict[str, bytes]:
        """The texts that a copy must have, or glslang would include files without end."""
        is_glslang = self.language in languages.THROUGH_GLSLANG and self.includes
        return break_cycles(self._texts()) if is_glslang else {}

    def _texts(self) -> dict[str, bytes]:
        """glslang takes no byte-order mark in an included file."""
        files = {self.path: self.source} | self.files()
        return {path: file.content.removeprefix(codecs.BOM_UTF8) for path, file in files.items()}

    def _lay_out(self, folder: str) -> str:
        texts = self._texts() | self.broken_cycles
        files = {path: text for path, text in texts.items() if not is_rooted(path)}
        named = {*self.include_dirs, *self.passages, *map(os.path.dirname, files), os.curdir}
        folders = [each for each in named if not is_rooted(each)]
        # Deep enough for every leading `..` to stay inside the folder.
        depth = max(each.split("/").count(os.pardir) for each in folders)
        root = os.path.join(folder, *[".shadir"] * depth)
        for inner in folders:
            os.makedirs(os.path.normpath(os.path.join(root, inner)), exist_ok=True)
        for path, text in files.items():
            write_file(os.path.join(root, path), text)
        return root


class SnapshotCollector:
    """Takes snapshots relative to `root`. It reads each included file once for them all."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._tree = FileTree(root)
        self._versions: dict[str, str] = {}

    def take(self, path: str, options: SourceOptions) -> Snapshot:
        """`options` has every define that it may be compiled with. Errors do not name the file."""
        snapshot = Snapshot(self._root, path, SourceFile(os.path.join(self._root, path)), options)
        language = languages.language_in(path, snapshot.source.content, options.assumed_language)
        if language not in languages.TRANSLATED:
            return snapshot
        snapshot.language = language
        is_preprocessed = language in languages.PREPROCESSED
        if is_preprocessed and options.is_customised:
            snapshot.reported = ReportedInputs(self._root, path, options)
            snapshot.compiler = snapshot.reported.setting
        if is_preprocessed and options.compiler:
            snapshot.include_dirs = options.include_dirs
            snapshot.in_place = not options.asks_for("depfile")
            return snapshot
        if language not in self._versions:
            self._versions[language] = compilers.version_for(language)
        snapshot.compiler += self._versions[language]
        if is_preprocessed:
            self._gather(snapshot, path, options)
        return snapshot

    def take_text(self, path: str, content: bytes, options: SourceOptions) -> Snapshot:
        """As if `path` held `content`. It is fit only for `compile_copy`."""
        snapshot = Snapshot(self._root, path, SourceFile(path, content), options)
        snapshot.language = languages.language_in(path, content, options.assumed_language)
        self._gather(snapshot, path, options)
        return snapshot

    def includes_of(self, path: str, options: SourceOptions) -> list[str]:
        """The files that a source may include. It takes no compiler to find them."""
        snapshot = Snapshot(self._root, path, SourceFile(os.path.join(self._root, path)), options)
        self._gather(snapshot, path, options)
        return [file.origin for file in snapshot.includes.values()]

    @cached_property
    def _clang(self) -> opencl.ClangSetup:
        return opencl.find_setup()

    def _gather(self, snapshot: Snapshot, path: str, options: SourceOptions) -> None:
        snapshot.include_dirs = [_inside(self._root, each) for each in options.include_dirs]
        by_clang = snapshot.language == languages.OPENCL
        defines = os.fsencode("\n".join(options.defines))
        scans = [IncludeScan(snapshot.source.content), IncludeScan(defines)]
        given = [os.path.dirname(path), *options.include_dirs]
        folders = [(_inside(self._root, each), os.path.join(self._root, each)) for each in given]
        folders += [(normal(each), each) for each in self._clang.folders] if by_clang else []
        search = IncludeSearch(self._tree, snapshot.path, snapshot.source)
        search.run([self._tree.place(*each) for each in folders], scans)
        snapshot.includes, snapshot.passages = search.files, search.passages
        snapshot.in_place |= not search.is_faithful
        scans += [self._tree.scans[file] for file in snapshot.includes.values()]
        if any(scan.shows_path for scan in scans) and not snapshot.is_spelt_as_given():
            snapshot.in_place = True
        if by_clang and (
            self._clang.has_hidden_flags
            or any(scan.is_unpredictable for scan in scans)
            or _has_aliases(snapshot)
        ):
            snapshot.in_place = True


def _has_aliases(snapshot: Snapshot) -> bool:
    """Whether links give a file two paths, which `#pragma once` takes for one but not in a copy."""
    found = [os.stat(file.origin) for file in snapshot.files().values()]
    return len({(each.st_dev, each.st_ino) for each in found}) < len(found)


def _inside(root: str, path: str) -> str:
    start = root or os.curdir
    return normal(relative_path(os.path.join(start, path), start))
