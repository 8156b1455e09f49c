"""A table of a TOML file that checks what is read from it, and names the key of a mistake."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, Final, TypeVar

from shadir.errors import InputError
from shadir.files import shown
from shadir.passes.manager.pass_list import unknown

_T = TypeVar("_T")
_KINDS: Final = {bool: "true or false", str: "a string", int: "a whole number", dict: "a table"}


class TomlTable:
    def __init__(self, key: str, content: object, known: Sequence[str] | None) -> None:
        self.key = key
        self.content: dict[str, Any] = _checked(key, content, dict)
        for name in self.content:
            if known is not None and name not in known:
                raise InputError(f"{self.key_of(name)}: {unknown('key', shown(name), known)}")

    def key_of(self, name: str) -> str:
        spelt = name if re.fullmatch(r"[\w-]+", name) else json.dumps(name)
        return f"{self.key}.{spelt}" if self.key else spelt

    def get(self, name: str, kind: type[_T]) -> _T | None:
        if name not in self.content:
            return None
        return _checked(self.key_of(name), self.content[name], kind)

    def refuse_empty(self, *names: str) -> None:
        for name in names:
            if self.content.get(name) == "":
                raise InputError(f"{self.key_of(name)}: it is empty")

    def table(self, name: str, known: Sequence[str] | None = None) -> TomlTable:
        return TomlTable(self.key_of(name), self.content.get(name, {}), known)

    def items(self, name: str) -> list[tuple[str, Any]]:
        """The items of a list, with their keys. One value stands for a list of one."""
        key, value = self.key_of(name), self.content.get(name, [])
        if not isinstance(value, list):
            return [(key, value)]
        return [(f"{key}[{index}]", item) for index, item in enumerate(value)]

    def strings(self, name: str) -> list[tuple[str, str]]:
        return [(key, _checked(key, item, str)) for key, item in self.items(name)]

    def words(self, name: str) -> str | list[str] | None:
        """A command or its flags: a list of words, or one string that is yet to be split."""
        if isinstance(self.content.get(name), list):
            return [word for _, word in self.strings(name)]
        return self.get(name, str)


def _checked(key: str, value: object, kind: type[_T]) -> _T:
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{key}: it holds a null character")
    if not isinstance(value, kind):
        raise InputError(f"{key}: expected {_KINDS[kind]}")
    return value
