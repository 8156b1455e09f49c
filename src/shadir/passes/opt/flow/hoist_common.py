"""Code hoisting by value numbering: LLVM's `gvn-hoist`.

`cse` merges equal instructions when one dominates the other. Here neither does, so the first moves
up to the block that holds both. That is done for what the two arms of a divergent `if` both start
with, since a subgroup may run both. With `speculate` it is done for any `if`, and for anything that
is safe to speculate: shorter code, though a path may now do work that it did not.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.speculation import is_safe_to_speculate
from shadir.analysis.uniformity import Uniformity
from shadir.analysis.value_numbering import ValueNumbering
from shadir.ir import flags, ops
from shadir.ir.control import Construct, If, Param
from shadir.ir.edit.control import hoist
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ENDS_INVOCATION, ORDERS, STRUCTURE
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES

_MAY_NOT_FALL_THROUGH: Final = STRUCTURE | ORDERS | ENDS_INVOCATION


class _Hoister:
    def __init__(self, function: Function, speculate: bool) -> None:
        self.dominance = DOMINANCE.of(function)
        self.numbering = ValueNumbering(self.dominance)
        self.shader = function.shader
        self.speculate = speculate
        # The blocks that the walk is in, and the instructions that each is sure to reach.
        self.open: set[Block] = set()
        self.must_execute: set[Instr] = set()
        self.uniformity = Uniformity()
        self.changed = False
        self._number_params(function.params)

    def walk(self, block: Block) -> None:
        self.open.add(block)
        self._number_params(block.entry.params if block.entry is not None else [])
        must_execute = isinstance(block.parent, If)
        instr = block.first
        while instr is not None:
            following = instr.next
            self.numbering.number(instr)
            must_execute = must_execute and not instr.op.traits & _MAY_NOT_FALL_THROUGH
            if isinstance(instr, Construct):
                for inner in instr.blocks:
                    self.walk(inner)
                self._number_params(instr.merge.params)
            elif (must_execute or self.speculate) and _is_hoistable(instr):
                if must_execute:
                    self.must_execute.add(instr)
                self._merge(instr)
            instr = following
        self.open.remove(block)

    def _number_params(self, params: list[Param]) -> None:
        for param in params:
            self.numbering.number(param)

    def _merge(self, instr: Instr) -> None:
        earlier = self.numbering.last_equal_or_add(instr)
        if earlier is None:
            return
        if self.dominance.dominates(earlier, instr) or self._hoist(earlier, instr):
            instr.replace_with(earlier)
            self.changed = True
        else:
            self.numbering.add(instr)

    def _hoist(self, earlier: Instr, instr: Instr) -> bool:
        """Move `earlier` up into the innermost block that holds both."""
        construct = earlier.block.parent
        if construct is None or earlier.block in self.open or earlier.position == UNREACHABLE:
            return False
        while construct.block not in self.open and construct.block.parent is not None:
            construct = construct.block.parent
        if not self._is_in_both_arms(construct, earlier, instr) and not (
            self.speculate and is_safe_to_speculate(self.shader, earlier)
        ):
            return False
        if not self.dominance.has_operands_at(earlier, construct):
            return False
        hoist(earlier, construct)
        self.must_execute.discard(earlier)
        return True

    def _is_in_both_arms(self, construct: Construct, a: Instr, b: Instr) -> bool:
        if a.operands[0].op.is_deref and alias.needs_uniform_index(a.operands[0]):
            return False
        same_if = a.block.parent is construct and b.block.parent is construct
        if not same_if or a not in self.must_execute or b not in self.must_execute:
            return False
        return self.speculate or not self.uniformity.is_uniform(construct)


def _is_hoistable(instr: Instr) -> bool:
    if instr.flags & flags.PINNED or not instr.operands:
        return False
    return instr.op.pure or (instr.op is ops.LOAD and alias.is_read_only(instr.operands[0]))


@PASSES.function_pass(
    "hoist-common",
    "Code hoisting: compute once what several branches compute",
    options={"speculate": False},
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
def hoist_common(function: Function, speculate: bool) -> bool:
    if not DOMINANCE.of(function).constructs:
        return False
    hoister = _Hoister(function, speculate)
    hoister.walk(function.body)
    return hoister.changed
