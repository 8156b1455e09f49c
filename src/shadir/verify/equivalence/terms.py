"""The value graph that both shaders are evaluated into: hash-consed terms over scalars.

Equal terms are one object. A boolean term is a reduced ordered binary decision diagram (BDD) over
*atoms*, the comparisons and unknowns, so conditions that are equal in logic are one object too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import Any, Final

# Sorts. That of an integer is its width, and that of a float its width negated.
OPAQUE: Final = 0
BOOL: Final = 1

CONSTANT: Final = "constant"  # `detail` holds its bits.
SELECT: Final = "ite"
# An uninterpreted function, named by `detail`: equal arguments give equal results.
APPLY: Final = "apply"
COMMUTING: Final = "commuting"  # The same, of two arguments in either order.
PICK: Final = "pick"  # [index, elements...]; what an index out of range gives is unknown.
SYMBOL: Final = "symbol"  # An unknown that equals no other.
# A function of what its arguments are in all the invocations that run it together. Its first
# argument is the condition under which an invocation does.
CONVERGENT: Final = "convergent"

_DEEPEST_CHOICE: Final = 8


class Unproved(Exception):
    """The proof cannot go on. The message says why."""


class OutOfSteps(Exception):
    """`ExprGraph.limit` was passed."""


class Expr:
    """`id` counts up, so a term's exceeds those of its arguments.

    A boolean that is not constant is `high` if the atom `atom` holds, and otherwise `low`.
    """

    __slots__ = ("args", "atom", "detail", "high", "id", "low", "op", "sort")
    atom: Expr
    high: Expr
    low: Expr

    def __init__(self, op: str, sort: int, args: tuple[Expr, ...], detail: Any, id: int) -> None:
        self.op = op
        self.sort = sort
        self.args = args
        self.detail = detail
        self.id = id

    def __repr__(self) -> str:
        detail = "" if self.detail is None else f" {self.detail}"
        return f"<{self.id}: {self.op}{detail} {[each.id for each in self.args]}>"


FALSE: Final = Expr(CONSTANT, BOOL, (), 0, 0)
TRUE: Final = Expr(CONSTANT, BOOL, (), 1, 1)
FALSE.atom = TRUE.atom = FALSE
by_id: Final[Callable[[Expr], int]] = attrgetter("id")


class ExprGraph:
    """Makes terms, and counts the steps that the whole proof takes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.steps = 0
        self.size = 2
        # The terms from this id on were made after A had run.
        self.first_of_b: float = math.inf
        # Those that stand for a term of B which computes with less than they do.
        self.stand_ins: set[Expr] = set()
        self.atoms: list[Expr] = []
        self.has_real_arithmetic = False
        self._terms: dict[tuple[object, ...], Expr] = {}
        self._decisions: dict[tuple[Expr, Expr, Expr], Expr] = {}
        self._restrictions: dict[tuple[Expr, Expr], Expr] = {}
        self._meetings: dict[tuple[Expr, Expr, bool], bool] = {}
        # What other modules have worked out about terms.
        self.memo: dict[Hashable, Any] = {}

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self.limit:
            raise OutOfSteps

    def make(self, op: str, sort: int, args: tuple[Expr, ...], detail: Hashable = None) -> Expr:
        """The term as given, with no simplification."""
        key = (op, sort, args, detail)
        term = self._terms.get(key)
        if term is None:
            self.spend()
            term = self._terms[key] = Expr(op, sort, args, detail, self.size)
            self.size += 1
            if sort == BOOL:
                term.atom, term.high, term.low = args if op == SELECT else (term, TRUE, FALSE)
                if op != SELECT:
                    self.atoms.append(term)
        return term

    def constant(self, sort: int, bits: int) -> Expr:
        if sort == BOOL:
            return TRUE if bits else FALSE
        return self.make(CONSTANT, sort, (), bits & (1 << abs(sort)) - 1)

    def apply(self, name: Hashable, sort: int, *args: Expr) -> Expr:
        return self.make(APPLY, sort, args, name)

    def symbol(self, sort: int) -> Expr:
        return self.make(SYMBOL, sort, (), self.size)

    def commuting(self, op: str, sort: int, a: Expr, b: Expr, detail: Hashable = None) -> Expr:
        """A constant comes last, and other arguments in the order of their ids."""
        if (a.op == CONSTANT, a.id) > (b.op == CONSTANT, b.id):
            a, b = b, a
        return self.make(op, sort, (a, b), detail)

    def select(self, condition: Expr, a: Expr, b: Expr) -> Expr:
        if condition is TRUE or a is b:
            return a
        if condition is FALSE:
            return b
        if a.sort != b.sort:
            raise Unproved("values of different types meet")
        if a.sort == BOOL:
            return self._decide(condition, a, b)
        if SELECT in (a.op, b.op) and all(
            _is_choice_of_constants(x, _DEEPEST_CHOICE) for x in (a, b)
        ):
            return self._table(condition, a, b)
        return self._select(condition, a, b)

    def _table(self, condition: Expr, a: Expr, b: Expr) -> Expr:
        """A choice among constants in one form, however its selects were nested."""
        cases: dict[Expr, Expr] = {}
        stack = [(a, condition), (b, self.negate(condition))]
        while stack:
            term, when = stack.pop()
            if term.op == SELECT:
                chosen, first, second = term.args
                stack += (first, self.both(when, chosen)), (second, self.unless(when, chosen))
            elif when is not FALSE:
                cases[term] = self.either(cases.get(term, FALSE), when)
        found, *others = sorted(cases, key=attrgetter("detail"))
        for constant in others:
            found = self._select(cases[constant], constant, found)
        return found

    def _select(self, condition: Expr, a: Expr, b: Expr) -> Expr:
        if _holds_by_default(condition):
            condition, a, b = self.negate(condition), b, a
        if a.op == SELECT and a.args[0] is condition:
            a = a.args[1]
        if b.op == SELECT and b.args[0] is condition:
            b = b.args[2]
        for inner, outer, other in ((a, condition, b), (b, None, a)):
            if inner.op == SELECT and other in inner.args[1:]:
                chosen, first, second = inner.args
                if first is other:
                    chosen, first = self.negate(chosen), second
                return self.select(self.both(outer or self.negate(condition), chosen), first, other)
        return a if a is b else self.make(SELECT, a.sort, (condition, a, b))

    def lift(self, function: Callable[..., Expr], *args: Expr) -> Expr | None:
        """`f(c ? 1 : 2, 3)` as `c ? f(1, 3) : f(2, 3)`, if the arguments are of that form."""
        open = [each for each in args if each.op != CONSTANT]
        if len(open) != 1 or not _is_choice_of_constants(open[0], _DEEPEST_CHOICE):
            return None
        self.spend()
        condition, *arms = open[0].args
        cases = [function(*[arm if each is open[0] else each for each in args]) for arm in arms]
        return self.select(condition, *cases)

    def negate(self, a: Expr) -> Expr:
        return self._decide(a, FALSE, TRUE)

    def both(self, a: Expr, b: Expr) -> Expr:
        return self._decide(a, b, FALSE) if a.id > b.id else self._decide(b, a, FALSE)

    def either(self, a: Expr, b: Expr) -> Expr:
        return self._decide(a, TRUE, b) if a.id > b.id else self._decide(b, TRUE, a)

    def unless(self, a: Expr, b: Expr) -> Expr:
        """`a` and not `b`."""
        return FALSE if a is b else self._decide(b, FALSE, a)

    def differ(self, a: Expr, b: Expr) -> Expr:
        return self._decide(a, self.negate(b), b)

    def any_of(self, conditions: Iterable[Expr]) -> Expr:
        found = FALSE
        for condition in sorted(conditions, key=by_id):
            found = self.either(found, condition)
        return found

    def implies(self, a: Expr, b: Expr) -> bool:
        return not self._can_meet(a, b, False)

    def excludes(self, a: Expr, b: Expr) -> bool:
        return not self._can_meet(a, b, True)

    def _can_meet(self, f: Expr, g: Expr, truth: bool) -> bool:
        """Whether `f` can hold while `g` has some truth value. It makes no terms."""
        if f is FALSE:
            return False
        if g.op == CONSTANT:
            return (g is TRUE) == truth
        if f is TRUE or f is g:
            return f is TRUE or truth
        found = self._meetings.get((f, g, truth))
        if found is None:
            self.spend()
            atom = f.atom if f.atom.id > g.atom.id else g.atom
            (f1, f0), (g1, g0) = _cofactors(f, atom), _cofactors(g, atom)
            found = self._can_meet(f1, g1, truth) or self._can_meet(f0, g0, truth)
            self._meetings[f, g, truth] = found
        return found

    def _decide(self, f: Expr, g: Expr, h: Expr) -> Expr:
        """If-then-else on BDDs. The newest atom is at the top, so a guard grows in one step."""
        if f is TRUE or g is h:
            return g
        if f is FALSE:
            return h
        if g is f:
            g = TRUE
        if h is f:
            h = FALSE
        if g is TRUE and h is FALSE:
            return f
        key = (f, g, h)
        found = self._decisions.get(key)
        if found is None:
            self.spend()
            atom = max(f.atom, g.atom, h.atom, key=by_id)
            f1, f0 = _cofactors(f, atom)
            g1, g0 = _cofactors(g, atom)
            h1, h0 = _cofactors(h, atom)
            found = self._node(atom, self._decide(f1, g1, h1), self._decide(f0, g0, h0))
            self._decisions[key] = found
        return found

    def _node(self, atom: Expr, high: Expr, low: Expr) -> Expr:
        if high is low:
            return high
        return atom if high is TRUE and low is FALSE else self.make(SELECT, BOOL, (atom, high, low))

    def restrict(self, f: Expr, care: Expr) -> Expr:
        """A simpler condition that equals `f` wherever `care` holds (Coudert and Madre)."""
        if care.op == CONSTANT or f.op == CONSTANT:
            return f
        found = self._restrictions.get((f, care))
        if found is None:
            self.spend()
            high, low = _cofactors(care, f.atom)
            if care.atom.id > f.atom.id:
                found = self.restrict(f, self.either(care.high, care.low))
            elif low is FALSE:
                found = self.restrict(f.high, high)
            elif high is FALSE:
                found = self.restrict(f.low, low)
            else:
                found = self._node(f.atom, self.restrict(f.high, high), self.restrict(f.low, low))
            self._restrictions[f, care] = found
        return found


def _is_choice_of_constants(term: Expr, depth: int) -> bool:
    if term.op != SELECT or not depth:
        return term.op == CONSTANT
    return all(_is_choice_of_constants(each, depth - 1) for each in term.args[1:])


def _holds_by_default(condition: Expr) -> bool:
    """Whether it holds if no atom does. This tells a condition from its negation."""
    while condition.op != CONSTANT:
        condition = condition.low
    return condition is TRUE


def _cofactors(f: Expr, atom: Expr) -> tuple[Expr, Expr]:
    return (f.high, f.low) if f.atom is atom else (f, f)


def cone(roots: Iterable[Expr], enters: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """The terms that some depend on, arguments first, less those that `enters` refuses."""
    seen: set[Expr] = set()
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term not in seen and (enters is None or enters(term)):
            seen.add(term)
            stack += term.args
    return sorted(seen, key=by_id)


def atoms_of(condition: Expr) -> list[Expr]:
    found: set[Expr] = set()
    seen, stack = {TRUE, FALSE}, [condition]
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            found.add(node.atom)
            stack += node.high, node.low
    return sorted(found, key=by_id)
