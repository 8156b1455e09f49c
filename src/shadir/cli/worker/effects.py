"""Notices the moment after which a job can no longer be run again from its start.

That moment comes when the job reads a pipe or a terminal, writes to standard output or a device, or
replaces a file that it has read. Any other file would only be written again with the same bytes.
Messages do not count: it is better to repeat a warning than to fail a build.
"""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


class EffectWatch:
    def __init__(self) -> None:
        self._report: Callable[[], object] | None = None
        self._files_read: set[tuple[int, int]] = set()
        self._null_device = os.stat(os.devnull)
        # The encodings and buffering that Python chose from the environment, as any run would.
        self._models: list[Any] = [sys.stdin, sys.stdout, sys.stderr]

    @contextmanager
    def watching(self, descriptors: bytes, report: Callable[[], object]) -> Iterator[None]:
        """Give a job standard streams, of those that are open. `report` is called at most once."""
        streams = [self._open(number) if number in descriptors else None for number in range(3)]
        sys.stdin, sys.stdout, sys.stderr = streams
        self._files_read.clear()
        self._report = report
        yield
        self._report = None
        # Or one might later flush into, or close, a descriptor of the next call.
        for stream in filter(None, [sys.stdin, sys.stdout, sys.stderr]):
            with suppress(OSError):
                stream.close()

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook, so that no code that opens a file has to remember to tell us."""
        if self._report is None:
            return
        if event == "open" and not isinstance(arguments[0], int):
            self._touch(arguments[0], writes=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event == "os.rename":
            self._touch(arguments[1], writes=True)
        elif event == "subprocess.Popen":
            for word in arguments[1]:
                self._touch(word, writes=False)

    def _touch(self, path: str, writes: bool) -> None:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return
        if stat.S_ISREG(status.st_mode):
            if not writes:
                self._files_read.add((status.st_dev, status.st_ino))
            elif (status.st_dev, status.st_ino) in self._files_read:
                self._commit()
        elif not stat.S_ISDIR(status.st_mode) and not os.path.samestat(status, self._null_device):
            self._commit()

    def _commit(self) -> None:
        report, self._report = self._report, None
        if report is not None:
            report()

    def _open(self, number: int) -> io.TextIOWrapper:
        model = self._models[number]
        mode = "w" if number else "r"
        # The launcher rewinds an input that is a file.
        if number == 2 or (number == 0 and stat.S_ISREG(os.fstat(0).st_mode)):
            raw = io.FileIO(number, mode, closefd=False)
        else:
            raw = _WatchedStream(number, mode, self._commit)
        binary: Any = raw
        if number == 0:
            binary = io.BufferedReader(raw)
        elif not model.write_through:
            binary = io.BufferedWriter(raw)
        by_line = not model.write_through and (number == 2 or raw.isatty())
        return io.TextIOWrapper(
            binary, model.encoding, model.errors, "\n", by_line, model.write_through
        )


class _WatchedStream(io.FileIO):
    def __init__(self, descriptor: int, mode: str, before_use: Callable[[], None]) -> None:
        super().__init__(descriptor, mode, closefd=False)
        self._before_use = before_use

    def readinto(self, buffer: Any) -> int | None:
        self._before_use()
        return super().readinto(buffer)

    def readall(self) -> bytes:
        self._before_use()
        return super().readall()

    def write(self, data: Any) -> int:
        self._before_use()
        return super().write(data)
