"""The combinations of some values, less those that are excluded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from math import prod
from operator import and_, getitem
from typing import NamedTuple

Value = bool | int | float | str


class Axis(NamedTuple):
    name: str
    values: Sequence[Value]


# For some axes, by position, the indices of the values that an exclusion names.
Exclusion = dict[int, set[int]]


class Matrix:
    """`defines` come first, so that the combinations which share a translation are neighbours."""

    def __init__(self, defines: list[Axis], spec: list[Axis], uniforms: list[Axis]) -> None:
        self.defines, self.spec, self.uniforms = defines, spec, uniforms
        self.axes = [*defines, *spec, *uniforms]
        self.exclusions: list[Exclusion] = []

    def size(self) -> int:
        """Before exclusions."""
        return prod(len(axis.values) for axis in self.axes)

    def combinations(self) -> Iterator[tuple[int, ...]]:
        """Each as the index of a value on every axis."""
        every = product(*[range(len(axis.values)) for axis in self.axes])
        if not self.exclusions:
            return every
        # Bit sets of the exclusions that each value is consistent with.
        masks = [
            [self._agreeing(position, index) for index in range(len(axis.values))]
            for position, axis in enumerate(self.axes)
        ]
        return (choice for choice in every if not reduce(and_, map(getitem, masks, choice)))

    def _agreeing(self, position: int, index: int) -> int:
        return sum(
            1 << bit
            for bit, exclusion in enumerate(self.exclusions)
            if position not in exclusion or index in exclusion[position]
        )

    def values(self, choice: tuple[int, ...]) -> dict[str, Value]:
        return {axis.name: axis.values[i] for axis, i in zip(self.axes, choice, strict=True)}


def spell(value: Value) -> str:
    """As TOML does. It also keeps `true` apart from `1`, which Python holds equal."""
    return str(value).lower() if isinstance(value, bool) else str(value)
