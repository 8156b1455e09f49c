"""The generator's random choices. Each is a small number, and 0 is always the simplest."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class RandomSource:
    """`below(n)` gives a number from 0 to n - 1. Hypothesis can supply it, and so shrink it."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below

    @staticmethod
    def seeded(seed: int) -> RandomSource:
        fraction = random.Random(seed).random
        return RandomSource(lambda count: int(fraction() * count))

    def chance(self, percent: int) -> bool:
        return self.below(100) >= 100 - percent

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def several(self, items: Sequence[Item], count: int) -> list[Item]:
        """Picks that may repeat. Drawing from a few makes the same few meet again and again."""
        return [self.pick(items) for _ in range(count)]
