"""Float expressions as sums of products, and what they cost a scalar GPU.

A scalar that fills a vector stays a scalar here, so each part has its own `width`. Expressions are
never changed once made, which lets a rewrite try one and keep the other.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.ir.values import Value

# The kinds of factor. The first four are leaves: some components of a value, or a function of them.
VALUE: Final = 0
RECIPROCAL: Final = 1
INVERSE_LENGTH: Final = 2
CONDITION: Final = 3
SUM: Final = 4  # Of `terms`.
DOT: Final = 5  # Of two `terms`.
MIX: Final = 6  # Of the first two `terms`, by the third.
SELECT: Final = 7  # Likewise.

# Ranks, by how often a value changes, and the share of an operation's cost that each pays.
FREE: Final = 0
LOOP_INVARIANT: Final = 1
CHANGING: Final = 2
_SHARES: Final[list[float]] = [0.0, 0.125, 1.0]

# A driver moves an addend to the head of so many products, where it fuses with the first.
_LONGEST_FUSED: Final = 3

# Three factors of this size can be multiplied in any order.
LARGEST: Final = 1e12

ONE: Final[list[float]] = [1.0]


class Factor:
    """Equal leaves are one object. `cost` counts operations, and is nothing for a leaf."""

    def __init__(self, kind: int, width: int, rank: int, terms: list[Product]) -> None:
        self.kind = kind
        self.width = width
        self.rank = rank
        self.terms = terms
        self.cost = 0.0
        self.source: Value | None = None
        self.picks: tuple[int, ...] = ()
        self.span = 0  # The length of a `DOT`'s vectors.
        # Whether an addition to it costs nothing, because it starts with a plain multiplication.
        self.takes_addend = False
        # Whether several products have this very object as a factor, like a leaf.
        self.is_shared = False


class Product:
    """A constant, with one component or all, times factors that are multiplied in their order.

    `site` is the index of the instruction ahead of which it may start to be computed.
    """

    def __init__(self, coefficient: list[float], factors: list[Factor], site: int) -> None:
        self.coefficient = coefficient
        self.factors = factors
        self.site = site
        self.is_scaled = not is_unit(coefficient)
        # The factor that the coefficient follows: the last that is narrower than it.
        self.scaled_at = 0
        while self.scaled_at < len(factors) and factors[self.scaled_at].width < len(coefficient):
            self.scaled_at += 1
        self.width, self.rank, self.cost, self.length = 1, FREE, 0.0, 0
        for index, factor in enumerate(factors):
            if self.is_scaled and index == self.scaled_at:
                self._times(len(coefficient), FREE)
            self._times(factor.width, factor.rank)
            self.cost += factor.cost
        if self.is_scaled and self.scaled_at == len(factors):
            self._times(len(coefficient), FREE)
        if self.is_scaled and any(is_extreme(number) for number in coefficient):
            self.cost = math.inf

    def _times(self, width: int, rank: int) -> None:
        self.width, self.rank = max(self.width, width), max(self.rank, rank)
        if self.length:
            self.cost += operations(self.width, self.rank)
        self.length += 1


def operations(width: int, rank: int) -> float:
    return width * _SHARES[rank]


def is_extreme(number: float) -> bool:
    return number != 0 and not 1 / LARGEST <= abs(number) <= LARGEST


def is_unit(coefficient: list[float]) -> bool:
    return len(coefficient) == 1 and abs(coefficient[0]) == 1.0


def times(a: list[float], b: list[float]) -> list[float]:
    if a is ONE or b is ONE:
        return b if a is ONE else a
    return narrowed([a[i % len(a)] * b[i % len(b)] for i in range(max(len(a), len(b)))])


def plus(a: list[float], b: list[float]) -> list[float]:
    return narrowed([a[i % len(a)] + b[i % len(b)] for i in range(max(len(a), len(b)))])


def narrowed(numbers: list[float]) -> list[float]:
    return numbers[:1] if numbers.count(numbers[0]) == len(numbers) else numbers


def scaled(product: Product, coefficient: list[float]) -> Product:
    return Product(times(product.coefficient, coefficient), product.factors, product.site)


def compound(kind: int, terms: list[Product], span: int = 0) -> Factor:
    factor = Factor(kind, max(span, 1), FREE, terms)
    factor.span = span
    if kind == SUM:
        _price_sum(factor)
        return factor
    for term in terms:
        factor.width, factor.rank = max(factor.width, term.width), max(factor.rank, term.rank)
        factor.cost += term.cost
    factor.cost += operations(factor.width, factor.rank)
    if kind == MIX:
        # It is `a + (b - a) * t`.
        a, b = terms[0], terms[1]
        factor.cost += operations(max(a.width, b.width), max(a.rank, b.rank))
    elif kind == DOT:
        factor.takes_addend = factor.width <= _LONGEST_FUSED
        factor.width = 1
    return factor


def _price_sum(total: Factor) -> None:
    """Terms are added in their order. An addition is free if it fuses with a multiplication."""
    only_products = True
    for index, term in enumerate(total.terms):
        keeps_shape = not index or (term.width <= total.width and term.rank <= total.rank)
        total.width, total.rank = max(total.width, term.width), max(total.rank, term.rank)
        total.cost += term.cost
        fuses = _ends_in_product(term) and term.width == total.width and term.rank == total.rank
        if index and not fuses and not (total.takes_addend and keeps_shape):
            total.cost += operations(total.width, total.rank)
        only_products = only_products and fuses and keeps_shape
        total.takes_addend = only_products and index < _LONGEST_FUSED


def _ends_in_product(term: Product) -> bool:
    return term.length > 1 or (len(term.factors) == 1 and term.factors[0].takes_addend)


def sum_of(terms: list[Product]) -> Product:
    return terms[0] if len(terms) == 1 else Product(ONE, [compound(SUM, terms)], terms[-1].site)


def terms_of(product: Product) -> list[Product]:
    """The terms of a product that is only a sum, or else the product itself."""
    if len(product.factors) != 1 or product.factors[0].kind != SUM or product.is_scaled:
        return [product]
    terms = product.factors[0].terms
    if product.coefficient[0] > 0:
        return terms
    return [scaled(term, product.coefficient) for term in terms]
