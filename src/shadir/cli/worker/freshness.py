"""Lists the files of the code in memory, so that a launcher can tell whether they have changed."""

from __future__ import annotations

import os
import struct
import sys
import time
from typing import Final

import shadir

# An inode and its time of change in nanoseconds, or zeros for a file that must not exist.
_VERSION: Final = struct.Struct("QQ")


class LoadedCode:
    """The interpreter, shadir's loaded files, and the places where another shadir could hide it.

    `started` is a time from before the imports, in nanoseconds.
    """

    def __init__(self, started: int) -> None:
        self._started = started
        self._paths: set[str] = set()
        # The package's folder; then each file's version and path, which is relative to that folder
        # if it can be, as it is then quicker to look up. A zero byte ends each path.
        self._folder = os.path.join(shadir.__path__[0], "")
        self.listing = os.fsencode(self._folder) + b"\0"
        ours = os.path.dirname(shadir.__path__[0])
        for folder in sys.path[: sys.path.index(ours)] if ours in sys.path else sys.path:
            self._add(os.path.join(folder, "shadir", "__init__.py"))
        self._add(sys.executable)
        self.note_imports()

    def note_imports(self) -> None:
        for name, module in sys.modules.items():
            path = getattr(module, "__file__", None) if name.startswith("shadir") else None
            # The code of the compiled modules is in mypyc's library, not in their own files.
            if path and path not in self._paths and (path.endswith(".py") or "mypyc" in name):
                self._add(path)

    def _add(self, path: str) -> None:
        try:
            status = os.stat(path)
        except OSError:
            version = (0, 0)
        else:
            # One that may have changed since it was imported gets a version that cannot match.
            is_doubtful = self._started <= status.st_ctime_ns <= time.time_ns()
            version = (0, 0) if is_doubtful else (status.st_ino, status.st_ctime_ns)
        self._paths.add(path)
        name = os.fsencode(path.removeprefix(self._folder))
        self.listing += _VERSION.pack(*version) + name + b"\0"
