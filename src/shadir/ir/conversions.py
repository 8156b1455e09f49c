"""How a conversion rounds and saturates, for whoever runs or lowers it."""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.values import Value

# The values of `FPRoundingMode`.
TO_NEAREST, TO_ZERO, UP, DOWN = range(4)

# Whether each reads a signed integer, and whether it gives one.
_SIGNS: Final = {
    spv.Op.ConvertFToU: (False, False),
    spv.Op.ConvertFToS: (False, True),
    spv.Op.ConvertSToF: (True, False),
    spv.Op.ConvertUToF: (False, False),
    spv.Op.UConvert: (False, False),
    spv.Op.SConvert: (True, True),
    spv.Op.FConvert: (False, False),
    spv.Op.SatConvertSToU: (True, False),
    spv.Op.SatConvertUToS: (False, True),
}
_ALWAYS_SATURATE: Final = (spv.Op.SatConvertSToU, spv.Op.SatConvertUToS)


class Conversion(NamedTuple):
    mode: int | None
    saturates: bool
    reads_signed: bool
    gives_signed: bool


def directed_conversion(instr: Value, default_mode: int | None = None) -> Conversion | None:
    """None unless it is a conversion that saturates, or that has a rounding mode."""
    opcode = instr.op.opcode
    if instr.op.extended_set or opcode not in _SIGNS:
        return None
    stated = decorations.number(instr.decorations, spv.Decoration.FPRoundingMode)
    mode = default_mode if stated is None else stated
    saturates = opcode in _ALWAYS_SATURATE or decorations.has(
        instr.decorations, spv.Decoration.SaturatedConversion
    )
    return None if mode is None and not saturates else Conversion(mode, saturates, *_SIGNS[opcode])
