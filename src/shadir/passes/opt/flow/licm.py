"""Loop-invariant code motion: LLVM's `licm`, NIR's `nir_opt_licm`.

An instruction whose operands all dominate its loop is hoisted, inner loops first. It must be safe
to speculate, unless the first iteration is sure to reach it. So a load from a uniform buffer leaves
a loop that counts from one constant to another, but not one that may never run.

A hoisted value fills its registers throughout the loop. So only what saves work is hoisted, the
greatest saving for each register first, and only for as long as there are registers to spare.
"""

from __future__ import annotations

import sys
from typing import Final

from shadir.analysis.costs import instr_cost
from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.frequency import Frequencies, estimate_trip_count
from shadir.analysis.pressure import MAX_MEASURED, LiveRange, Pressure, registers_of
from shadir.analysis.speculation import is_safe_to_run_early, is_safe_to_speculate
from shadir.analysis.trip_count import CountedExit
from shadir.analysis.uniformity import Uniformity
from shadir.analysis.work import is_fused
from shadir.ir import flags, ops
from shadir.ir.control import Construct, Exit, Loop
from shadir.ir.edit.control import hoist
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import UNKNOWN
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

# How often an instruction must be expected to run, for each time that its loop is entered.
_LEAST_RUNS: Final = 1.5
# A register that saves this much is taken even if there is none to spare.
_WORTH_OCCUPANCY: Final = 64.0
# Beyond this, the trip count makes no difference.
_MAX_TRIP_COUNT: Final = 32


class _Invariants:
    """The instructions that could leave a loop, in order, but for those of loops inside it."""

    def __init__(self, function: Function, loop: Loop) -> None:
        self.found: dict[Instr, None] = {}
        self._dominance = DOMINANCE.of(function)
        self._shader = function.shader
        self._loop = loop
        # Whether the first iteration is sure to get as far as the walk has.
        self._is_sure = True
        self._walk(loop.body, True)
        self._is_sure = False
        self._walk(loop.continuing, False)

    def _walk(self, block: Block, is_outermost: bool) -> None:
        instr = block.first
        while instr is not None:
            if isinstance(instr, Loop):
                self._is_sure = False
            elif isinstance(instr, Construct):
                for inner in instr.blocks:
                    self._walk(inner, False)
            elif self._is_invariant(instr):
                is_sure = self._is_sure and is_outermost and is_safe_to_run_early(instr)
                if is_sure or is_safe_to_speculate(self._shader, instr):
                    self.found[instr] = None
            elif self._is_sure and self._may_cut_short(instr):
                self._is_sure = False
            instr = instr.next

    def _is_invariant(self, instr: Instr) -> bool:
        if not instr.op.removable or instr.flags & flags.INVARIANT or instr.position == UNREACHABLE:
            return False
        for operand in instr.operands:
            if not isinstance(operand, Instr) or operand in self.found:
                continue
            if not self._dominance.dominates(operand, self._loop):
                return False
        return True

    def _may_cut_short(self, instr: Instr) -> bool:
        if not isinstance(instr, Exit):
            return _may_stop(instr)
        if instr.target.owner is not self._loop:
            return False
        if instr.op is ops.EXIT:
            return True
        counted = CountedExit(self._loop, instr)
        return not counted.is_computable or counted.trip_count(self._shader, 0) != 1


def _may_stop(instr: Instr) -> bool:
    """A demotion counts, as what follows it may rely on having no effect."""
    return instr.op.terminates or instr.op.traits & UNKNOWN != 0 or instr.op is ops.DEMOTE


class _Hoister:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._uniformity = Uniformity()
        self._frequencies = Frequencies(function, self._uniformity)
        self._is_measured = len(function.instructions()) <= MAX_MEASURED
        self._pressure: Pressure | None = None

    def hoist_from(self, loop: Loop, invariants: dict[Instr, None]) -> bool:
        savings = self._savings(loop, invariants)
        results = _results(invariants, savings)
        if not results:
            return False
        if self._pressure is None and self._is_measured:
            self._pressure = Pressure(self._function, self._uniformity)
        results.sort(key=lambda each: registers_of(each, self._uniformity) / savings[each])
        spare, taken = 0 if self._pressure is None else self._pressure.spare(loop), 0
        chosen: set[Instr] = set()
        for result in results:
            registers = registers_of(result, self._uniformity)
            if taken + registers <= spare or savings[result] >= _WORTH_OCCUPANCY * registers:
                taken += registers
                chosen.add(result)
        if self._pressure is not None:
            span = self._pressure.intervals[loop]
            self._pressure.reserve([LiveRange(span.start, span.end, taken)], sys.maxsize)
        for instr in reversed(list(invariants)):
            if instr in chosen:
                chosen.update([each for each in instr.operands if isinstance(each, Instr)])
        for instr in invariants:
            if instr in chosen:
                hoist(instr, loop)
        return bool(chosen)

    def _savings(self, loop: Loop, invariants: dict[Instr, None]) -> dict[Value, float]:
        """What each saves by leaving the loop, with its share of what its operands save."""
        trip_count = estimate_trip_count(self._function.shader, loop, 0, _MAX_TRIP_COUNT)
        savings: dict[Value, float] = {}
        for instr in invariants:
            frequency = self._frequencies.of(instr)
            runs = trip_count * frequency
            saving = (runs - 1) * instr_cost(instr, self._uniformity.is_uniform(instr))
            for operand in instr.operands:
                if operand in savings:
                    saving += savings[operand] / float(operand.use_count)
            # A driver may flatten a branch once its loads have left, and then do more work.
            is_guarded_load = instr.op is ops.LOAD and frequency < 1
            savings[instr] = saving if runs >= _LEAST_RUNS and not is_guarded_load else 0.0
        return savings


def _results(invariants: dict[Instr, None], savings: dict[Value, float]) -> list[Instr]:
    """The invariants that the loop would be left to use."""
    results: list[Instr] = []
    leaving: set[Instr] = set()
    for instr in reversed(list(invariants)):
        staying = [user for user in instr.users() if user not in leaving]
        if not staying:
            leaving.add(instr)
        elif savings[instr] > 0 and _is_worth_a_register(instr, staying):
            leaving.add(instr)
            results.append(instr)
    return results


def _is_worth_a_register(instr: Instr, users: list[Instr]) -> bool:
    """A handle or a shuffle is not, nor a product that is free as part of a multiply-add."""
    if not instr.type.plain:
        return False
    if instr.op is ops.FMUL or instr.op is ops.SCALE:
        return not all(is_fused(user) for user in users)
    return is_fused(instr) or instr_cost(instr) > 0


@PASSES.function_pass("licm", "Loop-invariant code motion", needs=[DOMINANCE], keeps=[DOMINANCE])
def move_loop_invariants(function: Function) -> bool:
    hoister: _Hoister | None = None
    changed = False
    for loop in DOMINANCE.of(function).constructs:
        if isinstance(loop, Loop) and loop.position != UNREACHABLE:
            invariants = _Invariants(function, loop).found
            if invariants:
                hoister = hoister or _Hoister(function)
                changed |= hoister.hoist_from(loop, invariants)
    return changed
