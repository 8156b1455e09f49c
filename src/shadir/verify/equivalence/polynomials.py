"""Sums and products, of real numbers or of integers that wrap. Equal polynomials are one term.

Expanding each polynomial would take exponential time. Instead a new term gets a *fingerprint*, its
value at one random point, which proposes the earlier terms that it may equal. A proposal is
confirmed by expanding both terms, newest part first, until all their monomials have cancelled.
Only that expansion is trusted. This is the functional hashing of FRAIGs (Mishchenko and others).
"""

from __future__ import annotations

import cmath
import math
import random
import struct
from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import Any, Final

from shadir.verify.equivalence.terms import CONSTANT, Expr, ExprGraph, by_id

ADD: Final = "add"
MULTIPLY: Final = "multiply"
RECIPROCAL: Final = "reciprocal"
INTEGER_ADD: Final = "bvadd"
INTEGER_MULTIPLY: Final = "bvmul"
_SUMS: Final = (ADD, INTEGER_ADD)
_OPS: Final = (*_SUMS, MULTIPLY, INTEGER_MULTIPLY)

_CODES: Final = {-16: "<e", -32: "<f", -64: "<d"}
_PRECISION: Final = {-16: 11, -32: 24, -64: 53}
# A coefficient may be off by one rounding for each inexact operation on constants, up to so many.
MOST_ROUNDINGS: Final = 8
# Bounds on the search. Past them, equal terms stay apart.
_MOST_PROPOSALS: Final = 3
_MOST_EXPANSIONS: Final = 20_000
_CLOSE: Final = {-16: 4e-3, -32: 2e-6, -64: 1e-10}

# A monomial lists its factors, newest last. A coefficient has a value and a count of roundings.
Monomial = tuple[Expr, ...]
Coefficient = tuple[Any, int]
Polynomial = dict[Monomial, Coefficient]


