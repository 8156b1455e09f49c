"""Trip counts, as in NIR's `nir_loop_analyze`: found by running the induction variables."""

from __future__ import annotations

from typing import Final

from shadir.analysis.constant_folding import evaluate
from shadir.ir import ops
from shadir.ir.constants import ConstantPool
from shadir.ir.control import Exit, Loop, Param
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Constant, Value

_MAX_INSTRUCTIONS: Final = 32


class CountedExit:
    """An exit test that every iteration reaches, and the induction variables that decide it."""

    def __init__(self, loop: Loop, exit: Exit) -> None:
        self.loop = loop
        self.exit = exit
        self.induction_vars: list[Param] = []
        # What keeps it from being computable, unless that is its length.
        self.unknown: Value | None = None
        self._budget = _MAX_INSTRUCTIONS
        self._seen: set[Value] = set()
        self.is_computable = self._include(exit.condition)

    def includes(self, value: Value) -> bool:
        return value in self._seen

    def _include(self, value: Value) -> bool:
        """Whether a value follows from constants and from phis that start at constants."""
        if isinstance(value, Constant) or value in self._seen:
            return True
        self._budget -= 1
        self._seen.add(value)
        if self._budget < 0:
            return False
        if isinstance(value, Param) and value.join is self.loop.header:
            if isinstance(value.operands[0], Constant):
                self.induction_vars.append(value)
                return self._include(self.loop.continuing.terminator.operands[value.index])
        elif isinstance(value, Instr) and value.op.pure and value.op is not ops.ARRAY_LENGTH:
            return all(self._include(operand) for operand in value.operands)
        self.unknown = value
        return False

    def trip_count(self, shader: Shader, limit: int) -> int | None:
        """How often the back edge is taken, up to `limit + 1`, or None if a step does not fold."""
        back_edge = self.loop.continuing.terminator
        pool, floats = shader.constants, FloatRules(shader)
        known: dict[Value, Value] = {phi: phi.operands[0] for phi in self.induction_vars}
        for trip_count in range(limit + 1):
            condition = _compute(self.exit.condition, known, pool, floats)
            if not isinstance(condition, Constant):
                return None
            if bool(condition.bits) == self.exit.when:
                return trip_count
            known = {
                phi: _compute(back_edge.operands[phi.index], known, pool, floats)
                for phi in self.induction_vars
            }
            if not all(isinstance(value, Constant) for value in known.values()):
                return None
        return limit + 1


def _compute(
    value: Value, known: dict[Value, Value], pool: ConstantPool, floats: FloatRules
) -> Value:
    if not isinstance(value, Instr):
        return value
    if value not in known:
        operands = [_compute(operand, known, pool, floats) for operand in value.operands]
        op, freedoms = value.op, floats.freedoms(value)
        known[value] = evaluate(pool, op, value.type, operands, value.literals, freedoms) or value
    return known[value]


def find_counted_exit(loop: Loop) -> CountedExit | None:
    """The first break of a loop that constants alone decide."""
    for exit in exit_tests(loop):
        counted = CountedExit(loop, exit)
        if counted.is_computable and counted.induction_vars:
            return counted
    return None


def is_constant_once_unrolled(value: Value) -> bool:
    """Whether a value would be a constant if the counted loops around it were unrolled."""
    found = [value]
    for each in found:
        if len(found) > _MAX_INSTRUCTIONS:
            return False
        sources = each.operands
        if isinstance(each, Param):
            loop = None if each.join is None else each.join.owner
            if not isinstance(loop, Loop):
                return False
            if each.join is loop.header and not find_counted_exit(loop):
                return False
            sources = each.incoming()
        elif not isinstance(each, Constant) and not (isinstance(each, Instr) and each.op.pure):
            return False
        found.extend([source for source in sources if source not in found])
    return True


def exit_tests(loop: Loop) -> list[Exit]:
    """The conditional breaks that every iteration reaches: no `continue` skips them."""
    continues = {_ancestor_in(loop.body, exit) for exit in loop.continue_target.exits}
    found = []
    instr = loop.body.first
    while instr is not None and instr not in continues:
        if isinstance(instr, Exit) and instr.op is ops.EXIT_IF:
            found.append(instr)
        instr = instr.next
    last = loop.continuing.terminator.prev
    return [*found, last] if isinstance(last, Exit) else found


def _ancestor_in(block: Block, instr: Instr) -> Instr:
    """The instruction of a block that is, or holds, another."""
    while instr.block is not block:
        assert instr.block.parent is not None
        instr = instr.block.parent
    return instr
