"""Checks pass-through instructions and decorations against their shapes in the grammar."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv, tables
from shadir.ir.debug import is_debug_set
from shadir.ir.op import Op
from shadir.ir.placement import GRAPH_SET
from shadir.ir.values import HOLE

# The letters whose bits each bring operands of their own.
MASKS: Final = "ILMAN"

# How much follows these depends on a type or on another opcode.
_OPEN_ENDED: Final = {spv.Op.Constant: "*l", spv.Op.SpecConstant: "*l", spv.Op.SpecConstantOp: "*."}
_NO_MATCH: Final = -1


class _Counts:
    def __init__(self, shape: str) -> None:
        self.letters = shape.lstrip("TR")
        required = self.letters.replace("*", "?").partition("?")[0]
        self.ids = required.count("i")
        self.words = len(required) - self.ids
        self.is_fixed = not self.letters.strip("il")


_COUNTS: Final[dict[str, _Counts]] = {}


def shape_of(op: Op) -> str | None:
    if op.extended_set and op.extended_set != GRAPH_SET:
        # Debug sets gain and lose operands between revisions.
        if is_debug_set(op.extended_set):
            return None
        known = tables.EXTENDED.get(op.extended_set, {})
        # The reader takes every operand of a set that it does not know for an id.
        return known.get(op.opcode, "*i" if op.is_non_semantic or not known else None)
    shape = tables.INSTRUCTIONS.get(op.opcode)
    return None if shape is None else shape + _OPEN_ENDED.get(op.opcode, "")


def shape_error(shape: str | None, ids: int, literals: tuple[int, ...]) -> str | None:
    """What is wrong with so many values and these literals, if there is a shape."""
    if shape is None:
        return None
    least = _COUNTS.get(shape) or _COUNTS.setdefault(shape, _Counts(shape))
    holes = literals.count(HOLE) if ids else 0
    words = len(literals) - holes
    too_many = least.is_fixed and (ids > least.ids or words > least.words)
    if too_many or ids < least.ids or words < least.words:
        counts = f"{least.ids} values and {least.words} literals"
        return f"this takes {'' if least.is_fixed else 'at least '}{counts}"
    if least.is_fixed and not (ids and words):
        return None
    given = [HOLE] * (ids - holes) + list(literals)
    if _match(least.letters, given, 0) == len(given):
        return None
    return "its values, strings and numbers are not those that SPIR-V has there"


def _match(letters: str, given: list[int], at: int) -> int:
    """The index after what the letters take. A `.` takes anything."""
    fixed, _, repeated = letters.partition("*")
    is_optional = False
    for letter in fixed:
        if letter == "?":
            is_optional = True
        elif not is_optional or at != len(given):
            at = _match_one(letter, given, at)
    while repeated and 0 <= at < len(given):
        at = _match(repeated, given, at)
    return at


def _match_one(letter: str, given: list[int], at: int) -> int:
    if not 0 <= at < len(given):
        return _NO_MATCH
    word = given[at]
    if letter != "." and (word == HOLE) != (letter == "i"):
        return _NO_MATCH
    if letter == "s":
        return _match_string(given, at)
    at += 1
    if letter in tables.PARAMETERS:
        bits = [1 << bit for bit in range(word.bit_length()) if word >> bit & 1]
        for value in bits if letter in MASKS else [word]:
            at = _match(tables.PARAMETERS[letter].get(value, "*."), given, at)
    return at


def _match_string(given: list[int], start: int) -> int:
    for at in range(start, len(given)):
        if given[at] == HOLE:
            break
        if 0 in given[at].to_bytes(4, "little"):
            return at + 1
    return _NO_MATCH
