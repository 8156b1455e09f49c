"""The bytes that a variable begins with."""

from __future__ import annotations

from typing import Final

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.constants import is_known
from shadir.ir.derefs import pointer_type
from shadir.ir.layouts import Layout
from shadir.ir.types import StructType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.backend.packer import Packer

_COMPOSITES: Final = (spv.Op.ConstantComposite, spv.Op.SpecConstantComposite)
_CASTS: Final = (spv.Op.Bitcast, spv.Op.PtrCastToGeneric, spv.Op.GenericCastToPtr)
_CHAINS: Final = (spv.Op.AccessChain, spv.Op.InBoundsAccessChain)
_STEPPING_CHAINS: Final = (spv.Op.PtrAccessChain, spv.Op.InBoundsPtrAccessChain)


class Initializer:
    """`pointers` lists where each address goes, with the variable and the byte that it names."""

    def __init__(self, value: Value, layout: Layout) -> None:
        self.pointers: list[tuple[int, Variable, int]] = []
        self._layout, self._packer = layout, Packer(layout)
        self._fill(0, value)
        self.contents = bytes(self._packer.data)

    def _fill(self, at: int, value: Value) -> None:
        if is_known(value) or value.op.opcode == spv.Op.ConstantNull:
            self._packer.fill(at, value)
        elif value.op.opcode in _COMPOSITES:
            for index, part in enumerate(value.operands):
                self._fill(at + self._offset(value.type, index), part)
        else:
            self.pointers.append((at, *self._address(value)))

    def _offset(self, type: Type, index: int) -> int:
        if isinstance(type, StructType):
            return self._layout.offsets(type)[index]
        return index * self._layout.element_stride(type)

    def _address(self, value: Value) -> tuple[Variable, int]:
        if isinstance(value, Variable):
            return value, 0
        opcode = value.literals[0] if value.op.opcode == spv.Op.SpecConstantOp else None
        indices = [each.signed for each in value.operands[1:] if isinstance(each, Constant)]
        if opcode not in _CASTS + _CHAINS + _STEPPING_CHAINS or value.operands[1 + len(indices) :]:
            raise UnsupportedError("an initialiser that is neither a number nor an address")
        variable, offset = self._address(value.operands[0])
        type = pointer_type(value.operands[0]).pointee
        type = types.array(type, 0) if opcode in _STEPPING_CHAINS else type
        for index in indices:
            offset, type = offset + self._offset(type, index), type.element_type(index)
        return variable, offset
