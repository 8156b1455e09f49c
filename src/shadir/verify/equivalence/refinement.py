"""Decides whether a term of B refines one of A: it is equal, and no less defined.

Most pairs are one term already. For the others, `_Matcher` works out a condition under which they
agree, from their structure: a select is split into its cases, and one function of arguments that
agree gives results that agree. What is left is a question of logic, for the BDDs or else for z3.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Final, Protocol

from shadir.verify.equivalence import expansion, integers, precision
from shadir.verify.equivalence.effects import IN_QUADS
from shadir.verify.equivalence.floats import EXACT
from shadir.verify.equivalence.memory import OUT_OF_RANGE, READS, WRITES, is_surely_inside
from shadir.verify.equivalence.polynomials import combine
from shadir.verify.equivalence.state import BRANCH_ON_POISON, ITERATION, UNDEFINED, Hazard
from shadir.verify.equivalence.terms import (
    BOOL,
    COMMUTING,
    CONSTANT,
    CONVERGENT,
    FALSE,
    OPAQUE,
    SELECT,
    TRUE,
    Expr,
    ExprGraph,
    by_id,
    cone,
)
from shadir.verify.equivalence.uniform_terms import in_some_invocation
from shadir.verify.equivalence.values import (
    CERTAIN,
    NOT_FINITE,
    POISON,
    TAINTED,
    UNWRITTEN,
    conditions_by_cause,
    risks_of,
    term_of,
    unsealed,
)
from shadir.verify.equivalence.world import STEP

_COMMUTATIVE: Final = frozenset(
    [*integers.COMMUTATIVE, integers.EQUAL, expansion.ADD, expansion.MULTIPLY, COMMUTING]
)
_REAL_OPS: Final = frozenset([expansion.ADD, expansion.MULTIPLY])
_MOST_EXCUSES: Final = 32
_MOST_TWINS: Final = 12


class Solver(Protocol):
    def refutes(self, condition: Expr, assumptions: Sequence[Expr]) -> bool:
        """Whether it can show that a condition is false wherever all the assumptions hold."""


def _kind(term: Expr) -> Hashable:
    return term.op, term.sort, term.detail, len(term.args)


class Pairing:
    """What all comparisons in one proof share. Make it when A has run, and before B does."""

    def __init__(self, graph: ExprGraph, solver: Solver | None) -> None:
        self.graph = graph
        self.solver = solver
        self.first_of_b = graph.first_of_b = graph.size
        self.atoms: dict[Hashable, list[Expr]] = defaultdict(list)
        for atom in graph.atoms:
            self.atoms[_kind(atom)].append(atom)
        self._refinements: dict[tuple[int, bool], Refinement] = {}

    def given(self, hazards: dict[Expr, Hazard], *, with_solver: bool = True) -> Refinement:
        key = id(hazards), with_solver
        if key not in self._refinements:
            self._refinements[key] = Refinement(self, hazards, with_solver)
        return self._refinements[key]


class Refinement:
    """Answers questions about some point of both shaders, up to which A has met `hazards`."""

    def __init__(self, pairing: Pairing, hazards: dict[Expr, Hazard], with_solver: bool) -> None:
        self._pairing = pairing
        self._graph = pairing.graph
        self._hazards = hazards
        self._met = {cause: hazard.condition for cause, hazard in hazards.items()}
        self._undefined = [when for cause, when in self._met.items() if cause.op == UNDEFINED]
        # Shaders do index past their arrays and get away with it, so that excuses no wrong value.
        self._excuses = [
            when for k, when in self._met.items() if k.op == UNDEFINED and k.detail != OUT_OF_RANGE
        ]
        self._matchers = [_Matcher(pairing, self._met, False)]
        if with_solver and pairing.solver is not None:
            self._matchers.append(_Matcher(pairing, self._met, True))

    def _is_impossible(self, matcher: _Matcher, condition: Expr, excuses: list[Expr]) -> bool:
        graph, solver = self._graph, self._pairing.solver
        rest = condition
        for excuse in excuses[:_MOST_EXCUSES]:
            if rest is not FALSE and not graph.excludes(rest, excuse):
                rest = graph.unless(rest, excuse)
        if rest is FALSE or solver is None or not matcher.is_for_solver:
            return rest is FALSE
        return solver.refutes(condition, [graph.negate(each) for each in excuses])

    def refines(self, guard: Expr, a: Expr, b: Expr, *, cheaply: bool = False) -> bool:
        """Whether `b` refines `a` wherever a condition of B holds."""
        return a is b or any(
            self._is_impossible(
                each, self._graph.unless(each.translate(guard), each.where(a, b)), self._excuses
            )
            for each in self._matchers[: 1 if cheaply else None]
        )

    def agree(self, guard: Expr, a: Expr, b: Expr) -> bool:
        return self.refines(guard, self._graph.both(guard, a), b) if a is not b else True

    def implies(self, in_b: Expr, in_a: Expr) -> bool:
        return self._graph.implies(in_b, in_a) or self.refines(in_b, in_a, TRUE)

    def unmatched(self, hazards: dict[Expr, Hazard]) -> Iterator[tuple[Expr, Hazard]]:
        """The hazards that B may meet where A does not."""
        graph = self._graph
        for cause, hazard in hazards.items():
            if graph.implies(hazard.condition, self._met.get(cause, FALSE)):
                continue
            for matcher in self._matchers:
                alone = matcher.translate(hazard.condition)
                for wider in _covering(graph, cause):
                    alone = matcher.uncovered(alone, wider, self._met)
                if self._is_impossible(matcher, alone, self._undefined):
                    break
            else:
                yield cause, hazard

    def first_mismatch(self, guard: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
        """The innermost pair of parts that is to blame, for a message."""
        graph, matcher = self._graph, self._matchers[0]
        where = graph.unless(matcher.translate(guard), matcher.where(a, b))
        while True:
            pair = [each.args[0] if each.op == TAINTED else each for each in (a, b)]
            for side in (0, 1):
                while pair[side].op == SELECT and pair[side].sort != BOOL:
                    condition, first, second = pair[side].args
                    taken = graph.both(where, matcher.translate(condition))
                    where, pair[side] = (where, second) if taken is FALSE else (taken, first)
            a, b = pair
            if a is b or _kind(a) != _kind(b):
                return a, b
            wrong = [
                [
                    x
                    for x in zip(a.args, args, strict=True)
                    if not graph.implies(where, matcher.where(*x))
                ]
                for args in ([b.args, b.args[::-1]] if _commutes(a) else [b.args])
            ]
            if not min(wrong, key=len):
                return a, b
            a, b = min(wrong, key=len)[0]
            where = graph.unless(where, matcher.where(a, b))


def _covering(graph: ExprGraph, cause: Expr) -> Iterator[Expr]:
    """A cause, and those that include it: an access to the whole covers one to a part."""
    yield cause
    if cause.detail in (READS, WRITES):
        address = cause.args[0]
        while address.op == STEP and is_surely_inside(address):
            address = address.args[0]
            yield graph.apply(cause.detail, OPAQUE, address)


def _has_cancelled(graph: ExprGraph, risks: dict[Expr, Expr], cause: Expr) -> bool:
    """Whether all that a cause names is among what has surely cancelled, in whatever groups."""
    lost = [k.args[0] for k, when in risks.items() if k.detail == NOT_FINITE and when is TRUE]
    return not expansion.unknowns_of(graph, cause.args) & ~expansion.unknowns_of(graph, lost)


def _parts_with(graph: ExprGraph, polynomial: Expr, unknowns: int) -> list[Expr]:
    """Some unknowns, and the sums and products that lead from them to the whole, in order."""
    found, stack = set[Expr](), [polynomial]
    while stack:
        term = stack.pop()
        if term not in found and expansion.unknowns_of(graph, [term]) & unknowns:
            found.add(term)
            stack += term.args if term.op in _REAL_OPS else ()
    graph.spend(len(found))
    return sorted(found, key=by_id)


def _is_outside_loops(tangle: Expr, convergent: Expr) -> bool:
    """Whether an op runs outside the innermost loops of a tangle, on values from before them."""
    while tangle.detail == ITERATION:
        tangle, trip = tangle.args
        if tangle is convergent.args[1]:
            return all(each.id < trip.id for each in convergent.args)
    return False


def _commutes(term: Expr) -> bool:
    return term.op in _COMMUTATIVE or (term.op == EXACT and term.detail[0] in ("fadd", "fmul"))


class _Matcher:
    """With `is_for_solver`, integers that differ in structure agree where z3 finds them equal."""

    def __init__(self, pairing: Pairing, met: dict[Expr, Expr], is_for_solver: bool) -> None:
        self._pairing = pairing
        self._graph = pairing.graph
        self._met = met
        self.is_for_solver = is_for_solver
        self._pairs: dict[tuple[Expr, Expr], Expr] = {}
        self._translations: dict[Expr, Expr] = {TRUE: TRUE, FALSE: FALSE}

    def where(self, a: Expr, b: Expr) -> Expr:
        """A condition under which `b` refines `a`. It may do so elsewhere too."""
        if a is b:
            return TRUE
        found = self._pairs.get((a, b))
        if found is None:
            self._graph.spend()
            # A pair can come up again while it is being compared, by way of a translation.
            self._pairs[a, b] = FALSE
            found = self._pairs[a, b] = self._compare(a, b)
        return found

    def _compare(self, a: Expr, b: Expr) -> Expr:
        graph = self._graph
        if a.op == TAINTED or b.op == TAINTED:
            return self._where_defined(a, b)
        if a.sort != b.sort:
            return FALSE
        if a.sort == BOOL:
            return graph.negate(graph.differ(self.translate(a), self.translate(b)))
        if SELECT in (a.op, b.op):
            found = self._by_cases(a, b)
        elif a.op in (precision.LOW, precision.CUT):
            pair = precision.simpler_pair(graph, a, b)
            found = FALSE if pair is None else self.where(*pair)
        else:
            found = self._by_arguments(a, b)
        if found is not TRUE and SELECT not in (a.op, b.op):
            for when, rest in self._neutral_cases(a):
                found = graph.either(found, graph.both(when, self.where(rest, b)))
            for when, rest in self._neutral_cases(b):
                found = graph.either(found, graph.both(when, self.where(a, rest)))
        if found is not TRUE and a.sort < 0 and {a.op, b.op} <= _REAL_OPS:
            found = graph.either(found, self._by_unknowns(a, b))
        if self.is_for_solver and a.sort > 0 and found is not TRUE:
            is_open = any(
                x.op in integers.INTERPRETED or x.op in (CONSTANT, SELECT) for x in (a, b)
            )
            if is_open:
                return graph.either(found, integers.compare(graph, integers.EQUAL, a, b))
        return found

    def _by_unknowns(self, a: Expr, b: Expr) -> Expr:
        """Two groupings of one polynomial, in unknowns that agree but are not the same terms."""
        graph, found, twins = self._graph, TRUE, dict[Expr, Expr]()
        ours, theirs = (expansion.unknowns_of(graph, [each]) for each in (a, b))
        if not 0 < (ours & ~theirs).bit_count() == (theirs & ~ours).bit_count() <= _MOST_TWINS:
            return FALSE
        left, parts = _parts_with(graph, a, ours & ~theirs), _parts_with(graph, b, theirs & ~ours)
        free = [each for each in left if each.op not in _REAL_OPS]
        for y in [each for each in parts if each.op not in _REAL_OPS]:
            cases = {x: self.where(x, y) for x in free}
            twin = min(free, key=lambda x: (cases[x] is FALSE, cases[x] is not TRUE))
            if cases[twin] is FALSE:
                return FALSE
            free.remove(twin)
            found, twins[y] = graph.both(found, cases[twin]), twin
        for y in [each for each in parts if each.op in _REAL_OPS]:
            twins[y], cancelled = combine(graph, y.op, *[twins.get(x, x) for x in y.args])
            if cancelled or twins[y] in graph.stand_ins:
                return FALSE
        return found if twins[b] is a else FALSE

    def _neutral_cases(self, term: Expr) -> Iterator[tuple[Expr, Expr]]:
        """Where a real product or sum is one of its operands, as `x * (c ? 1 : y)` can be."""
        if term.op in (expansion.ADD, expansion.MULTIPLY):
            neutral = expansion.number(self._graph, term.sort, term.op == expansion.MULTIPLY)
            for chosen, rest in (term.args, term.args[::-1]):
                if chosen.op == SELECT and neutral in chosen.args:
                    when = self.translate(chosen.args[0])
                    yield when if chosen.args[1] is neutral else self._graph.negate(when), rest

    def _by_arguments(self, a: Expr, b: Expr) -> Expr:
        graph = self._graph
        if not a.args or a.op != b.op or _kind(a) != _kind(b):
            return FALSE
        if a.op == CONVERGENT:
            return self._in_all_invocations(a, b)
        if not _commutes(a):
            return self._all(a.args, b.args)
        first, second = b.args, b.args[::-1]
        if a.args[0] is second[0] or a.args[1] is second[1]:
            first, second = second, first
        found = self._all(a.args, first)
        if found is TRUE or a.args[0] is first[0] or a.args[1] is first[1]:
            return found
        return graph.either(found, self._all(a.args, second))

    def _all(self, ours: Sequence[Expr], theirs: Sequence[Expr]) -> Expr:
        found = TRUE
        pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a is not b]
        for a, b in sorted(pairs, key=lambda pair: pair[0].id):
            found = self._graph.both(found, self.where(a, b))
            if found is FALSE:
                break
        return found

    def _in_all_invocations(self, a: Expr, b: Expr) -> Expr:
        """A derivative may gain invocations, as it was undefined where its quad lacked one.

        If it loses some, it is still the same in those draws in which it loses none.
        """
        graph, guard, other = self._graph, a.args[0], self.translate(b.args[0])
        may_grow = isinstance(a.detail, tuple) and a.detail[0] == IN_QUADS
        wrong = graph.unless(guard, other) if may_grow else graph.differ(guard, other)
        if not self._is_false(wrong):
            guard = graph.unless(guard, in_some_invocation(graph, wrong)) if may_grow else FALSE
            if guard is FALSE:
                return FALSE
        start = 2 if may_grow and _is_outside_loops(a.args[1], b) else 1
        is_same = self._is_false(graph.unless(guard, self._all(a.args[start:], b.args[start:])))
        return FALSE if not is_same else guard if may_grow and a.args[0] is not other else TRUE

    def _is_false(self, condition: Expr) -> bool:
        solver = self._pairing.solver if self.is_for_solver else None
        return condition is FALSE or (solver is not None and solver.refutes(condition, []))

    def _by_cases(self, a: Expr, b: Expr) -> Expr:
        """Expand the selects of both, newest first, and compare the cases that can meet."""
        graph, found = self._graph, FALSE
        sides: tuple[dict[Expr, Expr], ...] = {a: TRUE}, {b: TRUE}
        queue = [(-each.id, each) for each in (a, b) if each.op == SELECT]
        heapq.heapify(queue)
        while queue:
            term = heapq.heappop(queue)[1]
            reached = [side.pop(term, FALSE) for side in sides]
            shared = graph.both(*reached)
            found = graph.either(found, shared)
            for side, when in zip(sides, reached, strict=True):
                if (when := graph.unless(when, shared)) is FALSE:
                    continue
                chosen = self.translate(term.args[0])
                cases = graph.both(when, chosen), graph.unless(when, chosen)
                for arm, case in zip(term.args[1:], cases, strict=True):
                    if case is not FALSE:
                        if arm.op == SELECT and arm not in sides[0] and arm not in sides[1]:
                            heapq.heappush(queue, (-arm.id, arm))
                        side[arm] = graph.either(side.get(arm, FALSE), case)
        for x, in_a in sides[0].items():
            for y, in_b in sides[1].items():
                if not graph.excludes(in_a, in_b):
                    found = graph.either(
                        found, graph.both(graph.both(in_a, in_b), self.where(x, y))
                    )
        return found

    def _where_defined(self, a: Expr, b: Expr) -> Expr:
        graph, (x, y) = self._graph, map(unsealed, (a, b))
        theirs = conditions_by_cause(graph, risks_of(x))
        found = self.where(term_of(x), term_of(y))
        for cause, when in conditions_by_cause(graph, risks_of(y)).items():
            if (
                cause.detail == NOT_FINITE
                and cause not in theirs
                and _has_cancelled(graph, theirs, cause)
            ):
                continue
            alone = self.translate(when)
            # Where A has branched on such a value, B may have made a select of the branch.
            branch = graph.apply(BRANCH_ON_POISON, OPAQUE, POISON if cause in CERTAIN else cause)
            for each in CERTAIN if cause in CERTAIN else (*CERTAIN, cause):
                alone = self.uncovered(alone, each, theirs)
            found = graph.unless(found, self.uncovered(alone, branch, self._met))
        return graph.either(found, theirs.get(UNWRITTEN, FALSE))

    def uncovered(self, condition: Expr, cause: Expr, theirs: dict[Expr, Expr]) -> Expr:
        """The part of a condition where none of A's causes is the same as one of B's."""
        graph = self._graph
        condition = graph.unless(condition, theirs.get(cause, FALSE))
        if condition is not FALSE and cause.args:
            graph.spend(len(theirs) // 16)
            for other, when in theirs.items():
                if other.detail == cause.detail and not graph.excludes(condition, when):
                    condition = graph.unless(condition, graph.both(when, self.where(other, cause)))
        return condition

    def translate(self, condition: Expr) -> Expr:
        """The same condition, with A's atoms in place of B's own wherever the two agree."""
        graph, pairing = self._graph, self._pairing
        if condition.id < pairing.first_of_b:
            return condition
        found = self._translations.get(condition)
        if found is None:
            found = self._translations[condition] = condition
            if condition.op == SELECT:
                atom, high, low = condition.args
                found = graph.select(
                    self.translate(atom), self.translate(high), self.translate(low)
                )
            else:
                found = self._translate_atom(condition)
            self._translations[condition] = found
        return found

    def _translate_atom(self, atom: Expr) -> Expr:
        graph, found = self._graph, atom
        if (
            self.is_for_solver
            and atom.op in integers.COMPARISONS
            and not self._has_own_unknown(atom)
        ):
            return atom
        others = self._pairing.atoms.get(_kind(atom), [])
        graph.spend(len(others) // 4)
        for other in sorted(others, key=lambda each: -len(set(each.args) & set(atom.args))):
            same = self._by_arguments(other, atom)
            if same is TRUE:
                return other
            found = graph.select(same, other, found)
        return found

    def _has_own_unknown(self, atom: Expr) -> bool:
        """Whether z3 would see, in a comparison of B, an unknown that A does not have."""
        first = self._pairing.first_of_b
        terms = cone([atom], lambda each: each.id >= first)
        self._graph.spend(len(terms) // 4)
        return any(
            x.op not in integers.INTERPRETED and x.op not in (CONSTANT, SELECT) for x in terms
        )
