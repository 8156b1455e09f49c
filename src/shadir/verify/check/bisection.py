"""Finds the first pass of a pipeline after which a shader no longer does what it did."""

from __future__ import annotations

from shadir.errors import Error
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import Shader
from shadir.passes.manager.runner import Outcome, Pipeline
from shadir.run.inputs import Inputs
from shadir.verify.check.modules import contests
from shadir.verify.check.search import MAX_STEPS
from shadir.verify.check.verdict import Verdict


class _FoundError(Exception):
    """Stops the pipeline."""


def blame(
    original: Shader, pipeline: Pipeline, counterexample: Inputs | None, exact: bool
) -> str | None:
    """Run the pipeline again on a copy, and try the input that showed a difference after each pass.

    Returns the name of the pass, or None if the fault arises outside the passes.
    """

    def judge(outcome: Outcome) -> None:
        if outcome.changed and differs_on(original, outcome.shader, counterexample, exact):
            raise _FoundError(outcome.name)

    try:
        pipeline.run(clone_shader(original), [judge])
    except _FoundError as found:
        return str(found)
    return None


def differs_on(a: Shader, b: Shader, counterexample: Inputs | None, exact: bool) -> bool:
    verdict = Verdict()
    for entry, contest in contests(a, b, exact, verdict):
        if verdict.differences or counterexample is None or entry.name != counterexample.entry:
            continue
        try:
            reference = contest.run_a(counterexample, MAX_STEPS)
            if contest.difference(counterexample, reference) or contest.lost_precision(
                counterexample, reference
            ):
                return True
        except Error:
            # Entry points of two stages may share a name, and the input fits only one.
            continue
    return bool(verdict.differences)
