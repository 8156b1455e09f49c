"""Value range propagation, with known bits: LLVM's `correlated-propagation`.

    if i < 4 { ... umin(i, 7) ... }   ->   i
    if c { ... if c ... }             ->   if true
    (x >> 24) & 255                   ->   x >> 24

One forward walk gives each scalar integer a range, and folds what the ranges decide. A branch adds
facts about its condition and about what that compares, which hold wherever the arm dominates. The
only loop-carried value with a range is an induction variable that counts up by 1 under a bound: it
cannot wrap, and so never falls below its start. Floats have no ranges here.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import ranges
from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.ranges import ANY, ORDERINGS, Range
from shadir.ir import flags, ops
from shadir.ir.control import Construct, Exit, If, Join, Loop, Param
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.types import BOOL, INT_KIND
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.components import is_pinned

# How many `and`s, `or`s, `not`s and selects of a condition are looked through.
_MAX_DEPTH: Final = 4


class _Fact:
    """A range that holds where `anchor` dominates. `outer` is the fact that it narrows."""

    def __init__(self, anchor: Instr, range: Range, outer: _Fact | None) -> None:
        self.anchor = anchor
        self.range = range
        self.outer = outer


@PASSES.function_pass(
    "fold-ranges",
    "Value range propagation: fold what ranges, known bits and dominating branches decide",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    follow_up=["simplify", "dead-cf"],
)
def fold_ranges(function: Function) -> bool:
    propagator = _RangePropagator(function)
    propagator.block(function.body)
    return propagator.changed


def _has_range(value: Value) -> bool:
    """A relaxed integer may be cut to 16 bits at any point, so nothing is known of it."""
    return (value.type.kind == INT_KIND or value.type is BOOL) and not value.flags & flags.RELAXED


class _RangePropagator:
    def __init__(self, function: Function) -> None:
        self._constants = function.shader.constants
        self._dominance = DOMINANCE.of(function)
        self._ranges: dict[Value, Range] = {}
        self._facts: dict[Value, _Fact] = {}
        self.changed = False

    def _range(self, value: Value, at: Instr) -> Range:
        fact = self._facts.get(value)
        while fact is not None and not self._dominance.dominates(fact.anchor, at):
            fact = fact.outer
            if fact is None:
                del self._facts[value]
            else:
                self._facts[value] = fact
        return self._global_range(value) if fact is None else fact.range

    def block(self, block: Block) -> None:
        instr = block.first
        while instr is not None and instr.position != UNREACHABLE:
            following = instr.next
            if isinstance(instr, Construct):
                self._construct(instr)
            elif isinstance(instr, Exit) and instr.op is ops.EXIT_IF:
                self._fold_condition(instr, len(instr.operands) - 1)
                self._assume(instr.condition, not instr.when, following, _MAX_DEPTH)
            elif instr.op.pure and not is_pinned(instr):
                self._computation(instr)
            instr = following

    def _construct(self, construct: Construct) -> None:
        if isinstance(construct, Loop):
            for param in construct.header.params:
                self._induction_variable(construct, param)
        elif isinstance(construct, If):
            self._fold_condition(construct, 0)
        for index, block in enumerate(construct.blocks):
            if isinstance(construct, If):
                self._assume(construct.condition, index == 0, block.first, _MAX_DEPTH)
            self.block(block)
        self._merge(construct.merge)
        # Walking the second arm forgot what the first one knew.
        exits = construct.merge.exits
        if isinstance(construct, If) and len(exits) == 1 and exits[0].block is construct.then:
            self._assume(construct.condition, True, construct.next, _MAX_DEPTH)

    def _merge(self, merge: Join) -> None:
        for param in merge.params:
            if _has_range(param) and merge.exits:
                joined = self._global_range(merge.exits[0].operands[param.index])
                for value in param.incoming():
                    joined = joined.join(self._global_range(value))
                self._ranges[param] = joined

    def _global_range(self, value: Value) -> Range:
        """The range that a value has everywhere."""
        if isinstance(value, Constant):
            return ranges.exactly(value.type.width, value.bits)
        return self._ranges.get(value) or ANY[value.type.width]

    def _induction_variable(self, loop: Loop, param: Param) -> None:
        if param.type.kind != INT_KIND or not _has_range(param) or len(loop.header.exits) != 1:
            return
        if _counts_up_to_a_limit(loop, param):
            width = param.type.width
            start = self._range(param.operands[0], loop)
            self._ranges[param] = ranges.signed(width, start.smin, ANY[width].smax)

    def _assume(self, condition: Value, truth: bool, anchor: Instr | None, depth: int) -> None:
        if anchor is None or anchor.position == UNREACHABLE or not isinstance(condition, Instr):
            return
        self._add_fact(condition, ranges.exactly(1, 1 if truth else 0), anchor)
        op, operands = condition.op, condition.operands
        if depth and (op is ops.NOT or op is (ops.AND if truth else ops.OR)):
            for operand in operands:
                self._assume(operand, truth != (op is ops.NOT), anchor, depth - 1)
        elif depth and op is ops.SELECT:
            # An arm that is the opposite constant was not the one chosen.
            for arm in (1, 2):
                if operands[3 - arm] is self._constants.boolean(not truth):
                    self._assume(operands[0], arm == 1, anchor, depth - 1)
                    self._assume(operands[arm], truth, anchor, depth - 1)
        elif (op in ORDERINGS or op is ops.IEQ or op is ops.INE) and _takes_ranges(condition):
            a, b = self._range(operands[0], anchor), self._range(operands[1], anchor)
            a, b = ranges.implied_ranges(op, truth, a, b)
            self._add_fact(operands[0], a, anchor)
            self._add_fact(operands[1], b, anchor)

    def _add_fact(self, value: Value, range: Range, anchor: Instr) -> None:
        if isinstance(value, Instr) and not range.is_empty:
            self._facts[value] = _Fact(anchor, range, self._facts.get(value))

    def _fold_condition(self, instr: Instr, slot: int) -> None:
        operand = instr.operands[slot]
        if operand.type is BOOL and operand in self._facts:
            known = self._range(operand, instr)
            if known.umin == known.umax:
                instr.set_operand(slot, self._constants.boolean(known.umin != 0))
                self.changed = True

    def _computation(self, instr: Instr) -> None:
        op, operands = instr.op, instr.operands
        if op is ops.SELECT or instr.type is BOOL:
            for slot in range(len(operands)):
                self._fold_condition(instr, slot)
        if not _has_range(instr) or not operands or not _takes_ranges(instr):
            return
        a, b = self._range(operands[0], instr), self._range(operands[-1], instr)
        result: Range | None = None
        kept = -1
        if op is ops.SELECT:
            result = self._range(operands[1], instr).join(b)
        elif op is ops.BITCAST:
            result = a
        elif op is ops.UCLAMP or op is ops.SCLAMP:
            result, kept = ranges.clamped(op, a, self._range(operands[1], instr), b)
        elif len(operands) == 2:
            result, kept = ranges.result_range(op, a, b), ranges.returned_operand(op, a, b)
        if result is None or result.is_empty:
            return
        if result.umin == result.umax:
            instr.replace_with(self._constants.scalar(instr.type, result.umin))
        elif kept >= 0 and operands[kept].type is instr.type:
            instr.replace_with(operands[kept])
        else:
            self._ranges[instr] = result
            return
        self.changed = True


def _takes_ranges(instr: Instr) -> bool:
    if instr.flags & flags.RELAXED:
        return False
    return all(_has_range(operand) for operand in instr.operands)


def _counts_up_to_a_limit(loop: Loop, param: Param) -> bool:
    """Whether an induction variable steps by 1, after an exit test against an upper bound."""
    step = loop.header.exits[0].operands[param.index]
    if step.op is not ops.IADD or step.operands[0] is not param or not _has_range(step):
        return False
    one = step.operands[1]
    if not isinstance(one, Constant) or one.bits != 1:
        return False
    test = loop.body.first
    while test is not None and test.op.removable:
        test = test.next
    if not isinstance(test, Exit) or test.op is not ops.EXIT_IF or test.target is not loop.merge:
        return False
    condition = test.condition
    below, above = (ops.SGE, ops.SLE) if test.when else (ops.SLT, ops.SGT)
    if condition.op is not below and condition.op is not above:
        return False
    return condition.operands[0 if condition.op is below else 1] is param
