"""The combinations of some values, less those that are excluded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from math import prod
from operator import and_, getitem
from typing import Final, NamedTuple

Value = bool | int | float | str

VARIANT: Final = "variant"


class Axis(NamedTuple):
    name: str
    values: Sequence[Value]


# For some axes, by position, the indices of the values that an exclusion names.
Exclusion = dict[int, set[int]]


class Matrix:
    """Macros come first, so that the combinations which share a translation are neighbours.

    `variants` has the macros of each variant. Their names are the values of the first axis.
    """

    def __init__(
        self,
        variants: dict[str, dict[str, Value]],
        defines: list[Axis],
        spec: list[Axis],
        uniforms: list[Axis],
    ) -> None:
        self.variants, self.spec, self.uniforms = variants, spec, uniforms
        self.macro_axes = [Axis(VARIANT, list(variants)), *defines] if variants else defines
        self.axes = [*self.macro_axes, *spec, *uniforms]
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

    def defines(self, choice: tuple[int, ...]) -> list[str]:
        """For a choice on `macro_axes`."""
        pairs = zip(self.macro_axes, choice, strict=True)
        return [each for axis, index in pairs for each in self._defines(axis, axis.values[index])]

    def all_defines(self) -> list[str]:
        """Those of any combination."""
        pairs = [(axis, value) for axis in self.macro_axes for value in axis.values]
        return [each for pair in pairs for each in self._defines(*pair)]

    def _defines(self, axis: Axis, value: Value) -> list[str]:
        """`true` is 1 and `false` is undefined, which suits both `#if` and `#ifdef`."""
        is_variant = self.variants and axis.name == VARIANT
        macros = self.variants[str(value)] if is_variant else {axis.name: value}
        return [f"{name}={1 if v is True else v}" for name, v in macros.items() if v is not False]


def spell(value: Value) -> str:
    """As TOML does. It also keeps `true` apart from `1`, which Python holds equal."""
    return str(value).lower() if isinstance(value, bool) else str(value)
