"""Monte Carlo arithmetic: perturbs each rounded result, to measure a shader's sensitivity.

Hash noise, such as `fract(sin(x) * 43758.5)`, amplifies any perturbation into an unrelated number,
which would excuse every difference that depends on it. So a `fract` that gives identical results in
A and B cannot be why they differ, and keeps its unperturbed results.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Final

import numpy as np

from shadir.ir import flags, ops
from shadir.ir.values import Value
from shadir.run.fast_math import FastMath, Flag
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.run.observations import Observations

MAX_ULPS: Final = 4

Runner = tuple[Interpreter, Options]
# The results of some instructions, each time that they ran.
History = dict[Value, list[Array]]


class Perturber:
    def __init__(self, inputs: Inputs, a: Runner, b: Runner) -> None:
        self._inputs, self._a, self._b = inputs, a, b

    def run_a(self, seed: int) -> Observations:
        return self._run(self._a, seed, self._shared_fractions)

    def run_b(self, seed: int) -> Observations:
        return self._run(self._b, seed, {})

    def _run(self, runner: Runner, seed: int, held: History) -> Observations:
        program, options = runner
        rules = FastMath(program.interface(self._inputs.spec).entry)
        rng = np.random.default_rng(seed)
        replay = {instr: iter(results) for instr, results in held.items()}

        def perturb(instr: Value, values: Array) -> Array:
            """Move a result by a few units in the last place, as another rounding might."""
            if instr in replay:
                values = next(replay[instr], values)
            if instr.flags & flags.EXACT:
                return values
            units = rng.integers(-MAX_ULPS, MAX_ULPS + 1, values.shape)
            moved = (values * (1 + units * float(np.finfo(values.dtype).eps))).astype(values.dtype)
            if rules.flags(instr) & Flag.NSZ:
                return np.where((values == 0) & (units < 0), -values, moved)
            return moved

        return program.run(self._inputs, replace(options, perturb=perturb, perturb_terms=True))

    @cached_property
    def _shared_fractions(self) -> History:
        in_a = self._fractions(self._a)
        in_b = self._fractions(self._b) if in_a else {}
        known = {row.tobytes() for results in in_b.values() for each in results for row in each}
        return {
            instr: results
            for instr, results in in_a.items()
            if all(row.tobytes() in known for each in results for row in each)
        }

    def _fractions(self, runner: Runner) -> History:
        program, options = runner
        found: History = defaultdict(list)

        def record(instr: Value, values: Array) -> Array:
            if instr.op is ops.FRACT:
                found[instr].append(values)
            return values

        interface = program.interface(self._inputs.spec)
        if any(instr.op is ops.FRACT for instr in interface.instructions()):
            program.run(self._inputs, replace(options, perturb=record))
        return found
