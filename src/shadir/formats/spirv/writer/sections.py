"""The sections of a module as lists of words, and the ids that they use."""

from __future__ import annotations

from typing import Final

from shadir.errors import WriteError
from shadir.grammar import name_of, spv
from shadir.ir.limits import MAX_INSTRUCTION_WORDS
from shadir.ir.native_int import i64
from shadir.ir.placement import ALIAS_SCOPES
from shadir.ir.strings import string_words
from shadir.ir.values import HOLE

NO_ID: Final = 0


class Sections:
    """Those that fill up as code asks for things."""

    def __init__(self) -> None:
        self.capabilities: list[int] = []
        self.extensions: list[int] = []
        self.imports: list[int] = []
        self.handle_addressing: list[int] = []
        self.entry_points: list[int] = []
        self.modes: list[int] = []
        self.strings: list[int] = []
        self.sources: list[int] = []
        self.names: list[int] = []
        self.processed: list[int] = []
        self.decorations: list[int] = []
        self.globals: list[int] = []
        self.non_semantic: list[int] = []
        self.code: list[int] = []
        self.bound = 1
        self.has_forward_references = False
        self._import_ids: dict[str, int] = {}

    def after_memory_model(self) -> list[list[int]]:
        debug = [self.strings, self.sources, self.names, self.processed]
        declared = [self.decorations, self.globals, self.non_semantic]
        return [self.handle_addressing, self.entry_points, self.modes, *debug, *declared, self.code]

    def section_of(self, opcode: int) -> list[int]:
        """Where a declaration stands."""
        if opcode == spv.Op.String:
            return self.strings
        if opcode == spv.Op.ConditionalCapabilityINTEL:
            return self.capabilities
        if opcode == spv.Op.ConditionalExtensionINTEL:
            return self.extensions
        if opcode == spv.Op.SamplerImageAddressingModeNV:
            return self.handle_addressing
        return self.decorations if opcode in ALIAS_SCOPES else self.globals

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1

    def import_id(self, name: str) -> int:
        id = self._import_ids.get(name)
        if id is None:
            if not name:
                raise WriteError("there is debug information, but no `debug_set`")
            id = self._import_ids[name] = self.new_id()
            put(self.imports, spv.Op.ExtInstImport, [id, *string_words(name)])
        return id


def put(section: list[int], opcode: i64, words: list[int]) -> None:
    section.append(first_word(opcode, len(words) + 1))
    section.extend(words)


def first_word(opcode: i64, count: i64) -> i64:
    if count > MAX_INSTRUCTION_WORDS:
        name = name_of(spv.Op, opcode)
        raise WriteError(f"Op{name} would need more than {MAX_INSTRUCTION_WORDS} words")
    return count << 16 | opcode


def interleave(ids: list[int], literals: tuple[int, ...]) -> list[int]:
    """Operand words in SPIR-V's order; see `Value.literals`."""
    following = len(ids)
    for literal in literals:
        if literal == HOLE:
            following -= 1
    words = [ids[index] for index in range(following)]
    for literal in literals:
        if literal == HOLE:
            words.append(ids[following])
            following += 1
        else:
            words.append(literal)
    return words


def number_words(bits: int, width: int, signed: bool) -> list[int]:
    """A literal number: the low word first, and a narrow signed one extended by its sign."""
    if width == 64:
        return [bits & 0xFFFFFFFF, bits >> 32]
    if signed and width < 32 and bits >> (width - 1):
        return [bits | (0xFFFFFFFF << width) & 0xFFFFFFFF]
    return [bits]
