"""The words of a module. An instruction is known by `at`, the index of its first word."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator
from typing import Final

from shadir.errors import InputError, UnsupportedError
from shadir.formats.spirv.encodings import HEADER_WORDS, MAGIC, Encoding, core_encoding
from shadir.grammar import name_of, spv, tables
from shadir.ir.native_int import i64
from shadir.ir.shader import VERSION_1_0, VERSION_1_6
from shadir.ir.validate.grammar_shapes import MASKS
from shadir.ir.values import HOLE

_LITTLE_MAGIC: Final = MAGIC.to_bytes(4, "little")
_BIG_MAGIC: Final = MAGIC.to_bytes(4, "big")


class Words:
    def __init__(self, data: bytes) -> None:
        if not data:
            raise InputError("byte 0: the file is empty")
        if data[:4] != _LITTLE_MAGIC and data[:4] != _BIG_MAGIC:
            raise InputError("byte 0: not SPIR-V (no magic number)")
        if len(data) < 4 * HEADER_WORDS or len(data) % 4:
            part = "the header" if len(data) < 4 * HEADER_WORDS else "a word"
            raise InputError(f"byte {len(data)}: truncated in the middle of {part}")
        words = array("I", data)
        if words[0] != MAGIC:
            words.byteswap()
        self.all: list[int] = words.tolist()
        if sys.byteorder == "big":
            words.byteswap()
        # In little-endian order, which is that of a string's bytes.
        self.data = words.tobytes()
        self.version, self.generator = self.all[1], self.all[2]
        self.bound: i64 = self.all[3]
        if self.version & 0xFFFF00FF != VERSION_1_0:
            raise InputError(f"byte 4: {self.version:#010x} is not a SPIR-V version")
        if self.version > VERSION_1_6:
            raise UnsupportedError(f"SPIR-V 1.{self.version >> 8 & 0xFF} is newer than 1.6")

    def place(self, at: i64) -> str:
        if at >= len(self.all):
            return f"byte {4 * at}"
        return f"byte {4 * at} (Op{name_of(spv.Op, self.all[at] & 0xFFFF)})"

    def error(self, at: i64, cause: str) -> InputError:
        return InputError(f"{self.place(at)}: {cause}")

    def unsupported(self, at: i64, cause: str) -> UnsupportedError:
        return UnsupportedError(f"{self.place(at)}: {cause}")

    def undefined_among(self, ids: set[int]) -> set[int]:
        """Those of these ids that no instruction has as its result."""
        missing = ids.copy()
        for at in self.starts():
            encoding = self.encoding(at)
            if encoding.has_result:
                missing.discard(self.all[at + encoding.head - 1])
        return missing

    def starts(self, at: i64 = HEADER_WORDS) -> Iterator[int]:
        """Each instruction from `at` on, once it is seen to be whole. Its opcode may be unknown."""
        while at < len(self.all):
            self._check_extent(at, self.all[at] >> 16)
            yield at
            at = self.end(at)

    def end(self, at: i64) -> i64:
        return at + (self.all[at] >> 16)

    def checked_end(self, at: i64) -> i64:
        """Where an instruction ends, once it is seen to be whole and of a length that fits it."""
        first: i64 = self.all[at]
        count = first >> 16
        self._check_extent(at, count)
        encoding = core_encoding(first & 0xFFFF) or self.encoding(at)
        if count < encoding.minimum or count > encoding.maximum:
            raise self.error(at, f"it cannot be {count} words long")
        if encoding.has_result and not 0 < self.all[at + encoding.head - 1] < self.bound:
            result = self.all[at + encoding.head - 1]
            raise self.error(at, f"%{result} is outside the id bound of {self.bound}")
        return at + count

    def _check_extent(self, at: i64, count: i64) -> None:
        if count == 0:
            raise self.error(at, "its word count is zero")
        if at + count > len(self.all):
            raise self.error(at, f"truncated: {count} words long, {len(self.all) - at} left")

    def encoding(self, at: i64) -> Encoding:
        opcode = self.all[at] & 0xFFFF
        encoding = core_encoding(opcode)
        if encoding is None:
            # A module that is to be copied unchanged must at least be whole.
            list(self.starts(at))
            raise UnsupportedError(f"byte {4 * at}: opcode {opcode} is not in the grammar")
        return encoding

    def string_end(self, at: i64, start: i64) -> i64:
        """The index of the word after the string at `start`."""
        return self._terminator(at, start) // 4 + 1

    def string(self, at: i64, start: i64) -> str:
        return self.data[4 * start : self._terminator(at, start)].decode("utf-8", "surrogateescape")

    def last_string(self, at: i64, start: i64) -> str:
        """One that ends its instruction. More words would be instructions that it swallowed."""
        end = self._terminator(at, start)
        if end // 4 + 1 != self.end(at):
            raise self.error(at, "it has words left over")
        return self.data[4 * start : end].decode("utf-8", "surrogateescape")

    def _terminator(self, at: i64, start: i64) -> i64:
        data = self.data
        for index in range(4 * start, 4 * self.end(at)):
            if data[index] == 0:
                return index
        raise self.error(at, "a string has no end")

    def split(self, at: i64, start: i64, letters: str, repeated: str) -> Operands:
        """Sort the words from `start` to the end of the instruction into ids and literals."""
        operands, end = Operands(), self.end(at)
        index = self._take(at, start, letters, operands)
        while index < end and repeated:
            index = self._take(at, index, repeated, operands)
        if index < end:
            raise self.error(at, "it has words left over")
        return operands

    def _take(self, at: i64, index: i64, letters: str, operands: Operands) -> int:
        end = self.end(at)
        for letter in letters:
            if index >= end:
                break
            word = self.all[index]
            if letter == "i":
                operands.add_id(word)
                index += 1
            elif letter == "s":
                after = self.string_end(at, index)
                operands.literals.extend(self.all[index:after])
                index = after
            else:
                operands.literals.append(word)
                index += 1
                if letter != "l":
                    index = self._take_parameters(at, index, letter, word, operands)
        return index

    def _take_parameters(self, at: i64, index: i64, kind: str, word: int, into: Operands) -> int:
        if kind not in MASKS:
            return self._take_enumerant(at, index, kind, word, into)
        while word:
            bit = word & -word
            index = self._take_enumerant(at, index, kind, bit, into)
            word -= bit
        return index

    def _take_enumerant(self, at: i64, index: i64, kind: str, value: int, into: Operands) -> int:
        shape = tables.PARAMETERS[kind].get(value)
        if shape is None:
            raise self.unsupported(at, f"operand {value} is not in the grammar")
        if "*" in shape:
            into.literals.extend(self.all[index : self.end(at)])
            return self.end(at)
        if index + len(shape) > self.end(at):
            raise self.error(at, "an operand is missing")
        return self._take(at, index, shape, into)


class Operands:
    """Ids and literals, in the arrangement of `Value.operands` and `Value.literals`."""

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.literals: list[int] = []

    def add_id(self, id: i64) -> None:
        self.ids.append(id)
        if self.literals:
            self.literals.append(HOLE)
