"""The values of constants, for one choice of specialisation constants."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.op import pass_through
from shadir.ir.values import HOLE, Constant, Value
from shadir.run.interpreter import pure
from shadir.run.interpreter.composites import is_opaque
from shadir.run.interpreter.lanes import UNSIGNED, Lanes, dtype_of, recast, undefined, zeros
from shadir.run.layout import Layouts, check_count

_SCALARS: Final = (
    spv.Op.SpecConstant,
    spv.Op.SpecConstantTrue,
    spv.Op.SpecConstantFalse,
    spv.Op.Constant,
    spv.Op.ConstantTrue,
    spv.Op.ConstantFalse,
)
_TRUE: Final = (spv.Op.SpecConstantTrue, spv.Op.ConstantTrue)
# The instruction that does at run time what each of these declares.
_COUNTERPARTS: Final = {
    spv.Op.SpecConstantComposite: spv.Op.CompositeConstruct,
    spv.Op.ConstantComposite: spv.Op.CompositeConstruct,
    spv.Op.SpecConstantCompositeReplicateEXT: spv.Op.CompositeConstructReplicateEXT,
    spv.Op.ConstantCompositeReplicateEXT: spv.Op.CompositeConstructReplicateEXT,
}


class Constants:
    def __init__(self, spec: Mapping[int, int]) -> None:
        self.layouts = Layouts(self.integer)
        self._spec = spec
        self._known: dict[Value, Lanes] = {}

    @staticmethod
    def default_bits(scalar: Value) -> int:
        if not scalar.literals:
            return int(scalar.op.opcode in _TRUE)
        bits = sum(word << 32 * index for index, word in enumerate(scalar.literals))
        return bits & (1 << (scalar.type.width or 64)) - 1

    def set_address(self, variable: Value, pointer: Lanes) -> None:
        """Say where a variable lies, for the constants that point to it."""
        self._known[variable] = pointer

    def integer(self, value: Value) -> int:
        data = self.value(value).data
        return int(data.view(f"i{data.itemsize}").item() if value.type.signed else data.item())

    def value(self, wanted: Value) -> Lanes:
        """The value of a constant, a declaration or `undef`."""
        check_count(wanted.type.leaves)
        known, waiting = self._known, [wanted]
        while waiting:
            value = waiting[-1]
            missing = [operand for operand in value.operands if operand not in known]
            if missing:
                waiting.extend(missing)
                continue
            waiting.pop()
            if value not in known:
                with np.errstate(all="ignore"):
                    known[value] = self._evaluate(value, [known[each] for each in value.operands])
        return known[wanted]

    def _evaluate(self, value: Value, operands: list[Lanes]) -> Lanes:
        opcode = -1 if value.op.extended_set else value.op.opcode
        if isinstance(value, Constant):
            if value.type.components == 1:
                return self._scalar(value, value.bits)
            opcode = spv.Op.ConstantComposite if operands else spv.Op.ConstantNull
        if value.op is ops.UNDEF or opcode == spv.Op.Undef:
            return undefined(value.type, self.layouts)
        if opcode == spv.Op.ConstantNull:
            return zeros(value.type, self.layouts)
        if opcode in _SCALARS:
            number = decorations.number(value.decorations, spv.Decoration.SpecId)
            chosen = None if number is None else self._spec.get(number)
            return self._scalar(value, self.default_bits(value) if chosen is None else chosen)
        literals = value.literals
        if opcode == spv.Op.SpecConstantOp:
            opcode, literals = literals[0], tuple(word for word in literals[1:] if word != HOLE)
        op = pass_through(_COUNTERPARTS.get(opcode, opcode)) if opcode >= 0 else value.op
        instr = pure.as_row(Value(op, value.type, value.operands, literals, False))
        instr.decorations = value.decorations
        kernel = pure.kernel_of(instr, self.layouts)
        result: Lanes = self._token(instr, operands) if kernel is None else kernel(*operands)
        return result

    def _scalar(self, value: Value, bits: int) -> Lanes:
        data = np.array([[bits & (1 << 64) - 1]], UNSIGNED[8])
        return Lanes(recast(data, dtype_of(value.type, self.layouts)))

    def _token(self, value: Value, operands: list[Lanes]) -> Lanes:
        """Stands for what we cannot evaluate, such as a string: equal only to its like."""
        if value.op is ops.TYPE or is_opaque(value.type) or not value.type.plain:
            contents = b"".join(operand.data.tobytes() for operand in operands)
            marks = sorted((mark.kind, mark.words) for mark in value.decorations)
            digest = zlib.crc32(repr((value.op.name, value.literals, marks, contents)).encode())
            return Lanes(np.array([[digest]], UNSIGNED[8]))
        return undefined(value.type, self.layouts)
