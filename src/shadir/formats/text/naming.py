"""Gives each printed thing a name of its own."""

from __future__ import annotations

import json
import re
from typing import Final

from shadir.formats.text.keywords import PLAIN_NAME

_PLAIN: Final = re.compile(PLAIN_NAME)


def quoted(text: str) -> str:
    """A string in JSON's notation. What a terminal would act on, or hide, is escaped."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def plain_or_quoted(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quoted(name)


class NameTable:
    """One namespace. Things with no name get `%0`, `%1`; equal names get `%x`, `%x.1`.

    A function's names avoid those of its `outer` scope, and the outer scope then avoids them.
    """

    def __init__(self, sigil: str, outer: NameTable | None = None) -> None:
        self.given: dict[object, str] = {}
        self._sigil = sigil
        self._outer = outer
        self._taken: set[str] = set()
        self._taken_inside: set[str] = set()
        self._counts: dict[str, int] = {}

    def of(self, thing: object, name: str) -> str:
        if thing not in self.given:
            text = self.given[thing] = self._fresh(name)
            self._taken.add(text)
            if self._outer is not None:
                self._outer._taken_inside.add(text)
        return self.given[thing]

    def _fresh(self, name: str) -> str:
        outer = self._outer or self
        # Starting where the outer scope stopped saves each function from passing all its names.
        count = self._counts.get(name, outer._counts.get(name, 0))
        stem = self._sigil + plain_or_quoted(name) if name else self._sigil
        while True:
            text = f"{stem}{count}" if not name else f"{stem}.{count}" if count else stem
            count += 1
            if text not in self._taken_inside and text not in outer._taken:
                self._counts[name] = count
                return text
