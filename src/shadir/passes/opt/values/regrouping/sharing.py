"""Reassociates products so that they share a pair of factors, as LLVM's `reassociate` does.

Code that is already scalar has `r * a * b`, `g * a * b` and so on, where `a * b` could serve all.
Each product gets the pair that is commonest in its basic block, and value numbering merges them.
"""

from __future__ import annotations

from typing import Final

from shadir.passes.opt.values.regrouping.expressions import ONE, SUM, Factor, Product, compound
from shadir.passes.opt.values.regrouping.factoring import ordered

# Each round can add one factor to a shared product.
_MAX_ROUNDS: Final = 3


def with_shared_pairs(trees: list[Product]) -> list[Product]:
    for _ in range(_MAX_ROUNDS):
        pairs = _Pairs()
        for tree in trees:
            pairs.count(tree)
        if not pairs.choose():
            break
        trees = [pairs.rebuilt(tree) for tree in trees]
    return trees


class _Pair:
    """Two factors, or one and a scalar coefficient."""

    def __init__(self, first: Factor, second: Factor | None, number: float) -> None:
        self.factors = [first] if second is None else [first, second]
        self.number = number
        self.holders = 0
        self.takers = 0
        self._shared: Factor | None = None

    def shared(self, site: int) -> Factor:
        """The product as one factor, whose cost is split among those that take it."""
        if self._shared is None:
            coefficient = ONE if len(self.factors) == 2 else [self.number]
            self._shared = compound(SUM, [ordered(coefficient, self.factors, site)])
            self._shared.cost /= self.takers
            self._shared.takes_addend = False
            self._shared.is_shared = True
        return self._shared


class _Pairs:
    def __init__(self) -> None:
        self._pairs: dict[Factor, dict[object, _Pair]] = {}
        self._held: dict[Product, list[_Pair]] = {}
        self._chosen: dict[Product, _Pair] = {}

    def count(self, product: Product) -> None:
        for factor in product.factors:
            if not factor.is_shared:
                for term in factor.terms:
                    self.count(term)
        if product.length < 3:
            return
        factors = [each for each in product.factors if each.is_shared or not each.terms]
        held: list[_Pair] = []
        for index, first in enumerate(factors):
            for second in factors[index + 1 :]:
                _hold(held, self._pair(first, second, 1.0))
            if product.is_scaled and len(product.coefficient) == 1:
                _hold(held, self._pair(first, None, abs(product.coefficient[0])))
        self._held[product] = held

    def _pair(self, first: Factor, second: Factor | None, number: float) -> _Pair:
        key: object = number if second is None else second
        with_first = self._pairs.setdefault(first, {})
        pair = with_first.get(key)
        if pair is None:
            pair = with_first[key] = _Pair(first, second, number)
            if second is not None:
                self._pairs.setdefault(second, {})[first] = pair
        return pair

    def choose(self) -> bool:
        for product, held in self._held.items():
            best: _Pair | None = None
            least = product.cost
            for pair in held:
                if pair.holders > 1:
                    coefficient = ONE if len(pair.factors) == 2 else [pair.number]
                    trial = compound(SUM, [ordered(coefficient, pair.factors, 0)])
                    trial.cost /= pair.holders
                    cost = _with_pair(product, product.factors, pair, trial).cost
                    if cost < least:
                        best, least = pair, cost
            if best is not None:
                best.takers += 1
                self._chosen[product] = best
        return any(pair.takers > 1 for pair in self._chosen.values())

    def rebuilt(self, product: Product) -> Product:
        factors = [self._rebuilt_factor(factor) for factor in product.factors]
        pair = self._chosen.get(product)
        if pair is not None and pair.takers > 1:
            return _with_pair(product, factors, pair, pair.shared(product.site))
        if factors == product.factors:
            return product
        return Product(product.coefficient, factors, product.site)

    def _rebuilt_factor(self, factor: Factor) -> Factor:
        if factor.is_shared or not factor.terms:
            return factor
        terms = [self.rebuilt(term) for term in factor.terms]
        return factor if terms == factor.terms else compound(factor.kind, terms, factor.span)


def _hold(held: list[_Pair], pair: _Pair) -> None:
    if pair not in held:
        held.append(pair)
        pair.holders += 1


def _with_pair(product: Product, factors: list[Factor], pair: _Pair, shared: Factor) -> Product:
    rest = factors.copy()
    for factor in pair.factors:
        rest.remove(factor)
    coefficient = product.coefficient
    if len(pair.factors) == 1:
        coefficient = [coefficient[0] / pair.number]
    return ordered(coefficient, [shared, *rest], product.site)
