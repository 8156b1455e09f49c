"""The arrays that each invocation has to itself.

They lie in the frame word by word: a word of every lane, then the next word of every lane. So an
index that is uniform, as most are, names one vector.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from shadir.codegen.cpu.addresses import AccessAddress, CheckedOffset, RegionBounds
from shadir.codegen.cpu.groups import AccessGroup
from shadir.codegen.cpu.stores import blend_into, scatter
from shadir.codegen.cpu.values import VectorEmitter
from shadir.codegen.llvm.function import Ref, constant, constant_vector
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I32, I64, integer, scalar_types
from shadir.ir import intrinsics
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr

_WORD: Final = 4


class _Pieces:
    """An access, in pieces that each lie within one word."""

    def __init__(self, v: VectorEmitter, instr: Instr) -> None:
        code, root = v.code, instr.operands[0]
        self._v, self.types = v, scalar_types(intrinsics.data_type(instr))
        size = pointer_type(root).pointee.length * _WORD
        if root.operands[0] not in v.scratch:
            v.scratch[root.operands[0]] = code.reserve(size * code.lanes)
        self.start = code.in_frame(v.scratch[root.operands[0]])
        self.type = integer(8 * min(self.types[0].size, intrinsics.literal(instr, "align"), _WORD))
        address = AccessAddress(
            v, AccessGroup.of(instr), RegionBounds(self.start, constant(I64, size))
        )
        _, offset, self.valid = address.apart(self.types[0].size * len(self.types))
        self._offset = code.binary("add", offset, intrinsics.literal(instr, "base"))
        self.is_row = not self._offset.type.length and self.type is I32

    def of_component(self, index: int) -> Iterator[tuple[int, Ref]]:
        """The shift of each piece in bits, and its offset. That is 0 where it is not valid."""
        code, size = self._v.code, self.types[0].size
        for at in range(0, size, self.type.size):
            byte = code.binary("add", self._offset, index * size + at)
            byte = code.select(self.valid, byte, constant(I32, 0))
            if self.type is I32:
                offset = code.binary("mul", byte, code.lanes)
            else:
                row = code.binary("mul", code.binary("and", byte, -_WORD), code.lanes)
                offset = code.binary("add", row, code.binary("and", byte, _WORD - 1))
            if not self.is_row:
                own = constant_vector(I32, range(0, _WORD * code.lanes, _WORD))
                offset = code.binary("add", offset, own)
            yield 8 * at, offset


def load(v: VectorEmitter, instr: Instr) -> list[Ref]:
    code, pieces, parts = v.code, _Pieces(v, instr), []
    for index, type in enumerate(pieces.types):
        whole = constant(integer(type.bits), 0)
        for shift, offset in pieces.of_component(index):
            at = code.advance(pieces.start, offset)
            if pieces.is_row:
                piece = code.load(I32.times(code.lanes), at)
            else:
                piece = code.gather(pieces.type, at, TRUE)
            piece = code.resize(piece, whole.type.scalar)
            whole = code.binary("or", whole, code.binary("shl", piece, shift))
        parts.append(
            code.cast("bitcast", code.select(pieces.valid, whole, constant(whole.type, 0)), type)
        )
    return parts


def store(v: VectorEmitter, instr: Instr) -> list[Ref]:
    code, pieces = v.code, _Pieces(v, instr)
    # What a lane that has ended leaves in its own words is never read.
    mask = code.both(v.mask if v.has_waiting_lanes else TRUE, pieces.valid)
    for index, part in enumerate(v.parts(intrinsics.operand(instr, "value"))):
        whole = code.cast("bitcast", part, integer(part.type.bits))
        for shift, offset in pieces.of_component(index):
            piece = code.spread(code.resize(code.binary("lshr", whole, shift), pieces.type))
            if pieces.is_row:
                at = code.advance(pieces.start, offset)
                blend_into(v, at, piece, mask)
            else:
                scatter(v, CheckedOffset(pieces.start, offset, mask), piece)
    return []
