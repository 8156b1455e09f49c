"""Proves that an entry point or a pipeline refines another, or says where the proof stopped."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Final, NamedTuple

from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.debug import source_line
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.locations import block_decorations
from shadir.ir.shader import EntryPoint
from shadir.ir.values import Value, Variable
from shadir.verify.equivalence.execution import Execution
from shadir.verify.equivalence.instructions import FloatModel
from shadir.verify.equivalence.loops import NO_COUNTERPART, Loops
from shadir.verify.equivalence.precision import LOW
from shadir.verify.equivalence.refinement import Pairing, Refinement
from shadir.verify.equivalence.solver import Z3
from shadir.verify.equivalence.state import UNDEFINED, SymbolicState
from shadir.verify.equivalence.terms import (
    CONSTANT,
    TRUE,
    Expr,
    ExprGraph,
    OutOfSteps,
    Unproved,
    cone,
)
from shadir.verify.equivalence.values import parts_of, sealed
from shadir.verify.equivalence.varyings import PRODUCERS

# The most trips that are unrolled: at first, and then if that fails.
_USUAL_TRIPS: Final = 16
_FEWEST_TRIPS, _MOST_TRIPS = 1, 1024
_MOST_SUSPECTS: Final = 6
_OUT_OF_STEPS: Final = "the proof takes too many steps"
_SIZE_MODES: Final = (spv.ExecutionMode.LocalSize, spv.ExecutionMode.LocalSizeId)
_PER_SAMPLE: Final = ((spv.BuiltIn.SampleId,), (spv.BuiltIn.SamplePosition,))


@dataclass(frozen=True)
class ProofOutcome:
    # Why there is no proof. It is empty if there is one.
    obstacle: str
    steps: int
    # Whether no float arithmetic was taken as that of the real numbers.
    is_exact: bool
    # The instruction at which the proof stopped, if there is one, and "A" or "B".
    place: Value | None = None
    side: str = ""
    # The last conditions for a difference that z3 could meet, each as a conjunction.
    suspects: tuple[tuple[Expr, ...], ...] = ()

    def describe(self) -> str:
        """The place and the reason."""
        instr = self.place
        if not isinstance(instr, Instr):
            return self.obstacle
        if line := source_line(instr):
            return f"in {self.side}, {line}{self.obstacle}"
        function = instr.block.function
        where = f"instruction {function.instructions().index(instr) + 1} ({instr.op.name})"
        name = f"'{function.name}'" if function.name else "a function"
        return f"in {self.side}, at {where} of {name}: {self.obstacle}"


def prove_stages(
    a: Sequence[EntryPoint],
    b: Sequence[EntryPoint],
    *,
    steps: int,
    exact: bool = False,
    solver: bool = True,
) -> ProofOutcome:
    """Whether B refines A on every input. Each is one entry point, or a pipeline's in order.

    Without `solver` it uses only normal forms, and does not need z3. No shader is changed.
    """
    capabilities = [each for entry in (*a, *b) for each in entry.function.shader.capabilities]
    floats = FloatModel(exact, spv.Capability.FloatControls2 in capabilities)
    with compiling():
        first = _Attempt(floats, solver, _Strategy(_USUAL_TRIPS, False), steps)
        outcome = first.run(a, b)
        others = first.alternatives()
        del first
        for strategy in others:
            if outcome.obstacle and outcome.steps < steps:
                again = _Attempt(floats, solver, strategy, steps - outcome.steps).run(a, b)
                spent, suspects = outcome.steps + again.steps, outcome.suspects + again.suspects
                is_clearer = not again.obstacle or outcome.obstacle == _OUT_OF_STEPS
                outcome = replace(again if is_clearer else outcome, steps=spent, suspects=suspects)
    return outcome


class _Strategy(NamedTuple):
    most_trips: int
    # Most pairs of loops that are tried do not match, and z3 is slow to say so.
    solves_in_loops: bool


class _Attempt:
    def __init__(self, floats: FloatModel, solver: bool, strategy: _Strategy, steps: int) -> None:
        self._graph = ExprGraph(steps)
        self._floats = floats
        self._solver = Z3(self._graph) if solver else None
        self._trips, self._solves_in_loops = strategy
        self._runs: dict[str, list[Execution]] = {"A": [], "B": []}
        # The side and the state that is running, or else the place to blame.
        self._running: tuple[str, SymbolicState] | None = None
        self._blamed: tuple[Value | None, str] = None, ""

    def run(self, a: Sequence[EntryPoint], b: Sequence[EntryPoint]) -> ProofOutcome:
        obstacle = ""
        try:
            self._prove(a, b)
        except Unproved as error:
            obstacle = str(error)
        except OutOfSteps:
            obstacle = _OUT_OF_STEPS
        except RecursionError:
            obstacle = "an expression is nested too deeply"
        if self._running is not None:
            self._blamed = self._running[1].place, self._running[0]
        graph, met = self._graph, self._solver.satisfiable if self._solver and obstacle else []
        is_exact, suspects = not graph.has_real_arithmetic, tuple(met[::-1][:_MOST_SUSPECTS])
        return ProofOutcome(obstacle, graph.steps, is_exact, *self._blamed, suspects)

    def alternatives(self) -> list[_Strategy]:
        """Those that might end otherwise than this attempt has."""
        loops = [run.loops for side in self._runs.values() for run in side]
        counts = [_FEWEST_TRIPS] * any(each.longest_unrolled > _FEWEST_TRIPS for each in loops)
        counts += [_MOST_TRIPS] * any(each.shortest_kept <= _MOST_TRIPS for each in loops)
        found = [_Strategy(trips, False) for trips in counts]
        if self._solver is not None and self._runs["B"]:
            if any(each.summaries for each in loops):
                found.append(_Strategy(_USUAL_TRIPS, True))
            found += [_Strategy(_FEWEST_TRIPS, True)] * (_FEWEST_TRIPS in counts)
        return found

    def _execute(self, side: str, entries: Sequence[EntryPoint], pairing: Pairing | None) -> None:
        runs = self._runs[side]
        patience = self._graph.limit // (4 if self._trips == _USUAL_TRIPS else 1)
        for index, entry in enumerate(entries):
            if entry.function.shader.is_kernel:
                raise Unproved("OpenCL kernels are not modelled")
            modes = entry.function.execution_modes
            if decorations.has(modes, spv.ExecutionMode.ArithmeticPoisonKHR):
                raise Unproved("the execution mode ArithmeticPoisonKHR is not modelled")
            state = SymbolicState(self._graph, entry.model)
            self._running = side, state
            if pairing is None:
                loops = Loops(state, self._trips, patience, [])
            else:
                in_a = self._runs["A"][index]
                summaries, state.granted = in_a.loops.summaries, in_a.state.declared
                refinement = partial(pairing.given, with_solver=self._solves_in_loops)
                loops = Loops(state, self._trips, patience, summaries, refinement)
            given = runs[-1].varyings if runs else None
            runs.append(Execution(state, entry, loops, self._floats))
            runs[-1].run(given, feeds_next=entry is not entries[-1] and entry.model in PRODUCERS)
            self._running = None

    def _prove(self, a: Sequence[EntryPoint], b: Sequence[EntryPoint]) -> None:
        self._execute("A", a, None)
        pairing = Pairing(self._graph, self._solver)
        self._execute("B", b, pairing)
        for ours, theirs in zip(self._runs["A"], self._runs["B"], strict=True):
            if _settings(ours) != _settings(theirs):
                raise Unproved("the execution modes, the workgroup size or the memory model differ")
            for cause, hazard in ours.state.hazards.items():
                if cause.op == UNDEFINED and hazard.condition is TRUE:
                    self._blamed = hazard.place, "A"
                    raise Unproved(f"A {cause.detail} on every input, so a proof would say nothing")
            refinement = pairing.given(ours.state.hazards)
            for cause, hazard in refinement.unmatched(theirs.state.hazards):
                what = cause.detail if isinstance(cause.detail, str) else cause.detail[0]
                self._blamed = hazard.place, "B"
                raise Unproved(f"B {what}" + ("" if what == NO_COUNTERPART else " where A may not"))
            self._compare_results(refinement, ours, theirs)

    def _compare_results(self, refinement: Refinement, a: Execution, b: Execution) -> None:
        graph, labels = self._graph, a.instructions.outputs.labels | b.instructions.outputs.labels
        claims = [
            ("whether the invocation returns", TRUE, a.returns, b.returns),
            ("the side effects", b.state.guard, a.state.world, b.state.world),
        ]
        for key in a.outputs | b.outputs:
            if len(a.outputs.get(key, ())) != len(b.outputs.get(key, ())):
                raise Unproved(f"{labels[key]} is not written, or not declared, alike in both")
            for x, y in zip(a.outputs[key], b.outputs[key], strict=True):
                claims.append((labels[key], b.returns, sealed(graph, x), sealed(graph, y)))
        for what, guard, ours, theirs in claims:
            if not refinement.refines(guard, ours, theirs):
                x, y = refinement.first_mismatch(guard, ours, theirs)
                self._blame(max(x, y, key=lambda each: (each.op != CONSTANT, each.id)))
                raise Unproved(f"{what} may {'be undefined in B' if x is y else _differ(theirs)}")

    def _blame(self, term: Expr) -> None:
        """Find the instruction that made a term."""
        for side, runs in self._runs.items():
            for run in runs:
                if at := bisect_right(run.marks, term.id, key=lambda mark: mark[0]):
                    self._blamed = run.marks[at - 1][1], side


def _differ(in_b: Expr) -> str:
    is_relaxed = any(each.op == LOW for each in cone([in_b]))
    return "differ, or have RelaxedPrecision only in B" if is_relaxed else "differ"


def _settings(run: Execution) -> Hashable:
    """What an entry point says of how it runs, for every value of the specialisation constants."""
    entry, graph, constant = run.entry, run.state.graph, run.instructions.constant
    shader, declared = entry.function.shader, entry.function.execution_modes
    size: Hashable = None
    for mode in declared:
        if mode.kind in _SIZE_MODES:
            size = (*[graph.constant(32, each) for each in mode.words], *map(constant, mode.ids))
    for value in shader.declarations:
        built_in = decorations.number(value.decorations, spv.Decoration.BuiltIn)
        if built_in == spv.BuiltIn.WorkgroupSize:
            size = parts_of(constant(value))
    modes = tuple(each for each in declared if each.kind not in _SIZE_MODES)
    described = run.instructions.describer.decorations(modes)
    return entry.model, shader.memory_model, size, described, _shades_each_sample(entry)


def _shades_each_sample(entry: EntryPoint) -> bool:
    return entry.model == spv.ExecutionModel.Fragment and any(
        each.kind == spv.Decoration.Sample
        or (each.kind == spv.Decoration.BuiltIn and each.words in _PER_SAMPLE)
        for variable in entry.interface
        if isinstance(variable, Variable) and variable.mode == spv.StorageClass.Input
        for each in block_decorations(variable)
    )
