"""The search for a counterexample, within a budget of steps and not of time.

Random inputs come first, and suffice for most shaders. Where they leave code unreached, or the
shader computes with sizes and strides, `guide` plans further runs.

Random inputs often make a loop endless, so their step limit starts low, and rises if most runs hit
it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count, cycle, islice
from typing import Final

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS
from shadir.errors import Error
from shadir.ir import ops
from shadir.run.inputs import Inputs
from shadir.run.observations import Observations
from shadir.run.preconditions import unbindable
from shadir.verify.check.changes import changes_of, significant_share
from shadir.verify.check.coverage import Coverage, DefinedResults
from shadir.verify.check.differential import DifferentialRun
from shadir.verify.check.fixed_inputs import FixedValues
from shadir.verify.check.guide.knobs import Plan
from shadir.verify.check.guide.planner import Planner, RunOutcome
from shadir.verify.check.input_generation import (
    generate_inputs,
    generate_spec_constants,
    is_workable,
)
from shadir.verify.check.input_values import Distribution, FuzzDictionary, NumberGenerator
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.verdict import Verdict

# The first is the likeliest to run without a fault.
DISTRIBUTIONS: Final = (
    Distribution(low=0.05, least=1),
    Distribution(low=-1, most=7, specialised=True),
    Distribution(from_dictionary=0.5, most=2),
    Distribution(low=-2, high=2, edges=0.2, most=15),
    Distribution(low=-0.5, most=9, dispatch_sized=True),
    Distribution(spread=4, least=8, most=200, scattered=True),
    Distribution(low=-1, from_dictionary=0.7, most=1, specialised=True),
    Distribution(low=-0.2, high=0.5, most=1, subgroup_size=8),
    Distribution(low=-1, spread=5, least=-4, most=4),
    Distribution(from_dictionary=0.2, edges=0.05, most=4, specialised=True),
    Distribution(low=0.3, high=2, least=2, most=40, subgroup_size=64),
    Distribution(low=-300, high=30, least=-300, most=30),
    Distribution(low=-1e12, high=1e12),
)
# For all that a plan leaves open. These seldom make a result undefined.
_MILD: Final = (
    Distribution(low=-1, least=1),
    Distribution(low=0.05, least=1),
    Distribution(low=-1, from_dictionary=0.2),
    Distribution(low=-2, high=2, most=7),
    # Bytes of which each bit varies, and which are moderate as exponents.
    Distribution(low=-1, least=120, most=131),
)
# While code is unreached or a constant untried, the distributions go round again.
_MAX_RUNS: Final = 44
# The steps that one random run may take, and that all may. Invocations take each step together.
_STEP_BUDGETS: Final = ((4_000, 120_000), (40_000, 240_000), (400_000, 450_000))
MAX_STEPS: Final = _STEP_BUDGETS[-1][0]
# The same for planned runs: as a rule, and for as long as too little is covered.
_PLANNED_BUDGET: Final = 60_000, 420_000
_PLANNED_BUDGET_IF_SHORT: Final = 150_000, 1_200_000
_MAX_PLANS: Final = 40
_TEXEL_READS: Final = ops.FETCH, ops.IMAGE_READ
_ROBUST_NOTE: Final = "A reads outside an image, so most runs assume robust image access"


class InputSearch:
    def __init__(
        self,
        pair: DifferentialRun,
        fixed: FixedValues,
        options: CheckOptions,
        verdict: Verdict,
        prove: Callable[[], bool],
    ) -> None:
        """`prove` is called if the runs cover too little, and says whether B is proved."""
        self._prove = cache(prove)
        self._pair, self._fixed, self._options, self._verdict = pair, fixed, options, verdict
        self._dictionary = FuzzDictionary(pair.interface)
        self._coverage = Coverage(pair.interface)
        self._conclusive = self._cut_off = 0
        self._obstacle = ""
        # Whether a read outside an image has aborted a run.
        self._needs_robust_images = False

    def run(self, title: str) -> Coverage:
        verdict = self._verdict
        self._search()
        verdict.runs += self._conclusive
        if not self._conclusive:
            verdict.doubts.append(f"{title}: {self._obstacle}")
        elif not verdict.differences:
            verdict.notes += self._coverage.gaps()
            verdict.notes += [_ROBUST_NOTE] if self._needs_robust_images else []
            if doubt := self._pair.doubt or unbindable(self._pair.interface):
                verdict.doubts.append(f"{title}: {doubt}")
        return self._coverage

    def _search(self) -> None:
        runs, interface = self._random_runs(), self._pair.interface
        if not (interface.variables or self._coverage.graph.effects or interface.spec_constants):
            # With no inputs and no effects, all runs are the same.
            next(runs)
            return
        for _ in islice(runs, len(DISTRIBUTIONS)):
            if self._cut_off > 1 and self._is_short():
                break
        # Sizes and strides matter even to code that is covered.
        is_kernel = interface.model in WORKGROUP_MODELS
        if not is_kernel and self._is_proved():
            return
        is_planned = self._coverage.missing or is_kernel or self._dictionary.has_integers
        if is_planned and self._planned_runs() and is_kernel and not self._is_short():
            return
        if not self._is_proved():
            for _ in runs:
                pass

    def _is_proved(self) -> bool:
        """Anything refines a shader that is never defined, so a proof alone would say nothing."""
        if self._conclusive and self._is_short() and not self._verdict.differences:
            self._coverage.is_proved = self._prove()
        return self._coverage.is_proved

    def _is_short(self) -> bool:
        return self._coverage.share < self._options.min_coverage

    def _random_runs(self) -> Iterator[None]:
        for limit, budget in _STEP_BUDGETS:
            finished = as_given = 0
            self._obstacle, self._cut_off = "", 0
            for turn in range(_MAX_RUNS):
                if self._verdict.differences:
                    return
                outcome = self._try(turn, _distribution(turn), None, limit)
                conclusive = outcome.tested is not None
                finished += conclusive
                as_given += conclusive and not outcome.is_specialised
                self._cut_off += not conclusive and outcome.steps > limit
                budget -= outcome.steps * (3 if conclusive else 1)
                yield
                lapped = turn + 1 >= len(DISTRIBUTIONS) and 2 * finished >= len(DISTRIBUTIONS)
                # Each constant gets a run of its own, and a second in case luck was bad.
                tried_all = _dictionary_runs(turn + 1) >= 2 * self._dictionary.count
                if budget <= 0 or (lapped and tried_all and not self._coverage.missing):
                    break
            if self._cut_off <= finished or (as_given > 1 and not self._coverage.missing):
                return

    def _planned_runs(self) -> bool:
        """Says whether any had a defined result."""
        interface, seed = self._pair.interface, self._options.seed
        planner = Planner(interface, self._coverage, self._dictionary, self._fixed, seed)
        plans: list[Plan] = []
        turns = count(_MAX_RUNS)
        needs_plans = 2 * self._conclusive < len(DISTRIBUTIONS) or self._is_short()

        def run(dist: Distribution, plan: Plan) -> RunOutcome:
            outcome = self._try(next(turns), dist, plan, min(2 * plan.steps + 10_000, MAX_STEPS))
            planner.charge(plan, outcome.steps, outcome.tested is not None)
            return outcome

        for dist in islice(cycle(_MILD), _MAX_PLANS):
            limit, budget = _PLANNED_BUDGET_IF_SHORT if self._is_short() else _PLANNED_BUDGET
            if self._verdict.differences or planner.spent >= budget:
                break
            if planner.spent >= _PLANNED_BUDGET[1] and self._is_proved():
                break
            if (plan := planner.plan(limit)) is None:
                break
            outcome = run(dist, plan)
            planner.learn(plan, outcome)
            plans += [plan] if outcome.tested and outcome.significant_share else []
        # The other kinds of number have not met the code that only plans reach.
        for dist, plan in zip(DISTRIBUTIONS[2:] if needs_plans else (), cycle(plans)):
            if self._verdict.differences or planner.spent >= _PLANNED_BUDGET[1]:
                break
            run(dist, plan)
        return bool(plans)

    def _try(self, turn: int, dist: Distribution, plan: Plan | None, limit: int) -> RunOutcome:
        ran = DefinedResults()
        try:
            inputs = self._inputs(turn, dist, plan)
            is_needed = plan is not None or self._coverage.missing
            reference = self._pair.run_a(inputs, limit, ran if is_needed else None)
            changes = changes_of(inputs, reference, self._pair.strictness.exact)
            conclusive = self._coverage.is_conclusive(reference, changes)
            if conclusive:
                self._compare(inputs, reference)
        except Error as error:
            self._obstacle = self._obstacle or str(error)
            return RunOutcome(None)
        if reference.lost.any():
            self._needs_robust_images |= any(
                each.op in _TEXEL_READS for each in ran.faults.values()
            )
        if not conclusive:
            cause = reference.faults[0] if reference.faults else "all that it writes is undefined"
            self._obstacle = self._obstacle or f"no input gave A a defined result ({cause})"
        tested = self._coverage.tested_by(reference, changes, ran.found) if conclusive else None
        self._coverage.add(ran, tested or set())
        return RunOutcome(
            tested,
            reference.steps,
            inputs.spec != self._pair.interface.constants.spec,
            tuple(ran.faults.values()),
            tuple(ran.stale_loads()),
            significant_share(changes) if conclusive else 0,
        )

    def _compare(self, inputs: Inputs, reference: Observations) -> None:
        verdict, difference = self._verdict, self._pair.difference(inputs, reference)
        if difference is not None:
            verdict.differences.append(difference)
        elif not self._conclusive:
            verdict.differences += self._pair.lost_precision(inputs, reference)
        if verdict.differences:
            verdict.counterexample = inputs
        self._conclusive += 1

    def _inputs(self, turn: int, dist: Distribution, plan: Plan | None) -> Inputs:
        pair = self._pair
        rng = np.random.default_rng([self._options.seed, turn])
        favourite = _dictionary_runs(turn)
        numbers = NumberGenerator(
            rng, dist, self._dictionary, favourite, pair.strictness.signed_zeros
        )
        spec = {
            **pair.interface.constants.spec,
            **(plan.spec() if plan else {}),
            **self._fixed.spec,
        }
        if plan is None and dist.specialised:
            other = spec | generate_spec_constants(pair.interface, numbers) | self._fixed.spec
            spec = other if other == spec or is_workable(pair.a, other) else spec
        inputs = generate_inputs(pair.a.interface(spec), numbers, spec, plan, self._fixed.groups)
        self._fixed.apply(inputs)
        # The other runs still show a read that B has moved out from under its guard.
        inputs.robust_images = self._needs_robust_images and turn % 4 != 3
        return inputs


def _distribution(turn: int) -> Distribution:
    """After the first round, every other run is mostly made of the shader's own constants."""
    dist = DISTRIBUTIONS[turn % len(DISTRIBUTIONS)]
    return replace(dist, from_dictionary=0.85) if turn >= len(DISTRIBUTIONS) and turn % 2 else dist


def _dictionary_runs(turns: int) -> int:
    return sum(_distribution(turn).from_dictionary >= 0.5 for turn in range(turns))
