"""Finds a dropped float control by matching instructions on the values that they compute.

Static matching cannot tell a precise sum from an imprecise one over the same inputs, but their
results on random inputs can. An undecorated instruction of B derives from a decorated one of A if
all its results came from decorated instructions of A, and from no others.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final

import numpy as np

from shadir.ir.values import Value
from shadir.run.fast_math import FastMath
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.verify.check.float_controls import FloatControl, float_controls, instruction_label

# Every result is kept, so a longer run is not worth its memory.
MAX_STEPS: Final = 4000


def lost_precision(a: Interpreter, b: Interpreter, inputs: Inputs) -> list[str]:
    controls = float_controls(a.interface(inputs.spec))
    if not controls:
        return []
    in_a, in_b = _results(a, inputs), _results(b, inputs)
    of_a, of_b = (FastMath(each.interface(inputs.spec).entry) for each in (a, b))
    lost = []
    for name, control in controls.items():
        bound, free = _pools(in_a, control, of_a)
        only_bound = bound - free - _pools(in_b, control, of_b)[0]
        lost += [
            f"B loses {name} on {instruction_label(instr)}"
            for instr, numbers in in_b.items()
            if control.matters(instr) and numbers and numbers <= only_bound
        ]
    return list(dict.fromkeys(lost))


def _results(program: Interpreter, inputs: Inputs) -> dict[Value, set[float]]:
    found: dict[Value, list[Array]] = defaultdict(list)

    def record(instr: Value, values: Array) -> Array:
        found[instr].append(values.ravel())
        return values

    program.run(inputs, Options(lenient=True, max_steps=MAX_STEPS, perturb=record))
    return {instr: _distinctive(np.concatenate(arrays)) for instr, arrays in found.items()}


def _distinctive(numbers: Array) -> set[float]:
    """Round numbers turn up anywhere, as do all those that a half can hold."""
    with np.errstate(all="ignore"):
        return set(numbers[np.isfinite(numbers) & (numbers.astype(np.float16) != numbers)].tolist())


def _pools(
    results: dict[Value, set[float]], control: FloatControl, rules: FastMath
) -> tuple[set[float], set[float]]:
    """The results of the instructions that a control binds, and those of the others."""
    bound, free = set[float](), set[float]()
    for instr, numbers in results.items():
        (bound if control.holds(rules, instr) else free).update(numbers)
    return bound, free
