"""A source with all that it may include, as data that can be hashed and sent to another machine.

The compiler is shown a copy of the snapshot and not the files themselves, so a result always
belongs to the bytes that were hashed, even if someone saves a file during the build.

No preprocessor runs here. Every name after `include` is looked for in every folder that the
compiler could search, which finds too much but never too little: glslang takes no macro as a name.
It then says which files it really read. clang is taken to have read them all, and a macro as a name
is refused.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import Final

from shadir.errors import InputError
from shadir.files import read_file, shown, write_file
from shadir.sources import compilers, formats, opencl
from shadir.sources.options import SourceOptions
from shadir.sources.tools import temporary_folder

MAX_INCLUDES: Final = 10_000

_CONTINUATION: Final = re.compile(rb"\\(?:\r\n?|\n)")
_COMMENT: Final = rb"/\*[^*]*+\*++(?:[^/*][^*]*+\*++)*+/"
# Only a look ahead, so that a match in a comment cannot swallow a real one.
_INCLUDE: Final = re.compile(
    rb"""include(?=(?:[ \t(]|%s)*+(?:"([^"\n\0]{1,1024})"|<([^>\n\0]{1,1024})>))""" % _COMMENT
)
_COMPUTED_INCLUDE: Final = re.compile(rb"^[ \t]*+#[ \t]*+include[ \t]++\w", re.MULTILINE)


