"""Asks z3 about conditions on integers. To z3, every other term is an unknown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from shadir.verify.equivalence import integers
from shadir.verify.equivalence.terms import (
    BOOL,
    CONSTANT,
    SELECT,
    Expr,
    ExprGraph,
    atoms_of,
    cone,
)

# In z3's own steps (`rlimit`): the most for one question, and how many count as one of ours.
_EFFORT: Final = 2_000_000
_STEPS_FOR_ONE: Final = 10
_STEPS_TO_ASK: Final = 600


class Z3:
    def __init__(self, graph: ExprGraph) -> None:
        self._graph = graph
        self._answers: dict[tuple[Expr, ...], bool] = {}
        self._context: Any = None
        self._spent = 0
        # The claims that it found it could meet. Their models may show a difference.
        self.satisfiable: list[tuple[Expr, ...]] = []

    def refutes(self, condition: Expr, assumptions: Sequence[Expr]) -> bool:
        claims = (condition, *assumptions)
        if claims not in self._answers:
            atoms = [atom for each in claims for atom in atoms_of(each)]
            has_integers = any(atom.op in integers.COMPARISONS for atom in atoms)
            self._answers[claims] = has_integers and self._is_unsatisfiable(claims)
        return self._answers[claims]

    def _is_unsatisfiable(self, claims: tuple[Expr, ...]) -> bool:
        import z3  # type: ignore[import-untyped]  # Late: it is slow to load, and seldom needed.

        lines = script(claims)
        self._graph.spend(_STEPS_TO_ASK + 2 * len(lines))
        # A context of its own keeps the answer apart from what the process has asked before.
        self._context = self._context or z3.Context()
        solver = z3.SolverFor("QF_BV", ctx=self._context)
        solver.set("rlimit", _EFFORT)
        solver.from_string("\n".join(lines))
        answer = solver.check()
        if answer == z3.sat:
            self.satisfiable.append(claims)
        spent = solver.statistics().get_key_value("rlimit count")
        self._graph.spend((spent - self._spent) // _STEPS_FOR_ONE)
        self._spent = spent
        return bool(answer == z3.unsat)


def _is_interpreted(term: Expr) -> bool:
    return term.op == SELECT or term.op in integers.INTERPRETED


def script(claims: Sequence[Expr], others: Sequence[Expr] = ()) -> list[str]:
    """In SMT-LIB. It also defines the `others`. A term is named `t` and its id."""
    known = cone([*claims, *others], _is_interpreted)
    leaves = {each for term in known for each in term.args}.union(claims, others).difference(known)
    lines = []
    for term in [*sorted(leaves, key=lambda each: each.id), *known]:
        sort = "Bool" if term.sort == BOOL else f"(_ BitVec {abs(term.sort)})"
        lines.append(f"(declare-const t{term.id} {sort})")
        # z3 would expand `define-fun` in quadratic time, which its steps do not count.
        if term.op == CONSTANT or _is_interpreted(term):
            lines.append(f"(assert (= t{term.id} {_expression(term)}))")
    return lines + [f"(assert t{each.id})" for each in claims]


def _expression(term: Expr) -> str:
    op = term.op
    if op == CONSTANT:
        truth = "true" if term.detail else "false"
        return truth if term.sort == BOOL else f"(_ bv{term.detail} {abs(term.sort)})"
    if op in (integers.ZERO_EXTEND, integers.SIGN_EXTEND):
        added = term.sort - term.args[0].sort
        op = f"(_ {op} {added})" if added > 0 else f"(_ extract {term.sort - 1} 0)"
    return f"({op} {' '.join(f't{each.id}' for each in term.args)})"
