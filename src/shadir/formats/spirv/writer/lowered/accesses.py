"""Translates memory intrinsics into accesses to arrays of words.

A store to part of a word must not write the rest back, since another invocation may have changed
that meanwhile. So it is an atomic `and` that clears its bits and an atomic `or` that sets them, and
a load of part of a word is then atomic too. An invocation's own memory needs no atomics.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.writer.lowered.pieces import Pieces, mask_of, piece_size
from shadir.formats.spirv.writer.lowered.word_arrays import (
    ROW,
    WORD,
    WordArray,
    add_view,
    as_words,
    cannot_write,
)
from shadir.grammar import spv
from shadir.ir import decorations, flags, intrinsics, ops
from shadir.ir.derefs import variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.intrinsics import literal
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import I32, U32, VOID, Type
from shadir.ir.values import Value, Variable

# The stores that other invocations may see, by the loads that see them.
_RACING_STORES: Final = {
    intrinsics.LOAD_STORAGE: intrinsics.STORE_STORAGE,
    intrinsics.LOAD_SHARED: intrinsics.STORE_SHARED,
}


def _variable(instr: Instr) -> Variable:
    variable = variable_of(instr.operands[0])
    assert variable is not None
    return variable


def _bytes(instr: Instr) -> int:
    return intrinsics.byte_size(intrinsics.data_type(instr))


def _stores_part_of_word(instr: Instr) -> bool:
    return intrinsics.is_store(instr.op) and (_bytes(instr) | literal(instr, "align")) % WORD != 0


class WordAccesses:
    def __init__(self, shader: Shader, found: list[Instr]) -> None:
        self._shader = shader
        self._arrays: dict[tuple[Variable, Type], WordArray] = {}
        self._partial_stores: set[Op] = set()
        for instr in found:
            variable = _variable(instr)
            if (variable, U32) not in self._arrays:
                self._arrays[variable, U32] = as_words(shader, variable, instr)
            if _stores_part_of_word(instr):
                self._partial_stores.add(instr.op)
                if instr.op is intrinsics.STORE_SCRATCH and variable.initializer is None:
                    # The rest of the word is read, and must not make all of it undefined.
                    variable.initializer = shader.constants.null(variable.data_type)

    def translate(self, builder: Builder, instr: Instr) -> Value | None:
        """Build the replacement of an intrinsic, and give its result."""
        if instr.op is intrinsics.STORAGE_SIZE:
            length = builder.emit(ops.ARRAY_LENGTH, U32, instr.operands[:1], (0,))
            return Pieces(builder).do(ops.SHL, length, 2)
        access = _Access(builder, instr, self._array(instr))
        if intrinsics.is_atomic(instr.op):
            return access.atomic()
        if not intrinsics.is_store(instr.op):
            return access.load(may_race=_RACING_STORES.get(instr.op) in self._partial_stores)
        access.store()
        return None

    def _array(self, instr: Instr) -> WordArray:
        variable, type = _variable(instr), intrinsics.data_type(instr)
        if intrinsics.is_atomic(instr.op) and literal(instr, "align") < max(_bytes(instr), WORD):
            raise cannot_write(instr, "it does not lie on whole words")
        if not intrinsics.is_atomic(instr.op) or type is U32 or type is I32:
            return self._arrays[variable, U32]
        if instr.op is intrinsics.ATOMIC_SHARED or type.components > 1:
            raise cannot_write(instr, "an array of words has atomics for 32-bit integers only")
        if (variable, type) not in self._arrays:
            self._arrays[variable, type] = add_view(self._shader, variable, type)
        return self._arrays[variable, type]


class _Access:
    def __init__(self, builder: Builder, instr: Instr, array: WordArray) -> None:
        self._builder, self._instr, self._array = builder, instr, array
        self._pieces = pieces = Pieces(builder)
        self._do = pieces.do
        self._plain = intrinsics.as_access(instr)
        self._words = array.deref_array(builder, instr.operands[0])
        self._start = self._do(ops.IADD, instr.operands[1], literal(instr, "base") - array.start)
        self._align, self._total = literal(instr, "align"), _bytes(instr)
        # The bytes that are sure to lie in one word.
        self._chunk = min(self._align, WORD)
        self._shifted: dict[int, Value] = {}

    def _index(self, at: int, unit: int) -> Value:
        """Which unit of the array the byte `at` of the access lies in."""
        shift = unit.bit_length() - 1
        if self._align < unit:
            return self._do(ops.USHR, self._do(ops.IADD, self._start, at), shift)
        if unit not in self._shifted:
            self._shifted[unit] = self._do(ops.USHR, self._start, shift)
        return self._do(ops.IADD, self._shifted[unit], at // unit)

    def _within(self, at: int, unit: int) -> Value:
        if self._align >= unit:
            return self._pieces.word(at % unit)
        return self._do(ops.IAND, self._do(ops.IADD, self._start, at), unit - 1)

    def _element(self, at: int) -> Value:
        unit = intrinsics.byte_size(self._array.element)
        deref = self._builder.element(self._words, self._index(at, unit))
        if self._instr.operands[0].op is ops.DEREF_ELEMENT:
            deref.flags = self._instr.operands[0].flags & flags.NON_UNIFORM
        return deref

    def _word(self, at: int) -> Value:
        deref = self._element(at)
        if self._array.element is not ROW:
            return deref
        index = self._do(ops.USHR, self._within(at, 4 * WORD), 2)
        return self._builder.element(deref, index)

    def _bit(self, at: int) -> Value:
        return self._do(ops.SHL, self._within(at, WORD), 3)

    def _read(self, deref: Value, type: Type = U32) -> Value:
        scopes = self._plain.operands[1:] if self._plain.op is ops.LOAD else []
        return self._builder.emit(ops.LOAD, type, [deref, *scopes], self._plain.literals)

    def _write(self, deref: Value, word: Value) -> None:
        operands = [deref, word, *self._plain.operands[2:]]
        self._builder.emit(ops.STORE, VOID, operands, self._plain.literals)

    def _relaxed(self, op: Op, deref: Value, *values: Value) -> Value:
        """An atomic that orders nothing, in the widest scope that needs no feature."""
        if self._array.variable.mode == spv.StorageClass.Workgroup:
            scope = spv.Scope.Workgroup
        elif self._builder.function.shader.memory_model == spv.MemoryModel.Vulkan:
            scope = spv.Scope.QueueFamily
        else:
            scope = spv.Scope.Device
        word = self._pieces.word
        return self._builder.emit(op, U32, [deref, word(scope), word(0), *values])

    def load(self, may_race: bool) -> Value:
        type, total = self._instr.type, self._total
        is_row = self._align >= total == 4 * WORD and type.width == 32
        if is_row and self._array.element is ROW:
            return self._pieces.cast(self._read(self._element(0), ROW), type)
        chunks = [self._load_chunk(at, may_race) for at in range(0, total, self._chunk)]
        pieces = self._pieces.regroup(chunks, self._chunk, piece_size(type), total)
        return self._pieces.join(pieces, type)

    def _load_chunk(self, at: int, may_race: bool) -> Value:
        size, deref = min(self._chunk, self._total - at), self._word(at)
        if size == WORD:
            return self._read(deref)
        word = self._relaxed(ops.ATOMIC_LOAD, deref) if may_race else self._read(deref)
        return self._do(ops.IAND, self._do(ops.USHR, word, self._bit(at)), mask_of(size))

    def store(self) -> None:
        value, pieces = self._plain.operands[1], self._pieces
        if decorations.has(value.decorations, spv.Decoration.FPRoundingMode):
            raise cannot_write(self._instr, "a rounding mode needs a store of the narrow type")
        parts = pieces.split(value)
        chunks = pieces.regroup(parts, piece_size(value.type), self._chunk, self._total)
        for index, chunk in enumerate(chunks):
            self._store_chunk(index * self._chunk, chunk)

    def _store_chunk(self, at: int, chunk: Value) -> None:
        size, deref, do = min(self._chunk, self._total - at), self._word(at), self._do
        if size == WORD:
            self._write(deref, chunk)
            return
        bit = self._bit(at)
        others = do(ops.IXOR, do(ops.SHL, self._pieces.word(mask_of(size)), bit), mask_of(WORD))
        own = do(ops.SHL, chunk, bit)
        if self._instr.op is intrinsics.STORE_SCRATCH:
            self._write(deref, do(ops.IOR, do(ops.IAND, self._builder.load(deref), others), own))
        else:
            self._relaxed(ops.ATOMIC_AND, deref, others)
            self._relaxed(ops.ATOMIC_OR, deref, own)

    def atomic(self) -> Value:
        plain, element, cast = self._plain, self._array.element, self._pieces.cast
        first = 4 if plain.op is ops.ATOMIC_COMPARE_EXCHANGE else 3
        values = [cast(each, element) for each in plain.operands[first:]]
        operands = [self._element(0), *plain.operands[1:first], *values]
        result = self._builder.emit(plain.op, VOID if plain.type is VOID else element, operands)
        return result if plain.type is VOID else cast(result, plain.type)
