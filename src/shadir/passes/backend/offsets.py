"""Turns a chain of derefs into a number."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops, types
from shadir.ir.derefs import constant_index, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.layouts import Declared, Layout, OpenCL
from shadir.ir.shader import Shader
from shadir.ir.types import U32, Member, StructType, Type
from shadir.ir.values import Constant, Value

_MAX_ALIGNMENT: Final = 16
_MAX_BASE: Final = 1 << 31
_U64: Final = types.integer(64, False)


class Offset:
    """A constant `base`, and a sum of indices times strides that is at most `reach`, if known."""

    def __init__(self, base: int = 0) -> None:
        self.base = base
        self.reach: int | None = 0
        self._terms: list[tuple[Value, int]] = []

    def step(self, index: Value, stride: int, length: int) -> None:
        """Go to one of `length` elements; 0 stands for any number."""
        known = index.signed if isinstance(index, Constant) else -1
        if 0 <= known < (length or _MAX_BASE) and self.base + known * stride < _MAX_BASE:
            self.base += known * stride
        else:
            self.add(index, stride, length)

    def add(self, index: Value, stride: int, length: int) -> None:
        """As `step`, but never into the base."""
        self._terms.append((index, stride))
        bounded = self.reach is not None and length
        self.reach = (self.reach or 0) + (length - 1) * stride if bounded else None

    def range(self, size: int) -> int:
        return 0 if self.reach is None or self.reach + size > _MAX_BASE else self.reach + size

    def alignment(self, shift: int = 0) -> int:
        bits = _MAX_ALIGNMENT | self.base + shift
        for _, stride in self._terms:
            bits |= stride
        return bits & -bits

    def emit(self, builder: Builder) -> Value:
        """The sum, without the base."""
        total: Value | None = None
        known = 0
        for index, stride in self._terms:
            if isinstance(index, Constant):
                known += index.signed * stride
                continue
            term = as_word(builder, index)
            if stride != 1:
                term = builder.emit(ops.IMUL, U32, [term, builder.constants.integer(U32, stride)])
            total = term if total is None else builder.emit(ops.IADD, U32, [total, term])
        rest = builder.constants.integer(U32, known)
        if total is None or not known:
            return total or rest
        return builder.emit(ops.IADD, U32, [total, rest])

    def emit_wide(self, builder: Builder) -> Value:
        """The same in 64 bits, where it cannot wrap: an index out of range leads out of range."""
        total: Value = builder.constants.null(_U64)
        for index, stride in self._terms:
            if index.type.width == 64:
                term = builder.umin(index, _MAX_BASE, type=_U64)
            else:
                term = builder.emit(ops.U2U, _U64, [as_word(builder, index)])
            term = builder.imul(term, stride)
            total = term if isinstance(total, Constant) else builder.iadd(total, term)
        return total


def as_word(builder: Builder, index: Value) -> Value:
    """An index in 32 bits. Indices are signed, whatever their type says."""
    if index.type.width == 32:
        return index
    if isinstance(index, Constant):
        return builder.constants.integer(U32, index.signed)
    return builder.emit(ops.S2S, types.I32, [index])


def flat_index(steps: list[Value]) -> tuple[Offset, int]:
    """The index of an element once the arrays on the way to it are one, and that one's length."""
    offset, total = Offset(), 1
    for step in reversed(steps):
        if step.op is ops.DEREF_ELEMENT:
            length = pointer_type(step.operands[0]).pointee.length
            offset.add(step.operands[1], total, length)
            total *= length
    return offset, total


class Address(Offset):
    """The bytes from the start of a block to a part of it, under a layout."""

    def __init__(self, layout: Layout, base: int, steps: list[Value]) -> None:
        super().__init__(base)
        self._layout = layout
        self._member: Member | None = None
        for step in steps:
            parent = pointer_type(step.operands[0]).pointee
            if isinstance(parent, StructType):
                self.enter(parent, constant_index(step) or 0)
            else:
                self.step(step.operands[1], self.stride(parent), parent.length)

    def enter(self, struct: StructType, index: int) -> None:
        self.base += self._layout.offsets(struct)[index] * self._layout.unit
        self._member = struct.members[index]

    def stride(self, type: Type) -> int:
        """From element to element of what the address has come to."""
        return self._layout.element_stride(type, self._member)


def scalar_in_memory(layout: Layout, scalar: Type) -> Type:
    """A boolean lies as an integer that is 0 or 1."""
    if scalar is not types.BOOL:
        return scalar
    return types.integer(8, False) if layout.component_size(scalar) < 4 else U32


def from_memory(builder: Builder, value: Value, type: Type) -> Value:
    """What was loaded as the type that it stands for, which for an integer may be a boolean."""
    return value if value.type is type else builder.ine(value, 0)


def to_memory(builder: Builder, value: Value, held: Type) -> Value:
    return value if value.type is held else builder.select(value, builder.constant(held, 1), 0)


def host_layout(shader: Shader) -> Layout:
    """The one in which a host lays buffers out: C's for a kernel, and otherwise the declared."""
    return OpenCL() if shader.is_kernel else Declared()
