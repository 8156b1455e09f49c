"""Branch merging: parts of NIR's `nir_opt_if` and LLVM's `simplifycfg`.

    if c { A } else { B }; if c { C } else { D }   ->   if c { A; C } else { B; D }
    if a { if b { A } }                            ->   if a && b { A }

The first form also takes a second condition that each arm of the first sets to a constant. In the
second, what computes `b` must be cheap and safe to speculate, and `&&` is a select, since `b` may
be poison where `a` is false. Either way each instruction is run by the same invocations as before.
Ifs that carry a hint stay.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.costs import speculation_cost
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.invariance import controls_invariant
from shadir.analysis.speculation import is_safe_to_speculate
from shadir.ir import ops
from shadir.ir.control import Exit, If, Param
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import (
    is_within,
    lone_exit,
    move_contents,
    phi_translate,
    replace_with_block,
    results_stay_in_block,
    transfer_results,
)
from shadir.ir.edit.debug_values import forget_speculated
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

# How many instructions between two ifs are looked through.
_MAX_GAP: Final = 16


class _Merger:
    def __init__(self, function: Function, limit: int) -> None:
        self.builder = Builder(function)
        self.shader = function.shader
        self.limit = limit

    def merge(self, branch: If) -> bool:
        changed = self._absorb_inner(branch, 0) or self._absorb_inner(branch, 1)
        while self._absorb_next(branch):
            changed = True
        return changed

    def _absorb_next(self, first: If) -> bool:
        gap: list[Instr] = []
        second = first.next
        while second is not None and second.op.pure and len(gap) < _MAX_GAP:
            gap.append(second)
            second = second.next
        if not isinstance(second, If) or not _may_merge(second) or not _both_arms_yield(first):
            return False
        successors = _successor_arms(first, second)
        if not successors or not self._can_hoist(gap, first) or not _has_plain_arms(second):
            return False
        if not results_stay_in_block(first):
            return False
        for instr in gap:
            instr.unlink()  # Its notes may speak of the results of `first`, and stay behind.
            first.block.insert(instr, first)
        self._append_arms(first, second, successors)
        return True

    def _can_hoist(self, gap: list[Instr], first: If) -> bool:
        for instr in gap:
            if not is_safe_to_speculate(self.shader, instr):
                return False
            if any(isinstance(x, Param) and x.join is first.merge for x in instr.operands):
                return False
        return True

    def _append_arms(self, first: If, second: If, successors: list[Block]) -> None:
        ends = [arm.terminator for arm in first.blocks]
        for index, successor in enumerate(successors):
            for param in first.merge.params:
                _replace_within(successor, param, ends[index].operands[param.index])
        transfer_results(second, first)
        for index, successor in enumerate(successors):
            end, last = ends[index], successor.terminator
            given = end.operands.copy()
            move_contents(successor, end.block, end)
            end.remove()
            if isinstance(last, Exit) and last.target is second.merge:
                last.retarget(first.merge, given + last.operands)
        second.remove()

    def _absorb_inner(self, outer: If, side: int) -> bool:
        """Merge with an `if` at the end of one arm, whose matching arm is as empty as the other."""
        arm, skip = outer.blocks[side], lone_exit(outer.blocks[1 - side])
        end = arm.terminator
        inner = end.prev
        if skip is None or skip.target is not outer.merge or not _both_arms_yield(outer):
            return False
        if not isinstance(inner, If) or not _may_merge(inner) or not _both_arms_yield(inner):
            return False
        inner_skip = lone_exit(inner.blocks[1 - side])
        if inner_skip is None or inner_skip.target is not inner.merge:
            return False
        if [phi_translate(inner_skip, arg) for arg in end.operands] != skip.operands:
            return False
        cost = speculation_cost(self.shader, inner, _MAX_GAP)
        if cost is None or cost > self.limit:
            return False
        if arm.first is not None and inner.prev is not None:
            if self.shader.debug_set:
                code = arm.instructions()
                forget_speculated(outer, code[: code.index(inner)])
            outer.block.splice(arm.first, inner.prev, outer)
        skipped = self.builder.constants.boolean(side == 1)
        yes, no = (inner.condition, skipped) if side == 0 else (skipped, inner.condition)
        outer.set_operand(0, self.builder.move_before(outer).select(outer.condition, yes, no))
        replace_with_block(inner, inner.blocks[side])
        return True


def _may_merge(branch: If) -> bool:
    return not branch.control and not controls_invariant(branch)


def _both_arms_yield(branch: If) -> bool:
    exits = branch.merge.exits
    return len(exits) == 2 and exits[0].op is ops.EXIT and exits[1].op is ops.EXIT


def _has_plain_arms(branch: If) -> bool:
    """Whether only the ends of its arms lead to its merge."""
    return bool(branch.merge.exits) and all(exit.op is ops.EXIT for exit in branch.merge.exits)


def _successor_arms(first: If, second: If) -> list[Block]:
    """The arm of `second` that runs after each arm of `first`, if that is settled."""
    condition = second.condition
    if condition is first.condition:
        return second.blocks
    if isinstance(condition, Param) and condition.join is first.merge:
        yes, no = [arm.terminator.operands[condition.index] for arm in first.blocks]
        if isinstance(yes, Constant) and isinstance(no, Constant) and yes is not no:
            return second.blocks if yes.bits else second.blocks[::-1]
    return []


def _replace_within(block: Block, old: Value, new: Value) -> None:
    for user in old.users():
        if is_within(user, block):
            user.replace_operand(old, new)


@PASSES.function_pass(
    "merge-ifs",
    "Branch merging: make one if of two that are adjacent or nested",
    options={"limit": 4},
    needs=[DOMINANCE],
)
def merge_ifs(function: Function, limit: int) -> bool:
    constructs = DOMINANCE.of(function).constructs
    if len(constructs) < 2:
        return False
    merger, changed = _Merger(function, limit), False
    for construct in constructs:
        if construct.op is ops.IF and isinstance(construct, If) and _may_merge(construct):
            changed |= merger.merge(construct)
    return changed
