"""Holds pass-through instructions and decorations against their shapes in the grammar."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv, tables
from shadir.ir.debug import is_debug_set
from shadir.ir.op import Op

# How much follows these depends on a type or on another opcode.
_OPEN_ENDED: Final = (spv.Op.Constant, spv.Op.SpecConstant, spv.Op.SpecConstantOp)


class _Counts:
    def __init__(self, shape: str) -> None:
        required = shape.lstrip("TR").replace("*", "?").partition("?")[0]
        self.ids = required.count("i")
        self.words = len(required) - self.ids
        self.is_fixed = not shape.strip("TRil")


_COUNTS: Final[dict[str, _Counts]] = {}


def shape_of(op: Op) -> str | None:
    if op.extended_set:
        # Debug sets gain and lose operands between revisions.
        lenient = is_debug_set(op.extended_set)
        return None if lenient else tables.EXTENDED.get(op.extended_set, {}).get(op.opcode)
    shape = tables.INSTRUCTIONS.get(op.opcode)
    return f"{shape}*" if op.opcode in _OPEN_ENDED else shape


def count_error(shape: str | None, ids: int, words: int) -> str | None:
    """What is wrong with so many values and literal words, if there is a shape."""
    if shape is None:
        return None
    least = _COUNTS.get(shape) or _COUNTS.setdefault(shape, _Counts(shape))
    too_many = least.is_fixed and (ids > least.ids or words > least.words)
    if not too_many and ids >= least.ids and words >= least.words:
        return None
    counts = f"{least.ids} values and {least.words} literals"
    return f"this takes {'' if least.is_fixed else 'at least '}{counts}"
