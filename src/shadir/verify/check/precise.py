"""Finds a dropped `NoContraction` by matching instructions on the values that they compute.

Static matching cannot tell a precise sum from an imprecise one over the same inputs, but their
results on random inputs can. An undecorated instruction of B derives from a decorated one of A if
all its results came from decorated instructions of A, and from no others.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Final

import numpy as np

from shadir.ir import flags
from shadir.ir.values import Value
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.verify.check.decorations import CONTRACTIBLE

# Every result is kept, so a longer run is not worth its memory.
MAX_STEPS: Final = 4000


def lost_precision(a: Interpreter, b: Interpreter, inputs: Inputs) -> list[str]:
    in_a, in_b = _results(a, inputs), _results(b, inputs)
    only_precise = (
        _pool(in_a, precise=True) - _pool(in_a, precise=False) - _pool(in_b, precise=True)
    )
    lost = [
        f"B loses NoContraction on an {instr.op.name}"
        for instr, numbers in in_b.items()
        if instr.op in CONTRACTIBLE and numbers and numbers <= only_precise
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


def _pool(results: dict[Value, set[float]], *, precise: bool) -> set[float]:
    chosen = [each for instr, each in results.items() if bool(instr.flags & flags.EXACT) == precise]
    return set().union(*chosen)
