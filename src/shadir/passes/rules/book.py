"""The sets of rules that passes apply, indexed for the matcher."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.op import Op
from shadir.passes.rules import bits, booleans, comparisons, floats, idioms, integers, matrices
from shadir.passes.rules.terms import Rule, Term


class Form:
    """A rule with the operands of its pattern in one particular order."""

    def __init__(self, rule: Rule, pattern: Term) -> None:
        self.rule = rule
        self.pattern = pattern


class Page:
    """The forms of the rules for one op, filed so that most instructions meet none of them."""

    def __init__(self, rules: list[Rule]) -> None:
        # For each operand, the forms that want a certain op there. An inner op says more than a
        # constant does, so a form is filed under a constant only if it has nothing else.
        self.by_operand: list[dict[Op, list[Form]]] = [{} for _ in rules[0].pattern.operands]
        # Forms with only variables for operands, such as `x - x`.
        self.others: list[Form] = []
        for rule in rules:
            for pattern in rule.pattern.orders():
                self._file(Form(rule, pattern))

    def _file(self, form: Form) -> None:
        for constant in (False, True):
            for index, operand in enumerate(form.pattern.operands):
                if operand.op is not None and operand.is_constant == constant:
                    self.by_operand[index].setdefault(operand.op, []).append(form)
                    return
        self.others.append(form)


class Book:
    """A list of rules. The page for an op is made when it is first asked for."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self._by_op: list[list[Rule]] = [[] for _ in range(len(ops.ALL) + 1)]
        self._pages: list[Page | None] = [None] * len(self._by_op)
        for rule in rules:
            assert rule.pattern.op is not None
            self._by_op[rule.pattern.op.number].append(rule)

    def covers(self, op: Op) -> bool:
        return len(self._by_op[op.number]) != 0

    def page(self, op: Op) -> Page:
        page = self._pages[op.number]
        if page is None:
            page = self._pages[op.number] = Page(self._by_op[op.number])
        return page


SIMPLIFYING: Final = Book(
    integers.RULES + bits.RULES + booleans.RULES + comparisons.RULES + floats.RULES + matrices.RULES
)
REGROUPING: Final = Book(idioms.REGROUPING)
IDIOMS: Final = Book(idioms.IDIOMS)
FUSING: Final = Book(idioms.FUSING)
ALL_RULES: Final[list[Rule]] = SIMPLIFYING.rules + REGROUPING.rules + IDIOMS.rules + FUSING.rules
