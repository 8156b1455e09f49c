"""The few types that one program uses. With few types, most values can serve as operands."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.decorations import Decoration
from shadir.ir.layouts import round_up
from shadir.ir.types import BOOL, F32, I32, U32, ArrayType, Member, StructType, Type, innermost
from shadir.verify.programs.random_source import RandomSource

# Aligning all but scalars to this satisfies std430 with no special cases.
_SLOT = 16
_MAX_LEAVES = 9


class TypePool:
    """`stored` types have a buffer layout. `plain` has the same without it, and all the rest."""

    def __init__(self, rng: RandomSource) -> None:
        self.rng = rng
        self.integers = [U32, I32]
        if rng.chance(25):
            self.integers.append(types.integer(rng.pick((64, 16, 8)), rng.chance(50)))
        vectors = [types.vector(rng.pick((U32, I32, F32)), 2 + rng.below(3)) for _ in range(2)]
        self.stored = [U32, I32, F32, *vectors]
        if rng.chance(30):
            column = types.vector(F32, 2 + rng.below(2))
            self.stored += [column, types.matrix(column, 2 + rng.below(2))]
        for _ in range(1 + rng.below(3)):
            self.stored.append(self._aggregate())
        self.plain = [*self.integers, BOOL, *(types.without_layout(each) for each in self.stored)]
        if rng.chance(20):
            self.plain.append(StructType().define([Member(BOOL), Member(rng.pick(self.plain))]))
        self.composites = [type for type in self.plain if type.length]

    def _aggregate(self) -> Type:
        rng = self.rng
        small = [type for type in self.stored if type.leaves * 3 <= _MAX_LEAVES]
        if rng.chance(40):
            return self.struct(rng.several(small, 1 + rng.below(3)))
        return laid_out_array(rng.pick(small[-3:] + small[:1]), 2 + rng.below(2))

    def struct(self, parts: list[Type]) -> StructType:
        members, offset = [], 0
        for part in parts:
            offset = round_up(offset, 4 if part.components == 1 else _SLOT)
            layout = [Decoration(spv.Decoration.Offset, (offset,))]
            if innermost(part).kind == types.MATRIX_KIND:
                major = self.rng.pick((spv.Decoration.ColMajor, spv.Decoration.RowMajor))
                layout += [Decoration(major), Decoration(spv.Decoration.MatrixStride, (_SLOT,))]
            members.append(Member(part, "", tuple(layout)))
            offset += size_of(part)
        return StructType().define(members)


def laid_out_array(element: Type, length: int) -> Type:
    return types.array(element, length, size_of(element))


def size_of(type: Type) -> int:
    if isinstance(type, ArrayType):
        return round_up(type.length * type.stride, _SLOT)
    if isinstance(type, StructType):
        last = type.members[-1]
        return round_up(last.decorations[0].words[0] + size_of(last.type), _SLOT)
    if type.kind == types.MATRIX_KIND:
        return _SLOT * max(type.length, type.element_type(0).length)
    return 4 if type.components == 1 else _SLOT
