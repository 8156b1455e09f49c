"""Chooses, for the type of a buffer, the nearest one that WGSL lays out on the same bytes.

It works from the top down. Each part is told the alignment that its place offers and the room that
it has, and answers with a view that fits, or with none. A struct covers the members that have none
with words. If it is not aligned for words itself it has none either, and so on up to the block,
which always has room.
"""

from __future__ import annotations

from math import gcd
from typing import Final

from shadir.formats.wgsl.layout import WORD, WgslRules, is_runtime_array
from shadir.formats.wgsl.syntax import COMPONENTS
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.layouts import is_row_major, round_up, stored_type
from shadir.ir.shader import Shader
from shadir.ir.types import F32, I32, U32, ArrayType, MatrixType, Member, StructType, Type
from shadir.passes.legalize.wgsl.views import (
    Direct,
    Elements,
    Members,
    Spliced,
    Transposed,
    View,
    stored_member,
    struct_like,
    transpose_of,
)
from shadir.passes.legalize.wgsl.words import InWords

Deco = spv.Decoration

# The largest alignment of all, and the one that a uniform buffer asks of arrays and structs.
ROW: Final = 16
# Where a runtime array ends.
_ENDLESS: Final = 1 << 64
_SCALARS: Final = (I32, U32, F32, types.floating(16))


class _Span:
    """The bytes of one member with its view, or else of the members that share some words."""

    def __init__(self, start: int, end: int, members: list[int], view: View | None) -> None:
        self.start = start
        self.end = end
        self.members = members
        self.view = view


