"""The build cache: a key-value store in an SQLite file, with least-recently-used eviction.

SQLite makes concurrent builds and a crash safe. Each value carries a hash of itself and its
key, so whatever else happens to the file gives a miss and never a wrong hit. A cache that cannot be
used is warned of once, and the build goes on without it.
"""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Final

from shadir.errors import Error
from shadir.files import make_folder, shown, write_file

FILE_NAME: Final = "cache-1.sqlite"

_CHECKSUM_SIZE: Final = 16
# Writes are gathered for this long, or up to this much: it is what a crash can lose.
_FLUSH_SECONDS: Final = 1.0
_FLUSH_BYTES: Final = 8 << 20
# The time of an entry's last use is this coarse, so that most rebuilds write nothing.
_STALE_SECONDS: Final = 3600
_LOCK_SECONDS: Final = 60
# A full cache is cut to this part of its limit, so that the next write need not cut it again.
_PART_KEPT: Final = 0.8
_DAMAGE: Final = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")


class Cache:
    """Past `limit` bytes, the entries that have gone unused for longest are dropped."""

    def __init__(self, folder: str, limit: int, warn: Callable[[str], object]) -> None:
        self._path, self._limit, self._warn = os.path.join(folder, FILE_NAME), limit, warn
        self._connection: sqlite3.Connection | None = None
        self._usable, self._replaced = True, False
        self._new: dict[bytes, bytes] = {}
        self._used: set[bytes] = set()
        self._pending_bytes = 0
        self._due = time.monotonic() + _FLUSH_SECONDS
        try:
            if not os.path.isdir(folder):
                make_folder(folder)
                write_file(os.path.join(folder, ".gitignore"), b"*\n")
        except Error as error:
            self._usable = False
            warn(f"going on without the cache: {error}")

    def get(self, keys: Sequence[bytes], aged: set[bytes] | None = None) -> dict[bytes, bytes]:
        """The intact values of these keys, of which there may be some hundreds.

        Those that had not been used recently are added to `aged`.
        """
        found = {}
        if keys and self._usable:
            placeholders = ",".join("?" * len(keys))
            query = f"SELECT key, used, value FROM entries WHERE key IN ({placeholders})"
            stale = time.time() - _STALE_SECONDS
            with self._guarded():
                for key, used, stored in self._database().execute(query, keys).fetchall():
                    if (type(key), type(used), type(stored)) != (bytes, int, bytes):
                        continue
                    if stored[:_CHECKSUM_SIZE] == _checksum(key, stored[_CHECKSUM_SIZE:]):
                        found[key] = stored[_CHECKSUM_SIZE:]
                        if used < stale:
                            self.touch(key)
                            if aged is not None:
                                aged.add(key)
        return found

    def put(self, key: bytes, value: bytes) -> None:
        self._new[key] = _checksum(key, value) + value
        self._grew(len(value))

    def touch(self, key: bytes) -> None:
        """Count an entry as used."""
        self._used.add(key)
        self._grew(len(key))

    def close(self) -> None:
        self._flush()
        self._disconnect()

    def _grew(self, size: int) -> None:
        self._pending_bytes += size
        if self._pending_bytes > _FLUSH_BYTES or time.monotonic() > self._due:
            self._flush()

    def _flush(self) -> None:
        now = int(time.time())
        new = [(key, now, value) for key, value in self._new.items()]
        used = [(now, key, now - _STALE_SECONDS) for key in self._used]
        self._new, self._used, self._pending_bytes = {}, set(), 0
        if self._usable:
            with self._guarded(), self._database() as database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", new)
                database.executemany("UPDATE entries SET used = ? WHERE key = ? AND used < ?", used)
                self._evict(database)
        self._due = time.monotonic() + _FLUSH_SECONDS

    def _evict(self, database: sqlite3.Connection) -> None:
        while (size := _bytes_in_use(database)) > self._limit:
            (count,) = database.execute("SELECT count(*) FROM entries").fetchone()
            # At most a tenth at a time, since the entries differ in size.
            part = min(1 - self._limit * _PART_KEPT / size, 0.1)
            oldest = "SELECT rowid FROM entries ORDER BY used, rowid LIMIT ?"
            query = f"DELETE FROM entries WHERE rowid IN ({oldest})"
            if not database.execute(query, [int(count * part) + 1]).rowcount:
                return

    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(
                self._path, timeout=_LOCK_SECONDS, isolation_level=None
            )
            # Not waiting for the disk risks only the cache, and only in a power cut.
            self._connection.execute("PRAGMA synchronous = OFF")
            if not self._connection.execute("PRAGMA page_count").fetchone()[0]:
                self._connection.execute("PRAGMA auto_vacuum = FULL")
            self._connection.execute(
                "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INT, value BLOB)"
            )
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        # SQLite's message quotes a damaged schema, which need not be text any more.
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._disconnect()
            kind = getattr(error, "sqlite_errorname", _DAMAGE[0])
            if kind.startswith(_DAMAGE) and not self._replaced:
                self._replaced = True
                self._warn(f"{shown(self._path)} is damaged, and starts again empty")
                with suppress(OSError):
                    os.unlink(self._path)
            else:
                self._usable = False
                self._warn(f"going on without the cache {shown(self._path)}: {error}")


def _checksum(key: bytes, value: bytes) -> bytes:
    return sha256(key + value).digest()[:_CHECKSUM_SIZE]


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages, free, size = (
        int(database.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
