"""Pass lists as a user types them: `split-array-vars(modes=function|private),repeat(cse,dce)`.

list   = [ item { "," item } ]
item   = "repeat(" list ")" | group | pass [ "(" [ option { "," option } ] ")" ]
option = name [ "=" value { "|" value } ]
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Final

from shadir.errors import UsageError
from shadir.grammar import name_of, numbers, spv
from shadir.passes.manager.definition import Modes, Pass
from shadir.passes.manager.registry import CUMULATIVE, GROUPS, PASSES
from shadir.passes.manager.steps import Group, Item, Repeat, Step

MAX_LOOP_DEPTH: Final = 8

_REPEAT: Final = "repeat"
_ALL_MODES: Final = "all"
_PUNCTUATION: Final = ("(", ")", ",", "=", "|")
_END: Final = ""


def parse_pass_list(text: str, passes: Mapping[str, Pass | Group] = PASSES) -> list[Item]:
    """The items of a list, which may name `passes` and the built-in groups. It may be empty."""
    parser = _Parser(text, passes)
    items = parser.items(0)
    if parser.peek() != _END:
        raise parser.unexpected("a comma")
    return items


def format_option(name: str, value: object) -> str:
    """An option as a pass list spells it."""
    if value == _all_modes():
        value = _ALL_MODES
    elif isinstance(value, frozenset):
        value = "|".join([_spell_mode(name_of(spv.StorageClass, mode)) for mode in sorted(value)])
    elif isinstance(value, bool):
        value = "true" if value else "false"
    return f"{name.replace('_', '-')}={value}"


def unknown(what: str, word: str, choices: Iterable[str], otherwise: str = "") -> UsageError:
    """The error for a word that is none of the choices, with the nearest of them or else a hint."""
    from difflib import get_close_matches

    listed = sorted(choices)
    folded = {choice.lower(): choice for choice in listed}
    near = [folded[each] for each in get_close_matches(word.lower(), folded, n=1)]
    hint = f"did you mean '{near[0]}'?" if near else otherwise or f"choose from {', '.join(listed)}"
    return UsageError(f"unknown {what} '{word}'; {hint}")


class _Parser:
    def __init__(self, text: str, passes: Mapping[str, Pass | Group]) -> None:
        self._passes = passes
        self._tokens: list[str] = [*re.findall(r"[(),=|]|[^\s(),=|]+", text), _END]
        self._at = 0

    def peek(self) -> str:
        return self._tokens[self._at]

    def unexpected(self, wanted: str) -> UsageError:
        found = "the end" if self.peek() == _END else f"'{self.peek()}'"
        place = f"after '{self._tokens[self._at - 1]}'" if self._at else "at the start"
        return UsageError(f"pass list: expected {wanted} {place}, found {found}")

    def items(self, depth: int) -> list[Item]:
        if self.peek() in (_END, ")"):
            return []
        items = [self._item(depth)]
        while self._accept(","):
            items.append(self._item(depth))
        return items

    def _item(self, depth: int) -> Item:
        name = self._word("a pass")
        if name == _REPEAT:
            if depth == MAX_LOOP_DEPTH:
                raise UsageError(f"pass list: loops nest more than {MAX_LOOP_DEPTH} deep")
            self._expect("(")
            items = self.items(depth + 1)
            self._expect(")")
            return Repeat(items)
        definition = self._passes.get(name) or GROUPS.get(name)
        if definition is None:
            choices = [*self._passes, *GROUPS, _REPEAT]
            hint = "`shadir passes` lists them, and one of your own needs its plugin"
            raise unknown("pass", name, choices, hint)
        if isinstance(definition, Group):
            if self.peek() == "(":
                raise UsageError(f"{name} is a group, and takes no options")
            return definition
        if depth and name in CUMULATIVE and definition is PASSES[name]:
            raise UsageError(f"{name} would be applied again in each round; take it out of repeat")
        return Step(definition, **self._options(definition))

    def _options(self, definition: Pass) -> dict[str, object]:
        options: dict[str, object] = {}
        if self._accept("(") and not self._accept(")"):
            self._option(definition, options)
            while self._accept(","):
                self._option(definition, options)
            self._expect(")")
        return options

    def _option(self, definition: Pass, options: dict[str, object]) -> None:
        word = self._word("an option")
        name = word.replace("-", "_")
        if not definition.options:
            raise UsageError(f"the pass {definition.name} takes no options")
        if name not in definition.options:
            spelt = [each.replace("_", "-") for each in definition.options]
            raise unknown(f"{definition.name} option", word, spelt)
        if name in options:
            raise UsageError(f"the option {word} of {definition.name} is given twice")
        default = definition.options[name]
        if isinstance(default, bool) and self.peek() != "=":
            options[name] = True
        else:
            self._expect("=")
            options[name] = self._value(word, default)

    def _value(self, option: str, default: object) -> object:
        """A value of the same kind as the option's default."""
        if default == "" and self.peek() in (",", ")"):
            return default
        word = self._word("a value")
        if isinstance(default, frozenset):
            if word == _ALL_MODES:
                return _all_modes()
            modes = [_parse_mode(word)]
            while self._accept("|"):
                modes.append(_parse_mode(self._word("a mode")))
            return frozenset(modes)
        if isinstance(default, bool):
            if word not in ("true", "false"):
                raise UsageError(f"the option {option} is true or false, not '{word}'")
            return word == "true"
        if isinstance(default, int):
            if not re.fullmatch(r"-?[0-9]{1,18}", word):
                raise UsageError(f"the option {option} is a whole number, not '{word}'")
            return int(word)
        if isinstance(default, float):
            try:
                return float(word)
            except ValueError:
                raise UsageError(f"the option {option} is a number, not '{word}'") from None
        while self._accept("|"):
            word += "|" + self._word("a value")
        return word

    def _word(self, wanted: str) -> str:
        word = self.peek()
        if word == _END or word in _PUNCTUATION:
            raise self.unexpected(wanted)
        self._at += 1
        return word

    def _accept(self, token: str) -> bool:
        if self.peek() != token:
            return False
        self._at += 1
        return True

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self.unexpected(f"'{token}'")


def _all_modes() -> Modes:
    return frozenset(numbers(spv.StorageClass).values())


def _parse_mode(word: str) -> int:
    """A storage class, as `storage-buffer`, `storage_buffer` or `StorageBuffer`."""
    modes = numbers(spv.StorageClass)
    squeezed = word.replace("-", "").replace("_", "").lower()
    for name, number in modes.items():
        if name.lower() == squeezed:
            return number
    raise unknown("mode", word, [_spell_mode(name) for name in modes])


def _spell_mode(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name).lower()
