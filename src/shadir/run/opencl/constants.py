"""The layouts and the constants of a kernel: C's rules, and addresses as constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.derefs import pointer_type
from shadir.ir.layouts import Layout as Rules
from shadir.ir.layouts import OpenCL
from shadir.ir.types import ArrayType, StructType, Type
from shadir.ir.values import Value
from shadir.run.interpreter.constants import Constants
from shadir.run.interpreter.lanes import Lanes, as_index
from shadir.run.layout import Layout, Layouts, Majorness, size_of

_CASTS: Final = (spv.Op.PtrCastToGeneric, spv.Op.GenericCastToPtr)
_CHAINS: Final = (spv.Op.AccessChain, spv.Op.InBoundsAccessChain)
_STEPPING_CHAINS: Final = (spv.Op.PtrAccessChain, spv.Op.InBoundsPtrAccessChain)


class _Specialised(OpenCL):
    """With the interpreter's own size for a bool, which has none that a kernel can see."""

    def __init__(self, length: Callable[[Type], int]) -> None:
        super().__init__()
        self._length = length

    def length(self, array: ArrayType) -> int:
        return self._length(array)

    def scalar_size(self, scalar: Type) -> int:
        return size_of("?") if scalar is types.BOOL else super().scalar_size(scalar)


class _KernelLayouts(Layouts):
    def _make_rules(self) -> Rules:
        return _Specialised(self.length)

    def _lay_out(self, type: Type, majorness: Majorness) -> Layout:
        layout = super()._lay_out(type, majorness)
        layout.alignment, layout.may_be_unaligned = self._rules.alignment(type), True
        return layout


class KernelConstants(Constants):
    def __init__(self, spec: Mapping[int, int]) -> None:
        super().__init__(spec)
        self.layouts = _KernelLayouts(self.integer)

    def _evaluate(self, value: Value, operands: list[Lanes]) -> Lanes:
        is_operation = value.op.opcode == spv.Op.SpecConstantOp and not value.op.extended_set
        opcode = value.literals[0] if is_operation else None
        if opcode in _CASTS:
            return operands[0]
        if opcode not in _CHAINS and opcode not in _STEPPING_CHAINS:
            return super()._evaluate(value, operands)
        type, offset = pointer_type(value.operands[0]).pointee, 0
        if opcode in _STEPPING_CHAINS:
            type = types.array(type, 0)
        for index in [as_index(operand).item() for operand in operands[1:]]:
            layout = self.layouts.of(type)
            is_member = isinstance(type, StructType)
            offset += layout.members[index] if is_member else index * layout.stride
            type = type.element_type(index)
        return Lanes(operands[0].data + np.uint64(offset % (1 << 64)))
