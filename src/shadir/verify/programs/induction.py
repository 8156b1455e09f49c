"""A loop's induction variable, in forms that unrolling must either recognise or leave alone."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Loop
from shadir.ir.types import I32, U32
from shadir.ir.values import Value
from shadir.verify.programs import integers
from shadir.verify.programs.scope import FunctionScope

_MAX_TRIP_COUNT = 4
# The last two pass the points where signed and unsigned numbers wrap.
_STARTS = (0, 0, 0, 0, 1, 3, -2, 0x7FFFFFFE)


class InductionVariable:
    """Made before its loop. It is a block argument of the header, or a local variable."""

    def __init__(self, scope: FunctionScope) -> None:
        rng = scope.rng
        self.scope = scope
        self.tested_first = not rng.chance(30)
        self.type = rng.pick((U32, I32))
        self.trip_count = 1 + rng.below(_MAX_TRIP_COUNT - scope.loops)
        self.start, self.step = rng.pick(_STARTS), rng.pick((1, 1, 1, 2, -1))
        self.plain = self.start == 0 and self.step == 1
        self.current = scope.number(self.type, self.start)
        self._choose_test()
        self.variable = scope.function.add_local(self.type) if rng.chance(40) else None
        if self.variable is not None:
            scope.build.store(self.variable, self.current)

    def _choose_test(self) -> None:
        scope, rng = self.scope, self.scope.rng
        end = self.start + self.step * self.trip_count
        self.test, self.bound = ops.INE, scope.number(self.type, end)
        signed = min(self.start, end) < 0 or (max(self.start, end) < 1 << 31 and rng.chance(50))
        if rng.chance(15):
            return
        if self.step < 0:
            self.test = ops.SGT if signed else ops.UGT
        elif self.plain and rng.chance(35):
            self.test, self.bound = ops.ULT, integers.below(scope, self.trip_count + 1)
        elif rng.chance(25):
            self.test = ops.SLE if signed else ops.ULE
            self.bound = scope.number(self.type, end - 1)
        else:
            self.test = ops.SLT if signed else ops.ULT

    def enter(self, loop: Loop) -> None:
        if self.variable is None:
            self.current = loop.header.add_param(self.type, self.current)
        else:
            self.current = self.scope.build.load(self.variable)
        self.scope.keep(self.current)

    def condition(self) -> Value:
        return self.scope.build.alu(self.test, self.current, self.bound)

    def expose_as_index(self) -> None:
        """Past the test, one that counts from 0 is in range as an index; after the loop, not."""
        if self.plain:
            inside = self.scope.build.emit(ops.MOV, self.type, [self.current])
            self.scope.limits[self.scope.keep(inside)] = self.trip_count

    def advance(self) -> list[Value]:
        """Step, and return what the back edge carries for it."""
        scope = self.scope
        op = ops.ISUB if scope.rng.chance(25) else ops.IADD
        step = scope.number(self.type, self.step if op is ops.IADD else -self.step)
        self.current = scope.keep(scope.build.alu(op, self.current, step))
        if self.variable is None:
            return [self.current]
        scope.build.store(self.variable, self.current)
        return []
