"""Differential testing on one input: do two entry points differ by more than rounding?"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Final

import numpy as np

from shadir.ir.intrinsics import is_atomic
from shadir.ir.op import ATOMIC
from shadir.ir.values import Value
from shadir.run.inputs import Inputs
from shadir.run.interpreter.builtins import reads_helper_status
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import BlockObserver, Options
from shadir.run.observations import Observations
from shadir.verify.check import precise
from shadir.verify.check.exact_floats import inexact_instructions, keeps_signed_zeros
from shadir.verify.check.hazards import hazards, location_label
from shadir.verify.check.merged_loads import MergedLoadSearch
from shadir.verify.check.mismatches import Mismatch, Mismatches, Strictness
from shadir.verify.check.observables import ObservableReader, Observables
from shadir.verify.check.perturbation import Perturber
from shadir.verify.check.synchronisation import missing_loads

# A tie falls the other way in about half of the perturbed runs. A long shader gets fewer of them.
_MIN_RERUNS, _MAX_RERUNS = 8, 24
_RERUN_STEPS: Final = 200_000
# B counts as not terminating after this multiple of A's steps, plus the spare steps.
_SLOWDOWN: Final = 16
_SPARE_STEPS: Final = 20_000


def _is_atomic(instr: Value) -> bool:
    return bool(instr.op.traits & ATOMIC) or is_atomic(instr.op)


class DifferentialRun:
    """Runs a reference A and a candidate B on the same inputs, and compares what they write."""

    def __init__(
        self, a: Interpreter, b: Interpreter, exact: bool, spec: dict[int, int] | None = None
    ) -> None:
        self.a, self.b = a, b
        self.interface = a.interface(spec)
        self.strictness = Strictness(exact, exact or keeps_signed_zeros(self.interface))
        self._has_atomics = any(map(_is_atomic, self.interface.instructions()))
        self._shows_helpers = reads_helper_status(self.interface)
        self._inexact_instructions = None if exact else inexact_instructions(self.interface)
        self._merged_loads = MergedLoadSearch()
        # Why the result is inconclusive, if it is.
        self.doubt = ""

    def run_a(
        self, inputs: Inputs, max_steps: int, observer: BlockObserver | None = None
    ) -> Observations:
        return self.a.run(inputs, replace(self._options(max_steps), observer=observer))

    def _options(self, max_steps: int) -> Options:
        return Options(
            lenient=True,
            max_steps=max_steps,
            assume_finite=not self.strictness.exact,
            traced=True,
            shows_helpers=self._shows_helpers,
        )

    def difference(self, inputs: Inputs, reference: Observations) -> str | None:
        """A description of how B differs from a run of A, or None."""
        for_a = self._options(reference.steps + reference.steps // 2 + 100)
        with np.errstate(all="ignore"):
            runs = _Runs(self, inputs, for_a, reference)
            found = self._mismatch(runs) or self._inexact(runs) or self._merged_load(runs)
            if found is None and runs.seen.trace is not None and runs.seen.trace.absorbed:
                # A is trusted where it hides poison behind `&&`, so that it defines more results.
                # B may do the same only if A does.
                for_a = replace(for_a, spreads_poison=True)
                found = self._mismatch(_Runs(self, inputs, for_a, self.a.run(inputs, for_a)))
                return found and f"{found}, as poison passes through all but a select or a phi"
        return found

    def _mismatch(self, runs: _Runs) -> str | None:
        read, seen = runs.read, runs.seen
        mismatches = Mismatches(read(runs.reference), read(seen), self.strictness)
        runs.is_alike = not mismatches
        for seed in range(runs.perturbations):
            if not mismatches:
                break
            rerun = runs.perturber.run_a(seed)
            # One aborted invocation leaves all memory undefined, which would excuse anything.
            if seen.lost.any() or not (rerun.lost.any() and (rerun.buffers or rerun.images)):
                mismatches.excuse(Mismatch.excuse_by_a, read(rerun))
                # Had it not been cut short, it might have given what B gives.
                if rerun.steps > runs.for_a.max_steps:
                    mismatches.excuse(Mismatch.excuse_undefined, read(rerun))
            if mismatches and seed % 2 and not runs.is_endless:
                mismatches.excuse(Mismatch.excuse_by_b, read(runs.perturber.run_b(seed)))
        mismatches.excuse_mostly_undefined()
        if mismatches and self._has_atomics and not runs.is_endless:
            self._allow_for_order(mismatches, runs)
        if mismatches and not runs.is_endless:
            self._allow_for_races(mismatches, runs)
        if not mismatches:
            return None
        found = mismatches.describe()
        faults = [fault for fault in seen.faults if fault not in runs.reference.faults]
        return f"{found} ({faults[0]})" if faults and faults[0] not in found else found

    def _allow_for_order(self, mismatches: Mismatches, runs: _Runs) -> None:
        """Atomics in two arms of a branch may run in either order, and B may have swapped them."""
        a, b = runs.read(runs.reference), runs.read(runs.seen)
        other_a, other_b = (
            runs.read(program.run(runs.inputs, replace(options, last_arm_first=True)))
            for program, options in ((self.a, runs.for_a), (self.b, runs.for_b))
        )
        compare = partial(Mismatches, strictness=self.strictness)
        depended = mismatches.set_aside(compare(a, other_a))
        depended |= mismatches.set_aside(compare(b, other_b))
        if depended and compare(other_a, b) and compare(a, other_b):
            self.doubt = "the results differ, but depend on which arm of a branch runs first"

    def _allow_for_races(self, mismatches: Mismatches, runs: _Runs) -> None:
        """A race of A's may spoil only B's run, if B has swapped two accesses of one invocation.

        That excuses no race of B's in other memory.
        """
        everywhere = replace(runs.for_a, overlooks_races=lambda _: True)
        if racy := self.a.run(runs.inputs, everywhere).hidden_races:
            likewise = replace(runs.for_b, overlooks_races=racy.__contains__)
            unspoiled = self.b.run(runs.inputs, likewise)
            mismatches.excuse(Mismatch.excuse_spoiled, runs.read(unspoiled))

    def _inexact(self, runs: _Runs) -> str | None:
        """A difference within the tolerance, in a result that A's float controls fix."""
        if self._inexact_instructions is None or (self._has_atomics and not runs.is_alike):
            return None
        exactly, seen = replace(self.strictness, exact=True), runs.results(runs.seen)
        if not Mismatches(runs.results(runs.reference), seen, exactly):
            return None
        options = replace(runs.for_a, undefined_results=self._inexact_instructions)
        mismatches = Mismatches(runs.results(self.a.run(runs.inputs, options)), seen, exactly)
        why = "and A's float controls allow no other rounding"
        return f"{mismatches.describe()}, {why}" if mismatches else None

    def _merged_load(self, runs: _Runs) -> str | None:
        def is_needed(load: tuple[int, int, int]) -> bool:
            rerun = self.a.run(runs.inputs, replace(runs.for_a, undefined_load=load))
            results = runs.results(runs.reference), runs.results(rerun)
            return bool(Mismatches(*results, self.strictness))

        found = self._merged_loads.find(missing_loads(runs.reference, runs.seen), is_needed)
        if found is None:
            return None
        # Rounding may have sent B along another path.
        for seed in range(runs.perturbations):
            rerun = runs.perturber.run_b(seed)
            if not any(missing_loads(runs.reference, rerun, found.invocation)):
                return None
        return (
            f"invocation {found.invocation} needs a coherent load of"
            f" {location_label(self.interface, found.location)} that B merges with another access,"
            " weakens or moves past a barrier"
        )

    def lost_precision(self, inputs: Inputs, reference: Observations) -> list[str]:
        if reference.steps > precise.MAX_STEPS:
            return []
        return precise.lost_precision(self.a, self.b, inputs)


