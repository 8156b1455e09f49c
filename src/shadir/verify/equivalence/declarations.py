"""Descriptions of types, decorations and variables that are equal across two modules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.types import ArrayType, ImageType, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import Value
from shadir.verify.equivalence.terms import OPAQUE, Expr, ExprGraph
from shadir.verify.equivalence.values import Tree

Deco = spv.Decoration
# Reflection alone reads these.
_INERT: Final = (Deco.UserSemantic, Deco.UserTypeGOOGLE, Deco.CounterBuffer)


class Describer:
    """`evaluate` gives the value of a constant or a specialisation constant."""

    def __init__(self, graph: ExprGraph, evaluate: Callable[[Value], Tree]) -> None:
        self._graph = graph
        self._evaluate = evaluate
        self._types: dict[Type, Expr] = {}
        self._counts: Counter[Hashable] = Counter()

    def decorations(self, present: tuple[Decoration, ...]) -> Hashable:
        return frozenset(
            (each.kind, each.words, tuple([self._evaluate(id) for id in each.ids]))
            for each in present
            if each.kind not in _INERT
        )

    def length(self, type: Type) -> Hashable:
        """A number, 0 for a runtime array, or the term of a specialisation constant."""
        if isinstance(type, ArrayType) and type.spec_length is not None:
            return self._evaluate(type.spec_length)
        return type.length

    def type(self, type: Type) -> Expr:
        """All of a type but its names."""
        if type not in self._types:
            self._types[type] = self._graph.apply(("type", type.kind, self._parts(type)), OPAQUE)
        return self._types[type]

    def _parts(self, type: Type) -> Hashable:
        if isinstance(type, StructType):
            members = [(self.type(m.type), self.decorations(m.decorations)) for m in type.members]
            return self.decorations(type.decorations), *members
        if type.kind & types.COMPOSITE_KINDS:
            stride = type.stride if isinstance(type, ArrayType) else 0
            return self.type(type.element_type(0)), self.length(type), stride
        if isinstance(type, PointerType):
            # A struct may point to itself. Each access describes what it finds there.
            return type.mode, type.stride
        if isinstance(type, ImageType):
            return self.type(type.texel), type.words
        if isinstance(type, types.SampledImageType):
            return self.type(type.image)
        if isinstance(type, OpaqueType):
            return type.opcode, type.literals, *[self._evaluate(each) for each in type.operands]
        return type.width, type.signed

    def ordinal(self, kind: Hashable) -> Hashable:
        """A name for the next of some variables that nothing but their order tells apart."""
        self._counts[kind] += 1
        return kind, self._counts[kind]


def has_built_in_members(type: Type) -> bool:
    """Whether it is a block such as `gl_PerVertex`, or an array of them."""
    block = types.innermost(type)
    return isinstance(block, StructType) and any(
        decorations.has(member.decorations, Deco.BuiltIn) for member in block.members
    )