class File:
    """`origin` is the path that it was read by."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.content = read_file(origin)
        self.digest = sha256(self.content).hexdigest()


class Snapshot:
    """Paths are normalised and relative to a root, but for files included by an absolute one."""

    def __init__(self, path: str, source: File, language: str | None, compiler: str) -> None:
        self.path = path
        self.source = source
        # The language if another program must translate it, and that program's version.
        self.language = language
        self.compiler = compiler
        self.include_dirs: list[str] = []
        self.includes: dict[str, File] = {}
        self._fingerprints: dict[tuple[str, ...], str] = {}

    def fingerprint(self, used: tuple[str, ...]) -> str:
        """A hash of the included files `used`, and of where others lie that could hide them."""
        if self.language == formats.OPENCL:
            used = tuple(sorted(self.includes))
        if used not in self._fingerprints:
            read, names = set(used), {os.path.basename(path) for path in used}
            state = [
                (path, file.digest if path in read else "")
                for path, file in sorted(self.includes.items())
                if os.path.basename(path) in names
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
        """As `compilers.compile_source`, on a copy. The files that it includes go in `used`."""
        with temporary_folder() as folder:
            root = self._lay_out(folder)
            options = options.replace(self.include_dirs, options.defines)
            read: list[str] = []
            if language == formats.OPENCL:
                module, read = opencl.compile_kernels(path, options, warn, root), [*self.includes]
            else:
                module = compilers.compile_source(path, language, options, warn, root, read)
        for name in sorted({os.path.normpath(name) for name in read} - {self.path}):
            if name not in self.includes or (
                os.path.isabs(name) and read_file(name) != self.includes[name].content
            ):
                raise InputError(f"it includes {shown(name)}, which is not as the build found it")
            used.append(name)
        return module

    def _lay_out(self, folder: str) -> str:
        files = {path: file for path, file in self.includes.items() if not os.path.isabs(path)}
        files[self.path] = self.source
        # Deep enough for every leading `..` to stay inside the folder.
        depth = max(path.split(os.sep).count(os.pardir) for path in [*files, *self.include_dirs])
        root = os.path.join(folder, *[".shadir"] * depth)
        for inner in {*self.include_dirs, *map(os.path.dirname, files)}:
            os.makedirs(os.path.normpath(os.path.join(root, inner)), exist_ok=True)
        os.makedirs(root, exist_ok=True)
        for path, file in files.items():
            # glslang takes no byte-order mark in an included file.
            write_file(os.path.join(root, path), file.content.removeprefix(codecs.BOM_UTF8))
        return root


class Collector:
    """Takes snapshots relative to `root`. It reads each included file once for them all."""

    def __init__(self, root: str) -> None:
        self._root = root or os.curdir
        self._files: dict[str, File | None] = {}
        self._names: dict[File, list[str]] = {}
        self._versions: dict[str, str] = {}

    def take(self, path: str, options: SourceOptions) -> Snapshot:
        """Its errors leave naming the file to the caller."""
        source = File(path)
        language = formats.language_in(path, source.content, options.stage)
        if language not in formats.TRANSLATED:
            return Snapshot(self._inside(path), source, None, "")
        if language not in self._versions:
            self._versions[language] = compilers.version_for(language)
        snapshot = Snapshot(self._inside(path), source, language, self._versions[language])
        if language != formats.ASSEMBLY:
            snapshot.include_dirs = [self._inside(folder) for folder in options.include_dirs]
            self._gather(snapshot, [os.path.dirname(path), *options.include_dirs])
        for file in [source, *snapshot.includes.values()] if language == formats.OPENCL else ():
            if _COMPUTED_INCLUDE.search(file.content):
                raise InputError(f"{shown(file.origin)} includes by a macro; give the file's name")
        return snapshot

    def includes_of(self, path: str, options: SourceOptions) -> list[str]:
        """The files that a source may include. It takes no compiler to find them."""
        snapshot = Snapshot(self._inside(path), File(path), None, "")
        self._gather(snapshot, [os.path.dirname(path), *options.include_dirs])
        return [file.origin for file in snapshot.includes.values()]

    def _inside(self, path: str) -> str:
        return os.path.relpath(path or os.curdir, self._root)

    def _gather(self, snapshot: Snapshot, origins: Sequence[str]) -> None:
        """An included file brings new names, and its folder is searched for what it includes."""
        folders = {self._inside(origin): origin for origin in origins}
        names = dict.fromkeys(_included_names(snapshot.source.content))
        pending = [(folder, name) for folder in folders for name in names]
        while pending:
            folder, name = pending.pop()
            file = self._file(os.path.join(folders[folder], name))
            path = os.path.normpath(os.path.join(folder, name))
            if file is None or not _add(snapshot, path, file):
                continue
            home = os.path.dirname(path) or os.curdir
            if home not in folders:
                folders[home] = os.path.dirname(file.origin)
                pending += [(home, each) for each in names]
            for each in self._names[file]:
                if each not in names:
                    names[each] = None
                    pending += [(known, each) for known in folders]

    def _file(self, origin: str) -> File | None:
        if origin not in self._files:
            # The compiler too passes over what it cannot open.
            readable = os.path.isfile(origin) and os.access(origin, os.R_OK)
            file = self._files[origin] = File(origin) if readable else None
            if file is not None:
                self._names[file] = list(_included_names(file.content))
        return self._files[origin]


def _add(snapshot: Snapshot, path: str, file: File) -> bool:
    """Say whether it is new."""
    known = snapshot.includes.get(path)
    if known is None and len(snapshot.includes) == MAX_INCLUDES:
        raise InputError(f"it may include more than {MAX_INCLUDES:,} files, which is the limit")
    if known is None:
        snapshot.includes[path] = file
    elif known.digest != file.digest:
        both = f"{shown(known.origin)} and {shown(file.origin)}"
        raise InputError(f"it may include {both}, which only a symbolic link tells apart")
    return known is None


def _included_names(text: bytes) -> Iterable[str]:
    # Whether lines are continued depends on the language's version, so both readings count.
    for reading in dict.fromkeys([text, _CONTINUATION.sub(b"", text)]):
        for quoted, angled in _INCLUDE.findall(reading):
            name = os.fsdecode(quoted or angled).replace("\\", "/")
            # Most versions of glslang look for "/a.h" in the same folders as for "a.h".
            yield from (name, name.lstrip("/"))
