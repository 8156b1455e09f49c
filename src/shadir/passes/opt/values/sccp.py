"""Sparse conditional constant propagation (SCCP), after Wegman and Zadeck: LLVM's `sccp`.

`simplify` is pessimistic, so it cannot fold a cycle through a loop's block arguments. SCCP starts
from the optimistic end of the lattice, where no code runs and each value is the first constant seen
for it, and a worklist follows def-use chains to lower what is contradicted. It replaces only
values, and leaves the branches that they decide to `dead-cf`.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.constant_folding import evaluate
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, If, Join, Loop, Param, Switch, starts_of
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.components import is_pinned

# The states of an instruction, kept in `mark`.
_UNREACHABLE: Final = 0
_EXECUTABLE: Final = 1
_QUEUED: Final = 2


@PASSES.function_pass(
    "propagate-constants",
    "Sparse conditional constant propagation (SCCP)",
    keeps=[DOMINANCE],
    follow_up=["simplify", "dead-cf"],
)
def propagate_constants(function: Function) -> bool:
    constructs = DOMINANCE.of(function).constructs
    if not any(isinstance(each, Loop) and _may_carry_constant(each) for each in constructs):
        return False
    for instr in function.instructions():
        instr.mark = _UNREACHABLE
    changed = False
    for value, constant in _Solver(function).solve().items():
        if constant is not value and value.use_count:
            value.replace_uses(constant)
            changed = True
    return changed


def _may_carry_constant(loop: Loop) -> bool:
    """A quick filter: in most loops, each phi starts unknown or is an induction variable."""
    for param in loop.header.params:
        if param.operands[0].op is ops.CONSTANT:
            following = param.incoming()[-1]
            counts = following.op is ops.IADD and following.operands[0] is param
            if not counts or following.operands[1].op is not ops.CONSTANT:
                return True
    return False


class _Solver:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._floats = FloatRules(function.shader)
        # Absent is top, a constant is itself, and the value itself is bottom: it varies.
        self._lattice: dict[Value, Value] = {}
        self._starts: dict[Join, Instr | None] = {}
        self._worklist: list[Instr] = []
        # These wait for the rest, since one visit serves all their arguments.
        self._branch_worklist: list[Instr] = []

    def solve(self) -> dict[Value, Value]:
        self._reach(self._function.body.first)
        while self._worklist or self._branch_worklist:
            instr = self._worklist.pop() if self._worklist else self._branch_worklist.pop()
            instr.mark = _EXECUTABLE
            self._visit(instr)
        return self._lattice

    def _lattice_value(self, value: Value) -> Value:
        return self._lattice.get(value, value)

    def _reach(self, instr: Instr | None) -> None:
        if instr is not None and instr.mark == _UNREACHABLE:
            self._queue(instr)

    def _queue(self, instr: Instr) -> None:
        instr.mark = _QUEUED
        (self._worklist if instr.op.removable else self._branch_worklist).append(instr)

    def _meet(self, value: Value, outcome: Value | None) -> None:
        """Meet a value's lattice element with `outcome`, which is bottom unless a constant."""
        old = self._lattice.get(value)
        if old is None and isinstance(outcome, Constant) and not is_pinned(value):
            self._lattice[value] = outcome
        elif old is None or old is not outcome:
            self._lattice[value] = value
            if old is not None and old is not value:
                self._revisit_users(value)

    def _revisit_users(self, value: Value) -> None:
        for user in value.users():
            # The initial value of a block argument is met when its construct is visited.
            if isinstance(user, Param) and user.join is not None:
                user = user.join.owner
            if user.mark == _EXECUTABLE:
                self._queue(user)

    def _visit(self, instr: Instr) -> None:
        if isinstance(instr, Exit):
            self._exit(instr)
        elif isinstance(instr, Construct):
            self._starts.update(starts_of(instr))
            for block in self._blocks_entered(instr):
                if block.entry is not None:
                    for param in block.entry.params:
                        self._meet(param, self._lattice_value(param.operands[0]))
                self._reach(block.first)
        else:
            if instr.op.pure:
                self._meet(instr, self._evaluate(instr))
            self._reach(instr.next)

    def _evaluate(self, instr: Instr) -> Value | None:
        op = instr.op
        operands = [self._lattice_value(operand) for operand in instr.operands]
        if op is ops.SELECT and isinstance(operands[0], Constant) and not operands[0].operands:
            return operands[2 if operands[0].is_null else 1]
        if (op is ops.AND or op is ops.OR) and not instr.type.length:
            deciding = self._function.shader.constants.boolean(op is ops.OR)
            if deciding in operands:
                return deciding
        if not operands or operands[0].op is not ops.CONSTANT:
            return None
        constants, freedoms = self._function.shader.constants, self._floats.freedoms(instr)
        return evaluate(constants, op, instr.type, operands, instr.literals, freedoms)

    def _blocks_entered(self, construct: Construct) -> list[Block]:
        if isinstance(construct, Loop):
            return [construct.body]
        selector = self._lattice_value(construct.operands[0])
        if not isinstance(selector, Constant):
            return construct.blocks
        if isinstance(construct, If):
            return [construct.then if selector.bits else construct.otherwise]
        assert isinstance(construct, Switch)
        cases: list[Block] = [case for case in construct.cases if selector.bits in case.values]
        return cases or [case for case in construct.cases if case.is_default]

    def _exit(self, exit: Exit) -> None:
        if exit.op is ops.EXIT_IF:
            condition = self._lattice_value(exit.condition)
            known = isinstance(condition, Constant)
            taken = isinstance(condition, Constant) and (condition.bits != 0) == exit.when
            if not taken:
                self._reach(exit.next)
                if known:
                    return
        for param in exit.target.params:
            self._meet(param, self._lattice_value(exit.operands[param.index]))
        self._reach(self._starts[exit.target])
