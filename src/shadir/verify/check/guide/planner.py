"""A genetic search for the inputs that meet the most goals that no run has met, for their cost."""

from __future__ import annotations

from collections import Counter
from typing import Final, NamedTuple

import numpy as np

from shadir.analysis.interface import Interface
from shadir.errors import Error
from shadir.ir.control import Loop
from shadir.ir.derefs import variable_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.verify.check.cells import is_pointer
from shadir.verify.check.coverage import Coverage
from shadir.verify.check.fixed_inputs import FixedValues
from shadir.verify.check.guide.contents import packed_bindings
from shadir.verify.check.guide.forecast import Aim, Forecast, Goal
from shadir.verify.check.guide.knobs import Binding, Knob, KnobKind, Plan
from shadir.verify.check.guide.model import SurrogateModel, TooLargeError
from shadir.verify.check.guide.population import SIZE, Genome, Hints, Population
from shadir.verify.check.guide.specialisations import Specialisations
from shadir.verify.check.input_values import FuzzDictionary

_FIRST_GENERATIONS, _MAX_GENERATIONS = 6, 4
_PARENTS: Final = 16
# What a failed try leaves of a goal's worth, and the least that a run must promise.
_RETRY_FACTOR: Final = 0.3
_DULL_FACTOR: Final = 0.8
_LEAST_GAIN: Final = 0.25
# A goal keeps some worth once met, as the sample that met it may have had no effect.
_LEAST_LEFT: Final = 0.1
# What an iteration hands to the next is tested only if the loop repeats.
_REPEAT_WORTH: Final = 8
# The share of its goals that a run must meet to count as a success.
_SUCCESS: Final = 0.8


# Costs are in steps of the interpreter: of any run, of preparing one instruction for new
# constants, and of one step of the model.
_RUN_COST: Final = 2_000
_PREPARATION_COST: Final = 5
_MODEL_COST: Final = 2
_BYTES_PER_STEP: Final = 200
# For a buffer that the model's forecast has left too short.
_AMPLE_BYTES: Final = 1 << 18
# The first plan for a large shader gets fewer generations.
_FIRST_BUDGET: Final = 100_000
_MAX_ALLOWANCE: Final = 400_000


class RunOutcome(NamedTuple):
    """What a real run has shown."""

    # What it tested; None if it had no defined result.
    tested: set[Value] | None
    steps: int = 0
    is_specialised: bool = False
    faults: tuple[Value, ...] = ()
    stale_loads: tuple[Instr, ...] = ()
    # Of all that it changed, how much is defined and not zero.
    significant_share: float = 0


class _Generation(NamedTuple):
    population: Population
    forecast: Forecast


