"""The view of last resort: data of any layout, in a row of 32-bit words.

Its counterparts are HLSL's `ByteAddressBuffer` and Tint's `decompose_access`. A uniform buffer
can hold no array of words, so there they come in vectors of four.
"""

from __future__ import annotations

from typing import TypeAlias

from shadir.formats.wgsl.layout import WORD
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.ir import ops, types
from shadir.ir.edit.memory import part_of
from shadir.ir.layouts import Layout
from shadir.ir.op import Op
from shadir.ir.types import U32, ArrayType, Member, StructType, Type
from shadir.ir.values import Value
from shadir.passes.legalize.wgsl.accessor import Accessor, Index
from shadir.passes.legalize.wgsl.bits import from_word, pack
from shadir.passes.legalize.wgsl.views import Place, View

# Computed indices, each with its stride in bytes.
Terms: TypeAlias = tuple[tuple[Value, int], ...]


class InWords(View):
    """A part of `member` that lies `offset` bytes and some `terms` into the words."""

    def __init__(
        self,
        type: Type,
        stored: Type,
        layout: Layout,
        member: Member,
        offset: int,
        terms: Terms = (),
    ) -> None:
        super().__init__(type, stored)
        self._layout = layout
        self._member = member
        self._offset = offset
        self._terms = terms

    def part(self, at: Accessor, deref: Value, index: Index) -> Place:
        type, member, offset, terms = self.type, self._member, self._offset, self._terms
        if isinstance(type, StructType):
            assert isinstance(index, int)
            member, offset = type.members[index], offset + self._layout.offsets(type)[index]
            return InWords(member.type, self.stored, self._layout, member, offset, terms), deref
        stride = self._layout.element_stride(type, member)
        if isinstance(index, int):
            offset += index * stride
        else:
            op = ops.BITCAST if index.type.width == U32.width else ops.U2U
            terms += ((at.builder.convert(op, index, U32), stride),)
        return InWords(
            type.element_type(0), self.stored, self._layout, member, offset, terms
        ), deref

    def load(self, at: Accessor, deref: Value) -> Value:
        builder, type = at.builder, self.type
        if type.kind & types.COMPOSITE_KINDS:
            return super().load(at, deref)
        self._check_scalar(at)
        word = at.load(self._word(at, deref))
        if type.width == U32.width:
            return builder.convert(ops.BITCAST, word, type)
        word = builder.convert(ops.BITCAST, word, U32)
        return from_word(builder, self._shifted(at, ops.USHR, word), type)

    def store(self, at: Accessor, deref: Value, value: Value) -> None:
        builder, type = at.builder, self.type
        if self._fills_words():
            count = U32.width // type.width
            for first in range(0, type.components, count):
                parts = [part_of(builder, value, (first + index,)) for index in range(count)]
                word = self._word(at, deref, first * type.width // 8)
                at.store(word, pack(builder, parts))
        elif type.kind & types.COMPOSITE_KINDS:
            super().store(at, deref, value)
        elif self._check_scalar(at) == U32.width:
            at.store(self._word(at, deref), builder.convert(ops.BITCAST, value, U32))
        else:
            # Another invocation may be writing the rest of the word.
            word, mask = self._word(at, deref), at.number((1 << type.width) - 1)
            others = builder.alu(ops.INOT, self._shifted(at, ops.SHL, mask))
            at.relaxed(ops.ATOMIC_AND, word, others)
            at.relaxed(ops.ATOMIC_OR, word, self._shifted(at, ops.SHL, pack(builder, [value])))

    def atomic(self, at: Accessor, deref: Value) -> Value:
        return at.atomic_on_bits(self._word(at, deref))

    def length_from(self, at: Accessor, stored_length: Value) -> Value:
        builder, stride = at.builder, self._layout.element_stride(self.type, self._member)
        unit = 1 if stride % WORD or self._offset % WORD else WORD
        length = _times(at, stored_length, WORD // unit)
        if self._offset:
            length = builder.alu(ops.ISUB, length, at.number(self._offset // unit))
        return builder.alu(ops.UDIV, length, at.number(stride // unit))

    def _check_scalar(self, at: Accessor) -> int:
        type = self.type
        if type.kind == types.POINTER_KIND:
            raise NotExpressible("buffer device address", at.access)
        if not 8 <= type.width <= U32.width:
            raise NotExpressible(f"type {type!r}", at.access)
        return type.width

    def _fills_words(self) -> bool:
        """Whether it is a vector of narrow numbers that shares no word with anything else."""
        type = self.type
        if type.components < 2 or not 8 <= type.width < U32.width or self._offset % WORD:
            return False
        is_packed = self._layout.element_stride(type, self._member) * 8 == type.width
        return is_packed and not type.width * type.components % U32.width and self._counts_in(WORD)

    def _counts_in(self, unit: int) -> bool:
        return not any(stride % unit for _, stride in self._terms)

    def _position(self, at: Accessor, unit: int, more: int = 0) -> Index:
        """In units of so many bytes, rounded down."""
        builder, offset = at.builder, self._offset + more
        if not self._terms:
            return offset // unit
        scale = next(each for each in (unit, WORD, 1) if each <= unit and self._counts_in(each))
        total, *rest = [_times(at, index, stride // scale) for index, stride in self._terms]
        for term in [*rest, at.number(offset // scale)] if offset >= scale else rest:
            total = builder.alu(ops.IADD, total, term)
        return total if scale == unit else builder.alu(ops.UDIV, total, at.number(unit // scale))

    def _within(self, at: Accessor, whole: int, unit: int) -> Index:
        """Which unit of a larger whole it lies in. Both are in bytes."""
        if self._counts_in(whole):
            return self._offset % whole // unit
        position = self._position(at, unit)
        assert isinstance(position, Value)
        return at.builder.alu(ops.UMOD, position, at.number(whole // unit))

    def _word(self, at: Accessor, deref: Value, more: int = 0) -> Value:
        if not isinstance(self.stored, ArrayType):
            return deref
        stride = self.stored.stride
        deref = at.child(deref, self._position(at, stride, more))
        return deref if stride == WORD else at.child(deref, self._within(at, stride, WORD))

    def _shifted(self, at: Accessor, op: Op, word: Value) -> Value:
        byte = self._within(at, WORD, 1)
        if isinstance(byte, int):
            return at.builder.alu(op, word, at.number(byte * 8)) if byte else word
        return at.builder.alu(op, word, _times(at, byte, 8))


def _times(at: Accessor, value: Value, factor: int) -> Value:
    return value if factor == 1 else at.builder.alu(ops.IMUL, value, at.number(factor))
