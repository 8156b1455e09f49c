"""The lexer, and a cursor over its tokens."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, TypeVar

from shadir.errors import InputError
from shadir.formats.text.keywords import PLAIN_NAME
from shadir.grammar import numbers

Item = TypeVar("Item")

NEWLINE: Final = "\n"
END: Final = ""
LARGEST_WORD: Final = 0xFFFF_FFFF

_STRING: Final = r'"(?:[^"\\\r\n]|\\[^\r\n])*+"'
_TOKEN: Final = re.compile(
    rf"""[ \t]*+(?://[^\r\n]*+)?+(?:
        ( [%@$^](?:[0-9]++|(?:{PLAIN_NAME}|{_STRING})(?:\.[0-9]++)?+)
        | {PLAIN_NAME} | {_STRING}
        | -?0x[0-9A-Fa-f]++ | -?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+ | -inf\b
        | -> | [][(){{}}<>,:=|\#] )
      | (\r\n?|[\n;]|\Z)
      | (.) )""",
    re.VERBOSE,
)
_INTEGER: Final = re.compile(r"-?(?:0x[0-9A-Fa-f]{1,32}|[0-9]{1,32})")
_LINE_END: Final = re.compile(r"\r\n?|\n")
_OPENERS: Final = {")": "(", "]": "[", "}": "{"}
_LONGEST_QUOTE: Final = 40


class Tokens:
    """A cursor over tokens. Line ends are tokens too, except inside `(...)` and `[...]`."""

    def __init__(self, text: str) -> None:
        self.position = 0
        self._text = text
        self._tokens: list[str] = []
        self._offsets: list[int] = []
        self._closers: dict[int, int] = {}

    def scan(self) -> None:
        tokens = self._tokens
        unclosed: list[int] = []
        for match in _TOKEN.finditer(self._text):
            token, _, stray = match.groups()
            if not (token or stray) and unclosed and tokens[unclosed[-1]] != "{":
                continue
            tokens.append(token or NEWLINE)
            self._offsets.append(match.start(match.lastindex or 0))
            last = len(tokens) - 1
            if stray == '"':
                raise self.error("this string is not closed on its line", last)
            if stray:
                raise self.error(f"unexpected character {stray!r}", last)
            if token in ("(", "[", "{"):
                unclosed.append(last)
            elif token in _OPENERS:
                if not unclosed:
                    raise self.error(f"this '{token}' closes nothing", last)
                if tokens[unclosed[-1]] != _OPENERS[token]:
                    break
                self._closers[unclosed.pop()] = last
        if unclosed:
            raise self.error(f"this '{tokens[unclosed[-1]]}' is not closed", unclosed[-1])
        tokens.append(END)
        self._offsets.append(len(self._text))

    def error(self, message: str, position: int | None = None) -> InputError:
        offset = self._offsets[self.position if position is None else position]
        lines = _LINE_END.split(self._text[:offset])
        return InputError(f"line {len(lines)}, column {len(lines[-1]) + 1}: {message}")

    def expected(self, what: str) -> InputError:
        token = self.peek()
        found = "the end of the line" if token in (NEWLINE, END) else shown(token)
        return self.error(f"expected {what}, found {found}")

    def peek(self, ahead: int = 0) -> str:
        index = self.position + ahead
        return self._tokens[index] if index < len(self._tokens) else END

    def take(self) -> str:
        token = self._tokens[self.position]
        if token != END:
            self.position += 1
        return token

    def accept(self, token: str) -> bool:
        found = self._tokens[self.position] == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(f"'{token}'")

    def at_line_end(self) -> bool:
        return self._tokens[self.position] in (NEWLINE, "}", END)

    def end_line(self) -> None:
        if not self.at_line_end():
            raise self.expected("the end of the line")
        self.skip_blank_lines()

    def skip_blank_lines(self) -> None:
        while self.accept(NEWLINE):
            pass

    def skip_line(self) -> None:
        """Pass the rest of a line, and any blocks that open on it."""
        while not self.at_line_end():
            self.position = self._closers.get(self.position, self.position) + 1
        self.skip_blank_lines()

    def skip_block(self) -> int:
        """Pass a `{ ... }`, and return its position."""
        start = self.position
        self.expect("{")
        self.position = self._closers[start] + 1
        return start

    @contextmanager
    def at(self, position: int) -> Iterator[None]:
        """Read elsewhere, and then come back."""
        saved, self.position = self.position, position
        yield
        self.position = saved

    def separated(self, item: Callable[[], Item]) -> list[Item]:
        """One or more items with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def parenthesised(self, item: Callable[[], Item]) -> list[Item]:
        self.expect("(")
        items = [] if self.peek() == ")" else self.separated(item)
        self.expect(")")
        return items

    def integer(self, least: int = 0, most: int = LARGEST_WORD) -> int:
        number = integer_of(self.peek())
        if number is None or not least <= number <= most:
            raise self.expected(f"a whole number from {least} to {most}")
        self.position += 1
        return number

    def enumerant(self, namespace: type) -> int:
        return self.named_number(numbers(namespace), f"a name from {namespace.__name__}")

    def named_number(self, known: dict[str, int], what: str) -> int:
        token = self.peek()
        if token[:1].isdigit():
            return self.integer()
        if token not in known:
            raise self.expected(what)
        return known[self.take()]

    def mask(self, namespace: type) -> int:
        word = self.enumerant(namespace)
        while self.accept("|"):
            word |= self.enumerant(namespace)
        return word

    def string(self) -> str:
        if not self.peek().startswith('"'):
            raise self.expected("a string")
        return self._unquoted(self.take())

    def label(self) -> str:
        """A word or a string."""
        return self.string() if self.peek().startswith('"') else self.take()

    def name(self, sigil: str) -> tuple[str, str]:
        """A token such as `%x.1`, and the name that it stands for: `x`. A number is no name."""
        if not self.peek().startswith(sigil):
            raise self.expected(f"a name that starts with '{sigil}'")
        token = self.take()
        stem, _, last = token[1:].rpartition(".")
        text = stem if last.isdigit() else token[1:]
        return token, self._unquoted(text) if text.startswith('"') else text

    def _unquoted(self, token: str) -> str:
        try:
            text: str = json.loads(token, strict=False)
            text.encode("utf-8", "surrogateescape")
        except ValueError:
            raise self.error("this string has a bad escape", self.position - 1) from None
        if "\0" in text:
            raise self.error("a string cannot hold a zero byte", self.position - 1)
        return text


def integer_of(token: str) -> int | None:
    return int(token, 16 if "x" in token else 10) if _INTEGER.fullmatch(token) else None


def shown(token: str) -> str:
    """A token as an error message quotes it."""
    return repr(token if len(token) <= _LONGEST_QUOTE else token[:_LONGEST_QUOTE] + "...")
