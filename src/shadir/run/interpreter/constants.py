"""Constants as the interpreter holds them, with addresses for the pointers among them."""

from __future__ import annotations

import zlib
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface, check_count
from shadir.analysis.spec_constants import operation_of
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.types import PointerType, StructType
from shadir.ir.values import Constant, Value, holds_data
from shadir.run.interpreter.lanes import UNSIGNED, Lanes, dtype_of, stack, undefined, zeros
from shadir.run.layout import layouts_of
from shadir.run.narrow_floats import narrow_float_of
from shadir.run.opaque_values import OpaqueValues

_CASTS: Final = (
    *(spv.Op.PtrCastToGeneric, spv.Op.GenericCastToPtr, spv.Op.Bitcast),
    *(spv.Op.ConvertPtrToU, spv.Op.ConvertUToPtr),
)
_CHAINS: Final = (spv.Op.AccessChain, spv.Op.InBoundsAccessChain)
_STEPPING_CHAINS: Final = (spv.Op.PtrAccessChain, spv.Op.InBoundsPtrAccessChain)


class Constants(OpaqueValues):
    """A kernel may compute constants from the addresses of its variables, which only we know."""

    def __init__(
        self, interface: Interface, subgroup_size: int, addresses: dict[Value, int]
    ) -> None:
        super().__init__(interface, subgroup_size)
        self._layouts = layouts_of(interface, subgroup_size)
        self._lanes: dict[Value, Lanes] = {}
        for variable, address in addresses.items():
            self.known[variable] = self.pool.scalar(variable.type, address)

    def compute(self, declaration: Value, operands: list[Value]) -> Value:
        type, op = declaration.type, declaration.op
        is_operation = op.opcode == spv.Op.SpecConstantOp and not op.extended_set
        opcode = declaration.literals[0] if is_operation else None
        on_pointers = any(isinstance(each.type, PointerType) for each in (declaration, *operands))
        if not on_pointers or opcode not in (*_CASTS, *_CHAINS, *_STEPPING_CHAINS):
            return super().compute(declaration, operands)
        known = [each for each in operands if isinstance(each, Constant)]
        if len(known) < len(operands):
            return self.pool.undef(type)
        # A bitcast may take or give the address as two words.
        words = [each for each in known[0].operands or known[:1] if isinstance(each, Constant)]
        address = sum(word.bits << 32 * index for index, word in enumerate(words))
        if opcode not in _CASTS:
            address += self._offset(declaration.operands[0], known[1:], opcode in _STEPPING_CHAINS)
        if type.components > 1:
            halves: list[Value] = [self.pool.integer(type.scalar, address >> n) for n in (0, 32)]
            return self.pool.composite(type, halves)
        return self.pool.scalar(type, address % (1 << (type.width or 64)))

    def _offset(self, base: Value, indices: list[Constant], steps: bool) -> int:
        type, offset = pointer_type(base).pointee, 0
        if steps:
            type = types.array(type, 0)
        for index in [each.signed for each in indices]:
            layout = self._layouts.of(type)
            is_member = isinstance(type, StructType)
            offset += layout.members[index] if is_member else index * layout.stride
            type = type.element_type(index)
        return offset

    def lanes(self, wanted: Value) -> Lanes:
        """The value of a constant, a declaration or `undef`."""
        check_count(wanted.type.leaves)
        known, waiting = self._lanes, [wanted]
        while waiting:
            value = self.value(waiting[-1])
            if value not in known and _is_row_of_scalars(value):
                bits = [[each.bits] for each in value.operands if isinstance(each, Constant)]
                dtype = dtype_of(value.type, self._layouts)
                known[value] = Lanes(np.array(bits, UNSIGNED[8])).recast(dtype)
            if value in known:
                known[waiting.pop()] = known[value]
            elif missing := [operand for operand in value.operands if operand not in known]:
                waiting += missing
            elif (done := waiting.pop()) not in known:
                known[done] = self._convert(value, [known[each] for each in value.operands])
        return known[wanted]

    def _convert(self, value: Value, parts: list[Lanes]) -> Lanes:
        if value.op is ops.UNDEF:
            return undefined(value.type, self._layouts)
        if not isinstance(value, Constant):
            return self._opaque(value, parts)
        if value.is_null:
            return zeros(value.type, self._layouts)
        dtype = dtype_of(value.type, self._layouts)
        parts = parts or [Lanes(np.array([[value.bits]], UNSIGNED[8]))]
        return stack([part.recast(dtype) for part in parts])

    def _opaque(self, value: Value, parts: list[Lanes]) -> Lanes:
        """Of the constant expressions on narrow floats and matrices, only composites are known."""
        type = value.type
        if not holds_data(value) or (self.expand(type) is type and narrow_float_of(type) is None):
            return _token(value, parts)
        if operation_of(value)[0] is not ops.CONSTRUCT:
            return undefined(type, self._layouts)
        whole = stack([part.recast(dtype_of(type, self._layouts)) for part in parts])
        return whole.rows(np.arange(self._layouts.count(type)) % len(whole.data))


def _is_row_of_scalars(value: Value) -> bool:
    if not isinstance(value, Constant) or not value.operands:
        return False
    return all(isinstance(each, Constant) and each.type.components == 1 for each in value.operands)


def _token(value: Value, operands: list[Lanes]) -> Lanes:
    """Stands for what holds no numbers, such as a string: it is equal only to its like."""
    contents = b"".join(operand.data.tobytes() for operand in operands)
    decorations = sorted((each.kind, each.words) for each in value.decorations)
    op, literals = operation_of(value)
    digest = zlib.crc32(repr((op.name, literals, decorations, contents)).encode())
    return Lanes(np.array([[digest]], UNSIGNED[8]))
