"""Reverse if-conversion: LLVM's `select-optimize`.

Selects become the results of an `if`, where much work is done only for one of their sides. The arms
start out empty, and `sink` then moves that work into them.

      func @f(%c: bool, %x: f32x4, %y: f32x4) -> f32x4 {
        %p = pow %x, %y
    -   %r = select %c, %p, %x
    +   %r: f32x4 = if %c { yield %p } else { yield %x }
        return %r
      }

A subgroup skips an arm only if all its invocations do, so a divergent condition must guard more
work than a uniform one.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.costs import instr_cost
from shadir.analysis.uniformity import CONSTANT, PER_DRAW, VARYING
from shadir.ir import flags, ops
from shadir.ir.control import in_continuing
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import nesting_depth
from shadir.ir.instructions import Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.shader import Function
from shadir.ir.values import Value, unique
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.sinkable import SinkingLimits, is_sinkable

# The work that a uniform and a divergent branch must guard.
_UNIFORM_COST: Final = 6.0
_DIVERGENT_COST: Final = 16.0
# How many operands are looked through for it.
_MAX_OPERANDS: Final = 256
# How far ahead another select on the same condition is looked for.
_MAX_GAP: Final = 64


class _Converter:
    def __init__(self, function: Function) -> None:
        self._builder = Builder(function)
        self._limits = SinkingLimits(function)
        # What is meant for the arm of a new branch. Its own selects wait until it has moved there.
        self._claimed: set[Instr] = set()

    def run(self, selects: list[Instr]) -> bool:
        chosen = [group for group in reversed(_groups(selects)) if self._pays(group)]
        for group in chosen:
            self._convert(group)
        return bool(chosen)

    def _pays(self, group: list[Instr]) -> bool:
        last = group[-1]
        # This needs no analysis, and rules out most.
        if last in self._claimed or _cost(self._exclusive(group, None)) < _UNIFORM_COST:
            return False
        if in_continuing(last.block) or nesting_depth(last.block) + 1 >= MAX_NESTING:
            return False
        level = self._limits.uniformity.level(_condition(last))
        work = self._exclusive(group, level)
        least = _DIVERGENT_COST if level == VARYING else _UNIFORM_COST
        if level == CONSTANT or _cost(work) < least:
            return False
        self._claimed.update(work)
        return True

    def _exclusive(self, group: list[Instr], level: int | None) -> list[Instr]:
        """What serves one side alone. Given the condition's level, only what can move there."""
        found: list[Instr] = []
        for side in (1, 2):
            uses: dict[Value, int] = {}
            operands = [select.operands[side] for select in group]
            for operand in operands:
                if isinstance(operand, Instr) and len(operands) < _MAX_OPERANDS:
                    count = uses[operand] = uses.get(operand, 0) + 1
                    if count == operand.use_count and self._can_move(operand, group[-1], level):
                        found.append(operand)
                        operands.extend(operand.operands)
        return found

    def _can_move(self, instr: Instr, select: Instr, level: int | None) -> bool:
        if instr.block is not select.block or not is_sinkable(instr):
            return False
        if level is None:
            return True
        if level > PER_DRAW and self._limits.is_convergent(instr):
            return False
        return self._limits.reads_the_same(instr, select)

    def _convert(self, group: list[Instr]) -> None:
        builder = self._builder.move_before(group[-1])
        branch = builder.emit_if(_condition(group[-1]))
        for select in group:
            param = branch.merge.add_param(select.type)
            param.flags = select.flags & (flags.RELAXED | flags.NON_UNIFORM)
        for side, arm in enumerate(branch.blocks):
            builder.at_end(arm).exit(branch.merge, [each.operands[1 + side] for each in group])
        for index, select in enumerate(group):
            condition = select.operands[0]
            select.replace_with(branch.merge.params[index])
            if isinstance(condition, Instr) and not condition.use_count:
                condition.remove()


def _cost(work: list[Instr]) -> float:
    """Drivers move loads of inputs and uniforms to where they are needed."""
    return sum([instr_cost(instr) for instr in work if instr.op is not ops.LOAD])


def _condition(select: Instr) -> Value:
    """Before SPIR-V 1.4, a vector is selected by a vector of copies of one condition."""
    condition = select.operands[0]
    if condition.op is ops.CONSTRUCT and len(unique(condition.operands)) == 1:
        return condition.operands[0]
    return condition


def _groups(selects: list[Instr]) -> list[list[Instr]]:
    """Runs of selects on one condition, of which none is used before the last."""
    groups: list[list[Instr]] = []
    taken: set[Instr] = set()
    for first in selects:
        condition = _condition(first)
        if first in taken or condition.type.components != 1 or not _may_convert(first):
            continue
        is_shared = condition.use_count > 1 or first.operands[0].use_count > 1
        group, instr, gap = [first], first.next, _MAX_GAP if is_shared else 0
        while instr is not None and gap and instr.op.removable:
            if any(operand in group for operand in instr.operands):
                break
            if instr.op is ops.SELECT and _condition(instr) is condition and _may_convert(instr):
                group.append(instr)
            instr, gap = instr.next, gap - 1
        taken.update(group)
        groups.append(group)
    return groups


def _may_convert(select: Instr) -> bool:
    return select.type.plain and is_sinkable(select)


@PASSES.function_pass(
    "select-to-branch", "Reverse if-conversion: branch around work that a select may throw away"
)
def select_to_branch(function: Function) -> bool:
    selects = function.instructions_of(ops.SELECT)
    return bool(selects) and _Converter(function).run(selects)
