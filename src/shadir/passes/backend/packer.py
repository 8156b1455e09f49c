"""Packs variables side by side into one array of words, constants included."""

from __future__ import annotations

import struct
from typing import Final

from shadir.analysis import alias
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.constants import ConstantPool
from shadir.ir.intrinsics import byte_size
from shadir.ir.layouts import Layout, round_up
from shadir.ir.types import U32, Member, StructType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.backend.offsets import scalar_in_memory

WORD: Final = 4
_MAX_BYTES: Final = 1 << 31


def is_overlaid(variable: Variable) -> bool:
    """Workgroup blocks lie over one another."""
    return variable.mode == spv.StorageClass.Workgroup and alias.holds_blocks(variable.data_type)


class Packer:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.size = 0
        self.data = bytearray()

    def place(self, variable: Variable) -> int:
        """Make room for a variable: after the others, or over them if it is overlaid."""
        type, unit, start = variable.data_type, self.layout.unit, 0
        if not is_overlaid(variable):
            # No two variables share a word, so that wide ones stay on words after narrow ones.
            start = round_up(self.size, max(self.layout.alignment(type) * unit, WORD))
        self.size = max(self.size, start + self.layout.size(type) * unit)
        if self.size > _MAX_BYTES:
            raise UnsupportedError(f"variables of more than {_MAX_BYTES} bytes cannot be lowered")
        return start

    def fill(self, at: int, constant: Value, member: Member | None = None) -> None:
        if not isinstance(constant, Constant) or constant.is_null:
            return
        type, layout = constant.type, self.layout
        if type.components == 1:
            size = byte_size(scalar_in_memory(layout, type))
            self.data.extend(bytes(max(at + size - len(self.data), 0)))
            self.data[at : at + size] = constant.bits.to_bytes(size, "little")
        elif isinstance(type, StructType):
            for index, offset in enumerate(layout.offsets(type)):
                self.fill(at + offset * layout.unit, constant.operands[index], type.members[index])
        else:
            stride = layout.element_stride(type, member)
            for index, part in enumerate(constant.operands):
                self.fill(at + index * stride, part, member)

    @property
    def type(self) -> Type:
        return types.array(U32, max(-(-self.size // WORD), 1))

    def contents(self, constants: ConstantPool) -> Constant:
        """What was filled in, with zeros elsewhere."""
        if not self.data:
            return constants.null(self.type)
        count = self.type.length
        words = struct.unpack(f"<{count}I", self.data.ljust(count * WORD, b"\0"))
        return constants.composite(self.type, [constants.scalar(U32, word) for word in words])
