"""Applies the float rules that may change how a result is rounded.

Such a rule applies only where it saves an instruction. On a value whose last bit may matter (see
`analysis.rounding_sensitivity`) it applies only if that bit stays.
"""

from __future__ import annotations

import math

from shadir.analysis.rounding_sensitivity import rounding_sensitive
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.op import ROUNDS
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Constant, Value
from shadir.passes.opt.rules.index import OpRules, RuleIndex
from shadir.passes.opt.rules.matcher import Matcher
from shadir.passes.opt.rules.terms import Rule
from shadir.passes.opt.values.peephole import apply_once


def apply_inexact_rules(shader: Shader, rule_indexes: list[RuleIndex]) -> bool:
    floats, sensitive, changed = FloatRules(shader), _SensitiveValues(shader), False
    for function in shader.functions:
        code = [instr for instr in function.instructions() if instr.op.traits & ROUNDS]
        for rules in rule_indexes:
            changed |= apply_once(rules, _InexactMatcher(function, floats, sensitive), code)
    return changed


class _SensitiveValues:
    """Found on first use, since in most shaders no rule gets so far."""

    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._values: set[Value] | None = None

    def include(self, value: Value) -> bool:
        if self._values is None:
            self._values = rounding_sensitive(self._shader)
        return value in self._values

    def replace(self, old: Value, new: Value) -> None:
        if self._values is not None and old in self._values:
            self._values.add(new)


class _InexactMatcher(Matcher):
    def __init__(self, function: Function, floats: FloatRules, sensitive: _SensitiveValues) -> None:
        super().__init__(Builder(function), floats)
        self._sensitive = sensitive

    def rewrite(self, op_rules: OpRules, instr: Instr) -> Value | None:
        result = super().rewrite(op_rules, instr)
        if result is not None:
            self._sensitive.replace(instr, result)
        return result

    def allows(self, rule: Rule, matched: list[Value]) -> bool:
        if rule.size >= self.count_dead():
            return False
        return _rounds_once(matched) or not self._sensitive.include(matched[0])


def _rounds_once(matched: list[Value]) -> bool:
    """Whether two ops round as one would, since a factor in them is a power of two."""
    if len(matched) != 2 or not _is_product(matched[1]):
        return False
    if matched[0].op is ops.FADD or matched[0].op is ops.FSUB:
        return _scales_exactly(matched[1])
    return _is_product(matched[0]) and (_scales_exactly(matched[0]) or _scales_exactly(matched[1]))


def _is_product(value: Value) -> bool:
    return value.op is ops.FMUL or value.op is ops.SCALE


def _scales_exactly(product: Value) -> bool:
    for factor in product.operands:
        if factor.op is ops.CONSTANT and all(
            isinstance(comp, Constant) and abs(math.frexp(comp.real)[0]) in (0.0, 0.5)
            for comp in factor.operands or [factor]
        ):
            return True
    return False
