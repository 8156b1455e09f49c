"""Checks that a shader B does what a shader A does, by reading both and by running both."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Final

import numpy as np

from shadir.errors import Error
from shadir.grammar import name_of, spv
from shadir.ir.shader import EntryPoint, Shader
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.observations import Observations, Observed
from shadir.verify.contest import Contest
from shadir.verify.interfaces import compare_interfaces, compare_requirements
from shadir.verify.marks import lost_marks
from shadir.verify.numbers import Landmarks, Numbers, Style
from shadir.verify.seeding import seed_inputs, seed_spec
from shadir.verify.verdict import Verdict

# The first is the likeliest to run without a fault.
STYLES: Final = (
    Style(low=0.05, least=1),
    Style(low=-1, most=7, specialised=True),
    Style(sought=0.5, most=2),
    Style(low=-2, high=2, edges=0.2, most=15),
    Style(spread=4, least=8, most=200),
    Style(low=-1, sought=0.7, most=1, specialised=True),
    Style(low=-0.2, high=0.5, most=1),
    Style(low=-1, spread=5, least=-4, most=4),
    Style(sought=0.2, edges=0.05, most=4, specialised=True),
    Style(low=0.3, high=2, least=2, most=40),
)
# While blocks are left that no run has reached, the styles go round again.
_MAX_RUNS: Final = 4 * len(STYLES)
# In instructions, each of which all invocations take together.
MAX_STEPS: Final = 400_000
_STEP_BUDGET: Final = 40_000
_MAX_WORKGROUP: Final = 2048


def check(a: Shader, b: Shader, *, exact: bool = False, seed: int = 0) -> Verdict:
    """Look for a difference. Finding none is evidence, not proof. Neither shader is changed."""
    verdict = Verdict()
    compare_requirements(a, b, verdict)
    for entry, contest in contests(a, b, exact, verdict):
        if not verdict.differences:
            _Search(contest, entry, seed, verdict).run()
    verdict.notes = list(dict.fromkeys(verdict.notes))
    return verdict


def contests(
    a: Shader, b: Shader, exact: bool, verdict: Verdict
) -> Iterator[tuple[EntryPoint, Contest]]:
    """Pair the entry points, and record what differs without running."""
    in_a, in_b = ({_title(entry): entry for entry in each.entry_points} for each in (a, b))
    verdict.differences += [f"B drops {title}" for title in in_a if title not in in_b]
    verdict.differences += [f"only B has {title}" for title in in_b if title not in in_a]
    if not in_a:
        verdict.doubts.append("there is no entry point to run")
    for title, entry in in_a.items():
        if title not in in_b:
            continue
        try:
            contest = Contest(Interpreter(a, entry), Interpreter(b, in_b[title]), exact)
            interfaces = contest.interface, contest.b.interface({})
            compare_interfaces(*interfaces, verdict)
            verdict.differences += lost_marks(*interfaces)
        except Error as error:
            verdict.doubts.append(f"{title}: {error}")
        else:
            yield entry, contest


def _title(entry: EntryPoint) -> str:
    return f"the {name_of(spv.ExecutionModel, entry.model)} entry point '{entry.name}'"


class _Search:
    """Runs one entry point on input after input, within a budget that counts steps, not time."""

    def __init__(self, contest: Contest, entry: EntryPoint, seed: int, verdict: Verdict) -> None:
        self._contest, self._entry, self._seed, self._verdict = contest, entry, seed, verdict
        self._landmarks = Landmarks(contest.interface.functions)
        self._reached = np.zeros(0, bool)
        self._spent = 0
        self._telling_runs = 0
        self._longest = 0
        self._obstacle = ""

    def run(self) -> None:
        verdict = self._verdict
        for turn in range(_MAX_RUNS):
            try:
                self._try(turn)
            except Error as error:
                self._obstacle = self._obstacle or str(error)
            if verdict.differences or self._is_enough(turn + 1):
                break
        verdict.runs += self._telling_runs
        verdict.blocks += len(self._reached)
        verdict.blocks_reached += int(self._reached.sum())
        if not self._telling_runs and not verdict.differences:
            verdict.doubts.append(f"{_title(self._entry)}: {self._obstacle}")

    def _is_enough(self, runs: int) -> bool:
        if not self._telling_runs:
            return self._spent > 2 * MAX_STEPS
        if runs < len(STYLES):
            return self._spent > _STEP_BUDGET * (1 if self._telling_runs > 2 else 4)
        thorough = self._reached.all() and self._telling_runs >= len(STYLES) // 2
        return bool(thorough) or self._spent > _STEP_BUDGET // 4

    def _try(self, turn: int) -> None:
        inputs = self._inputs(turn)
        # An input on which A runs far longer than on the others has most likely made it endless.
        limit = min(MAX_STEPS, 8 * self._longest + 4000) if self._telling_runs else MAX_STEPS
        reference = self._contest.run_a(inputs, limit)
        self._spent += reference.steps
        if not len(self._reached):
            self._reached = np.zeros_like(reference.reached)
        if not _tells(reference, inputs):
            cause = reference.faults[0] if reference.faults else "all that it writes is undefined"
            self._obstacle = self._obstacle or f"no input gave A a defined result ({cause})"
            return
        difference = self._contest.difference(inputs, reference)
        self._telling_runs += 1
        self._longest = max(self._longest, reference.steps)
        self._reached |= reference.reached
        if difference is not None:
            self._verdict.differences.append(difference)
        elif self._telling_runs == 1:
            self._verdict.differences += self._contest.lost_precision(inputs, reference)
        if self._verdict.differences:
            self._verdict.witness = inputs

    def _inputs(self, turn: int) -> Inputs:
        contest, style = self._contest, STYLES[turn % len(STYLES)]
        rng = np.random.default_rng([self._seed, turn])
        # Three styles in each lap look for constants.
        sought_turn = sum(STYLES[each % len(STYLES)].sought > 0 for each in range(turn))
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


def _tells(seen: Observations, inputs: Inputs) -> bool:
    """Whether a run of A gives B anything to live up to."""
    if seen.lost.all():
        return False
    if seen.emissions or seen.effects or seen.discarded.any():
        return True
    if any(not output.undefined.all() for output in seen.outputs.values()):
        return True
    memory: list[tuple[Observed, Array]]
    memory = [(each, inputs.buffers[slot]) for slot, each in seen.buffers.items()]
    memory += [(each, inputs.images[slot].levels[0]) for slot, each in seen.images.items()]
    if any(((after.values != before) & ~after.undefined).any() for after, before in memory):
        return True
    # Doing nothing is a result too, unless a fault hides what was done.
    return not seen.faults and not any(after.undefined.any() for after, _ in memory)
