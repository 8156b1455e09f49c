"""Applies a user's rules, with the matcher that applies ours."""

from __future__ import annotations

from shadir.ir.edit.builder import Builder
from shadir.ir.floats import FloatRules
from shadir.ir.shader import Function
from shadir.passes.opt.rules.index import RuleIndex
from shadir.passes.opt.rules.matcher import Matcher
from shadir.passes.opt.rules.terms import Rule
from shadir.passes.opt.values.peephole import apply_once


class RuleSet:
    """A pass function with that name and docstring. It visits each instruction once."""

    def __init__(self, name: str, docstring: str | None, rules: list[Rule]) -> None:
        self.__name__, self.__doc__ = name, docstring or ""
        self.rule_index = RuleIndex(rules)

    def __call__(self, function: Function) -> bool:
        matcher = Matcher(Builder(function), FloatRules(function.shader))
        return apply_once(self.rule_index, matcher, function.instructions())
