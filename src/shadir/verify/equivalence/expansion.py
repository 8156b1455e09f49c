"""Decides whether two terms are one polynomial, by expanding them until all monomials cancel.

It expands no more than it must, and splits into cases at a choice that only one of them makes.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Iterator
from copy import copy
from fractions import Fraction
from itertools import count
from typing import Any, Final

from shadir.verify.equivalence.terms import CONSTANT, FALSE, SELECT, TRUE, Expr, ExprGraph, by_id

ADD: Final = "add"
MULTIPLY: Final = "multiply"
RECIPROCAL: Final = "reciprocal"
INTEGER_ADD: Final = "bvadd"
INTEGER_MULTIPLY: Final = "bvmul"
SUMS: Final = (ADD, INTEGER_ADD)
_OPS: Final = (*SUMS, MULTIPLY, INTEGER_MULTIPLY)

_CODES: Final = {-16: "<e", -32: "<f", -64: "<d"}
PRECISION: Final = {-16: 11, -32: 24, -64: 53}
# A coefficient may be off by one rounding for each inexact operation on constants, up to so many.
MOST_ROUNDINGS: Final = 8

# A monomial lists its factors, newest last. A coefficient has a value and a count of roundings.
Monomial = tuple[Expr, ...]
Coefficient = tuple[Any, int]
Polynomial = dict[Monomial, Coefficient]
# Terms that one side computes with and the other does not, each with where that is so.
Cancelled = dict[Expr, Expr]


def value_of(constant: Expr) -> float:
    data = constant.detail.to_bytes(-constant.sort // 8, "little")
    value: float = struct.unpack(_CODES[constant.sort], data)[0]
    return value


def number(graph: ExprGraph, sort: int, value: float) -> Expr:
    return graph.constant(sort, int.from_bytes(struct.pack(_CODES[sort], value), "little"))


def coefficient_of(term: Expr) -> Coefficient | None:
    """The value of a term that is a finite constant, or the reciprocal of one."""
    if term.op == CONSTANT:
        if term.sort > 0:
            return term.detail, 0
        value = value_of(term)
        return (Fraction(value), 0) if math.isfinite(value) else None
    if term.op == RECIPROCAL and (divisor := coefficient_of(term.args[0])) and divisor[0]:
        return 1 / divisor[0], 1
    return None


def unknowns_of(graph: ExprGraph, terms: Iterable[Expr]) -> int:
    """The set of all that some polynomials compute with, as a mask."""
    masks: dict[Expr, int] = graph.memo.setdefault(unknowns_of, {})
    numbers: Iterator[int] = graph.memo.setdefault(count, count())
    found = 0
    for term in terms:
        stack = [term]
        while term not in masks:
            top = stack[-1]
            if top in masks:
                stack.pop()
            elif top.op not in _OPS:
                masks[top] = 0 if coefficient_of(top) else 1 << next(numbers)
            elif missing := [each for each in top.args if each not in masks]:
                stack += missing
            else:
                masks[top] = masks[top.args[0]] | masks[top.args[1]]
        found |= masks[term]
    return found


def _only_in(graph: ExprGraph, ours: set[Expr], theirs: set[Expr]) -> list[Expr]:
    """Our terms that compute with something that none of theirs does."""
    others = sorted(ours - theirs, key=by_id)
    known = unknowns_of(graph, theirs) if others else 0
    return [each for each in others if unknowns_of(graph, [each]) & ~known]


def confirm(graph: ExprGraph, term: Expr, other: Expr, steps: int) -> Cancelled | None:
    """What only `term` computes with, or None unless `other` may stand for it.

    Arithmetic on an infinity or a NaN is undefined, so for a term of A, `other` may compute with no
    more. For one of B it may, as that only makes B seem less defined than it is.
    """
    cancelled: Cancelled = {}
    cases = [(TRUE, _Expansion(graph, term), _Expansion(graph, other))]
    limit, has_arithmetic, has_more = graph.steps + steps, False, False
    while cases:
        where, ours, theirs = cases[-1]
        if _cancel(term.sort, ours.polynomial, theirs.polynomial):
            has_more |= bool(_only_in(graph, theirs.frontier, ours.frontier))
            if has_more and term.id < graph.first_of_b:
                return None
            for each in _only_in(graph, ours.frontier, theirs.frontier):
                cancelled[each] = graph.either(cancelled.get(each, FALSE), where)
            cases.pop()
        elif (factor := _next_factor(graph, ours, theirs)) is None or graph.steps > limit:
            return None
        elif factor.op == SELECT:
            cases[-1:] = _split(graph, factor, where, ours, theirs)
        else:
            has_arithmetic = True
            ours.expand(factor)
            theirs.expand(factor)
    if not has_arithmetic:
        return None  # The sign of a zero then matters.
    if has_more:
        graph.stand_ins.add(other)
    return cancelled


def _cancel(sort: int, left: Polynomial, right: Polynomial) -> bool:
    """Drop the monomials on which they agree, and say whether that was all of them."""
    for monomial in [each for each in left if each in right]:
        if _agree(sort, left[monomial], right[monomial]):
            del left[monomial], right[monomial]
    return not left and not right


def _next_factor(graph: ExprGraph, ours: _Expansion, theirs: _Expansion) -> Expr | None:
    """What both sides have comes last, since it may cancel whole."""
    factors = {f for side in (ours, theirs) for each in side.polynomial for f in each}
    graph.spend((len(ours.polynomial) + len(theirs.polynomial)) // 8)
    return max(
        [each for each in factors if each.op in _OPS or (each.op == SELECT and each.sort < 0)],
        key=lambda each: (each not in ours.frontier or each not in theirs.frontier, each.id),
        default=None,
    )


def _split(
    graph: ExprGraph, choice: Expr, where: Expr, ours: _Expansion, theirs: _Expansion
) -> list[tuple[Expr, _Expansion, _Expansion]]:
    condition, *arms = choice.args
    guards = graph.both(where, condition), graph.unless(where, condition)
    return [
        (guard, ours.taking(choice, arm), theirs.taking(choice, arm))
        for guard, arm in zip(guards, arms, strict=True)
        if guard is not FALSE
    ]


def _times(monomial: Monomial, factor: Expr) -> Monomial:
    """`x / x` cancels. The reciprocal stays in the frontier, which accounts for an `x` of 0."""
    for at, other in enumerate(monomial):
        if any(
            x.op == RECIPROCAL and x.args[0] is y for x, y in ((other, factor), (factor, other))
        ):
            return monomial[:at] + monomial[at + 1 :]
    return tuple(sorted((*monomial, factor), key=by_id))


def _agree(sort: int, a: Coefficient, b: Coefficient) -> bool:
    if a[0] == b[0]:
        return True
    roundings = min(a[1] + b[1], MOST_ROUNDINGS)
    return roundings > 0 and abs(a[0] - b[0]) * 2 ** PRECISION[sort] <= roundings * abs(a[0])


class _Expansion:
    """A term as a polynomial over its `frontier`, the parts of it that are not expanded."""

    def __init__(self, graph: ExprGraph, term: Expr) -> None:
        self._graph = graph
        self._sort = term.sort
        self.polynomial: Polynomial = {}
        self.frontier: set[Expr] = set()
        self._accumulate((), (1, 0), (term,))

    def taking(self, choice: Expr, arm: Expr) -> _Expansion:
        """A copy, for the case in which a select has one of its arms."""
        case = copy(self)
        case.polynomial, case.frontier = self.polynomial.copy(), self.frontier.copy()
        self._graph.spend(1 + len(self.polynomial) // 8)
        case._replace(choice, [(arm,)])
        return case

    def expand(self, term: Expr) -> None:
        self._replace(term, [(each,) for each in term.args] if term.op in SUMS else [term.args])

    def _replace(self, term: Expr, summands: list[Monomial]) -> None:
        if term not in self.frontier:
            return
        self.frontier.remove(term)
        self.frontier.update([x for each in summands for x in each if coefficient_of(x) is None])
        polynomial = self.polynomial
        # Each round takes one factor out of each monomial.
        while taken := [(each, polynomial.pop(each)) for each in list(polynomial) if term in each]:
            for monomial, coefficient in taken:
                at = monomial.index(term)
                for factors in summands:
                    self._accumulate(monomial[:at] + monomial[at + 1 :], coefficient, factors)

    def _accumulate(self, monomial: Monomial, coefficient: Coefficient, factors: Monomial) -> None:
        self._graph.spend(2)
        value, roundings = coefficient
        for factor in factors:
            known = coefficient_of(factor)
            if known is None:
                monomial = _times(monomial, factor)
                self.frontier.add(factor)
            else:
                value *= known[0]
                roundings += known[1] + self._is_inexact(value)
        if (earlier := self.polynomial.pop(monomial, None)) is not None:
            value += earlier[0]
            roundings += earlier[1] + self._is_inexact(value)
        if self._sort > 0:
            value &= (1 << self._sort) - 1
        if value:
            self.polynomial[monomial] = value, roundings

    def _is_inexact(self, value: Any) -> bool:
        if self._sort > 0 or not value:
            return False
        top = abs(value.numerator)
        digits = (top // (top & -top)).bit_length()
        return bool(value.denominator.bit_count() > 1 or digits > PRECISION[self._sort])
