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
from shadir.passes.opt.rules.index import RuleIndex
from shadir.passes.opt.rules.matcher import Matcher
from shadir.passes.opt.rules.terms import Rule
from shadir.passes.opt.values.peephole import remove_with_operands


class InexactRewriter:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.floats = FloatRules(shader)
        self._sensitive: set[Value] | None = None

    def is_sensitive(self, value: Value) -> bool:
        if self._sensitive is None:
            self._sensitive = rounding_sensitive(self.shader)
        return value in self._sensitive

    def apply(self, rule_indexes: list[RuleIndex]) -> bool:
        changed = False
        for function in self.shader.functions:
            code = [instr for instr in function.instructions() if instr.op.traits & ROUNDS]
            for rule_index in rule_indexes:
                changed |= self._apply(function, code, rule_index)
        return changed

    def _apply(self, function: Function, code: list[Instr], rule_index: RuleIndex) -> bool:
        matcher: Matcher | None = None
        changed = False
        for instr in code:
            op_rules = rule_index.for_op(instr.op)
            if op_rules is not None and instr.use_count and op_rules.may_match(instr):
                if matcher is None:
                    matcher = _InexactMatcher(function, self)
                result = matcher.rewrite(op_rules, instr)
                if result is not None:
                    if self._sensitive is not None and instr in self._sensitive:
                        self._sensitive.add(result)
                    instr.replace_uses(result)
                    remove_with_operands(instr)
                    changed = True
        return changed


class _InexactMatcher(Matcher):
    def __init__(self, function: Function, rewriter: InexactRewriter) -> None:
        super().__init__(Builder(function), rewriter.floats)
        self._rewriter = rewriter

    def allows(self, rule: Rule, matched: list[Value]) -> bool:
        if rule.size >= self.count_dead():
            return False
        return _rounds_once(matched) or not self._rewriter.is_sensitive(matched[0])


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
