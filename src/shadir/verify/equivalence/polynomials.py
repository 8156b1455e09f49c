"""Sums and products, of real numbers or of integers that wrap. Equal polynomials are one term.

Expanding each polynomial would take exponential time. Instead a new term gets a *fingerprint*, its
value at one random point, which proposes the earlier terms that it may equal. Only `expansion`,
which confirms a proposal, is trusted. This is the functional hashing of FRAIGs (Mishchenko and
others). In a fingerprint, a choice of floats is a blend of its arms.
"""

from __future__ import annotations

import cmath
import math
import random
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any, Final

from shadir.verify.equivalence.expansion import (
    ADD,
    PRECISION,
    RECIPROCAL,
    SUMS,
    Cancelled,
    coefficient_of,
    confirm,
    number,
)
from shadir.verify.equivalence.terms import BOOL, SELECT, Expr, ExprGraph

# Bounds on the search. Past them, equal terms stay apart.
_MOST_PROPOSALS: Final = 3
_CLOSE: Final = {-16: 4e-3, -32: 2e-6, -64: 1e-10}
# The steps to confirm a proposal: if the fingerprints are close, and if they are all but equal.
_STEPS_IF_CLOSE, _STEPS_IF_EQUAL = 1_000, 20_000
_EQUAL: Final = 1e-12


def combine(graph: ExprGraph, op: str, a: Expr, b: Expr) -> tuple[Expr, Cancelled]:
    """A sum or a product, and the terms that cancelled out of it."""
    term, table = graph.commuting(op, a.sort, a, b), _table(graph)
    return table.results.get(term) or table.add(term)


def same_choice(graph: ExprGraph, choice: Expr) -> Expr:
    """For a select of floats that only B makes, an earlier term that it equals, or else itself."""
    table = _table(graph)
    term, cancelled = table.results.get(choice) or table.add(choice)
    return choice if cancelled else term


def _table(graph: ExprGraph) -> _Table:
    table: _Table = graph.memo.get(_Table) or graph.memo.setdefault(_Table, _Table(graph))
    return table


def is_coefficient(term: Expr) -> bool:
    return coefficient_of(term) is not None


class _Table:
    """The terms so far, by their fingerprints: complex numbers for floats, and else integers."""

    def __init__(self, graph: ExprGraph) -> None:
        self._graph = graph
        self._random = random.Random(0)
        self._prints: dict[Expr, Any] = {}
        self._buckets: dict[Hashable, list[Expr]] = {}
        self.results: dict[Expr, tuple[Expr, Cancelled]] = {}

    def add(self, term: Expr) -> tuple[Expr, Cancelled]:
        mark = self._prints.get(term) or self._print_from_arguments(term)
        # A's selects stay, since a guard may yet decide them.
        is_old = term in self._prints or term.id < self._graph.first_of_b
        is_settled = term.op == SELECT and is_old
        for other in () if is_settled else islice(self._proposals(term, mark), _MOST_PROPOSALS):
            is_equal = abs(self._print_of(other) - mark) <= _EQUAL * abs(mark)
            steps = _STEPS_IF_EQUAL if is_equal and term.sort < 0 else _STEPS_IF_CLOSE
            if (cancelled := confirm(self._graph, term, other, steps)) is not None:
                return self.results.setdefault(term, (other, cancelled))
        if term not in self._prints:
            self._file(term, mark)
        return self.results.setdefault(term, (term, {}))

    def _print_from_arguments(self, term: Expr) -> Any:
        x, y, *others = map(self._print_of, term.args)
        mark = x * y + (1 - x) * others[0] if others else x + y if term.op in SUMS else x * y
        if term.sort > BOOL:
            return mark & (1 << term.sort) - 1
        if not cmath.isfinite(mark) or max(abs(mark.real), abs(mark.imag)) > 1e150:
            return self._draw(term.sort)
        return 0j if term.op == ADD and abs(mark) < _EQUAL * abs(x) else mark

    def _draw(self, sort: int) -> Any:
        if sort == BOOL:
            # It and its complement have magnitudes near 1, so no arm of a deep choice fades.
            return complex(self._random.uniform(0.4, 0.6), self._random.uniform(0.7, 0.9))
        if sort > 0:
            return self._random.getrandbits(sort) | 1
        return cmath.rect(self._random.uniform(0.6, 1), self._random.uniform(0.1, 3))

    def _print_of(self, term: Expr) -> Any:
        mark = self._prints.get(term)
        if mark is None:
            if (known := coefficient_of(term)) is not None:
                self._prints[term] = mark = known[0] if term.sort > 0 else complex(known[0])
                return mark
            if term.op == SELECT and term.sort <= BOOL:
                mark = self._print_from_arguments(term)
            else:
                divisor = self._print_of(term.args[0]) if term.op == RECIPROCAL else 0
                mark = 1 / divisor if abs(divisor) > 1e-150 else self._draw(term.sort)
            self._file(term, mark)
        return mark

    def _file(self, term: Expr, mark: Any) -> None:
        self._prints[term] = mark
        if term.sort == BOOL:
            return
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
        if abs(mark.imag) <= 1e-12 * size and size < 2 ** PRECISION[sort]:
            yield number(self._graph, sort, mark.real + 0.0)
        low = math.floor(_scaled(sort, mark))
        for key in (low, low + 1):
            for other in self._buckets.get((sort, key), ())[-32:]:
                if abs(self._prints[other] - mark) <= _CLOSE[sort] * size:
                    yield other


def _scaled(sort: int, mark: complex) -> float:
    """Fingerprints that are close give numbers that differ by less than a half."""
    return math.log(abs(mark) or 1) / (2 * _CLOSE[sort])