def value_of(constant: Expr) -> float:
    data = constant.detail.to_bytes(-constant.sort // 8, "little")
    value: float = struct.unpack(_CODES[constant.sort], data)[0]
    return value


def number(graph: ExprGraph, sort: int, value: float) -> Expr:
    return graph.constant(sort, int.from_bytes(struct.pack(_CODES[sort], value), "little"))


def combine(graph: ExprGraph, op: str, a: Expr, b: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    """A sum or a product, and the terms that cancelled out of it."""
    term = graph.commuting(op, a.sort, a, b)
    table = graph.memo.get(_Table) or graph.memo.setdefault(_Table, _Table(graph))
    found: tuple[Expr, tuple[Expr, ...]] = table.results.get(term) or table.add(term)
    return found


def unknowns_of(graph: ExprGraph, term: Expr) -> int:
    """The set of all that a polynomial of real numbers computes with, as a mask."""
    masks: dict[Expr, int] = graph.memo.setdefault(unknowns_of, {})
    stack = [term]
    while term not in masks:
        top = stack[-1]
        if top.op not in (ADD, MULTIPLY):
            masks[stack.pop()] = 0 if is_coefficient(top) else 1 << _next_unknown(graph, top)
        elif missing := [each for each in top.args if each not in masks]:
            stack += missing
        else:
            masks[stack.pop()] = masks[top.args[0]] | masks[top.args[1]]
    return masks[term]


def _next_unknown(graph: ExprGraph, term: Expr) -> int:
    numbers: dict[Expr, int] = graph.memo.setdefault(_next_unknown, {})
    return numbers.setdefault(term, len(numbers))


def is_coefficient(term: Expr) -> bool:
    return _coefficient(term) is not None


def _coefficient(term: Expr) -> Coefficient | None:
    """The value of a term that is a finite constant, or the reciprocal of one."""
    if term.op == CONSTANT:
        if term.sort > 0:
            return term.detail, 0
        value = value_of(term)
        return (Fraction(value), 0) if math.isfinite(value) else None
    if term.op == RECIPROCAL and (divisor := _coefficient(term.args[0])) and divisor[0]:
        return 1 / divisor[0], 1
    return None


class _Table:
    """The terms so far, by their fingerprints: complex numbers for floats, and else integers."""

    def __init__(self, graph: ExprGraph) -> None:
        self._graph = graph
        self._random = random.Random(0)
        self._prints: dict[Expr, Any] = {}
        self._buckets: dict[Hashable, list[Expr]] = {}
        self.results: dict[Expr, tuple[Expr, tuple[Expr, ...]]] = {}

    def add(self, term: Expr) -> tuple[Expr, tuple[Expr, ...]]:
        x, y = self._print_of(term.args[0]), self._print_of(term.args[1])
        mark = x + y if term.op in _SUMS else x * y
        if term.sort > 0:
            mark &= (1 << term.sort) - 1
        elif not cmath.isfinite(mark) or max(abs(mark.real), abs(mark.imag)) > 1e150:
            mark = self._draw(term.sort)
        elif term.op == ADD and abs(mark) < 1e-12 * abs(x):
            mark = 0j
        for _, other in zip(range(_MOST_PROPOSALS), self._proposals(term, mark), strict=False):
            cancelled = _confirm(self._graph, term, other)
            if cancelled is not None:
                return self.results.setdefault(term, (other, cancelled))
        self._file(term, mark)
        return self.results.setdefault(term, (term, ()))

    def _draw(self, sort: int) -> Any:
        if sort > 0:
            return self._random.getrandbits(sort) | 1
        return cmath.rect(self._random.uniform(0.6, 1), self._random.uniform(0.1, 3))

    def _print_of(self, term: Expr) -> Any:
        mark = self._prints.get(term)
        if mark is None:
            known = _coefficient(term)
            if known is None:
                divisor = self._print_of(term.args[0]) if term.op == RECIPROCAL else 0
                mark = 1 / divisor if abs(divisor) > 1e-150 else self._draw(term.sort)
                self._file(term, mark)
            else:
                mark = self._prints[term] = known[0] if term.sort > 0 else complex(known[0])
        return mark

    def _file(self, term: Expr, mark: Any) -> None:
        self._prints[term] = mark
        key = mark if term.sort > 0 else round(_scaled(term.sort, mark))
        self._buckets.setdefault((term.sort, key), []).append(term)

    def _proposals(self, term: Expr, mark: Any) -> Iterator[Expr]:
        sort = term.sort
        if sort > 0:
            if min(mark, -mark % (1 << sort)) < 1 << sort // 2:
                yield self._graph.constant(sort, mark)
            yield from self._buckets.get((sort, mark), ())
            return
        size = abs(mark)
        if abs(mark.imag) <= 1e-12 * size and size < 2 ** _PRECISION[sort]:
            yield number(self._graph, sort, mark.real + 0.0)
        low = math.floor(_scaled(sort, mark))
        for key in (low, low + 1):
            for other in self._buckets.get((sort, key), ())[-32:]:
                if abs(self._prints[other] - mark) <= _CLOSE[sort] * size:
                    yield other


def _scaled(sort: int, mark: complex) -> float:
    """Fingerprints that are close give numbers that differ by less than a half."""
    return math.log(abs(mark) or 1) / (2 * _CLOSE[sort])


def _confirm(graph: ExprGraph, term: Expr, other: Expr) -> tuple[Expr, ...] | None:
    """The terms that only `term` computes with, or None unless `other` may stand for it.

    Arithmetic on an infinity or a NaN is undefined, so `other` may compute with no more.
    """
    sides = _Expansion(graph, term), _Expansion(graph, other)
    left, right = sides[0].polynomial, sides[1].polynomial
    start = graph.steps
    while graph.steps - start < _MOST_EXPANSIONS:
        for monomial in [each for each in left if each in right]:
            if _agree(term.sort, left[monomial], right[monomial]):
                del left[monomial], right[monomial]
        if not left and not right:
            ours, theirs = sides[0].frontier, sides[1].frontier
            return tuple(sorted(ours - theirs, key=by_id)) if theirs <= ours else None
        factors = [f for each in (*left, *right) for f in each if f.op in _OPS]
        if not factors:
            return None
        graph.spend(len(factors) // 16)
        # What both sides have may cancel whole, as a factor of a regrouped product does.
        shared = sides[0].frontier & sides[1].frontier
        newest = max([each for each in factors if each not in shared] or factors, key=by_id)
        for side in sides:
            side.expand(newest)
    return None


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
    return roundings > 0 and abs(a[0] - b[0]) * 2 ** _PRECISION[sort] <= roundings * abs(a[0])


class _Expansion:
    """A term as a polynomial over its `frontier`, the parts of it that are not expanded."""

    def __init__(self, graph: ExprGraph, term: Expr) -> None:
        self._graph = graph
        self._sort = term.sort
        self.polynomial: Polynomial = {}
        self.frontier: set[Expr] = set()
        self._accumulate((), (1, 0), (term,))

    def expand(self, term: Expr) -> None:
        if term not in self.frontier:
            return
        self.frontier.remove(term)
        self.frontier.update([each for each in term.args if _coefficient(each) is None])
        polynomial = self.polynomial
        summands = [(each,) for each in term.args] if term.op in _SUMS else [term.args]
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
            known = _coefficient(factor)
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
        return bool(value.denominator.bit_count() > 1 or digits > _PRECISION[self._sort])
