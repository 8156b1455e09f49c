"""Applies a user's rules, with the matcher that applies ours."""

from __future__ import annotations

from shadir.ir.edit.builder import Builder
from shadir.ir.floats import FloatRules
from shadir.ir.shader import Function
from shadir.passes.opt.rules.index import RuleIndex
from shadir.passes.opt.rules.matcher import Matcher
from shadir.passes.opt.rules.terms import Rule
from shadir.passes.opt.values.peephole import remove_with_operands


class RuleSet:
    """A pass function with that name and docstring. It visits each instruction once."""

    def __init__(self, name: str, docstring: str | None, rules: list[Rule]) -> None:
        self.__name__, self.__doc__ = name, docstring or ""
        self.rule_index = RuleIndex(rules)

    def __call__(self, function: Function) -> bool:
        matcher = Matcher(Builder(function), FloatRules(function.shader))
        changed = False
        for instr in function.instructions():
            op_rules = self.rule_index.for_op(instr.op)
            if op_rules is not None and instr.use_count and op_rules.may_match(instr):
                result = matcher.rewrite(op_rules, instr)
                if result is not None:
                    instr.replace_uses(result)
                    remove_with_operands(instr)
                    changed = True
        return changed
