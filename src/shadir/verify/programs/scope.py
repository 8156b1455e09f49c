"""The values in scope where code is being generated, from which operands are drawn."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from shadir.ir import types
from shadir.ir.control import Join
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.ir.values import Value

if TYPE_CHECKING:
    from shadir.verify.programs.program import ProgramGenerator

_INTEGERS = (0, 1, 2, -1, 3, 4, 0, 1, 5, 7, 8, -2, 15, 16, 31, 32, 255, 256, 0xFFFF, -4, 0xFF00)
_SMALL_FLOATS = (0.0, 1.0, -1.0, 2.0, 0.5, 0.0, 1.0, -0.5, 3.0, 4.0, -2.0, 1.5)
_ANY_FLOATS = (*_SMALL_FLOATS, -0.0, -0.0, 0.1, 1e20, 16777216.0, math.inf, -math.inf, math.nan)
_MAX_DEPTH = 3


class FunctionScope:
    """The state of the function being generated.

    `visible` lists the values that dominate the cursor, in order of definition. So the values
    that dominate a join are the longest prefix that the lists of all its exits share.
    """

    def __init__(
        self,
        program: ProgramGenerator,
        function: Function,
        compute: Callable[[FunctionScope, Type], Value],
    ) -> None:
        self.program = program
        self.rng = program.rng
        self.pool = program.pool
        self.constants = program.shader.constants
        self.function = function
        self.build = Builder(function)
        self.visible: list[Value] = list(program.spec_constants)
        # The variables and pointer parameters that code may read and write as it likes.
        self.roots: list[Value] = []
        # Values known to be at least 0 and below a limit.
        self.limits: dict[Value, int] = {}
        # The joins of the constructs around the cursor, and what each exit to them could see.
        self.arrivals: dict[Join, list[list[Value]]] = {}
        # Made at the top of the function: the invocation's index, and its arrays of results.
        self.lane = self.number(types.U32, 0)
        self.results: dict[Type, Value] = {}
        self.nesting = 0
        self.loops = 0
        self._compute = compute
        self._depth = 0

    def keep(self, value: Value) -> Value:
        self.visible.append(value)
        return value

    def value(self, type: Type) -> Value:
        """An operand: most often an existing value, else a constant or something newly computed."""
        roll = self.rng.below(100)
        if roll < 15:
            return self.constant(type)
        known = self.existing(type) if roll < 75 or self._depth >= _MAX_DEPTH else None
        if known is not None:
            return known
        return self.constant(type) if self._depth >= _MAX_DEPTH else self.fresh(type)

    def non_constant(self, type: Type) -> Value:
        """An operand that is unlikely to fold away."""
        return self.existing(type) or self.fresh(type)

    def existing(self, type: Type) -> Value | None:
        """Recent values come first, which makes the chains that rules look for."""
        fitting = [value for value in self.visible if value.type is type]
        if not fitting:
            return None
        return fitting[-1 - self.rng.below(1 + self.rng.below(len(fitting)))]

    def fresh(self, type: Type) -> Value:
        if self._depth > _MAX_DEPTH:
            return self.constant(type)
        self._depth += 1
        value = self._compute(self, type)
        self._depth -= 1
        return self.keep(value)

    def constant(self, type: Type) -> Value:
        rng, constants = self.rng, self.constants
        if type.components == 1:
            return self._scalar(type)
        if rng.chance(15):
            return constants.null(type)
        if type.components and rng.chance(50):
            return constants.composite(type, [self._scalar(type.scalar)] * type.length)
        parts = [self.constant(type.element_type(index)) for index in range(type.length)]
        return constants.composite(type, parts)

    def _scalar(self, type: Type) -> Value:
        rng = self.rng
        if type.kind == types.BOOL_KIND:
            return self.constants.boolean(rng.chance(50))
        if type.kind == types.FLOAT_KIND:
            numbers = _ANY_FLOATS if self.program.shader.exact_floats else _SMALL_FLOATS
            return self.constants.real(type, rng.pick(numbers))
        if rng.chance(12):
            sign_bit = 1 << type.width - 1
            return self.number(type, sign_bit - 1 + rng.below(3))
        return self.number(type, rng.pick(_INTEGERS))

    def number(self, type: Type, number: int) -> Value:
        return self.constants.integer(type, number)
