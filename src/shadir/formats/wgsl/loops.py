"""Recognises the parts of a loop that fit in the header of a `for` or a `while`."""

from __future__ import annotations

from shadir.formats.wgsl.schedule import Schedule, is_straight
from shadir.ir import ops
from shadir.ir.control import Exit, Loop, Param
from shadir.ir.edit.control import is_within
from shadir.ir.instructions import Instr
from shadir.ir.values import Value


class LoopForm:
    """`test` is the break that opens the body, and `counter` what the header of a `for` steps.

    Unless it `has_continuing`, the other block arguments are assigned wherever the body continues.
    """

    def __init__(self, loop: Loop, schedule: Schedule) -> None:
        self.loop = loop
        self._schedule = schedule
        last = loop.continuing.last
        self.back_edge = last if isinstance(last, Exit) and last.target is loop.header else None
        self.test: Exit | None = None
        # What each result is if the test ends the loop: a header's argument, whose variable it
        # then shares, or a value from outside, which it starts with.
        self.defaults: dict[Value, Value] = {}
        self._find_test()
        self.counter = self._find_counter()
        self.has_continuing = not is_straight(loop) and not self._only_steps()
        if self.has_continuing:
            # Only a plain `loop` may have a continuing block.
            self.counter, self.test, self.defaults = None, None, {}

    def _first_statement(self, start: Instr | None) -> Instr | None:
        schedule = self._schedule
        while start is not None and (
            start in schedule.nested or (start.removable and not schedule.is_used(start))
        ):
            start = start.next
        return start

    def _find_test(self) -> None:
        loop = self.loop
        test = self._first_statement(loop.body.first)
        if not isinstance(test, Exit) or test.op is not ops.EXIT_IF:
            return
        if test.target is not loop.merge or len(set(test.args)) < len(test.args):
            return
        for argument in test.args:
            if isinstance(argument, Param) and argument.join is loop.header:
                if not self._schedule.stays_in(argument, loop):
                    return
            elif not self._is_from_outside(argument):
                return
        self.test = test
        self.defaults = dict(zip(loop.merge.params, test.args, strict=True))

    def _find_counter(self) -> Param | None:
        """The argument whose step reads only itself; of several, the one that is tested."""
        if self.back_edge is None:
            return None
        tested = [] if self.test is None else self._schedule.leaves(self.test.condition, [])
        counters = [each for each in self.loop.header.params if self._steps_alone(each)]
        return next((each for each in counters if each in tested), next(iter(counters), None))

    def _steps_alone(self, param: Param) -> bool:
        assert self.back_edge is not None
        step = self.back_edge.operands[param.index]
        leaves = self._schedule.leaves(step, [])
        if step not in self._schedule.nested or param not in leaves:
            return False
        return all(each is param or self._is_from_outside(each) for each in leaves)

    def _only_steps(self) -> bool:
        """Whether the continuing block steps the counter, and otherwise only hands values on."""
        loop, back_edge = self.loop, self.back_edge
        if back_edge is None or self._first_statement(loop.continuing.first) is not back_edge:
            return False
        for param in loop.header.params:
            argument = back_edge.operands[param.index]
            if param is not self.counter and argument in self._schedule.nested:
                return False
        return all(
            each.use_count == 1 and each in back_edge.operands
            for each in loop.continue_target.params
        )

    def _is_from_outside(self, value: Value) -> bool:
        if not isinstance(value, Instr):
            return True
        if isinstance(value, Param) and (value.join is None or value.join.owner is self.loop):
            return value.join is None
        return not any(is_within(value, block) for block in self.loop.blocks)
