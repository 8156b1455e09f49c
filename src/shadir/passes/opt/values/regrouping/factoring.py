"""Rewrites an expression into a cheaper one that is equal over the real numbers.

No rewrite takes apart a difference that may be exact, such as `position - camera`. Far from the
origin, `position * s - camera * s` would lose most of its digits.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.passes.opt.values.regrouping.expressions import (
    DOT,
    ONE,
    SUM,
    Factor,
    Product,
    compound,
    plus,
    scaled,
    sum_of,
    terms_of,
    times,
)

# A longer product keeps its groups, so that its factors need not all be live at once.
_MAX_FACTORS: Final = 8


def cheapest(product: Product) -> Product:
    """Rewrites from the leaves up, and keeps each step only if it costs no more."""
    coefficient, site = product.coefficient, product.site
    if all(not factor.terms for factor in product.factors):
        return product if len(product.factors) < 2 else ordered(coefficient, product.factors, site)
    factors: list[Factor] = []
    for factor in product.factors:
        inner = _cheapest_factor(factor, site)
        if len(factors) + len(inner.factors) > _MAX_FACTORS:
            factors.append(compound(SUM, [inner]))
        else:
            factors.extend(inner.factors)
            coefficient, site = times(coefficient, inner.coefficient), min(site, inner.site)
    return _distributed(ordered(coefficient, factors, site))


def ordered(coefficient: list[float], factors: list[Factor], site: int) -> Product:
    """Scalars are multiplied before they meet a vector, unless hoisting another part saves more."""
    best = Product(coefficient, _sorted(factors, True), site)
    if any(factor.rank != factors[0].rank for factor in factors):
        by_rank = Product(coefficient, _sorted(factors, False), site)
        if by_rank.cost < best.cost:
            return by_rank
    return best


def _sorted(factors: list[Factor], by_width: bool) -> list[Factor]:
    """Factors that tie keep their order, and so a quotient stays next to its divisor."""
    result: list[Factor] = []
    for factor in factors:
        index = len(result)
        while index and _key(result[index - 1], by_width) > _key(factor, by_width):
            index -= 1
        result.insert(index, factor)
    return result


def _key(factor: Factor, by_width: bool) -> int:
    return factor.width * 32 + factor.rank if by_width else factor.rank * 32 + factor.width


def _cheapest_factor(factor: Factor, site: int) -> Product:
    if not factor.terms:
        return Product(ONE, [factor], site)
    terms = [cheapest(term) for term in factor.terms]
    if factor.kind == SUM:
        return terms[0] if len(terms) == 1 else _factored(terms)
    if factor.kind == DOT:
        return _dot(terms, factor.span, site)
    return _blend(factor.kind, terms, site)


def _dot(sides: list[Product], span: int, site: int) -> Product:
    """`dot(v * s, w)` is `dot(v, w) * s`."""
    coefficient, scalars, vectors = ONE, [], []
    for side in sides:
        scalars.extend([factor for factor in side.factors if factor.width == 1])
        wide = [factor for factor in side.factors if factor.width > 1]
        if len(side.coefficient) == 1:
            coefficient = times(coefficient, side.coefficient)
        vectors.append(Product(side.coefficient if len(side.coefficient) > 1 else ONE, wide, site))
    for index, side in enumerate(vectors):
        if len(side.coefficient) > 1:
            vectors[index], coefficient = scaled(side, coefficient), ONE
    whole = Product(ONE, [compound(DOT, sides, span)], site)
    return _cheaper(whole, ordered(coefficient, [compound(DOT, vectors, span), *scalars], site))


def _blend(kind: int, terms: list[Product], site: int) -> Product:
    """`mix(v, v * s, t)` is `v * mix(1, s, t)`, and likewise for a select."""
    a, b = terms[0], terms[1]
    whole = Product(ONE, [compound(kind, terms)], site)
    common = []
    for factor in a.factors:
        if factor in b.factors:
            common.append(factor)
            a, b = without(a, factor), without(b, factor)
    if not common:
        return whole
    return _cheaper(whole, ordered(ONE, [*common, compound(kind, [a, b, terms[2]])], site))


def _cheaper(old: Product, new: Product) -> Product:
    return new if new.cost < old.cost else old


def without(product: Product, factor: Factor) -> Product:
    factors = product.factors.copy()
    factors.remove(factor)
    return Product(product.coefficient, factors, product.site)


def _distributed(product: Product) -> Product:
    """`(x * 2.1 + y * 0.3) * 5` is `x * 10.5 + y * 1.5`."""
    if not product.is_scaled:
        return product
    best = product
    for factor in product.factors:
        if factor.kind == SUM and _may_scale_terms(factor.terms, product.coefficient):
            inner = compound(SUM, [scaled(term, product.coefficient) for term in factor.terms])
            factors = [inner if each is factor else each for each in product.factors]
            best = _cheaper(best, ordered(ONE, factors, product.site))
    return best


def _may_scale_terms(terms: list[Product], coefficient: list[float]) -> bool:
    """A term that was exact is then rounded. That adds little, unless two such terms cancel."""
    return _is_power_of_two(coefficient) or sum([_is_exact(term) for term in terms]) < 2


def _is_exact(term: Product) -> bool:
    return not term.factors or (len(term.factors) == 1 and _is_power_of_two(term.coefficient))


def _is_negative(term: Product) -> bool:
    return min(term.coefficient) < 0


def _is_power_of_two(coefficient: list[float]) -> bool:
    return all(abs(math.frexp(number)[0]) == 0.5 for number in coefficient)


def _factored(terms: list[Product]) -> Product:
    """Takes out common factors for as long as that pays, the best first."""
    best = sum_of(_with_constants_added(terms))
    while True:
        terms, before = terms_of(best), best
        for factor in _common_factors(terms):
            best = _cheaper(best, _grouped(terms, factor, before))
        if best is before:
            return best


def _with_constants_added(terms: list[Product]) -> list[Product]:
    if all(not term.factors for term in terms):
        total = terms[0].coefficient
        for term in terms[1:]:
            total = plus(total, term.coefficient)
        return [Product(total, [], terms[0].site)]
    return terms


def _common_factors(terms: list[Product]) -> list[Factor]:
    """Those of several terms, without the scalars that only weigh vectors: these fuse anyway."""
    seen: dict[Factor, Product] = {}
    common: list[Factor] = []
    for term in terms:
        for factor in term.factors:
            first = seen.setdefault(factor, term)
            may_pay = factor.width == term.width or max(first.length, term.length) > 2
            if first is not term and may_pay and factor not in common:
                common.append(factor)
    return common


def _grouped(terms: list[Product], factor: Factor, unchanged: Product) -> Product:
    """`a * f + c + b * f` is `c + (a + b) * f`."""
    members = [term for term in terms if factor in term.factors]
    end = terms.index(members[-1])
    before = [term for term in terms[:end] if factor not in term.factors]
    if before and _may_cancel(terms, members, before):
        return unchanged
    inner = _factored([without(term, factor) for term in members])
    if 0.0 in inner.coefficient:
        return unchanged  # To drop the factor would also drop its NaNs.
    group = ordered(inner.coefficient, [*inner.factors, factor], members[-1].site)
    return sum_of([*before, group, *terms[end + 1 :]])


def _may_cancel(terms: list[Product], members: list[Product], others: list[Product]) -> bool:
    """Whether moving the members behind the others could undo an exact sum.

    `x - c + x * k` and `tile * k - camera + x * k` start with one, and `x * k + big - big` is how
    shaders round.
    """
    if any(_is_exact(term) for term in members):
        return True
    if any(_is_exact(term) and _is_negative(term) != _is_negative(members[0]) for term in others):
        return True
    moves = terms.index(members[0]) < len(others)
    return moves and sum([_is_exact(term) for term in others]) > 1
