"""Checks an algebraic rule by machine, from the line that defines it. Needs z3."""

from __future__ import annotations

import itertools
from typing import Final

from shadir.errors import Error
from shadir.ir import floats
from shadir.ir.op import APPROXIMATES, Op
from shadir.ir.types import FLOAT_KIND, FLOAT_WIDTHS, INT_KIND, INT_WIDTHS
from shadir.passes.rules.terms import Rule
from shadir.verify.prover import proof, sampling
from shadir.verify.prover.meaning import MEANINGS, Machine
from shadir.verify.prover.shapes import Shape, Typing, typings

# How a rule was checked, from the strongest way to the weakest.
PROVED: Final = "proved at every width"
SMALL: Final = "checked for every value at a small width"
SAMPLED: Final = "evaluated on edge values"

_SMALL_WIDTH: Final = 8


class WrongRuleError(Error):
    """A rule does not hold, or cannot be checked."""

    def __init__(self, rule: Rule, reason: str) -> None:
        super().__init__(f"rule {rule.name}: {reason}")


def check_rule(rule: Rule) -> str:
    """Say how a rule was shown to hold, or raise `WrongRuleError` with values that refute it."""
    cases = typings(rule)
    if not cases:
        raise WrongRuleError(rule, "its sides do not have one type, or a variable is not matched")
    if rule.size > rule.pattern.size():
        raise WrongRuleError(rule, "its result is larger than its pattern")
    used = _ops_of(rule)
    if any(op.traits & APPROXIMATES for op in used) and not rule.needs & floats.APPROXIMATE:
        raise WrongRuleError(rule, "devices approximate one of its ops, so it needs APPROXIMATE")
    if rule.needs & sampling.INEXACT or not all(op in MEANINGS for op in used):
        for shape, typing in cases:
            _sample(rule, shape, typing)
        return SAMPLED
    finished = [_prove(rule, shape, typing) for shape, typing in cases]
    return PROVED if all(finished) else SMALL


def _ops_of(rule: Rule) -> list[Op]:
    terms = rule.pattern.subterms() + rule.result.subterms()
    terms += rule.when.subterms() if rule.when is not None else []
    return [term.op for term in terms if term.op is not None and term.operands]


def _sample(rule: Rule, shape: Shape, typing: Typing) -> None:
    if INT_KIND in _kinds(rule, shape, typing):
        raise WrongRuleError(rule, "it has integers and an op that the prover does not know")
    values = sampling.counterexample(rule, shape, typing)
    if values is not None:
        raise WrongRuleError(rule, f"wrong for {values}")


def _kinds(rule: Rule, shape: Shape, typing: Typing) -> set[int]:
    kinds = {shape.kind} | {each.kind for each in typing.values()}
    return kinds.union(*[op.operand_kinds for op in _ops_of(rule)])


def _holds_abstractly(rule: Rule, typing: Typing, machine: Machine) -> bool:
    try:
        abstract = machine._replace(abstract=True)
        return proof.counterexample(rule, typing, abstract, proof.EFFORT) is None
    except proof.UnfinishedError:
        return False


def _prove(rule: Rule, shape: Shape, typing: Typing) -> bool:
    """Go from the small width up. Returns whether z3 finished every one."""
    kinds = _kinds(rule, shape, typing)
    int_widths = INT_WIDTHS if INT_KIND in kinds else (_SMALL_WIDTH,)
    float_widths, roundings, flushes = [_SMALL_WIDTH], [False], [False]
    if FLOAT_KIND in kinds:
        float_widths += FLOAT_WIDTHS
        roundings += [] if rule.needs & floats.ROUND_TO_NEAREST else [True]
        flushes += [] if rule.needs & floats.KEEP_DENORMALS else [True]
    for int_width, float_width, toward_zero, flush in itertools.product(
        int_widths, float_widths, roundings, flushes
    ):
        machine = Machine(int_width, float_width, toward_zero, flush)
        if FLOAT_KIND in kinds and _holds_abstractly(rule, typing, machine):
            continue
        is_small = machine.int_width == machine.float_width == _SMALL_WIDTH
        try:
            values = proof.counterexample(rule, typing, machine, 0 if is_small else proof.EFFORT)
        except proof.UnfinishedError:
            return False
        if values is not None:
            raise WrongRuleError(rule, f"wrong for {values} on {machine}")
    return True
