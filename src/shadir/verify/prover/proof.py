"""Asks z3 whether the two sides of a rule can differ on one machine."""

from __future__ import annotations

from typing import Final

import z3  # type: ignore[import-untyped]

from shadir.ir import ops
from shadir.ir.floats import NO_INF, NO_NAN, NO_SIGNED_ZERO
from shadir.passes.rules.terms import Number, Rule, Term, Var
from shadir.verify.prover.meaning import DOMAINS, MEANINGS, Expr, Machine, device_choice
from shadir.verify.prover.shapes import Typing

# In z3's own steps rather than seconds, so that the outcome is the same on every computer.
EFFORT: Final = 2_000_000


class UnfinishedError(Exception):
    """z3 used up its steps."""


class _Translation:
    """Turns terms into z3 expressions, and collects what may be assumed about them."""

    def __init__(self, rule: Rule, typing: Typing, machine: Machine) -> None:
        self.machine = machine
        self.needs = rule.needs
        self.variables = {
            variable: z3.Const(variable.name, machine.sort(shape.kind))
            for variable, shape in typing.items()
        }
        self.assumptions: list[Expr] = []

    def translate(self, term: Term, in_pattern: bool = False, is_root: bool = False) -> Expr:
        if isinstance(term, Var):
            value = self.variables[term]
        elif isinstance(term, Number):
            value = self.machine.number(term.value)
        else:
            value = self._apply(term, in_pattern, is_root)
        if in_pattern and z3.is_fp(value):
            if self.needs & NO_NAN:
                self.assumptions.append(z3.Not(z3.fpIsNaN(value)))
            if self.needs & NO_INF:
                self.assumptions.append(z3.Not(z3.fpIsInf(value)))
        return value

    def _apply(self, term: Term, in_pattern: bool, is_root: bool) -> Expr:
        op, machine = term.op, self.machine
        assert op is not None
        operands = [self.translate(operand, in_pattern) for operand in term.operands]
        if op is ops.SELECT:
            return MEANINGS[op](machine, *operands)
        operands = [machine.flush(operand) for operand in operands]
        value = machine.flush(MEANINGS[op](machine, *operands))
        if op not in DOMAINS:
            return value
        defined = DOMAINS[op](*operands)
        # Anything may replace an undefined result, and a rule whose constants do not fold is not
        # applied. But an undefined operand is still some value, and excuses nothing.
        if is_root or term.is_constant:
            self.assumptions.append(defined)
            return value
        return z3.If(defined, value, device_choice(op.name, value.sort(), operands))


def counterexample(rule: Rule, typing: Typing, machine: Machine, effort: int = 0) -> str | None:
    """Values for which a rule is wrong, or None if there are none. Effort 0 has no limit."""
    translation = _Translation(rule, typing, machine)
    before = translation.translate(rule.pattern, in_pattern=True, is_root=True)
    after = translation.translate(rule.result)
    same = before == after
    if z3.is_fp(before):
        # To z3's `==` a NaN equals itself and the zeros differ; `fpEQ` is the other way round.
        same = z3.Or(same, z3.fpEQ(before, after)) if rule.needs & NO_SIGNED_ZERO else same
    solver = z3.Then("simplify", "fpa2bv", "simplify", "qfufbv").solver()
    solver.set("rlimit", effort)
    if rule.when is not None:
        solver.add(translation.translate(rule.when))
    solver.add(*translation.assumptions, z3.Not(same))
    outcome = solver.check()
    if outcome == z3.unknown:
        raise UnfinishedError
    if outcome == z3.unsat:
        return None
    model = solver.model()
    return ", ".join(
        f"{variable.name} = {model.eval(value, model_completion=True)}"
        for variable, value in translation.variables.items()
    )
