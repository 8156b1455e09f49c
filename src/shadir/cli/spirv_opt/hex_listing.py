"""Reads a module that is written out in hexadecimal, in the forms that spirv-opt reads.

    0x07230203, 0x00010000, ...     words
    0x03, 0x02, 0x23, 0x07, ...     bytes, in either order
    03022307 0000 01 00 ...         pairs of digits, in either order

The magic number tells the form. `0x` may be `x`, and the digits after it need no leading zeros.
Commas and white space separate.
"""

from __future__ import annotations

import re
import sys
from array import array
from typing import Final

from shadir.errors import InputError

_GAP: Final = r"[\s,\x00]"
_START: Final = re.compile(rf"(?:\xef\xbb\xbf)?{_GAP}*+[0xX]".encode())
# How each form starts, and one of its items.
_WORDS: Final = (rf"0?x0?7230203{_GAP}", rf"0?x([0-9a-f]{{1,8}})(?:{_GAP}|\Z)")
_BYTES: Final = (rf"0?x0?[37]{_GAP}", rf"0?x([0-9a-f]{{1,2}})(?:{_GAP}|\Z)")
_PAIRS: Final = ("0[37]", "([0-9a-f]{2})")


def decoded(data: bytes) -> bytes:
    """The module that a listing spells. Anything that does not start as one is left as it is."""
    found = _START.match(data)
    if found is None:
        return data
    start = found.end() - 1
    for form in (_WORDS, _BYTES, _PAIRS):
        if _pattern(form[0]).match(data, start):
            break
    else:
        raise InputError("it starts as a hexadecimal listing, but not with SPIR-V's magic number")
    numbers = array("I" if form is _WORDS else "B")
    item = _pattern(f"{form[1]}{_GAP}*")
    while start < len(data):
        if not (found := item.match(data, start)):
            line = data.count(b"\n", 0, start) + 1
            text = data[start : start + 12].decode(errors="replace")
            raise InputError(f"line {line}: the hexadecimal listing cannot go on with {text!r}")
        numbers.append(int(found[1], 16))
        start = found.end()
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers.tobytes()


def _pattern(text: str) -> re.Pattern[bytes]:
    return re.compile(text.encode(), re.IGNORECASE)
