"""Constants from the text in which a user gives them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Final

from shadir.errors import UsageError
from shadir.ir import types
from shadir.ir.arithmetic import bits_to_float, float_to_bits
from shadir.ir.constants import ConstantPool
from shadir.ir.types import StructType, Type
from shadir.ir.values import Constant, Value

_TRUTHS: Final = {"true": 1, "false": 0}
_INTEGER: Final = re.compile(r"[-+]?(0x[0-9a-f]{1,32}|[0-9]{1,32})")


def parse_bits(type: Type, text: str, what: str) -> int:
    """The bits of a scalar. `what` names it in an error."""
    word = text.strip().lower()
    if type.kind == types.FLOAT_KIND:
        bits, wanted = _float_bits(type.width, word), f"a {type.width}-bit float"
    elif type.kind == types.INT_KIND:
        sign = "a signed" if type.signed else "an unsigned"
        bits, wanted = _integer_bits(type, word), f"{sign} {type.width}-bit integer"
    elif type.kind == types.BOOL_KIND:
        bits, wanted = {"0": 0, "1": 1, **_TRUTHS}.get(word), "true or false"
    else:
        raise UsageError(f"{what} is of a type whose values shadir cannot spell")
    if bits is None:
        raise UsageError(f"{what} is {wanted}, so it cannot be {text!r}")
    return bits


def _integer_bits(type: Type, word: str) -> int | None:
    if not _INTEGER.fullmatch(word):
        # A `bool` in a block is an integer in SPIR-V.
        return _TRUTHS.get(word)
    number, span = int(word, 16 if "x" in word else 10), 1 << type.width
    # Plain hexadecimal gives the bits.
    lowest = -span // 2 if type.signed and not word.startswith("0x") else 0
    return number % span if lowest <= number < lowest + span else None


def _float_bits(width: int, word: str) -> int | None:
    try:
        real = float.fromhex(word) if "x" in word and "p" in word else float(word)
        bits = float_to_bits(width, real)
    except (ValueError, OverflowError):
        return None
    return None if math.isinf(bits_to_float(width, bits)) and "inf" not in word else bits


def parse_constant(pool: ConstantPool, type: Type, text: str, what: str) -> Constant:
    """A constant from its scalars, between commas. A matrix goes column by column."""
    words, count = text.split(","), _count_scalars(type)
    if not count:
        raise UsageError(f"{what} is not made of a fixed count of numbers")
    if len(words) != count:
        raise UsageError(f"{what} takes {count} value{'s' * (count > 1)}, not {len(words)}")
    return _build(pool, type, iter(words), what)


def _count_scalars(type: Type) -> int:
    if type.components:
        return type.components
    if isinstance(type, StructType):
        counts = [_count_scalars(member.type) for member in type.members]
        return sum(counts) if all(counts) else 0
    return type.length and type.length * _count_scalars(type.element_type(0))


def _build(pool: ConstantPool, type: Type, words: Iterator[str], what: str) -> Constant:
    if not type.length:
        return pool.scalar(type, parse_bits(type, next(words), what))
    elements: list[Value] = [
        _build(pool, type.element_type(index), words, what) for index in range(type.length)
    ]
    return pool.composite(type, elements)
