"""The values that flags take. Each reader gives the text that a flag's passes get, or raises."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from shadir.ir.limits import MAX_ID_BOUND
from shadir.sources.environments import ENVIRONMENTS


class ValueSyntax(NamedTuple):
    """`spelling` is for the manual, and `wanted` for the error when `read` raises `ValueError`.

    A value follows an `=`. If `detached`, it may also be the next word.
    """

    spelling: str
    wanted: str
    read: Callable[[str], str]
    optional: bool = False
    detached: bool = False


def _require(condition: object, text: str) -> str:
    if not condition:
        raise ValueError(text)
    return text


def _number(text: str, least: int = 0) -> str:
    number = int(_require(text.isascii() and text.isdigit(), text))
    return _require(least <= number < 1 << 32, str(number))


def _ratio(text: str) -> str:
    return _require(text.replace(".", "", 1).isdigit(), text)


def _sets(text: str) -> str:
    old, new = text.split(":")
    return f"old={_number(old)}, new={_number(new)}"


def _addition(text: str) -> str:
    return "true" if _require(text in ("add", "remove"), text) == "add" else "false"


def _defaults(text: str) -> str:
    values: dict[str, str] = {}
    for pair in _require(text.strip(), text).split():
        key, value = pair.split(":")
        key = _number(str(int(_unambiguous(key), 0)))
        is_one_word = all(each.isalnum() or each in "+-." for each in value)
        values[key] = _unambiguous(_require(value and is_one_word and key not in values, value))
    return ";".join(f"{key}:{value}" for key, value in values.items())


def _unambiguous(text: str) -> str:
    """To spirv-opt `010` is 8 for an integer and 10 for a float."""
    digits = text.lstrip("+-")
    return _require(not (digits.isdigit() and digits[0] == "0" and len(digits) > 1), text)


ADD_OR_REMOVE: Final = ValueSyntax("=add|remove", "add or remove", _addition)
COUNT: Final = ValueSyntax(" N", "a positive number", lambda text: _number(text, 1), detached=True)
DEFAULTS: Final = ValueSyntax(
    ' "ID:VALUE ..."',
    "pairs such as '1:100 2:true', with each id once and no leading zeros",
    _defaults,
    detached=True,
)
ENVIRONMENT: Final = ValueSyntax(
    "=ENV", f"one of {', '.join(ENVIRONMENTS)}", lambda text: _require(text in ENVIRONMENTS, text)
)
FILE: Final = ValueSyntax("=FILE", "the name of a file", lambda text: _require(text, text))
ID_BOUND: Final = ValueSyntax(
    "=N", f"a number from {MAX_ID_BOUND} up", lambda text: _number(text, MAX_ID_BOUND)
)
LIMIT: Final = ValueSyntax("[=N]", "a number", _number, optional=True)
RATIO: Final = ValueSyntax("[=RATIO]", "a number such as 0.9", _ratio, optional=True)
SETS: Final = ValueSyntax("=FROM:TO", "two numbers such as 0:3", _sets)
