"""The cache's view of a compile that the user has customised, with flags or a command.

No scan can tell what such a compile will read, so it runs on the files themselves, and its depfile
says afterwards which they were.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from hashlib import file_digest, sha256

from shadir.sources.commands import find_compiler
from shadir.sources.options import SourceOptions


class ReportedInputs:
    def __init__(self, root: str, path: str, options: SourceOptions) -> None:
        self._root, self._path = root, path
        self._began = time.time_ns()
        words = [*options.compiler[1:], *options.compiler_flags]
        # Any word may name a script, a file of more flags, or a folder to search.
        named = [w.removeprefix("-I").removeprefix("@").rpartition("=")[2] for w in words]
        self._folders = [os.path.dirname(path), *options.include_dirs]
        self._folders += [each for each in named if os.path.isdir(self._opened(each))]
        self._files = [each for each in named if os.path.isfile(self._opened(each))]
        # A program may be large, and is not edited in place: its size and time will do.
        self._program = _stamp(find_compiler(options, root)) if options.compiler else None

    @property
    def setting(self) -> str:
        """The program, and the place: a depfile may give absolute paths, into one checkout."""
        return repr((self._program, os.path.abspath(self._root)))

    def fingerprint(self, used: Sequence[str]) -> str:
        """A hash of the files `used` as they are now, and of any that could hide one of them.

        If one has changed since the build began, nobody can tell which version the compiler saw,
        and the hash matches no other.
        """
        digest = sha256()
        for path in dict.fromkeys([self._path, *self._files, *used, *self._rivals(used)]):
            digest.update(repr((path, self._settled_digest(path) or os.urandom(16))).encode())
        return digest.hexdigest()

    def _settled_digest(self, path: str) -> bytes | None:
        try:
            with open(self._opened(path), "rb") as file:
                digest = file_digest(file, sha256).digest()
                status = os.fstat(file.fileno())
        except OSError:
            return None
        return digest if max(status.st_ctime_ns, status.st_mtime_ns) < self._began else None

    def _rivals(self, used: Sequence[str]) -> list[str]:
        """The files that are named as one of `used` ends, in any folder that may be searched."""
        steps = [path.replace(os.sep, "/").split("/") for path in used]
        tails = {"/".join(parts[at:]) for parts in steps for at in range(len(parts))}
        folders = {*self._folders, *map(os.path.dirname, used)}
        paths = {os.path.join(folder, tail) for folder in folders for tail in tails}
        return sorted(path for path in paths if os.path.isfile(self._opened(path)))

    def _opened(self, path: str) -> str:
        return os.path.join(self._root or os.curdir, path)


def _stamp(program: str) -> tuple[str, int, int]:
    status = os.stat(program)
    return os.path.realpath(program), status.st_size, status.st_mtime_ns
