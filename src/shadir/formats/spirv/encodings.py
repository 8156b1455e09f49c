"""What reader and writer share: the header, decorations held as flags, and operand shapes."""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.effects import traits_of
from shadir.grammar import spv, tables
from shadir.ir import flags, ops
from shadir.ir.limits import MAX_INSTRUCTION_WORDS
from shadir.ir.native_int import i64
from shadir.ir.op import Op, pass_through
from shadir.ir.placement import may_be_code

MAGIC: Final = 0x07230203
HEADER_WORDS: Final = 5
FLAG_OF_DECORATION: Final = {
    spv.Decoration.RelaxedPrecision: flags.RELAXED,
    spv.Decoration.NoContraction: flags.EXACT,
    spv.Decoration.NonUniform: flags.NON_UNIFORM,
    spv.Decoration.NoSignedWrap: flags.NO_SIGNED_WRAP,
    spv.Decoration.NoUnsignedWrap: flags.NO_UNSIGNED_WRAP,
}


class Encoding:
    """Which words of an instruction are what. `letters` follow the result id; see `grammar`."""

    def __init__(self, op: Op, shape: str) -> None:
        self.op = op
        self.has_type = shape.startswith("T")
        self.has_result = "R" in shape
        self.may_be_code = may_be_code(op)
        fixed, _, self.repeated = shape.lstrip("TR").partition("*")
        self.letters = fixed.replace("?", "")
        # Word counts, the opcode's word included.
        self.head: i64 = 1 + int(self.has_type) + int(self.has_result)
        self.minimum: i64 = self.head + len(fixed.partition("?")[0])
        every = self.letters + self.repeated
        open_ended = bool(self.repeated or every.strip("il"))
        self.maximum: i64 = MAX_INSTRUCTION_WORDS if open_ended else self.head + len(self.letters)
        # Most instructions are some ids and then plain literals, which needs no walk of letters.
        rest = every.lstrip("i")
        self.simple = not rest.strip("l") and self.repeated in ("", "i", "l")
        self.leading_ids: i64 = len(every) - len(rest) if rest else MAX_INSTRUCTION_WORDS


# The width of these literals depends on a type or on another opcode.
_OPEN_ENDED: Final = (spv.Op.Constant, spv.Op.SpecConstant, spv.Op.SpecConstantOp)
_CORE: Final[list[Encoding | None]] = [None] * (max(tables.INSTRUCTIONS) + 1)
_EXTENDED: Final[dict[str, dict[int, Encoding]]] = {}


def core_encoding(opcode: i64) -> Encoding | None:
    if opcode >= len(_CORE):
        return None
    encoding = _CORE[opcode]
    if encoding is None and opcode in tables.INSTRUCTIONS:
        shape = tables.INSTRUCTIONS[opcode] + ("*l" if opcode in _OPEN_ENDED else "")
        op = ops.BY_OPCODE.get(("", opcode)) or pass_through(opcode, "", traits_of(opcode))
        encoding = _CORE[opcode] = Encoding(op, shape)
    return encoding


def extended_encoding(set_name: str, number: int) -> Encoding | None:
    """The encoding of what follows the instruction's number in an `OpExtInst`."""
    known = _EXTENDED.setdefault(set_name, {})
    encoding = known.get(number)
    if encoding is None:
        only_ids = set_name.startswith("NonSemantic.") or set_name not in tables.EXTENDED
        shape = "*i" if only_ids else tables.EXTENDED[set_name].get(number)
        if shape is not None:
            op = ops.BY_OPCODE.get((set_name, number)) or pass_through(number, set_name)
            encoding = known[number] = Encoding(op, shape)
    return encoding
