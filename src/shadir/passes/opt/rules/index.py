"""The sets of rules that passes apply, indexed for the matcher."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.native_int import i64
from shadir.ir.op import Op
from shadir.ir.values import Value
from shadir.passes.opt.rules import bits, booleans, comparisons, floats, idioms, integers, matrices
from shadir.passes.opt.rules.terms import Rule, Term

_OP_COUNT: Final[int] = len(ops.ALL) + 1


class CommutedRule:
    """A rule with the operands of its pattern in one particular order."""

    def __init__(self, rule: Rule, pattern: Term) -> None:
        self.rule = rule
        self.pattern = pattern


class OpRules:
    """The rules for one op, indexed so that most instructions try none of them."""

    def __init__(self, rules: list[Rule]) -> None:
        # The rules that want a certain op at a certain operand; see `slot_of`. An inner op is
        # more selective than a constant, so a constant is the key only if there is no other.
        arity = len(rules[0].pattern.operands)
        self.by_operand: list[list[CommutedRule] | None] = [None] * (arity * _OP_COUNT)
        # Rules with only variables for operands, such as `x - x`.
        self.others: list[CommutedRule] = []
        self._others_repeat = True
        for rule in rules:
            for pattern in rule.pattern.commutations():
                self._add(CommutedRule(rule, pattern))

    def _add(self, commuted: CommutedRule) -> None:
        operands = commuted.pattern.operands
        for constant in (False, True):
            for index, operand in enumerate(operands):
                if operand.op is not None and operand.is_constant == constant:
                    slot = slot_of(index, operand.op)
                    self.by_operand[slot] = [*(self.by_operand[slot] or []), commuted]
                    return
        self.others.append(commuted)
        self._others_repeat &= len(operands) > 1 and operands[0] in operands[1:]

    def may_match(self, instr: Value) -> bool:
        first: Value | None = None
        start: i64 = 0
        for operand in instr.operands:
            if operand is first or self.by_operand[start + operand.op.number] is not None:
                return True
            if start == 0:
                first = operand
            start += _OP_COUNT
        return not self._others_repeat


def slot_of(index: i64, op: Op) -> i64:
    return index * _OP_COUNT + op.number


class RuleIndex:
    """A list of rules by the op at their root. Each `OpRules` is built on first use."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self._by_op: list[list[Rule] | None] = [None] * _OP_COUNT
        self._op_rules: list[OpRules | None] = [None] * _OP_COUNT
        for rule in rules:
            assert rule.pattern.op is not None
            number = rule.pattern.op.number
            self._by_op[number] = [*(self._by_op[number] or []), rule]

    def for_op(self, op: Op) -> OpRules | None:
        op_rules = self._op_rules[op.number]
        if op_rules is None:
            rules = self._by_op[op.number]
            if rules is not None:
                op_rules = self._op_rules[op.number] = OpRules(rules)
        return op_rules


SIMPLIFYING: Final = RuleIndex(
    integers.RULES + bits.RULES + booleans.RULES + comparisons.RULES + floats.RULES + matrices.RULES
)
REGROUPING: Final = RuleIndex(idioms.REGROUPING)
IDIOMS: Final = RuleIndex(idioms.IDIOMS)
FUSING: Final = RuleIndex(idioms.FUSING)
ALL_RULES: Final[list[Rule]] = SIMPLIFYING.rules + REGROUPING.rules + IDIOMS.rules + FUSING.rules
