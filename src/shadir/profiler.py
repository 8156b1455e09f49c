"""Profiles the code that a GPU would get: the shader as the passes leave it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.estimate import VERTEX_COST, CostEstimate
from shadir.analysis.interface import find_entry
from shadir.driver import Recipe, faults_as_errors
from shadir.errors import UsageError
from shadir.ir import ops
from shadir.ir.control import Construct, Loop
from shadir.ir.limits import compiling
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.report.pages.source import source_files
from shadir.report.profile.attribution import Attribution, Tally
from shadir.report.profile.call_stacks import CallStacks
from shadir.report.profile.results import CostMap, ShaderProfile
from shadir.run.arrays import as_picture
from shadir.run.counting import ExecutionCounter
from shadir.run.counts import BranchCount
from shadir.run.debug.invocations import Invocations
from shadir.run.inputs import Array
from shadir.run.observations import Observations
from shadir.run.results import Results

_COLOUR: Final = "location 0"


class Profiler:
    """It takes over `shader`, which is specialised at once, and optimised by either method."""

    def __init__(self, shader: Shader, entry: str | None, recipe: Recipe) -> None:
        self.shader, self._recipe = shader, recipe
        with compiling(), faults_as_errors():
            shader.entry_points = [find_entry(shader, entry)]
            self.sources = source_files(shader)
            self._stacks = CallStacks(shader)
            recipe.refuse_taken([shader])
            recipe.specialize(shader)

    def estimate(self) -> ShaderProfile:
        """With the model's guesses at how often code runs."""
        with compiling(), faults_as_errors():
            self._recipe.optimize(self.shader)
            self._recipe.split_preshaders([self.shader])
            root = self.shader.entry_points[0].function
            estimate, functions = CostEstimate(self.shader, root), _functions_under(root)
            attribution = Attribution(self._stacks, 1, is_measured=False)
            _enter_guesses(attribution, estimate, functions)
            attribution.close(functions)
            return self._profile(attribution, estimate)

    def measure(self, call: Callable[[Shader], Results]) -> ShaderProfile:
        """With the counts of a run. `call` prepares a shader with `debug=True`, and calls it."""
        with compiling(), faults_as_errors():
            self._recipe.optimize(self.shader)
        results = call(self.shader)
        if not isinstance(results, Results):
            raise UsageError(
                "the call must return what the program's draw, dispatch or invoke does"
            )
        session = results.session
        # The engine runs a copy, and for a kernel it adds a function that fetches the arguments.
        root = session.interface.entry.function
        with compiling(), faults_as_errors():
            estimate = CostEstimate(root.shader, root)
        counter = ExecutionCounter(estimate.cost)
        seen, places = session.run_in_tiles(counter)
        if not counter.invocations:
            raise UsageError("no invocation ran, so there is nothing to profile")
        with compiling(), faults_as_errors():
            attribution = Attribution(self._stacks, counter.invocations, is_measured=True)
            _enter_counts(attribution, estimate, counter)
            attribution.close(_functions_under(root))
            costs = _cost_map(session.invocations, counter, seen, places)
            return self._profile(attribution, estimate, counter, costs)

    def _profile(
        self,
        attribution: Attribution,
        estimate: CostEstimate,
        counter: ExecutionCounter | None = None,
        costs: CostMap | None = None,
    ) -> ShaderProfile:
        return ShaderProfile(
            entry=self.shader.entry_points[0].name,
            cost=attribution.cost(attribution.total),
            fixed_cost=VERTEX_COST * estimate.vertex_stages(),
            registers=estimate.registers(),
            active=attribution.active(attribution.total),
            invocations=counter.invocations if counter else None,
            subgroup_size=counter.machine.inputs.subgroup_size if counter else None,
            work=attribution.work(attribution.total),
            functions=attribution.function_costs(),
            lines=attribution.line_costs(),
            branches=attribution.branch_costs(),
            sources=self.sources,
            map=costs,
        )


def _functions_under(root: Function) -> list[Function]:
    """Callees first."""
    graph = CallGraph(root.shader)
    reached = set(graph.reached_from([root]))
    return [each for each in graph.bottom_up if each in reached and not each.is_imported]


def _enter_guesses(
    attribution: Attribution, estimate: CostEstimate, functions: list[Function]
) -> None:
    """Every call of a function is taken to cost the same."""
    frequency, lanes = estimate.frequency, estimate.lanes_per_invocation()
    calls: dict[Value, float] = defaultdict(float)
    for function in functions:
        for call in function.instructions_of(ops.CALL):
            calls[call.operands[0]] += frequency[call]
    totals: dict[Value, Tally] = defaultdict(Tally)
    for function in functions:
        for instr in function.instructions():
            if not (runs := frequency[instr]):
                continue
            attribution.own[instr].add_work(estimate.work[instr], runs, runs * lanes)
            totals[function].add(attribution.own[instr])
            if instr.op is ops.CALL:
                callee = instr.operands[0]
                attribution.called[instr].add(totals[callee], runs / calls[callee])
                totals[function].add(attribution.called[instr])
            elif isinstance(instr, Loop):
                iterations = frequency[instr.continuing.instructions()[0]]
                attribution.branches[instr] = BranchCount(entries=runs, iterations=iterations)
            elif isinstance(instr, Construct) or instr.op is ops.EXIT_IF:
                attribution.branches[instr] = BranchCount()


def _enter_counts(
    attribution: Attribution, estimate: CostEstimate, counter: ExecutionCounter
) -> None:
    for instr, calls, count in counter.executed():
        for tally in (attribution.own[instr], *(attribution.called[call] for call in calls)):
            tally.add_work(estimate.work[instr], count.active, count.paying)
    attribution.branches.update(counter.branches)


def _cost_map(
    invocations: Invocations, counter: ExecutionCounter, seen: Observations, places: Array
) -> CostMap:
    def arrange(rows: Array) -> Array:
        return invocations.arrange(rows[places])

    colour, output = None, seen.outputs.get(_COLOUR)
    is_colour = output is not None and output.values.dtype.kind == "f" and output.values.ndim <= 2
    if output is not None and is_colour and len(invocations.extent) == 2:
        colour = as_picture("", arrange(output.values))
        colour[arrange(seen.discarded)] = 0
    return CostMap(arrange(counter.own_costs()), arrange(counter.paid_costs()), colour)
