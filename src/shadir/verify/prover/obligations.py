"""What a rule owes besides equal values. Both are read off the shape of its two sides."""

from __future__ import annotations

from typing import Final

from shadir.ir import floats, ops
from shadir.ir.op import ROUNDS, Op
from shadir.passes.opt.rules.terms import Rule, Term, Var

_SUMS: Final = frozenset([ops.FADD, ops.FSUB])
_PRODUCTS: Final = frozenset([ops.FMUL, ops.SCALE])


def spread_poison(rule: Rule) -> str | None:
    """An objection if the result passes on the poison of a variable that a select had stopped."""
    spread = _poison_sources(rule.result) - _poison_sources(rule.pattern)
    if not spread:
        return None
    name = min(variable.name for variable in spread)
    return f"{name} may be poison where a select does not choose it, and the result passes that on"


def _poison_sources(term: Term) -> set[Var]:
    """The variables that make a term poison whenever they are."""
    if isinstance(term, Var):
        return set() if term.is_constant else {term}
    sources = [_poison_sources(operand) for operand in term.operands]
    if term.op is ops.SELECT:
        return sources[0] | sources[1] & sources[2]
    return set().union(*sources)


def missing_freedom(rule: Rule) -> str | None:
    """An objection if operations are merged or regrouped beyond what the rule's flags allow.

    SPV_KHR_float_controls2 has `CONTRACT` for dropping a rounding, `REASSOCIATE` for associativity
    alone, and `TRANSFORM` for every other identity of the real numbers.
    """
    matched, made = _roundings(rule.pattern), _roundings(rule.result)
    needs = rule.needs
    if needs & floats.TRANSFORM or not needs & (floats.REARRANGE | floats.APPROXIMATE):
        return None
    if len(matched) < 2 and len(made) < 2:
        return None
    involved = {*matched, *made}
    if needs & floats.REASSOCIATE and (involved <= _SUMS or involved <= _PRODUCTS):
        return None
    if needs & floats.CONTRACT and made == [ops.FMA] and len(matched) == 2:
        return None
    if needs & floats.RECIPROCAL and matched == [ops.FDIV]:
        return None
    return "it does more to rounded operations than its freedoms allow, so it needs TRANSFORM"


def _roundings(term: Term) -> list[Op]:
    return [op for op in term.operations() if op.traits & ROUNDS and op is not ops.FNEG]