class Planner:
    def __init__(
        self,
        interface: Interface,
        coverage: Coverage,
        dictionary: FuzzDictionary,
        fixed: FixedValues,
        seed: int,
    ) -> None:
        self._model = SurrogateModel(interface, coverage.graph)
        self._coverage, self._dictionary, self._fixed = coverage, dictionary, fixed
        self._rng = np.random.default_rng([seed, 0, 0, 1])
        self._specialisations = Specialisations(interface, coverage.graph)
        self._preparation = _PREPARATION_COST * len(coverage.graph.reachable)
        self._latest: _Generation | None = None
        self._successes: list[Genome] = []
        self._tried: list[int] = []
        self._worth: dict[Goal, float] = {}
        self._promised: list[Goal] = []
        self._bindings = {each.variable: each.key for each in interface.resources if each.tail}
        self._packed = packed_bindings(interface, coverage.graph)
        self._overrun: set[Binding] = set()
        # The steps that went on planning, and on running the plans.
        self._planning = self._running = self._head_start = self._allowance = 0
        self._has_worked = False

    @property
    def spent(self) -> int:
        """The steps that count against the budget. Finding the first plan that works is free, up
        to a limit, or a kernel that is hard to start would get the fewest tests."""
        return self._planning + self._running - self._allowance

    def plan(self, max_steps: int) -> Plan | None:
        """The next run, or None if none is expected to show anything new."""
        try:
            if self._latest is None:
                self._latest = self._breed([], {})
                if all(knob.kind is KnobKind.GROUPS for knob in self._latest.population.columns):
                    return None
                for _ in range(_FIRST_GENERATIONS - 1):
                    if self._planning < _FIRST_BUDGET:
                        self._evolve(max_steps)
                self._head_start = self._planning
            for _ in range(_MAX_GENERATIONS):
                # Planning may take half as long as running, so a generation may give many plans.
                is_due = 2 * (self._planning - self._head_start) < self._running
                if not is_due and (plan := self._choose(max_steps)):
                    return plan
                self._evolve(max_steps)
        except (TooLargeError, Error, RecursionError):
            return None
        return self._choose(max_steps)

    def charge(self, plan: Plan, steps: int, was_compared: bool) -> None:
        """Count the cost of running a plan."""
        steps += _RUN_COST + sum(plan.sizes.values()) // _BYTES_PER_STEP
        steps += self._preparation * self._specialisations.prepare(plan.values)
        self._running += steps * (2 if was_compared else 1)

    def learn(self, plan: Plan, outcome: RunOutcome) -> None:
        """Take in what the last plan really did."""
        tested, share = outcome.tested or set(), outcome.significant_share
        self._has_worked |= bool(share)
        if not self._has_worked:
            self._allowance = min(self._planning + self._running - self._head_start, _MAX_ALLOWANCE)
        live = {each.block for each in self._coverage.graph.live}
        blocks = {each.block for each in self._coverage.graph.live if each in tested}
        met = 0
        for goal in self._promised:
            subject, case = goal
            if isinstance(subject, Block):
                is_met = subject in blocks or subject not in live
            else:
                is_met = subject in tested
                is_met |= case is Aim.REPEATS and bool(blocks)
            is_done = is_met and case is not Aim.RUNS
            # The invocations that met it may be those whose results are undefined, or zero.
            left = max(1 - share, _LEAST_LEFT) if is_done else _RETRY_FACTOR
            left = left if share else _DULL_FACTOR
            self._worth[goal] = self._worth.get(goal, 1) * left
            met += is_met
        if share and met >= _SUCCESS * len(self._promised):
            self._successes.append(plan.values)
            self._specialisations.succeeded(plan.values)
        else:
            self._specialisations.failed(
                plan.values, outcome.faults, () if share else outcome.stale_loads
            )
        pointers = [each for fault in outcome.faults for each in fault.operands if is_pointer(each)]
        accessed = set(map(variable_of, pointers))
        self._overrun |= {key for variable, key in self._bindings.items() if variable in accessed}

    def _breed(self, parents: list[Genome], rivals: dict[Knob, Array]) -> _Generation:
        known = self._specialisations
        hints = Hints(known.defaults, known.placeholder, known.suspects, self._packed, rivals)
        population = Population(self._rng, parents, self._dictionary, self._fixed_value, hints)
        forecast = self._model.forecast(population, self._rng)
        self._planning += _MODEL_COST * forecast.work
        self._tried = []
        return _Generation(population, forecast)

    def _evolve(self, max_steps: int) -> None:
        assert self._latest is not None
        population, forecast = self._latest
        order = np.argsort(-self._fitness(self._latest, max_steps)[0], kind="stable")[:_PARENTS]
        rivals = {knob: np.array(rows, float)[:, order] for knob, rows in forecast.rivals.items()}
        self._latest = self._breed([*map(population.genome, order), *self._successes[-4:]], rivals)

    def _choose(self, max_steps: int) -> Plan | None:
        assert self._latest is not None
        population, forecast = self._latest
        fitness, gain = self._fitness(self._latest, max_steps)
        best = int(np.argmax(fitness))
        if gain[best] < _LEAST_GAIN or forecast.hopeless[best] or forecast.steps[best] > max_steps:
            return None
        self._tried.append(best)
        self._promised = [goal for goal, met in forecast.goals.items() if met[best]]
        sizes = {binding: int(needed[best]) for binding, needed in forecast.sizes.items()}
        sizes |= {key: max(sizes[key], _AMPLE_BYTES) for key in sizes if key in self._overrun}
        return Plan(population.genome(best), sizes, int(forecast.steps[best]))

    def _fitness(self, generation: _Generation, max_steps: int) -> tuple[Array, Array]:
        """The logarithm of each candidate's fitness, and the worth of the goals that it meets."""
        population, forecast = generation
        unreached = Counter(instr.block for instr in self._coverage.missing)
        worths = [
            self._worth.get(goal, 1.0) * _weight(goal[0], unreached) for goal in forecast.goals
        ]
        met = np.array([*forecast.goals.values()]).reshape(len(worths), SIZE)
        gain = (np.array(worths)[:, None] * met).sum(0)
        gain[self._tried] = 0
        # A run that skips much of the shader has dull results, such as zeros, that hide mistakes.
        depth = (met.sum(0) + 1) / (len(met) + 1)
        trust, is_new = self._specialisations.judge(population)
        cost = forecast.steps * (1 + forecast.invocations / 1000) + _RUN_COST
        cost += sum(forecast.sizes.values()) / _BYTES_PER_STEP + is_new * self._preparation
        fitness = np.log((gain + 0.05) * trust * depth**2) - 0.4 * np.log(cost) - forecast.risk()
        # Prefer runs in general position: unremarkable and new sizes, with work on both sides of
        # each bound.
        fitness -= population.oddity() + population.staleness(self._successes)
        fitness -= forecast.idleness() + 2 * forecast.one_sidedness()
        fitness -= 3 * np.log(np.maximum(1.25 * forecast.steps / max_steps, 1))
        return fitness, gain

    def _fixed_value(self, knob: Knob) -> float | None:
        fixed, size = self._fixed, knob.dtype.itemsize
        data = None
        if knob.kind is KnobKind.SPEC and knob.key[0] in fixed.spec:
            data = fixed.spec[knob.key[0]].to_bytes(8, "little")[:size]
        elif knob.kind is KnobKind.SCALAR:
            data = fixed.read((knob.key[0], knob.key[1], 0), knob.key[2], size)
        elif knob.kind is KnobKind.GROUPS and fixed.groups:
            return fixed.groups[knob.key[0]]
        return None if data is None else float(np.frombuffer(data, knob.dtype)[0])


def _weight(subject: Value | Block, unreached: Counter[Block]) -> int:
    if isinstance(subject, Block):
        return unreached[subject]
    return _REPEAT_WORTH if isinstance(subject, Loop) else 1
