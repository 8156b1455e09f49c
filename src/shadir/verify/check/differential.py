"""Differential testing on one input: do two entry points differ by more than rounding?"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir.flags import EXACT
from shadir.ir.intrinsics import is_atomic
from shadir.ir.op import ATOMIC
from shadir.ir.values import Value
from shadir.run.inputs import Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import BlockObserver, Options
from shadir.run.observations import Observations
from shadir.verify.check import precise
from shadir.verify.check.mismatches import Mismatch, Mismatches, Strictness
from shadir.verify.check.observables import ObservableReader, Observables
from shadir.verify.check.perturbation import Perturber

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
        preserved = spv.ExecutionMode.SignedZeroInfNanPreserve in self.interface.modes
        self.strictness = Strictness(exact, exact or preserved)
        # Why the result is inconclusive, if it is.
        self.doubt = ""

    def run_a(
        self, inputs: Inputs, max_steps: int, observer: BlockObserver | None = None
    ) -> Observations:
        return self.a.run(inputs, replace(self._options(max_steps), observer=observer))

    def _options(self, max_steps: int) -> Options:
        return Options(lenient=True, max_steps=max_steps, assume_finite=not self.strictness.exact)

    def difference(self, inputs: Inputs, reference: Observations) -> str | None:
        """A description of how B differs from a run of A, or None."""
        for_a = self._options(reference.steps + reference.steps // 2 + 100)
        for_b = replace(for_a, assume_finite=False)
        seen = self.b.run(inputs, for_b)
        if seen.steps > for_b.max_steps and (seen.lost & ~reference.lost).any():
            for_b = replace(for_b, max_steps=_SLOWDOWN * reference.steps + _SPARE_STEPS)
            seen = self.b.run(inputs, for_b)
        read = ObservableReader(self.a.interface(inputs.spec), inputs, reference).read
        with np.errstate(all="ignore"):
            mismatches = Mismatches(read(reference), read(seen), self.strictness)
            reruns = max(_MIN_RERUNS, min(_MAX_RERUNS, _RERUN_STEPS // reference.steps))
            perturber = Perturber(inputs, (self.a, for_a), (self.b, for_b))
            for seed in range(0 if self.strictness.exact else reruns):
                if not mismatches:
                    break
                rerun = perturber.run_a(seed)
                # One aborted invocation leaves all memory undefined, which would excuse anything.
                if seen.lost.any() or not (rerun.lost.any() and (rerun.buffers or rerun.images)):
                    mismatches.excuse(Mismatch.excuse_by_a, read(rerun))
                    # Had it not been cut short, it might have given what B gives.
                    if rerun.steps > for_a.max_steps:
                        mismatches.excuse(Mismatch.excuse_undefined, read(rerun))
                if mismatches and seed % 2:
                    mismatches.excuse(Mismatch.excuse_by_b, read(perturber.run_b(seed)))
            mismatches.excuse_mostly_undefined()
            if mismatches and any(map(_is_atomic, self.interface.instructions())):
                runs = (self.a, for_a, reference), (self.b, for_b, seen)
                self._allow_for_order(mismatches, inputs, read, *runs)
        if not mismatches:
            return None
        faults = [fault for fault in seen.faults if fault not in reference.faults]
        return mismatches.describe() + (f" ({faults[0]})" if faults else "")

    def _allow_for_order(
        self,
        mismatches: Mismatches,
        inputs: Inputs,
        read: Callable[[Observations], Observables],
        *runs: tuple[Interpreter, Options, Observations],
    ) -> None:
        """Atomics in two arms of a branch may run in either order, and B may have swapped them."""
        a, b = (read(seen) for _, _, seen in runs)
        other_a, other_b = (
            read(program.run(inputs, replace(options, last_arm_first=True)))
            for program, options, _ in runs
        )
        compare = partial(Mismatches, strictness=self.strictness)
        depended = mismatches.set_aside(compare(a, other_a))
        depended |= mismatches.set_aside(compare(b, other_b))
        if depended and compare(other_a, b) and compare(a, other_b):
            self.doubt = "the results differ, but depend on which arm of a branch runs first"

    def lost_precision(self, inputs: Inputs, reference: Observations) -> list[str]:
        has_precise = any(instr.flags & EXACT for instr in self.interface.instructions())
        if reference.steps > precise.MAX_STEPS or not has_precise:
            return []
        return precise.lost_precision(self.a, self.b, inputs)
