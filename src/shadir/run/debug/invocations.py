"""The interpreter numbers invocations. Users know them by pixel or by global invocation id."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from numbers import Integral

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS, Interface
from shadir.errors import UsageError
from shadir.run.inputs import Array, Inputs
from shadir.run.screen import fragment_at, pixel_of


class Invocations:
    """`extent` is a draw's width and height, a dispatch's three sizes, or else a count."""

    def __init__(self, interface: Interface, inputs: Inputs) -> None:
        self._screen, self._groups, self._local = inputs.screen, inputs.groups, interface.local_size
        self._has_workgroups = interface.model in WORKGROUP_MODELS
        self.group_size = prod(self._local)
        self.count = prod(self._groups) * self.group_size
        self.noun = "pixel" if self._screen else "invocation"
        self.extent: tuple[int, ...] = self._screen or (self.count,)
        if self._has_workgroups:
            self.extent = tuple(np.multiply(self._groups, self._local).tolist())

    def coordinates(self, numbers: Array) -> Array:
        """A row for each axis, x first."""
        if self._screen:
            return np.array(pixel_of(numbers, self._screen[0]))
        if not self._has_workgroups:
            return numbers[None]
        groups = np.unravel_index(numbers // self.group_size, self._groups, order="F")
        locals = np.unravel_index(numbers % self.group_size, self._local, order="F")
        ids: Array = np.array(groups) * np.array(self._local)[:, None] + locals
        return ids

    def number(self, coordinates: Sequence[int]) -> int:
        """Axes that are left out are 0."""
        if not coordinates or not all(isinstance(each, Integral) for each in coordinates):
            raise UsageError(f"a{'n' * (not self._screen)} {self.noun} is given by whole numbers")
        axes = len(self.extent)
        padded = [*coordinates, *[0] * (axes - len(coordinates))]
        if len(padded) > axes or not all(
            0 <= at < size for at, size in zip(padded, self.extent, strict=True)
        ):
            extent = "x".join(map(str, self.extent))
            raise UsageError(f"there is no {self._spell(coordinates)} among the {extent} that run")
        if self._screen:
            return fragment_at(padded[0], padded[1], self._screen[0])
        if not self._has_workgroups:
            return padded[0]
        group, local = np.divmod(padded, self._local)
        first = np.ravel_multi_index(tuple(group), self._groups, order="F") * self.group_size
        return int(first + np.ravel_multi_index(tuple(local), self._local, order="F"))

    def contains(self, number: int) -> bool:
        """A helper that completes a quad lies outside the picture."""
        return bool((self.coordinates(np.array([number]))[:, 0] < self.extent).all())

    def name(self, number: int) -> str:
        return self._spell(self.coordinates(np.array([number]))[:, 0].tolist())

    def ranks(self, numbers: Array) -> Array:
        """Their places in reading order, where x changes fastest."""
        ranks: Array = np.cumprod([1, *self.extent[:-1]]) @ self.coordinates(numbers)
        return ranks

    def arrange(self, rows: Array) -> Array:
        """From a row for each invocation, to an array indexed [y, x], [z, y, x] or [n]."""
        places = self.coordinates(np.arange(self.count))
        inside = (places < np.array(self.extent)[:, None]).all(0)
        arranged = np.zeros((*self.extent[::-1], *rows.shape[1:]), rows.dtype)
        arranged[tuple(places[::-1, inside])] = rows[inside]
        return arranged

    def _spell(self, coordinates: Sequence[int]) -> str:
        return f"{self.noun} {tuple(coordinates) if len(coordinates) > 1 else coordinates[0]}"
