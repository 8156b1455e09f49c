"""Names and decorations, gathered ahead of the ids that they describe."""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.encodings import FLAG_OF_DECORATION
from shadir.formats.spirv.reader.id_table import IdTable
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import spv, tables
from shadir.ir import flags
from shadir.ir.decorations import NO_DECORATIONS, NO_WORDS, Decoration
from shadir.ir.limits import MAX_DECORATIONS
from shadir.ir.native_int import i64
from shadir.ir.types import StructType, Type
from shadir.ir.values import Value

_DECORATIONS: Final = tables.PARAMETERS["D"]


class Annotation:
    def __init__(self) -> None:
        self.name = ""
        self.decorations = NO_DECORATIONS
        # Where its last decoration stands, and whether a value has been given them.
        self.at = 0
        self.is_applied = False
        self.members: dict[int, Annotation] | None = None

    def member(self, index: i64) -> Annotation:
        if self.members is None:
            self.members = {}
        annotation = self.members.get(index)
        if annotation is None:
            annotation = self.members[index] = Annotation()
        return annotation

    def apply(self, value: Value) -> None:
        value.name, self.is_applied = self.name, True
        for decoration in self.decorations:
            flag = FLAG_OF_DECORATION.get(decoration.kind, 0)
            if decoration.kind == spv.Decoration.FPFastMathMode:
                mode = decoration.words[0] << flags.FAST_MATH_SHIFT
                flag = (flags.HAS_FAST_MATH | mode) & flags.FAST_MATH
            if flag:
                value.flags |= flag
            else:
                value.decorations = (*value.decorations, decoration)


class Annotations:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.by_id: IdTable[Annotation] = IdTable(words)
        # Decorations and modes whose ids are not defined yet: where each stands, and those ids.
        self.unresolved: list[tuple[Decoration, int, list[int]]] = []
        self.has_unreadable = False

    def of(self, id: i64) -> Annotation:
        annotation = self.by_id.get(id)
        if annotation is None:
            annotation = Annotation()
            self.by_id.put(id, annotation)
        return annotation

    def read(self, opcode: i64, at: i64) -> bool:
        """Take in an instruction if it is an annotation."""
        word = self.words.all
        if opcode == spv.Op.Name:
            self.of(word[at + 1]).name = self.words.last_string(at, at + 2)
        elif opcode == spv.Op.MemberName:
            self.of(word[at + 1]).member(word[at + 2]).name = self.words.last_string(at, at + 3)
        elif opcode in (spv.Op.Decorate, spv.Op.DecorateId, spv.Op.DecorateString):
            self._add(at, self.of(word[at + 1]), self._decoration(at, at + 2))
        elif opcode in (
            spv.Op.MemberDecorate,
            spv.Op.MemberDecorateString,
            spv.Op.MemberDecorateIdEXT,
        ):
            self._add(at, self.of(word[at + 1]).member(word[at + 2]), self._decoration(at, at + 3))
        elif opcode == spv.Op.GroupDecorate:
            for index in range(at + 2, self.words.end(at)):
                self._share(at, self.of(word[index]))
        elif opcode == spv.Op.GroupMemberDecorate:
            for index in range(at + 2, self.words.end(at) - 1, 2):
                self._share(at, self.of(word[index]).member(word[index + 1]))
        else:
            return opcode == spv.Op.DecorationGroup
        return True

    def check_targets(self, types: IdTable[Type], values: IdTable[Value]) -> None:
        """A decoration on an undefined id means a damaged module, and must not pass silently."""
        unapplied: dict[int, int] = {}
        for id in self.by_id.ids():
            annotation = self.by_id[id]
            if annotation.members is not None:
                self._check_members(id, types.get(id), annotation.members)
            if annotation.at and not (annotation.is_applied or types.has(id) or values.has(id)):
                unapplied[id] = annotation.at
        # Groups, and what is in code that never runs.
        if unapplied and (missing := self.words.undefined_among(set(unapplied))):
            raise self.words.error(unapplied[min(missing)], f"%{min(missing)} is never defined")

    def _check_members(self, id: i64, type: Type | None, members: dict[int, Annotation]) -> None:
        count = type.length if isinstance(type, StructType) else 0
        for index, member in members.items():
            if member.at and index >= count:
                raise self.words.error(member.at, f"%{id} is not a struct with a member {index}")

    def _add(self, at: i64, target: Annotation, decoration: Decoration) -> None:
        """Groups may give an id one decoration many times over, which `OpDecorate` may not."""
        for held in target.decorations:
            if held.kind == decoration.kind and _is_duplicate(held, decoration):
                return
        if len(target.decorations) == MAX_DECORATIONS:
            raise self.words.error(at, f"the limit is {MAX_DECORATIONS} decorations to an id")
        target.decorations, target.at = (*target.decorations, decoration), at

    def _share(self, at: i64, target: Annotation) -> None:
        for decoration in self.of(self.words.all[at + 1]).decorations:
            self._add(at, target, decoration)

    def _decoration(self, at: i64, start: i64) -> Decoration:
        word = self.words.all
        if word[start] == spv.Decoration.ConditionalINTEL:
            # Passes would mix the code of one variant into that of another.
            raise self.words.unsupported(at, "the module holds several variants of itself")
        shape, count = _DECORATIONS.get(word[start]), self.words.end(at) - start - 1
        if count == 0 and shape == "":
            self.has_unreadable = self.has_unreadable or word[start] == spv.Decoration.NonReadable
            return Decoration(word[start], NO_WORDS)
        if count == 1 and shape == "l":
            return Decoration(word[start], (word[start + 1],))
        return self.enumerant(at, start, "D")

    def enumerant(self, at: i64, start: i64, letter: str) -> Decoration:
        """The decoration (`D`) or execution mode (`E`) that ends an instruction."""
        word = self.words.all
        opcode = word[at] & 0xFFFF
        if word[start] not in tables.PARAMETERS[letter] and opcode in (
            spv.Op.Decorate,
            spv.Op.MemberDecorate,
            spv.Op.ExecutionMode,
        ):
            # These opcodes take no ids, so one that is newer than the grammar can still pass.
            return Decoration(word[start], tuple(word[start + 1 : self.words.end(at)]))
        operands = self.words.split(at, start, letter, "")
        decoration = Decoration(word[start], tuple([w for w in operands.literals[1:] if w >= 0]))
        if operands.ids:
            if decoration.words:
                raise self.words.unsupported(at, "it mixes ids with literals")
            self.unresolved.append((decoration, at, operands.ids))
        return decoration


def _is_duplicate(a: Decoration, b: Decoration) -> bool:
    """Ids are filled in later, so two decorations that take them count as different."""
    return a is b or (a.words == b.words and (bool(a.words) or _DECORATIONS.get(a.kind) == ""))
