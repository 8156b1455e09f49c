"""Applies the float rules that may change how a result is rounded.

Such a rule has to earn its place: it applies only where it saves an instruction, and never to a
value whose last bit may matter (see `analysis.rounding`).
"""

from __future__ import annotations

from shadir.analysis.rounding import rounding_sensitive
from shadir.ir.builder import Builder
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.rules.book import Book
from shadir.passes.rules.terms import Rule
from shadir.passes.values.matcher import Matcher
from shadir.passes.values.walk import remove_with_operands


class _CarefulMatcher(Matcher):
    def __init__(self, book: Book, function: Function) -> None:
        super().__init__(book, Builder(function), FloatRules(function.shader))
        self._function = function
        self._sensitive: set[Value] | None = None

    def allows(self, rule: Rule, instr: Instr) -> bool:
        if rule.size >= self.count_dying():
            return False
        if self._sensitive is None:
            self._sensitive = rounding_sensitive(self._function)
        return instr not in self._sensitive


def shorten(function: Function, book: Book) -> bool:
    matcher: Matcher | None = None
    changed = False
    for instr in function.instructions():
        if book.covers(instr.op) and instr.use_count:
            matcher = matcher or _CarefulMatcher(book, function)
            result = matcher.rewrite(instr)
            if result is not None:
                instr.replace_uses(result)
                remove_with_operands(instr)
                changed = True
    return changed
