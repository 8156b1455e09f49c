"""Stops computing the components of vectors that nothing reads.

Demand flows backwards from the instructions that must run, through componentwise operations,
shuffles and join parameters. What is put into a vector only for components that nobody demands
becomes undefined, and so loses its use. An operation that may fault, such as an integer division,
demands all its components, so it never meets such a value.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.constants import ConstantPool
from shadir.ir.control import Construct, Exit, Param, joins_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.values.candidates import is_lanewise, is_movement, takes_anything
from shadir.passes.opt.values.components import is_fixed, trace


def drop_unused_lanes(function: Function) -> bool:
    instructions = function.instructions()
    gatherings = [each for each in instructions if each.op is not ops.EXTRACT and is_movement(each)]
    if not gatherings:
        return False
    _Demand(function, instructions).spread()
    changed = False
    for instr in gatherings:
        if 0 < instr.mark < _all_lanes(instr) and not is_fixed(instr):
            changed |= _trim(function.shader.constants, instr)
    return changed


def _all_lanes(value: Value) -> int:
    return (1 << (value.type.components or 1)) - 1


class _Demand:
    """Leaves in each instruction's `mark` the mask of its components that are read."""

    def __init__(self, function: Function, instructions: list[Instr]) -> None:
        self._pending: list[Instr] = []
        for param in function.params:
            param.mark = 0
        for instr in instructions:
            instr.mark = 0
            if isinstance(instr, Construct):
                for join in joins_of(instr):
                    for param in join.params:
                        param.mark = 0
        for instr in instructions:
            if isinstance(instr, Exit):
                if instr.op is ops.EXIT_IF:
                    self._add(instr.condition, 1)
            elif not takes_anything(instr) or is_fixed(instr):
                self._add(instr, _all_lanes(instr))

    def _add(self, value: Value, lanes: int) -> None:
        if isinstance(value, Instr) and lanes & ~value.mark:
            value.mark |= lanes
            self._pending.append(value)

    def spread(self) -> None:
        while self._pending:
            instr = self._pending.pop()
            if isinstance(instr, Param):
                if instr.join is not None:
                    for value in instr.incoming():
                        self._add(value, instr.mark)
            else:
                for slot, operand in enumerate(instr.operands):
                    self._add(operand, _lanes_read(instr, slot))


def _lanes_read(instr: Instr, slot: int) -> int:
    """The components of an operand that go into the demanded components of an instruction."""
    op, operand, lanes = instr.op, instr.operands[slot], instr.mark
    if not is_movement(instr):
        return lanes if is_lanewise(instr) and operand.type.length else _all_lanes(operand)
    if op is ops.EXTRACT:
        return 1 << instr.literals[0]
    if op is ops.INSERT:
        return lanes >> instr.literals[0] & 1 if slot == 0 else lanes & ~(1 << instr.literals[0])
    start = 0
    for earlier in range(slot):
        start += instr.operands[earlier].type.components or 1
    if op is ops.SHUFFLE:
        picked = 0
        for lane, pick in enumerate(instr.literals):
            if lanes >> lane & 1 and pick < start + operand.type.length:
                picked |= 1 << pick
        lanes = picked
    return lanes >> start & _all_lanes(operand)


def _trim(constants: ConstantPool, instr: Instr) -> bool:
    stand_in = _stand_in(constants, instr)
    if stand_in is not None:
        instr.replace_with(stand_in)
        return True
    changed = False
    for slot, operand in enumerate(instr.operands):
        may_go = isinstance(operand, Instr) and (operand.use_count == 1 or not operand.mark)
        if may_go and not _lanes_read(instr, slot):
            instr.set_operand(slot, constants.undef(operand.type))
            changed = True
    return changed


def _stand_in(constants: ConstantPool, instr: Instr) -> Value | None:
    """An earlier vector that agrees with this one wherever it is read."""
    if instr.op is ops.INSERT and not _lanes_read(instr, 0):
        return instr.operands[1]
    source: Value | None = None
    for index in range(instr.type.length):
        if instr.mark >> index & 1:
            lane = trace(constants, instr, index)
            if lane.index != index or (source is not None and lane.source is not source):
                return None
            source = lane.source
    return source if source is not None and source.type is instr.type else None


DROP_UNUSED_LANES: Final = Pass(
    "drop-unused-lanes",
    FUNCTION_SCOPE,
    drop_unused_lanes,
    "Stop computing vector components that nothing reads",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
