"""Checks an algebraic rule by machine, from the line that defines it."""

from __future__ import annotations

from typing import Final

from shadir.errors import Error
from shadir.extras import needing
from shadir.ir import floats
from shadir.ir.op import APPROXIMATES, Op
from shadir.ir.types import INT_KIND, INT_WIDTHS
from shadir.passes.opt.rules.terms import Rule
from shadir.verify.prover import obligations, sampling
from shadir.verify.prover.shapes import Typing, ValueShape, typings

# How a rule was checked, from the strongest way to the weakest.
PROVED: Final = "proved"
SMALL: Final = "proved at a small width, and evaluated on edge values at the others"
SAMPLED: Final = "evaluated on edge values"


class WrongRuleError(Error):
    """A rule does not hold, or cannot be checked."""

    def __init__(self, rule: Rule, reason: str) -> None:
        super().__init__(f"rule {rule.name}: {reason}")
        self.reason = reason


class UndecidedRuleError(WrongRuleError):
    """Nothing refutes a rule, and nothing shows that it holds."""


def check_form(rule: Rule) -> None:
    """Raise `WrongRuleError` unless the matcher can apply a rule. This needs no z3."""
    if not rule.pattern.operands:
        raise WrongRuleError(rule, "its pattern must be an op")
    if rule.when is not None and not rule.when.is_constant:
        raise WrongRuleError(rule, "its condition must be ops on k, m and numbers")
    if rule.width not in (0, *INT_WIDTHS):
        raise WrongRuleError(rule, "its width must be 8, 16, 32 or 64")
    if not typings(rule):
        raise WrongRuleError(
            rule,
            "its sides do not have one type, or a variable is not matched"
            " (mind that 2 is an integer, and 2.0 a float)",
        )
    if rule.size > rule.pattern.size():
        raise WrongRuleError(rule, "its result is larger than its pattern")
    approximates = any(op.traits & APPROXIMATES for op in _ops_of(rule))
    if approximates and not rule.needs & floats.APPROXIMATE:
        raise WrongRuleError(rule, "devices approximate one of its ops, so it needs APPROXIMATE")


def check_rule(rule: Rule) -> str:
    """Say how a rule was shown to hold, or raise `WrongRuleError` with values that refute it."""
    check_form(rule)
    strength = _check_values(rule)
    objection = obligations.spread_poison(rule) or obligations.missing_freedom(rule)
    if objection is not None:
        raise WrongRuleError(rule, objection)
    return strength


def _check_values(rule: Rule) -> str:
    with needing("prove", "the prover"):
        from shadir.verify.prover import meaning, widths
    if rule.needs & sampling.INEXACT or not all(op in meaning.MEANINGS for op in _ops_of(rule)):
        for shape, typing in typings(rule):
            _sample(rule, shape, typing)
        return SAMPLED
    strength = PROVED
    for shape, typing in typings(rule):
        refutation, finished = widths.attempt(rule, typing, _kinds(rule, shape, typing))
        if refutation is not None:
            raise WrongRuleError(rule, refutation)
        if not finished and rule.width:
            raise UndecidedRuleError(rule, "z3 did not finish, and edge values show no fault")
        strength = strength if finished else SMALL
    return strength


def _ops_of(rule: Rule) -> list[Op]:
    return [term.op for term in rule.subterms() if term.op is not None and term.operands]


def _sample(rule: Rule, shape: ValueShape, typing: Typing) -> None:
    if INT_KIND in _kinds(rule, shape, typing):
        raise UndecidedRuleError(rule, "it mixes integers with floats that may round otherwise")
    values, tried = sampling.counterexample(rule, shape, typing)
    if values is not None:
        raise WrongRuleError(rule, f"wrong for {values}")
    if not tried:
        raise UndecidedRuleError(rule, "it applies to none of the values that were tried")


def _kinds(rule: Rule, shape: ValueShape, typing: Typing) -> set[int]:
    kinds = {shape.kind} | {each.kind for each in typing.values()}
    return kinds.union(*[op.operand_kinds for op in _ops_of(rule)])