class LayoutPlanner:
    def __init__(self, shader: Shader) -> None:
        self._rules = WgslRules(shader)
        self._declared = self._rules.declared
        self._is_uniform = False
        self._structs: dict[tuple[Type, bool, int, int, int], View | None] = {}
        self._wrappers: dict[tuple[object, ...], Type] = {}
        self._floats_only: dict[Type, bool] = {}

    def block(self, block: StructType, is_uniform: bool) -> View:
        self._is_uniform = is_uniform
        view = self._struct(block, ROW, _ENDLESS, 0)
        assert view is not None
        return view

    def overlay(self, blocks: list[StructType], is_uniform: bool) -> list[View]:
        """Views of several blocks on the same words."""
        self._is_uniform = is_uniform
        end = max([self._extent(block) for block in blocks])
        members = [member for block in blocks for member in block.members]
        words = self._words(self._covering(0, max(end, 1), []), members, "words")
        stored, views = struct_like(blocks[0], [words]), list[View]()
        for block in blocks:
            placed = zip(block.members, self._declared.offsets(block), strict=True)
            parts = [InWords(m.type, words.type, self._declared, m, offset) for m, offset in placed]
            views.append(Members(block, stored, [(each, 0) for each in parts]))
        return views

    def _view(self, type: Type, member: Member, alignment: int, room: int) -> View | None:
        if isinstance(type, StructType):
            return self._struct(type, alignment, room, 0)
        if isinstance(type, ArrayType):
            return self._elements(type, member, self._declared.array_stride(type), alignment, room)
        if type.scalar not in _SCALARS or type.components > len(COMPONENTS):
            return None
        if isinstance(type, MatrixType):
            stride = self._declared.matrix_stride(type, member)
            if not is_row_major(member):
                return self._matrix(type, member, stride, alignment, room)
            rows = self._matrix(transpose_of(type), member, stride, alignment, room)
            return None if rows is None else Transposed(type, rows)
        if self._rules.size(type) > room or self._rules.alignment(type.scalar) > alignment:
            return None
        if self._rules.alignment(type) <= alignment:
            return Direct(type)
        if self._is_uniform:
            return Spliced(type, self._rules.size(type.scalar))
        return Elements(type, Direct(type.scalar), self._rules.size(type.scalar))

    def _matrix(
        self, type: Type, member: Member, stride: int, alignment: int, room: int
    ) -> View | None:
        fits = self._rules.size(type) <= room and self._rules.alignment(type) <= alignment
        if self._is_uniform and stride % ROW:
            # WGSL allows this and std140 does not, and naga can crash in making up for that.
            column = self._rules.alignment(type)
            fits = fits and not stride % column and type.length * stride <= room
            return Spliced(type, stride) if fits else None
        if fits and stride == self._rules.alignment(type):
            return Direct(type)
        return self._elements(type, member, stride, alignment, room)

    def _elements(
        self, type: Type, member: Member, stride: int, alignment: int, room: int
    ) -> View | None:
        element, alignment = type.element_type(0), gcd(alignment, stride)
        if self._declared_length(type) * stride > room or (self._is_uniform and alignment < ROW):
            return None
        if isinstance(element, StructType):
            view = self._struct(element, alignment, stride, stride)
        else:
            view = self._view(element, member, alignment, stride)
        if view is None or _spliced(view) or not view.stored.leaves:
            return None
        if self._rules.stride(view.stored) != stride:
            return Elements(type, view, stride, self._wrapper(member, view, stride))
        if isinstance(view, Direct) and isinstance(type, ArrayType):
            return Direct(type)
        return Elements(type, view, stride)

    def _declared_length(self, type: Type) -> int:
        return self._declared.length(type) if isinstance(type, ArrayType) else type.length

    def _wrapper(self, holder: Member, view: View, stride: int) -> Type:
        """A struct around an element, since only a member can be given a `@size`."""
        kept = (Deco.MatrixStride, Deco.ColMajor)
        found: tuple[Decoration, ...] = (Decoration(Deco.Offset, (0,)),)
        if isinstance(types.innermost(view.stored), MatrixType):
            found += tuple([d for d in stored_member(holder, view).decorations if d.kind in kept])
        key = (view.stored, stride)
        if key not in self._wrappers:
            name = f"Padded_{types.innermost(view.stored)!r}".replace("struct ", "")
            wrapper = StructType(name).define([Member(view.stored, "value", found)])
            self._wrappers[key], self._rules.padded_sizes[wrapper] = wrapper, stride
        return self._wrappers[key]

    def _extent(self, struct: StructType) -> int:
        is_open = bool(struct.members) and is_runtime_array(struct.members[-1].type)
        return _ENDLESS if is_open else self._declared.size(struct)

    def _struct(self, struct: StructType, alignment: int, room: int, stride: int) -> View | None:
        """`stride` is that of the array that it is an element of, or 0."""
        extent = self._extent(struct)
        room = min(room, round_up(extent, ROW) + stride) if room < _ENDLESS else room
        # WGSL rounds the size of a struct up to its alignment.
        while alignment > 1 and round_up(extent, alignment) > room:
            alignment //= 2
        if self._is_uniform and alignment < ROW:
            return None
        key = (struct, self._is_uniform, alignment, room - room % alignment, stride)
        if key not in self._structs:
            spans = self._spans(struct, alignment, key[3])
            self._structs[key] = None if spans is None else self._members(struct, spans, stride)
        return self._structs[key]

    def _spans(self, struct: StructType, alignment: int, room: int) -> list[_Span] | None:
        offsets, spans = self._declared.offsets(struct), list[_Span]()
        order = [index for index, member in enumerate(struct.members) if member.type.leaves]
        order.sort(key=offsets.__getitem__)
        limits = [offsets[index] for index in order[1:]] + [room]
        for index, limit in zip(order, limits, strict=False):
            member, start = struct.members[index], offsets[index]
            view = None
            # What comes before the first member must be filled, and that takes a word.
            if spans or not start or min(start, alignment) >= WORD:
                view = self._view(member.type, member, gcd(alignment, start), limit - start)
            span = _Span(start, self._end(member, start, view), [index], view)
            if view is None:
                span = self._covering(start, span.end, [index])
            while spans and spans[-1].end > span.start:
                before = spans.pop()
                start, end = min(before.start, span.start), max(before.end, span.end)
                span = self._covering(start, end, before.members + span.members)
            spans.append(span)
        if any(span.view is None and (alignment < WORD or span.end > room) for span in spans):
            return None
        return spans

    def _end(self, member: Member, start: int, view: View | None) -> int:
        if is_runtime_array(member.type):
            return _ENDLESS
        if view is None or _spliced(view):
            return start + self._declared.size(stored_type(member))
        return start + self._rules.size(view.stored)

    def _covering(self, start: int, end: int, members: list[int]) -> _Span:
        is_one_word = start // WORD == (end - 1) // WORD
        unit = ROW if self._is_uniform and not is_one_word else WORD
        return _Span(start - start % unit, round_up(end, unit), members, None)

    def _members(self, struct: StructType, spans: list[_Span], stride: int) -> View:
        offsets = self._declared.offsets(struct)
        # An empty struct takes no bytes, and its view reads none.
        slots: list[tuple[View, int | None]] = [
            (InWords(each.type, U32, self._declared, each, 0), None) for each in struct.members
        ]
        members = []
        if spans and spans[0].start:
            members.append(Member(U32, "padding", (Decoration(Deco.Offset, (0,)),)))
        for span in spans:
            first, view = struct.members[span.members[0]], span.view
            if view is None:
                covered = [struct.members[index] for index in span.members]
                words = self._words(span, covered, _joint_name(covered))
                for index, each in zip(span.members, covered, strict=True):
                    offset = offsets[index] - span.start
                    view = InWords(each.type, words.type, self._declared, each, offset)
                    slots[index] = view, len(members)
                members.append(words)
            elif spliced := _spliced(view):
                slots[span.members[0]], spliced.first = (view, None), len(members)
                members += _parts(first, spliced, span.start)
            else:
                slots[span.members[0]] = view, len(members)
                members.append(stored_member(first, view))
        if members and members == struct.members and self._claim(struct, stride):
            return Direct(struct)
        stored = struct_like(struct, members)
        self._claim(stored, stride)
        return Members(struct, stored, slots)

    def _claim(self, struct: StructType, stride: int) -> bool:
        """A struct has one size in WGSL, so arrays of different strides cannot share it."""
        size = stride or self._rules.unpadded_size(struct)
        return self._rules.padded_sizes.setdefault(struct, size) == size

    def _words(self, span: _Span, covered: list[Member], name: str) -> Member:
        size = 0 if span.end >= _ENDLESS else span.end - span.start
        if size == WORD:
            type = U32
        elif self._is_uniform:
            word = F32 if all(self._has_floats_only(each.type) for each in covered) else U32
            type = types.array(types.vector(word, ROW // WORD), size // ROW, ROW)
        else:
            type = types.array(U32, size // WORD, WORD)
        qualifiers = joint_qualifiers([each.decorations for each in covered])
        return Member(type, name, (Decoration(Deco.Offset, (span.start,)), *qualifiers))

    def _has_floats_only(self, type: Type) -> bool:
        type = types.innermost(type)
        if not isinstance(type, StructType):
            return type.scalar is F32
        if type not in self._floats_only:
            self._floats_only[type] = all(self._has_floats_only(m.type) for m in type.members)
        return self._floats_only[type]


def _spliced(view: View) -> Spliced | None:
    inner = view.rows if isinstance(view, Transposed) else view
    return inner if isinstance(inner, Spliced) else None


def _parts(whole: Member, view: Spliced, start: int) -> list[Member]:
    suffixes = COMPONENTS if view.type.components else "0123"
    qualifiers = joint_qualifiers([whole.decorations])
    return [
        Member(
            view.stored,
            f"{whole.name or 'part'}_{suffixes[index]}",
            (Decoration(Deco.Offset, (start + index * view.stride,)), *qualifiers),
        )
        for index in range(view.type.length)
    ]


def _joint_name(members: list[Member]) -> str:
    first, last = members[0].name, members[-1].name
    if not first or not last:
        return "words"
    return first if len(members) == 1 else f"{first}_{'and' if len(members) == 2 else 'to'}_{last}"


def joint_qualifiers(each: list[tuple[Decoration, ...]]) -> tuple[Decoration, ...]:
    """What holds of memory that stands for several members or variables."""
    kinds = [Deco.NonWritable] if all(decorations.has(d, Deco.NonWritable) for d in each) else []
    for kind in (Deco.Coherent, Deco.Volatile):
        kinds += [kind] if any(decorations.has(found, kind) for found in each) else []
    return tuple([Decoration(kind) for kind in kinds])
