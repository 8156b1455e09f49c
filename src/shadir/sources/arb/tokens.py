"""The tokens of a program, and errors that point at them."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Final, NamedTuple

from shadir.errors import InputError

WORD: Final = "word"
INTEGER: Final = "integer"
FLOAT: Final = "float"
END_OF_TEXT: Final = "end"

# A point belongs to a number unless it starts a range, as in `0..3`, or a swizzle, as in `2.x`.
_TOKEN: Final = re.compile(
    r"""(?:[ \t\r\n]+ | \#[^\r\n]*)*+
    (?: (?P<word>    [A-Za-z_$][\w$]* )
      | (?P<target>  [123]D\b )
      | (?P<float>   (?:\d++\.?\d*+|\.\d+)[eE][+-]?\d+ | \d*+\.\d+ | \d++\.(?![.A-Za-z]) )
      | (?P<integer> \d+ )
      | (?P<end>     \Z )
      | (?P<symbol>  \.\. | . ) )""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_LONGEST_SHOWN: Final = 40
_MOST_DIGITS: Final = 9


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    def __str__(self) -> str:
        return "the end" if self.kind == END_OF_TEXT else repr(self.text[:_LONGEST_SHOWN])


class ArbTokens:
    """A cursor over a text. It reads on demand, so whatever follows `END` is never looked at."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self.last = self.next = self._read(start)

    def _read(self, at: int) -> Token:
        found = _TOKEN.match(self._text, at)
        assert found is not None and found.lastgroup is not None
        return Token(found.lastgroup, found[found.lastgroup], found.start(found.lastgroup))

    @property
    def after_next(self) -> Token:
        return self._read(self.next.start + len(self.next.text))

    def take(self) -> Token:
        self.last, self.next = self.next, self.after_next
        return self.last

    def accept(self, text: str) -> bool:
        if self.next.text != text:
            return False
        self.take()
        return True

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"'{text}'")

    def one_of(self, choices: Collection[str]) -> str:
        if self.next.text not in choices:
            raise self.unexpected(f"one of {', '.join(choices)}")
        return self.take().text

    def integer(self, lowest: int, highest: int) -> int:
        digits = self.next.text.lstrip("0") or "0"
        is_number = self.next.kind == INTEGER and len(digits) <= _MOST_DIGITS
        if not is_number or not lowest <= int(digits) <= highest:
            raise self.unexpected(f"a whole number from {lowest} to {highest}")
        self.take()
        return int(digits)

    def minus(self) -> bool:
        """Pass an optional sign, and say whether it negates."""
        return not self.accept("+") and self.accept("-")

    def unexpected(self, wanted: str) -> InputError:
        return self.error(self.next, f"expected {wanted}, found {self.next}")

    def error(self, token: Token, message: str) -> InputError:
        lines = re.split(r"\r\n?|\n", self._text[: token.start])
        return InputError(f"line {len(lines)}, column {len(lines[-1]) + 1}: {message}")
