"""Asks z3 whether the two sides of a rule can differ on one device."""

from __future__ import annotations

import math
import random
from typing import Final

import z3  # type: ignore[import-untyped]

from shadir.ir import ops
from shadir.ir.floats import NO_INF, NO_NAN, NO_SIGNED_ZERO
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND
from shadir.passes.opt.rules.terms import NumberTerm, Rule, Term, Var
from shadir.verify.prover.meaning import MEANINGS, DeviceModel, Expr, device_choice, is_defined
from shadir.verify.prover.shapes import Typing

# In z3's own steps rather than seconds, so that the outcome is the same on every computer.
EFFORT: Final = 2_000_000
_DRAWS: Final = 50


class UnfinishedError(Exception):
    """z3 used up its steps."""


class _Translation:
    """Turns terms into z3 expressions, and collects what may be assumed about them."""

    def __init__(self, rule: Rule, typing: Typing, device: DeviceModel) -> None:
        self.device = device
        self.needs = rule.needs
        self.variables = {
            variable: z3.Const(variable.name, device.sort(shape.kind))
            for variable, shape in typing.items()
        }
        self.assumptions: list[Expr] = []

    def translate(self, term: Term, in_pattern: bool = False, is_root: bool = False) -> Expr:
        if isinstance(term, Var):
            value = self.variables[term]
        elif isinstance(term, NumberTerm):
            value = self.device.number(term.value)
        else:
            value = self._apply(term, in_pattern, is_root)
        if in_pattern and z3.is_fp(value):
            if self.needs & NO_NAN:
                self.assumptions.append(z3.Not(z3.fpIsNaN(value)))
            if self.needs & NO_INF:
                self.assumptions.append(z3.Not(z3.fpIsInf(value)))
        return value

    def _apply(self, term: Term, in_pattern: bool, is_root: bool) -> Expr:
        op, device = term.op, self.device
        assert op is not None
        operands = [self.translate(operand, in_pattern) for operand in term.operands]
        if op is ops.SELECT:
            return MEANINGS[op](device, *operands)
        if device.flushes_operands:
            operands = [device.flush(operand) for operand in operands]
        value = MEANINGS[op](device, *operands)
        if device.flushes_results:
            value = device.flush(value)
        if op.undefined is None:
            return value
        defined = is_defined(device, op, operands)
        # Anything may replace an undefined result, and a rule whose constants do not fold is not
        # applied. But an undefined operand is still some value, and excuses nothing.
        if is_root or term.is_constant:
            self.assumptions.append(defined)
            return value
        return z3.If(defined, value, device_choice(op.name, value.sort(), operands))

    def fault(self, rule: Rule) -> list[Expr]:
        """Conditions that all hold just where the rule is wrong."""
        before = self.translate(rule.pattern, in_pattern=True, is_root=True)
        after = self.translate(rule.result)
        same = before == after
        if z3.is_fp(before) and rule.needs & NO_SIGNED_ZERO:
            # To z3's `==` a NaN equals itself and the zeros differ; `fpEQ` is the other way round.
            same = z3.Or(same, z3.fpEQ(before, after))
        condition = [] if rule.when is None else [self.translate(rule.when)]
        return [*condition, *self.assumptions, z3.Not(same)]


def counterexample(rule: Rule, typing: Typing, device: DeviceModel, effort: int = 0) -> str | None:
    """Values for which a rule is wrong, or None if there are none. Effort 0 has no limit."""
    translation = _Translation(rule, typing, device)
    # In a shared context, whether the effort suffices would depend on what was proved before.
    context = z3.Context()
    solver = z3.Then("simplify", "fpa2bv", "simplify", "qfufbv", ctx=context).solver()
    solver.set("rlimit", effort)
    # Or z3 would take Ctrl-C for itself, and we for a lack of effort.
    solver.set("ctrl_c", False)
    solver.add(z3.And(*translation.fault(rule)).translate(context))
    outcome = solver.check()
    if outcome == z3.unknown:
        raise UnfinishedError
    if outcome == z3.unsat:
        return None
    model = solver.model()
    unknowns = [each.translate(context) for each in translation.variables.values()]
    return _spell(typing, [model.eval(each, model_completion=True) for each in unknowns])


def counterexample_at_edges(rule: Rule, typing: Typing, device: DeviceModel) -> str | None:
    """As `counterexample`, among a few values. What holds at 8 bits may still fail at 32."""
    translation = _Translation(rule, typing, device)
    fault = z3.And(translation.fault(rule))
    top = 1 << device.int_width - 1
    edges: dict[int, list[object]] = {
        BOOL_KIND: [False, True],
        INT_KIND: [0, 1, 2, 7, 255, 256, top - 1, top, -1, -3, 0x9E3779B97F4A7C15],
        FLOAT_KIND: [0.0, -0.0, 1.0, -1.5, 0.1, 3.3, -1000.7, math.inf, math.nan],
    }
    for term in rule.subterms():
        if isinstance(term, NumberTerm):
            edges[term.kind].append(term.value)
    dice = random.Random(0)
    for _ in range(_DRAWS):
        values = [device.number(dice.choice(edges[shape.kind])) for shape in typing.values()]
        pairs = zip(translation.variables.values(), values, strict=True)
        if z3.is_true(z3.simplify(z3.substitute(fault, *pairs))):
            return _spell(typing, values)
    return None


def _spell(typing: Typing, values: list[Expr]) -> str:
    return ", ".join(f"{each.name} = {value}" for each, value in zip(typing, values, strict=True))
