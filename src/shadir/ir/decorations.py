"""Decorations and execution modes, kept as SPIR-V states them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from shadir.ir.values import Value

NO_WORDS: Final[tuple[int, ...]] = ()
NO_IDS: Final[tuple[Value, ...]] = ()


class Decoration:
    """An immutable `spv.Decoration` or `spv.ExecutionMode` with its literal words or its ids."""

    def __init__(
        self, kind: int, words: tuple[int, ...] = NO_WORDS, ids: tuple[Value, ...] = NO_IDS
    ) -> None:
        self.kind = kind
        self.words = words
        self.ids = ids


NO_DECORATIONS: Final[tuple[Decoration, ...]] = ()


def find(decorations: tuple[Decoration, ...], kind: int) -> Decoration | None:
    for decoration in decorations:
        if decoration.kind == kind:
            return decoration
    return None


def has(decorations: tuple[Decoration, ...], kind: int) -> bool:
    return find(decorations, kind) is not None


def without(decorations: tuple[Decoration, ...], *kinds: int) -> tuple[Decoration, ...]:
    return tuple([each for each in decorations if each.kind not in kinds])


def number(decorations: tuple[Decoration, ...], kind: int) -> int | None:
    """The literal of a decoration such as `Binding` or `Offset`."""
    decoration = find(decorations, kind)
    return decoration.words[0] if decoration is not None and decoration.words else None
