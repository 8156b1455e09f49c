"""Reading and writing whole files, with errors that are fit to show."""

from __future__ import annotations

import codecs
import os
import stat
from collections.abc import Callable, Iterable
from typing import IO

from shadir import interrupts
from shadir.errors import InputError, UsageError

# A module with all the ids that SPIR-V allows takes about a third of this.
MAX_INPUT_BYTES = 256 << 20

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
# Enough of a file to tell text by, as Git does it.
_START_BYTES = 8000


class OutputKind:
    """What a command writes, and so which existing files it may replace.

    It replaces a file whose name ends in one of `suffixes`. Under any other name, a binary kind
    replaces all but text, and a kind of text only what `is_own` knows for an earlier output.
    """

    def __init__(
        self, name: str, *suffixes: str, is_own: Callable[[bytes], object] | None = None
    ) -> None:
        self.name = name
        self.suffixes = suffixes
        self._is_own = is_own or _is_binary

    def check(self, path: str) -> None:
        """Refuse a path that holds something else. Of a symbolic link, its target's name counts."""
        real = os.path.realpath(path) if os.path.islink(path) else path
        if real.lower().endswith(self.suffixes) or not os.path.isfile(path):
            return
        try:
            with open(path, "rb") as file:
                start = file.read(_START_BYTES)
        except OSError as error:
            raise UsageError(f"cannot tell what {shown(path)} holds: {error.strerror}") from error
        if start and not self._is_own(start):
            held = "other data" if _is_binary(start) else "text"
            other = f"a file named {self.suffixes[0]}" if self.suffixes else "another file"
            raise UsageError(
                f"{shown(path)} holds {held}, and is not written over with {self.name};"
                f" delete it, or choose {other}"
            )

    def write(self, path: str, data: bytes) -> None:
        self.check(path)
        write_file(path, data)


def _is_binary(start: bytes) -> bool:
    return b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def is_same_file(a: str, b: str) -> bool:
    """Also through symbolic and hard links."""
    return os.path.exists(a) and os.path.exists(b) and os.path.samefile(a, b)


def relative_path(path: str, start: str) -> str:
    """On Windows no relative path leads to another drive, so that gives an absolute one."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return os.path.abspath(path)


def shown(path: str) -> str:
    """A path for a message: quoted if it holds a line break or a terminal's control codes."""
    return path if path.isprintable() and path else repr(path)


def read_file(path: str, limit: int = MAX_INPUT_BYTES) -> bytes:
    """The caller adds the file's name to an error, as it does to those about the content."""
    try:
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            check_size(size, limit)
            return file.readall() if size else read_stream(file, limit)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error


def read_stream(stream: IO[bytes], limit: int = MAX_INPUT_BYTES) -> bytes:
    """All of a pipe or a device, which may have no end."""
    pieces, size = [], 0
    while piece := stream.read(1 << 20):
        pieces.append(piece)
        size += len(piece)
        check_size(size, limit)
    return b"".join(pieces)


def check_size(size: int, limit: int = MAX_INPUT_BYTES) -> None:
    if size > limit:
        raise InputError(f"it is larger than the limit of {limit >> 20:,} MiB")


def write_file(path: str, data: bytes | Iterable[bytes]) -> None:
    """Write all of the data or none: until the last moment a file keeps its old content.

    It keeps its permissions too. A symbolic link is followed; a device or pipe is just written.
    A path that the user chose goes through `OutputKind.write` instead.
    """
    try:
        with interrupts.cleaning_up():
            _write(path, [data] if isinstance(data, bytes) else data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"cannot write {shown(path)}: {error.strerror}") from error


def make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {shown(path)}: {error.strerror}") from error


def _write(path: str, pieces: Iterable[bytes]) -> None:
    mode = _mode(path, False)
    is_link = mode is not None and stat.S_ISLNK(mode)
    if is_link:
        mode = _mode(path, True)
    if mode is None or stat.S_ISREG(mode):
        _replace(os.path.realpath(path) if is_link else path, pieces, mode)
    else:
        with open(path, "wb") as device:
            device.writelines(pieces)


def _mode(path: str, follow_links: bool) -> int | None:
    try:
        return os.stat(path, follow_symlinks=follow_links).st_mode
    except FileNotFoundError:
        return None


def _replace(path: str, pieces: Iterable[bytes], mode: int | None) -> None:
    temporary = f"{path.removesuffix(os.path.basename(path))}.shadir-{os.urandom(6).hex()}"
    try:
        descriptor = os.open(temporary, _NEW_FILE, 0o666 if mode is None else 0o600)
        try:
            for piece in pieces:
                while piece:
                    piece = piece[os.write(descriptor, piece) :]
        finally:
            os.close(descriptor)
        if mode is not None:
            os.chmod(temporary, stat.S_IMODE(mode))
        os.replace(temporary, path)
    except BaseException:
        if os.path.lexists(temporary):
            os.unlink(temporary)
        raise
