"""The uniform block that a preshader fills, laid out by the rules of std140."""

from __future__ import annotations

from collections import Counter
from typing import Final

from shadir.analysis.preshaders import WORD_BYTES
from shadir.ir import types
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.layouts import Std140
from shadir.ir.types import Member, StructType, Type

_ROW: Final = 4 * WORD_BYTES


def member_type(type: Type) -> Type:
    """A boolean lies in the block as an integer that is 0 or 1."""
    is_boolean = type.scalar_kind == types.BOOL_KIND
    return types.vector(types.U32, type.components) if is_boolean else type


def bytes_of(type: Type) -> int:
    return type.components * WORD_BYTES or type.length * _ROW


class BlockPacker:
    """Orders members so that they leave no gaps, and says how large the block then is."""

    def __init__(self) -> None:
        self._types: list[Type] = []
        self._sizes: Counter[int] = Counter()

    def add(self, type: Type) -> None:
        self._types.append(type)
        self._sizes[bytes_of(type)] += 1

    @property
    def size(self) -> int:
        """At most; a vector of three at the very end needs no padding."""
        return _total(self._sizes)

    def size_with(self, type: Type) -> int:
        return _total(self._sizes + Counter([bytes_of(type)]))

    def order(self) -> list[int]:
        """The largest come first, and a scalar follows each vector of three."""
        sizes = [bytes_of(type) for type in self._types]
        by_size = sorted(range(len(sizes)), key=lambda index: -sizes[index])
        scalars = [index for index in reversed(by_size) if sizes[index] == WORD_BYTES]
        order = []
        for index in by_size[: len(sizes) - len(scalars)]:
            order.append(index)
            if sizes[index] == 3 * WORD_BYTES and scalars:
                order.append(scalars.pop())
        return order + scalars[::-1]


def _total(sizes: Counter[int]) -> int:
    gaps = max(sizes[3 * WORD_BYTES] - sizes[WORD_BYTES], 0)
    return sum(size * count for size, count in sizes.items()) + gaps * WORD_BYTES


def block_type(values: list[Type]) -> Type:
    members = [Member(member_type(type), f"value{n}") for n, type in enumerate(values)]
    block = Std140().decorate(StructType("Preshader").define(members))
    block.decorations = decorations_from(Block=True)
    return block
