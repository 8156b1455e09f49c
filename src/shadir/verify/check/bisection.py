"""Finds the pass that miscompiles a shader, as LLVM's `-opt-bisect-limit` helps to do."""

from __future__ import annotations

from shadir.errors import Error
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import Shader
from shadir.passes.manager.runner import Outcome, Pipeline
from shadir.run.inputs import Inputs
from shadir.verify.check.modules import differential_runs
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.search import MAX_STEPS
from shadir.verify.check.verdict import Verdict


class _MiscompileError(Exception):
    """Stops the pipeline."""


def blame(
    original: Shader, pipeline: Pipeline, inputs: Inputs | None, options: CheckOptions
) -> str | None:
    """Run the pipeline again on a copy, and try the counterexample after each pass.

    Returns the name of the pass, or None if the fault arises outside the passes.
    """

    def test_after(outcome: Outcome) -> None:
        if outcome.changed and differs_on(original, outcome.shader, inputs, options):
            raise _MiscompileError(outcome.name)

    try:
        pipeline.run(clone_shader(original), [test_after])
    except _MiscompileError as found:
        return str(found)
    return None


def differs_on(a: Shader, b: Shader, inputs: Inputs | None, options: CheckOptions) -> bool:
    verdict = Verdict()
    for entry, pair, _ in differential_runs(a, b, options, verdict):
        if verdict.differences or inputs is None or entry.name != inputs.entry:
            continue
        try:
            reference = pair.run_a(inputs, MAX_STEPS)
            if pair.difference(inputs, reference) or pair.lost_precision(inputs, reference):
                return True
        except Error:
            # Entry points of two stages may share a name, and the input fits only one.
            continue
    return bool(verdict.differences)
