"""`--prove`: a verdict that rests on a proof. Without one, testing looks for a difference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Final

from shadir.errors import UsageError
from shadir.ir.shader import EntryPoint, Shader
from shadir.passes.link.linker import pipeline_order
from shadir.verify.check.modules import check, compare_statically
from shadir.verify.check.options import DEFAULTS, CheckOptions
from shadir.verify.check.pipelines import check_pipelines
from shadir.verify.check.verdict import Verdict

if TYPE_CHECKING:
    from shadir.verify.equivalence.proof import ProofOutcome

EXACTLY: Final = "for all inputs and specialisation values"
OVER_THE_REALS: Final = (
    f"{EXACTLY}, with floats that are not precise taken as real numbers, and constants rounded"
    " when folded; this leaves out rounding, overflow, denormals and the sign of zero"
)


def prove(
    a: Shader,
    b: Shader,
    options: CheckOptions = DEFAULTS,
    add_lines: Callable[[], object] = lambda: None,
) -> Verdict:
    """Neither shader is changed. `add_lines` is called before source lines of A are reported."""
    _require_z3()
    verdict = Verdict()
    pairs = compare_statically(a, b, options, verdict)
    if verdict.differences:
        return verdict
    outcomes = [_attempt([x], [y], options) for x, y, _, _ in pairs]
    for outcome, (_, _, pair, fixed) in zip(outcomes, pairs, strict=True):
        if outcome.suspects and not verdict.differences:
            from shadir.verify.check.counterexamples import try_models  # Late, as the prover is.

            try_models(outcome.suspects, pair, fixed, options.seed, verdict)
    if not verdict.differences and (verdict.doubts or any(each.obstacle for each in outcomes)):
        doubts, verdict = verdict.doubts, check(a, b, options, add_lines)
        verdict.doubts = doubts
    names = [f"for '{x.name}', " if len(pairs) > 1 else "" for x, *_ in pairs]
    return _concluded(verdict, outcomes, names, add_lines)


def prove_pipelines(
    a: list[Shader], b: list[Shader], options: CheckOptions, add_lines: Callable[[], object]
) -> Verdict:
    _require_z3()
    verdict = check_pipelines(a, b, options, add_lines)
    if verdict.differences:
        return verdict
    verdict.doubts = []
    outcome = _attempt(pipeline_order(a), pipeline_order(b), options)
    return _concluded(verdict, [outcome], [""], add_lines)


def _require_z3() -> None:
    if find_spec("z3") is None:
        raise UsageError("--prove needs the extra shadir[prove]: No module named 'z3'")


def _attempt(
    a: Sequence[EntryPoint], b: Sequence[EntryPoint], options: CheckOptions
) -> ProofOutcome:
    from shadir.verify.equivalence.proof import prove_stages  # Late: most checks only test.

    return prove_stages(a, b, exact=options.exact, steps=options.proof_steps)


def _concluded(
    verdict: Verdict,
    outcomes: list[ProofOutcome],
    names: list[str],
    add_lines: Callable[[], object],
) -> Verdict:
    verdict.unreached, verdict.proved = [], ""
    if verdict.differences:
        return verdict
    for outcome, name in zip(outcomes, names, strict=True):
        if outcome.obstacle:
            add_lines()
            verdict.doubts.append(name + outcome.describe())
    verdict.needs_proof = True
    if not verdict.doubts:
        verdict.proved = EXACTLY if all(each.is_exact for each in outcomes) else OVER_THE_REALS
    return verdict
