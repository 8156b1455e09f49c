"""A map from ids, at the speed of a list."""

from __future__ import annotations

from typing import Generic, TypeVar

from shadir.formats.spirv.reader.words import Words
from shadir.ir.native_int import i64

Entry = TypeVar("Entry")


class IdTable(Generic[Entry]):
    """Compilers number densely. Ids beyond the module's length go into a dictionary instead, so a
    huge id bound costs nothing.
    """

    def __init__(self, words: Words) -> None:
        self._size: i64 = min(words.bound, len(words.all))
        self._dense: list[Entry | None] = [None] * self._size
        self._sparse: dict[int, Entry] = {}
        self._ids: list[int] = []

    def get(self, id: i64) -> Entry | None:
        return self._dense[id] if id < self._size else self._sparse.get(id)

    def has(self, id: i64) -> bool:
        return self.get(id) is not None

    def put(self, id: i64, entry: Entry) -> bool:
        """Says whether the id is new."""
        is_new = self.get(id) is None
        if is_new:
            self._ids.append(id)
        if id < self._size:
            self._dense[id] = entry
        else:
            self._sparse[id] = entry
        return is_new

    def ids(self) -> list[int]:
        """In the order in which they came."""
        return self._ids

    def __getitem__(self, id: i64) -> Entry:
        entry = self.get(id)
        assert entry is not None
        return entry

    def clear(self) -> None:
        """The time follows the entries, so that one table can serve many functions."""
        for id in self._ids:
            if id < self._size:
                self._dense[id] = None
        self._ids.clear()
        self._sparse.clear()
