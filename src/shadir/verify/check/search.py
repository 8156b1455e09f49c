"""The search for a counterexample: random inputs, within a budget of steps and not of time.

Random inputs often make a loop endless, so the step limit starts low, and rises if most runs hit
it.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Final

import numpy as np

from shadir.errors import Error
from shadir.run.inputs import Inputs
from shadir.run.observations import Observations
from shadir.run.preconditions import unbindable
from shadir.verify.check.coverage import OutputCoverage
from shadir.verify.check.differential import DifferentialRun
from shadir.verify.check.fixed_inputs import FixedValues
from shadir.verify.check.input_generation import generate_inputs, generate_spec_constants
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
)
# While a block is unreached or a constant untried, the distributions go round again.
_MAX_RUNS: Final = 4 * len(DISTRIBUTIONS)
# The steps that one run may take, and that all may. Invocations take each step together.
_STEP_BUDGETS: Final = ((4_000, 120_000), (40_000, 240_000), (400_000, 450_000))
MAX_STEPS: Final = _STEP_BUDGETS[-1][0]
_MAX_WORKGROUP: Final = 2048


class InputSearch:
    def __init__(
        self, pair: DifferentialRun, fixed: FixedValues, options: CheckOptions, verdict: Verdict
    ) -> None:
        self._pair, self._seed, self._verdict = pair, options.seed, verdict
        self._fixed = fixed
        self._dictionary = FuzzDictionary(pair.interface)
        self._reached = np.zeros(0, bool)
        self._coverage = OutputCoverage(pair.interface)
        self._conclusive = 0
        self._obstacle = ""

    def run(self, title: str) -> None:
        verdict = self._verdict
        for limit, budget in _STEP_BUDGETS:
            if not self._times_out(limit, budget):
                break
        verdict.runs += self._conclusive
        verdict.live += len(self._reached)
        verdict.covered += int(self._reached.sum())
        if not self._conclusive:
            verdict.doubts.append(f"{title}: {self._obstacle}")
        elif not verdict.differences:
            verdict.notes += self._coverage.gaps()
            if doubt := self._pair.doubt or unbindable(self._pair.interface):
                verdict.doubts.append(f"{title}: {doubt}")

    def _times_out(self, limit: int, budget: int) -> bool:
        """Search, and say whether the limit cut off more runs than it let through."""
        finished = as_given = cut_off = 0
        self._obstacle = ""
        for turn in range(_MAX_RUNS):
            try:
                inputs = self._inputs(turn)
                reference = self._pair.run_a(inputs, limit)
                conclusive = self._compare(inputs, reference)
            except Error as error:
                self._obstacle = self._obstacle or str(error)
                continue
            if self._verdict.differences:
                return False
            finished += conclusive
            cut_off += not conclusive and reference.steps > limit
            as_given += conclusive and not inputs.spec
            budget -= reference.steps * (3 if conclusive else 1)
            lapped = turn + 1 >= len(DISTRIBUTIONS) and 2 * finished >= len(DISTRIBUTIONS)
            # Each constant gets a run of its own, and a second in case luck was bad.
            tried_all = _dictionary_runs(turn + 1) >= 2 * self._dictionary.count
            if budget <= 0 or (lapped and tried_all and self._reached.all()):
                break
        return cut_off > finished and not (as_given > 1 and self._reached.all())

    def _compare(self, inputs: Inputs, reference: Observations) -> bool:
        """Compare B with a run of A, and say whether that run was conclusive."""
        if not len(self._reached):
            self._reached = np.zeros_like(reference.reached)
        if not self._coverage.add(inputs, reference):
            cause = reference.faults[0] if reference.faults else "all that it writes is undefined"
            self._obstacle = self._obstacle or f"no input gave A a defined result ({cause})"
            return False
        verdict, difference = self._verdict, self._pair.difference(inputs, reference)
        if difference is not None:
            verdict.differences.append(difference)
        elif not self._conclusive:
            verdict.differences += self._pair.lost_precision(inputs, reference)
        if verdict.differences:
            verdict.counterexample = inputs
        self._conclusive += 1
        self._reached |= reference.reached
        return True

    def _inputs(self, turn: int) -> Inputs:
        pair, dist = self._pair, _distribution(turn)
        rng = np.random.default_rng([self._seed, turn])
        favourite = _dictionary_runs(turn)
        numbers = NumberGenerator(
            rng, dist, self._dictionary, favourite, pair.strictness.signed_zeros
        )
        spec = generate_spec_constants(pair.interface, numbers) if dist.specialised else {}
        if spec and not self._can_specialise(spec):
            spec = {}
        spec |= self._fixed.spec
        inputs = generate_inputs(pair.a.interface(spec), numbers, spec)
        self._fixed.apply(inputs)
        return inputs

    def _can_specialise(self, spec: dict[int, int]) -> bool:
        try:
            return 0 < math.prod(self._pair.a.interface(spec).local_size) <= _MAX_WORKGROUP
        except Error:
            return False


def _distribution(turn: int) -> Distribution:
    """After the first round, every other run is mostly made of the shader's own constants."""
    dist = DISTRIBUTIONS[turn % len(DISTRIBUTIONS)]
    return replace(dist, from_dictionary=0.85) if turn >= len(DISTRIBUTIONS) and turn % 2 else dist


def _dictionary_runs(turns: int) -> int:
    return sum(_distribution(turn).from_dictionary >= 0.5 for turn in range(turns))
