"""Full loop unrolling: NIR's `nir_opt_loop_unroll`, LLVM's `loop-unroll`.

A loop with a constant trip count is put in LCSSA form, and its body is cloned for each iteration.
The clones stand in a loop that never repeats, so that their breaks stay breaks; `dead-cf` then
removes it. An iteration that can continue early gets a switch of one case to break from.

      func @f(%p: ptr<Private, i32>) {
    -   loop (%i: i32 = 0) { %end = sge %i, 2; break if %end; store %p, %i }
    -   continuing { %next = iadd %i, 1; repeat %next }
    +   store %p, 0; store %p, 1
      }

`policy=size` unrolls only where the result should be shorter. `policy=speed` also unrolls small
loops that have an `Unroll` hint, or that index a local array by an induction variable, so that the
array can be promoted. A larger loop must have the hint, and must either promote an array or fold
away most of its body. `policy=hinted` obeys the hint whatever is gained. A loop that stays keeps
its hint for the driver, and `DontUnroll` always holds.

Unrolling lets a position be regrouped across iterations, and what else a loop does must not decide
that. So under `policy=speed`, a loop with arithmetic for a position goes by its hint alone.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.invariance import controls_invariant, position_arithmetic
from shadir.analysis.trip_count import CountedExit, find_counted_exit
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.control import Construct, Exit, Loop
from shadir.ir.debug import Note
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.edit.control import (
    clone_params,
    is_in_switch,
    nesting_depth,
    nesting_height,
    transfer_results,
)
from shadir.ir.edit.lcssa import can_form_lcssa, form_lcssa
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.unroll_costs import UnrollCosts

POLICIES: Final = ("size", "speed", "hinted")
# One run adds no more instructions than this to a function. Many functions share the module's.
GROWTH_BUDGET: Final = 50_000
MODULE_BUDGET: Final = 500_000
_MIN_BUDGET: Final = 256
_MAX_TRIP_COUNT: Final = 32
_MAX_HINTED_TRIP_COUNT: Final = 1024
# The unrolled sizes up to which a loop counts as small, and up to which folding is gain enough.
_SMALL: Final = 256
_WORTH_FOLDING: Final = 1024


# What can keep a loop rolled. `shadir explain` puts each into words.
FORBIDDEN: Final = "forbidden"
INVARIANT: Final = "invariant"
POSITION: Final = "position"
UNCOUNTED: Final = "uncounted"
NOT_EVALUATED: Final = "not evaluated"
TOO_MANY_ITERATIONS: Final = "too many iterations"
LARGER: Final = "larger"
OVER_BUDGET: Final = "over budget"
INNER_TOO_LARGE: Final = "inner too large"
UNSUPPORTED_CONTINUE: Final = "unsupported continue"
TOO_DEEP: Final = "too deep"
NO_LCSSA: Final = "no LCSSA"


class UnrollDecision:
    """What keeps a loop rolled, if anything, and the facts that were found on the way."""

    def __init__(self) -> None:
        self.obstacle = ""
        self.counted: CountedExit | None = None
        self.max_trip_count = _MAX_TRIP_COUNT
        self.trip_count = 0
        self.costs: UnrollCosts | None = None


class Unroller:
    def __init__(self, function: Function, policy: str) -> None:
        self.builder = Builder(function)
        self.policy = policy
        share = MODULE_BUDGET // len(function.shader.functions)
        self.budget = min(GROWTH_BUDGET, max(share, _MIN_BUDGET))
        # Those around a loop that was too large. Measuring each would walk that loop again.
        self._too_large: set[Construct] = set()
        self._around_position: set[Construct] | None = None

    def try_to_unroll(self, loop: Loop) -> bool:
        decision = self.decide(loop)
        if decision.obstacle or decision.counted is None or decision.costs is None:
            return False
        self.budget -= decision.costs.copied
        self._unroll(loop, decision.counted, decision.trip_count)
        return True

    def decide(self, loop: Loop) -> UnrollDecision:
        """Ask about each loop after those inside it."""
        decision = UnrollDecision()
        decision.obstacle = self._obstacle(loop, decision)
        outer = loop.block.parent if decision.obstacle == OVER_BUDGET else None
        while outer is not None:
            self._too_large.add(outer)
            outer = outer.block.parent
        return decision

    def _obstacle(self, loop: Loop, found: UnrollDecision) -> str:
        if loop.control & spv.LoopControl.DontUnroll:
            return FORBIDDEN
        if loop in self._too_large:
            return INNER_TOO_LARGE
        if self.policy != "hinted" and controls_invariant(loop):
            return INVARIANT
        counted = found.counted = find_counted_exit(loop)
        if counted is None:
            return UNCOUNTED
        hinted = self.policy != "size" and bool(loop.control & spv.LoopControl.Unroll)
        if hinted:
            found.max_trip_count = _MAX_HINTED_TRIP_COUNT
        trip_count = counted.trip_count(self.builder.function.shader, found.max_trip_count)
        if trip_count is None:
            return NOT_EVALUATED
        if trip_count > found.max_trip_count:
            return TOO_MANY_ITERATIONS
        found.trip_count = trip_count
        costs = found.costs = UnrollCosts(counted, trip_count)
        is_profitable = self._is_profitable(costs, hinted)
        if is_profitable != hinted and trip_count > 1 and self._computes_position(loop):
            if not hinted:
                return POSITION
        elif not is_profitable:
            return LARGER
        return OVER_BUDGET if costs.copied > self.budget else _obstacle_in_shape(loop)

    def _computes_position(self, loop: Loop) -> bool:
        if self.policy != "speed":
            return False
        if self._around_position is None:
            self._around_position = _constructs_around(
                position_arithmetic(self.builder.function.shader)
            )
        return loop in self._around_position

    def _is_profitable(self, costs: UnrollCosts, hinted: bool) -> bool:
        if costs.unrolled <= costs.rolled:
            return True
        if costs.unrolled <= _SMALL:
            return hinted or (self.policy != "size" and costs.frees_array)
        folds = costs.mostly_folds and costs.unrolled <= _WORTH_FOLDING
        return hinted and (self.policy == "hinted" or folds or costs.promotes_array())

    def _unroll(self, loop: Loop, counted: CountedExit, trip_count: int) -> None:
        builder = self.builder
        form_lcssa(builder, loop)
        scope = builder.move_before(loop).emit_loop()
        transfer_results(loop, scope)
        values = [param.operands[0] for param in loop.header.params]
        notes: list[Note] = []
        for iteration in range(trip_count + 1):
            cloner = _IterationCloner(builder, counted, scope, notes, iteration == trip_count)
            values = cloner.copy(values)
        if builder.function.shader.debug_set and len(loop.merge.exits) == 1:
            # Notes after the loop speak of the values of its last iteration.
            for original, copy in cloner.cloner.values.items():
                original.replaced_by = copy
        builder.at_end(scope.continuing).unreachable()
        loop.hand_notes_to(scope)
        loop.remove()


class _IterationCloner:
    def __init__(
        self, builder: Builder, counted: CountedExit, scope: Loop, notes: list[Note], is_last: bool
    ) -> None:
        """`notes` holds those of exits that were not copied, until an instruction follows."""
        self.builder = builder
        self.notes = notes
        self.loop = counted.loop
        self.counted_exit = counted.exit
        self.body = scope.body
        self.is_last = is_last
        self.has_ended = False
        self.cloner = Cloner()
        self.cloner.joins[self.loop.merge] = scope.merge

    def copy(self, values: list[Value]) -> list[Value]:
        """Append one iteration that starts from these values, and return those for the next."""
        loop, cloner = self.loop, self.cloner
        cloner.values.update(zip(loop.header.params, values, strict=True))
        end = loop.body.terminator
        if loop.continue_target.exits == [end]:
            self._copy_up_to(loop.body, end, self.body)
            handed_on = [cloner.value(arg) for arg in end.operands]
        else:
            handed_on = self._copy_in_scope()
        if self.has_ended:
            return []
        cloner.values.update(zip(loop.continue_target.params, handed_on, strict=True))
        back_edge = loop.continuing.terminator
        self._copy_up_to(loop.continuing, back_edge, self.body)
        return [cloner.value(arg) for arg in back_edge.operands]

    def _copy_in_scope(self) -> list[Value]:
        scope = self.builder.at_end(self.body).emit_switch(
            self.builder.constants.scalar(types.U32, 0)
        )
        self.cloner.joins[self.loop.continue_target] = scope.merge
        results = clone_params(self.loop.continue_target, scope.merge)
        self._copy_up_to(self.loop.body, None, scope.add_case([], is_default=True))
        if self.has_ended:
            self.builder.at_end(self.body).unreachable()
        return results

    def _copy_up_to(self, source: Block, end: Instr | None, target: Block) -> None:
        instr = source.first
        while instr is not end and instr is not None:
            if instr is not self.counted_exit:
                self._append(target, self.cloner.instruction(instr))
            else:
                self._skip(instr)
                if self.is_last:
                    self._end(target)
                    return
            instr = instr.next
        if end is not None:
            self._skip(end)

    def _end(self, target: Block) -> None:
        args = [self.cloner.value(arg) for arg in self.counted_exit.args]
        exit = Exit(self.cloner.joins[self.loop.merge], args)
        exit.loc = self.counted_exit.loc
        self._append(target, exit)
        self.has_ended = True

    def _append(self, target: Block, copy: Instr) -> None:
        target.append(copy)
        if self.notes:
            copy.notes = self.notes + (copy.notes or [])
            self.notes.clear()

    def _skip(self, exit: Instr) -> None:
        if exit.notes is not None:
            self.notes.extend(self.cloner.notes(exit))


def _constructs_around(values: set[Value]) -> set[Construct]:
    found: set[Construct] = set()
    for value in values:
        construct = value.block.parent if isinstance(value, Instr) else None
        while construct is not None and construct not in found:
            found.add(construct)
            construct = construct.block.parent
    return found


def _obstacle_in_shape(loop: Loop) -> str:
    continues = loop.continue_target.exits
    if not continues or any(is_in_switch(exit, loop) for exit in continues):
        return UNSUPPORTED_CONTINUE
    if nesting_depth(loop.body) + nesting_height(loop.body) >= MAX_NESTING:
        return TOO_DEEP
    return "" if can_form_lcssa(loop) else NO_LCSSA


@PASSES.function_pass(
    "unroll-loops",
    "Full loop unrolling, where the trip count is constant",
    options={"policy": "speed"},
    needs=[DOMINANCE],
    follow_up=["dead-cf"],
)
def unroll_loops(function: Function, policy: str) -> bool:
    if policy not in POLICIES:
        raise UsageError(f"the policy of unroll-loops is one of {', '.join(POLICIES)}")
    loops = [each for each in DOMINANCE.of(function).constructs if isinstance(each, Loop)]
    if not loops:
        return False
    unroller = Unroller(function, policy)
    changed = False
    for loop in loops:
        changed |= unroller.try_to_unroll(loop)
    return changed
