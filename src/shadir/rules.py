"""Algebraic rules of your own. See docs/rules.md."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from shadir.errors import UsageError
from shadir.ir.floats import (
    APPROXIMATE,
    CONTRACT,
    KEEP_DENORMALS,
    NO_INF,
    NO_NAN,
    NO_SIGNED_ZERO,
    REASSOCIATE,
    RECIPROCAL,
    ROUND_TO_NEAREST,
    TRANSFORM,
)
from shadir.passes.manager.decorators import function_pass
from shadir.passes.manager.definition import Pass
from shadir.passes.opt.rules import operators as op
from shadir.passes.opt.rules.terms import Rule, k, m, w, x, y, z
from shadir.passes.opt.values.user_rules import RuleSet
from shadir.verify.prover import check_form

__all__ = [
    "APPROXIMATE",
    "CONTRACT",
    "KEEP_DENORMALS",
    "NO_INF",
    "NO_NAN",
    "NO_SIGNED_ZERO",
    "REASSOCIATE",
    "RECIPROCAL",
    "ROUND_TO_NEAREST",
    "TRANSFORM",
    "Rule",
    "k",
    "m",
    "op",
    "rule_pass",
    "w",
    "x",
    "y",
    "z",
]


def rule_pass(list_rules: Callable[[], Iterable[Rule]], /) -> Pass:
    """Make a pass of a function that yields rules. `shadir prove` shows whether they hold."""
    rules = list(list_rules() or [])
    if not rules or not all(isinstance(rule, Rule) for rule in rules):
        raise UsageError(f"{list_rules.__name__} must yield one Rule or more")
    for rule in rules:
        check_form(rule)
    return function_pass(RuleSet(list_rules.__name__, list_rules.__doc__, rules))
