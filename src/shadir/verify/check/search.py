"""Runs a pair of entry points on input after input, within a budget of steps and not of time.

Random inputs often make a loop endless, so runs are kept short at first. Only if that starves the
search are they allowed to be longer.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Final

import numpy as np

from shadir.errors import Error
from shadir.run.inputs import Inputs
from shadir.run.interface import unbindable
from shadir.run.observations import Observations
from shadir.verify.check.coverage import Evidence
from shadir.verify.check.differential import Contest
from shadir.verify.check.input_generation import seed_inputs, seed_spec
from shadir.verify.check.input_values import Landmarks, Numbers, Style
from shadir.verify.check.verdict import Verdict

# The first is the likeliest to run without a fault.
STYLES: Final = (
    Style(low=0.05, least=1),
    Style(low=-1, most=7, specialised=True),
    Style(sought=0.5, most=2),
    Style(low=-2, high=2, edges=0.2, most=15),
    Style(low=-0.5, most=9, fitted=True),
    Style(spread=4, least=8, most=200, scattered=True),
    Style(low=-1, sought=0.7, most=1, specialised=True),
    Style(low=-0.2, high=0.5, most=1, subgroup_size=8),
    Style(low=-1, spread=5, least=-4, most=4),
    Style(sought=0.2, edges=0.05, most=4, specialised=True),
    Style(low=0.3, high=2, least=2, most=40, subgroup_size=64),
)
# While a block is unreached or a constant untried, the styles go round again.
_MAX_RUNS: Final = 4 * len(STYLES)
# The steps that one run may take, and that all may. Invocations take each step together.
_ALLOWANCES: Final = ((4_000, 120_000), (40_000, 240_000), (400_000, 450_000))
MAX_STEPS: Final = _ALLOWANCES[-1][0]
_MAX_WORKGROUP: Final = 2048


class Search:
    def __init__(self, contest: Contest, seed: int, verdict: Verdict) -> None:
        self._contest, self._seed, self._verdict = contest, seed, verdict
        self._landmarks = Landmarks(contest.interface.functions)
        self._reached = np.zeros(0, bool)
        self._evidence = Evidence(contest.interface)
        self._telling = 0
        self._obstacle = ""

    def run(self, title: str) -> None:
        verdict = self._verdict
        for limit, budget in _ALLOWANCES:
            if not self._starves(limit, budget):
                break
        verdict.runs += self._telling
        verdict.blocks += len(self._reached)
        verdict.blocks_reached += int(self._reached.sum())
        if not self._telling:
            verdict.doubts.append(f"{title}: {self._obstacle}")
        elif not verdict.differences:
            verdict.notes += self._evidence.gaps()
            if doubt := self._contest.doubt or unbindable(self._contest.interface):
                verdict.doubts.append(f"{title}: {doubt}")

    def _starves(self, limit: int, budget: int) -> bool:
        """Search, and say whether the limit cut off more runs than it let through."""
        finished = as_given = cut_off = 0
        self._obstacle = ""
        for turn in range(_MAX_RUNS):
            try:
                inputs = self._inputs(turn)
                reference = self._contest.run_a(inputs, limit)
                telling = self._judge(inputs, reference)
            except Error as error:
                self._obstacle = self._obstacle or str(error)
                continue
            if self._verdict.differences:
                return False
            finished += telling
            cut_off += not telling and reference.steps > limit
            as_given += telling and not inputs.spec
            budget -= reference.steps * (3 if telling else 1)
            lapped = turn + 1 >= len(STYLES) and 2 * finished >= len(STYLES)
            # Each constant gets a run of its own, and a second in case luck was bad.
            sought = _seeking_runs(turn + 1) >= 2 * self._landmarks.count
            if budget <= 0 or (lapped and sought and self._reached.all()):
                break
        return cut_off > finished and not (as_given > 1 and self._reached.all())

    def _judge(self, inputs: Inputs, reference: Observations) -> bool:
        """Hold B to a run of A, and say whether that run tells anything."""
        if not len(self._reached):
            self._reached = np.zeros_like(reference.reached)
        if not self._evidence.add(inputs, reference):
            cause = reference.faults[0] if reference.faults else "all that it writes is undefined"
            self._obstacle = self._obstacle or f"no input gave A a defined result ({cause})"
            return False
        verdict, difference = self._verdict, self._contest.difference(inputs, reference)
        if difference is not None:
            verdict.differences.append(difference)
        elif not self._telling:
            verdict.differences += self._contest.lost_precision(inputs, reference)
        if verdict.differences:
            verdict.counterexample = inputs
        self._telling += 1
        self._reached |= reference.reached
        return True

    def _inputs(self, turn: int) -> Inputs:
        contest, style = self._contest, _style(turn)
        rng = np.random.default_rng([self._seed, turn])
        sought_turn = _seeking_runs(turn)
        numbers = Numbers(rng, style, self._landmarks, sought_turn, contest.strictness.signed_zeros)
        spec = seed_spec(contest.interface, numbers) if style.specialised else {}
        if spec and not self._can_specialise(spec):
            spec = {}
        return seed_inputs(contest.a.interface(spec), numbers, spec)

    def _can_specialise(self, spec: dict[int, int]) -> bool:
        try:
            return 0 < math.prod(self._contest.a.interface(spec).local_size) <= _MAX_WORKGROUP
        except Error:
            return False


def _style(turn: int) -> Style:
    """After the first lap, every other run is mostly made of the shader's own constants."""
    style = STYLES[turn % len(STYLES)]
    return replace(style, sought=0.85) if turn >= len(STYLES) and turn % 2 else style


def _seeking_runs(turns: int) -> int:
    return sum(_style(turn).sought >= 0.5 for turn in range(turns))
