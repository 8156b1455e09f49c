"""Loops: one with a small, known trip count is unrolled, and any other is proved by induction.

A loop of A is *summarised*. Each scalar that it carries becomes a symbol, which stands for its
value at the top of any iteration, and after the loop for that in the last. Rounds of optimistic
value numbering (Alpern, Wegman and Zadeck) find the symbols: at first each scalar is taken to keep
its initial value, and then scalars share a symbol until an iteration tells them apart.

A loop of B follows the same rounds, to guess which of A's symbols each of its scalars equals. The
last round checks the guess: equal at the start, equal after an iteration, and both loops end
together. A scalar that fails gets a symbol of its own, which equals nothing in A.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Final, NamedTuple

from shadir.ir.control import Loop
from shadir.verify.equivalence.expansion import value_of
from shadir.verify.equivalence.integers import signed
from shadir.verify.equivalence.refinement import Refinement
from shadir.verify.equivalence.state import (
    ITERATION,
    Cells,
    Hazard,
    PathState,
    SymbolicState,
    merge,
)
from shadir.verify.equivalence.terms import (
    CONSTANT,
    FALSE,
    OPAQUE,
    SYMBOL,
    TRUE,
    Expr,
    OutOfSteps,
    Unproved,
    cone,
)
from shadir.verify.equivalence.values import (
    Risky,
    Tree,
    narrowed,
    parts_of,
    risks_of,
    sealed,
    term_of,
    under,
    with_risks,
)

# A scalar of the state: the key of a cell, and the path into its tree.
Slot = tuple[Hashable, tuple[int, ...]]
NO_COUNTERPART: Final = "has a loop that matches none of A's"
_MOST_CANDIDATES: Final = 4


class Iteration(NamedTuple):
    # The path that repeats.
    back: PathState | None
    # For each comparison of constants that decides an exit, how far apart they are.
    gaps: list[float]
    # Whether a trial was abandoned, as the loop has no known count. The state is then useless.
    is_cut_short: bool


# Runs one iteration, and is told whether that is a trial of unrolling.
Iterate = Callable[[PathState, bool], Iteration]


@dataclass
class Round:
    """One iteration, from the terms in `header` to the scalars in `following`."""

    header: dict[Slot, Expr]
    # The slots whose risks change. At the header, each has one risk that stands for them all.
    risky: set[Slot]
    initial: dict[Slot, Tree] = field(default_factory=dict)
    following: dict[Slot, Tree] = field(default_factory=dict)
    repeats: Expr = FALSE
    exits: dict[Hashable, list[PathState]] = field(default_factory=dict)
    hazards: dict[Expr, Hazard] = field(default_factory=dict)
    inner: list[LoopSummary] = field(default_factory=list)


@dataclass(eq=False)
class LoopSummary:
    guard: Expr
    # The symbol for the number of an iteration.
    trip: Expr
    rounds: list[Round]
    # A second loop of B could confuse the symbols with what the first has left in them.
    is_taken: bool = False


class Loops:
    """For A, `refinement` is None and `summaries` fills up. For B, they are A's to match.

    Unrolling ends the attempt once the graph has counted `patience` steps.
    """

    def __init__(
        self,
        state: SymbolicState,
        most_trips: int,
        patience: int,
        summaries: list[LoopSummary],
        refinement: Callable[[dict[Expr, Hazard]], Refinement] | None = None,
    ) -> None:
        self._state = state
        self._graph = state.graph
        self._most_trips = most_trips
        self._patience = patience
        self.summaries = summaries
        self._refinement = refinement
        # What another limit on trips might have changed.
        self.longest_unrolled = 0
        self.shortest_kept = math.inf
        # Whether an enclosing loop is in a round that only guesses.
        self._is_guessing = False

    def run(self, loop: Loop, iterate: Iterate) -> None:
        """Leave its exits among the state's arrivals."""
        state = self._state
        entry = PathState(state.guard, state.cells)
        if self._unroll(entry, iterate):
            return
        last = self._match(entry, iterate) if self._refinement else None
        if last is None:
            summary = self._summarise(entry, iterate)
            last = summary.rounds[-1]
            if self._refinement is None:
                state.hazards = last.hazards.copy()
                self._meet_first_hazards(summary)
                self.summaries.append(summary)
            else:
                cause = self._graph.apply(NO_COUNTERPART, OPAQUE)
                state.add_hazard(cause, entry.guard, loop)
        state.place = loop
        self._leave(entry.guard, last.exits)

    def _meet_first_hazards(self, summary: LoopSummary) -> None:
        """The first round is the first iteration, so B may meet its hazards ahead of the loop.

        What names the iteration, or an inner loop's symbols, would mean the last one from here on.
        """
        state, first = self._state, summary.rounds[0].hazards
        new = {k: each for k, each in first.items() if state.hazards.get(k) != each}
        roots = [term for cause, hazard in new.items() for term in (cause, hazard.condition)]
        local: set[Expr] = set()
        for term in cone(roots, lambda each: each.id >= summary.trip.id):
            if term.op == SYMBOL or not local.isdisjoint(term.args):
                local.add(term)
        for cause, hazard in new.items():
            if cause not in local and hazard.condition not in local:
                state.add_hazard(cause, *hazard)

    def _unroll(self, entry: PathState, iterate: Iterate) -> bool:
        state = self._state
        arrivals, hazards, count = state.arrivals, state.hazards, len(self.summaries)
        state.arrivals, state.hazards = {}, hazards.copy()
        taken = [each.is_taken for each in self.summaries]
        path, gaps, trips = entry, list[float](), 0
        while True:
            earlier = gaps
            following, gaps, is_cut_short = iterate(path, True)
            if following is None and not is_cut_short:
                break
            trips += 1
            self.longest_unrolled = max(self.longest_unrolled, trips)
            if trips > 1 and self._graph.steps > self._patience:
                raise OutOfSteps
            following = None if is_cut_short else following
            is_counted = following is not None and (bool(gaps) or following.guard is path.guard)
            expected = trips + _trips_left(earlier, gaps)
            if following is None or not is_counted or expected > self._most_trips:
                if is_counted:
                    self.shortest_kept = min(self.shortest_kept, expected)
                state.arrivals, state.hazards = arrivals, hazards
                del self.summaries[count:]
                for summary, was_taken in zip(self.summaries, taken, strict=True):
                    summary.is_taken = was_taken
                return False
            path = following
        for target, paths in state.arrivals.items():
            arrivals.setdefault(target, []).extend(paths)
        state.arrivals = arrivals
        return True

    def _run_round(self, entry: PathState, iterate: Iterate, round: Round, trip: Expr) -> None:
        state, graph, cells = self._state, self._graph, entry.cells.copy()
        for slot, term in round.header.items():
            risks = risks_of(under(graph, entry.guard, _read(entry.cells, slot)))
            if slot in round.risky:
                risks = frozenset([(graph.apply("carried", OPAQUE, trip, term), TRUE)])
            cells[slot[0]] = _replaced(cells[slot[0]], slot[1], with_risks(term, risks))
        graph.spend(len(round.header) + len(state.hazards) // 32)
        saved = state.arrivals, state.hazards, state.tangle, self.summaries
        round.hazards = {} if self._refinement else state.hazards.copy()
        state.arrivals, state.hazards = round.exits, round.hazards
        state.tangle = graph.apply(ITERATION, OPAQUE, state.tangle, trip)
        self.summaries = round.inner
        back = iterate(PathState(entry.guard, cells), False).back
        round.hazards = state.hazards
        state.arrivals, state.hazards, state.tangle, self.summaries = saved
        if back is None:
            back = PathState(FALSE, cells)
        round.repeats = back.guard
        changed = [(key, at) for key in cells for at in _changes(cells[key], back.cells[key], ())]
        for slot in dict.fromkeys([*round.header, *changed]):
            round.initial[slot] = under(graph, entry.guard, _read(entry.cells, slot))
            round.following[slot] = under(graph, back.guard, _read(back.cells, slot))
            round.header.setdefault(slot, term_of(round.initial[slot]))

    def _stays(self, round: Round, slot: Slot) -> bool:
        """Whether a slot is still taken to keep its initial term, and does."""
        term = round.header[slot]
        is_kept = narrowed(self._graph, round.repeats, term) is term_of(round.following[slot])
        return term is term_of(round.initial[slot]) and is_kept

    def _risky_after(self, round: Round) -> set[Slot]:
        return round.risky | {
            slot
            for slot, scalar in round.following.items()
            if risks_of(scalar) != risks_of(under(self._graph, round.repeats, round.initial[slot]))
        }

    def _summarise(self, entry: PathState, iterate: Iterate) -> LoopSummary:
        graph = self._graph
        summary = LoopSummary(entry.guard, graph.symbol(OPAQUE), [])
        round = Round({}, set())
        while True:
            self._run_round(entry, iterate, round, summary.trip)
            summary.rounds.append(round)
            header, classes, kept = (
                round.header.copy(),
                dict[tuple[Expr, Expr], Expr](),
                set[Expr](),
            )
            for slot, term in round.header.items():
                if not self._stays(round, slot):
                    key = term, term_of(round.following[slot])
                    if key not in classes:
                        is_free = term not in kept and term is not term_of(round.initial[slot])
                        classes[key] = term if is_free else graph.symbol(term.sort)
                        kept.add(term)
                    header[slot] = classes[key]
            risky = self._risky_after(round)
            if header == round.header and risky == round.risky:
                return summary
            round = Round(header, risky)

    def _match(self, entry: PathState, iterate: Iterate) -> Round | None:
        """The last round with the summary that leaves the fewest scalars unmatched."""
        assert self._refinement is not None
        best: tuple[int, LoopSummary, Round] | None = None
        tried = 0
        for summary in [each for each in self.summaries if not each.is_taken]:
            refinement = self._refinement(summary.rounds[-1].hazards)
            if not refinement.implies(entry.guard, summary.guard):
                continue
            found = self._follow(entry, iterate, summary, refinement)
            if found is not None and (best is None or found[0] < best[0]):
                best = found[0], summary, found[1]
            tried += 1
            if tried == _MOST_CANDIDATES or (best is not None and not best[0]):
                break
        if best is None:
            return None
        _, summary, last = best
        summary.is_taken = True
        if self._is_guessing:
            return last
        for cause, hazard in self._refinement(summary.rounds[-1].hazards).unmatched(last.hazards):
            unmatched = self._graph.apply(cause.detail, OPAQUE, self._graph.symbol(OPAQUE))
            self._state.add_hazard(unmatched, entry.guard, hazard.place)
        return last

    def _follow(
        self, entry: PathState, iterate: Iterate, summary: LoopSummary, refinement: Refinement
    ) -> tuple[int, Round] | None:
        """How many scalars are left unmatched, and the last round; None if the loops may differ."""
        final, own = summary.rounds[-1], set[Slot]()
        round = Round({}, set())
        rounds = chain(summary.rounds, repeat(final))
        for theirs, after in zip(rounds, chain(summary.rounds[1:], repeat(final)), strict=False):
            round.inner = theirs.inner.copy()
            for inner in round.inner:
                inner.is_taken = False
            was_guessing, self._is_guessing = (
                self._is_guessing,
                self._is_guessing or theirs is not final,
            )
            self._run_round(entry, iterate, round, summary.trip)
            self._is_guessing = was_guessing
            header, risky = round.header.copy(), self._risky_after(round)
            if theirs is final and not refinement.agree(entry.guard, final.repeats, round.repeats):
                return None
            for slot in round.header:
                if slot in own or self._stays(round, slot):
                    continue
                if theirs is not final:
                    symbol = _guess(refinement, entry.guard, theirs, after, round, slot)
                else:
                    symbol = (
                        header[slot]
                        if _is_inductive(refinement, entry.guard, final, round, slot)
                        else None
                    )
                if symbol is None:
                    own.add(slot)
                header[slot] = symbol or self._graph.symbol(header[slot].sort)
            if theirs is final and header == round.header and risky == round.risky:
                break
            round = Round(header, risky)
        for slot in round.risky:
            if not self._risks_are_inductive(refinement, entry.guard, final, round, slot):
                return None
        return len(own), round

    def _risks_are_inductive(
        self, refinement: Refinement, guard: Expr, theirs: Round, ours: Round, slot: Slot
    ) -> bool:
        """Whether B's risks stay among those of each slot of A whose header has the same risk."""
        graph = self._graph
        return all(
            refinement.refines(where, sealed(graph, a[other]), sealed(graph, b[slot]))
            for other in theirs.header
            if other in theirs.risky and theirs.header[other] is ours.header[slot]
            for where, a, b in (
                (guard, theirs.initial, ours.initial),
                (ours.repeats, theirs.following, ours.following),
            )
        )

    def _leave(self, guard: Expr, exits: dict[Hashable, list[PathState]]) -> None:
        """The last iteration takes some exit, so the guards need only say which."""
        graph = self._graph
        paths = {target: merge(graph, each) for target, each in exits.items()}
        if not paths:
            raise Unproved("a loop never ends")
        remaining = graph.any_of([each.guard for each in paths.values()])
        for target, path in paths.items():
            taken = graph.both(guard, graph.restrict(path.guard, remaining))
            guard, remaining = graph.unless(guard, taken), graph.unless(remaining, path.guard)
            if taken is not FALSE:
                self._state.arrivals.setdefault(target, []).append(PathState(taken, path.cells))


def _guess(
    refinement: Refinement, guard: Expr, theirs: Round, after: Round, ours: Round, slot: Slot
) -> Expr | None:
    """The symbol that A goes on with for the slot that is most like one of B's."""
    term, following = ours.header[slot], term_of(ours.following[slot])
    moving = [
        k for k, x in theirs.header.items() if after.header[k] is not term_of(theirs.initial[k])
    ]
    alike = [k for k in moving if theirs.header[k] is term] or [
        k for k in moving if refinement.refines(guard, theirs.header[k], term, cheaply=True)
    ]
    tests: tuple[Callable[[Expr], bool], ...] = (
        lambda other: other is following,
        lambda other: refinement.refines(ours.repeats, other, following, cheaply=True),
        lambda other: other.op == following.op,
        lambda other: True,
    )
    found = (k for test in tests for k in alike if test(term_of(theirs.following[k])))
    return next((after.header[k] for k in found), None)


def _is_inductive(
    refinement: Refinement, guard: Expr, theirs: Round, ours: Round, slot: Slot
) -> bool:
    symbol = ours.header[slot]
    for other, term in theirs.header.items():
        if term is symbol and term is not term_of(theirs.initial[other]):
            starts = term_of(theirs.initial[other]), term_of(ours.initial[slot])
            steps = term_of(theirs.following[other]), term_of(ours.following[slot])
            return refinement.refines(guard, *starts) and refinement.refines(ours.repeats, *steps)
    return False


def _read(cells: Cells, slot: Slot) -> Tree:
    tree = cells[slot[0]]
    for index in slot[1]:
        tree = parts_of(tree)[index]
    return tree


def _replaced(tree: Tree, path: tuple[int, ...], scalar: Tree) -> Tree:
    if not path:
        return scalar
    parts, index = parts_of(tree), path[0]
    return (*parts[:index], _replaced(parts[index], path[1:], scalar), *parts[index + 1 :])


def _changes(old: Tree, new: Tree, path: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    if old is new:
        return
    if isinstance(old, tuple):
        for index, pair in enumerate(zip(old, parts_of(new), strict=True)):
            yield from _changes(*pair, (*path, index))
    else:
        yield path


def gap(a: Tree, b: Tree) -> float | None:
    """How far apart the operands of a comparison are, if both are constants."""
    terms = [each.term if isinstance(each, Risky) else each for each in (a, b)]
    numbers = [
        value_of(each) if each.sort < 0 else signed(each)
        for each in terms
        if isinstance(each, Expr) and each.op == CONSTANT
    ]
    return numbers[0] - numbers[1] if len(numbers) == 2 else None


def _trips_left(earlier: list[float], gaps: list[float]) -> float:
    """An estimate, from how fast a gap closes. It only chooses between two sound methods."""
    closing = [(x, y) for x, y in zip(earlier, gaps, strict=False) if abs(y) < abs(x) < math.inf]
    return min((abs(y) // (abs(x) - abs(y)) for x, y in closing), default=0)
