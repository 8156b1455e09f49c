"""The state of one invocation under symbolic execution, and the hazards that it has met.

A *hazard* is something that may be undefined behaviour, or that asks something of the host, such
as a division or the use of a descriptor. B may meet one only where A meets the same.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Final, NamedTuple

from shadir.ir.values import Value
from shadir.verify.equivalence.floats import factored_select
from shadir.verify.equivalence.terms import FALSE, OPAQUE, TRUE, Expr, ExprGraph
from shadir.verify.equivalence.values import (
    CERTAIN,
    POISON,
    Risks,
    Tree,
    choose,
    conditions_by_cause,
    narrowed,
    term_of,
)

WORLD: Final = "world"  # The key of a cell. Other keys are variables and SSA values.
# The op of a cause that surely is undefined behaviour wherever its hazard is met.
UNDEFINED: Final = "undefined"
BRANCH_ON_POISON: Final = "branches on, or indexes by, an undefined value"
# The tangle inside a loop, as a function of that outside and of the number of the iteration.
ITERATION: Final = "iteration"
Cells = dict[Hashable, Tree]


class PathState(NamedTuple):
    """The contents of the invocation's variables, on the paths where `guard` holds."""

    guard: Expr
    cells: Cells


class Hazard(NamedTuple):
    condition: Expr
    place: Value | None


def merge(graph: ExprGraph, paths: Sequence[PathState]) -> PathState:
    """Paths whose guards exclude one another, as one. It keeps the cells that all of them have."""
    guard, cells = paths[-1]
    for first, ours in reversed(paths[:-1]):
        guard = graph.either(first, guard)
        condition = graph.restrict(first, guard)
        graph.spend(len(ours) // 32)
        cells = {
            key: tree if tree is other else choose(graph, condition, tree, other, factored_select)
            for key, tree in ours.items()
            if (other := cells.get(key)) is not None
        }
    return PathState(guard, cells)


class SymbolicState:
    def __init__(self, graph: ExprGraph, model: int) -> None:
        self.graph = graph
        self.guard = TRUE
        self.cells: Cells = {WORLD: graph.apply(("start", model), OPAQUE)}
        # Invocations run an instruction together only if their guards hold and they agree on this.
        self.tangle = graph.apply("together", OPAQUE)
        self.hazards: dict[Expr, Hazard] = {}
        # The hazards in specialisation constants, each as a cause and its condition: this shader's,
        # and for B those of A.
        self.declared: set[tuple[Expr, Expr]] = set()
        self.granted: set[tuple[Expr, Expr]] = set()
        # The paths that have left for a join, a function's end or the invocation's.
        self.arrivals: dict[Hashable, list[PathState]] = {}
        self.place: Value | None = None

    def leave_for(self, target: Hashable) -> None:
        self.arrivals.setdefault(target, []).append(PathState(self.guard, self.cells))
        self.guard = FALSE

    def arrive_at(self, target: Hashable) -> bool:
        """Go on with the paths that have left for a target, if there are any."""
        paths = self.arrivals.pop(target, None)
        self.guard, self.cells = merge(self.graph, paths) if paths else (FALSE, {})
        return self.guard is not FALSE

    @property
    def world(self) -> Expr:
        return narrowed(self.graph, self.guard, term_of(self.cells[WORLD]))

    def change_world(self, world: Expr) -> None:
        self.cells[WORLD] = world

    def add_hazard(self, cause: Expr, condition: Expr, place: Value | None) -> None:
        if (known := self.hazards.get(cause)) is not None:
            condition, place = self.graph.either(known.condition, condition), known.place
        self.hazards[cause] = Hazard(condition, place)

    def hazard(self, what: Hashable, *terms: Expr) -> None:
        """`what` completes the sentence "B ...", or is a tuple that starts with such a text."""
        self.add_hazard(self.graph.apply(what, OPAQUE, *terms), self.guard, self.place)

    def undefined_if(self, what: str, condition: Expr) -> None:
        met = self.graph.both(self.guard, condition)
        if met is not FALSE:
            cause = self.graph.make(UNDEFINED, OPAQUE, (condition,), what)
            self.add_hazard(cause, met, self.place)

    def rely_on(self, risks: Risks) -> None:
        """A value decides a branch or an address, so each of its risks becomes a hazard."""
        for cause, condition in conditions_by_cause(self.graph, risks).items():
            met = self.graph.both(self.guard, condition)
            if met is not FALSE:
                named = POISON if cause in CERTAIN else cause
                self.add_hazard(self.graph.apply(BRANCH_ON_POISON, OPAQUE, named), met, self.place)
