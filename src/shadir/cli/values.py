"""Parses the keys and values of the flags that give a shader its inputs."""

from __future__ import annotations

import json
import re
from typing import Any

from shadir.errors import UsageError
from shadir.run.arrays import is_npy, load_array
from shadir.run.bindings import Key


def name_or_number(word: str) -> int | str:
    return int(word) if word.isdecimal() else word


def resource_key(word: str) -> Key:
    pair = re.fullmatch(r"(\d+)\.(\d+)", word)
    return (int(pair[1]), int(pair[2])) if pair else name_or_number(word)


def parse(name: str, text: str) -> Any:
    """A `.npy` file, numbers between commas, or JSON whose outer brackets may be left out."""
    if is_npy(text):
        return load_array(text)
    try:
        is_nested = any(bracket in text for bracket in "[{")
        parts = json.loads(f"[{text}]") if is_nested else [*map(_number, text.split(","))]
    except ValueError as error:
        raise UsageError(f"{name}: expected numbers such as 1,0.5,-2, not {text!r}") from error
    return parts[0] if len(parts) == 1 else parts


def _number(text: str) -> float:
    word = text.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    if "x" in word:
        return int(word, 16)
    return int(word) if word.lstrip("+-").isdecimal() else float(word)


def by_key(flag: str, pairs: list[tuple[str, str]]) -> dict[int | str, Any]:
    values = {}
    for name, text in pairs:
        if name_or_number(name) in values:
            raise UsageError(f"{flag} {name} is given twice")
        values[name_or_number(name)] = parse(name, text)
    return values