class _Runs:
    """A run of A, and the run of B on the same inputs."""

    def __init__(
        self, pair: DifferentialRun, inputs: Inputs, for_a: Options, reference: Observations
    ) -> None:
        for_b = replace(for_a, assume_finite=False)
        seen = pair.b.run(inputs, for_b)
        if seen.steps > for_b.max_steps and _stops_more(seen, reference):
            for_b = replace(for_b, max_steps=_SLOWDOWN * reference.steps + _SPARE_STEPS)
            seen = pair.b.run(inputs, for_b)
        # Each further run of such a B would take as long again. If rounding is why it does not end,
        # a perturbed run of A shows that too.
        self.is_endless = seen.steps > for_b.max_steps and _stops_more(seen, reference)
        self.inputs, self.for_a, self.for_b = inputs, for_a, for_b
        self.reference, self.seen = reference, seen
        self.perturber = Perturber(inputs, (pair.a, for_a), (pair.b, for_b))
        reruns = max(_MIN_RERUNS, min(_MAX_RERUNS, _RERUN_STEPS // reference.steps))
        self.perturbations = 0 if pair.strictness.exact else reruns
        # Whether the two agree with no excuse.
        self.is_alike = False
        self._interface = pair.a.interface(inputs.spec)
        self.results = ObservableReader(self._interface, inputs, reference).read

    def read(self, seen: Observations) -> Observables:
        return self.results(seen) | hazards(self._interface, self.reference, seen)


def _stops_more(seen: Observations, reference: Observations) -> bool:
    """A helper that is stopped does not count as lost, but its trace tells."""
    assert seen.trace is not None and reference.trace is not None
    helpers = seen.trace.doubtful & ~reference.trace.doubtful
    return bool((seen.lost & ~reference.lost | helpers).any())
