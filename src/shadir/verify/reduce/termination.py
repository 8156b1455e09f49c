"""Finds the code that makes loops terminate. Without it, a test only waits for its timeout."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Exit, Loop, Param
from shadir.ir.derefs import variable_of
from shadir.ir.shader import Shader
from shadir.ir.values import Value


def loop_control(shader: Shader) -> tuple[int, int]:
    """The number of loops, and of the values that decide the first and last break of each."""
    breaks: dict[Loop, list[Exit]] = {}
    stores: dict[Value | None, list[Value]] = {}
    for instr in shader.instructions():
        if isinstance(instr, Loop):
            breaks[instr] = []
        elif isinstance(instr, Exit):
            owner = instr.target.owner
            if isinstance(owner, Loop) and instr.target is owner.merge:
                breaks[owner].append(instr)
        elif instr.op is ops.STORE:
            stores.setdefault(variable_of(instr.operands[0]), []).append(instr.operands[1])
    worklist = [_test_of(each) for exits in breaks.values() for each in exits[:1] + exits[-1:]]
    deciding: set[Value] = set()
    for value in worklist:
        if value.tracked and value not in deciding:
            deciding.add(value)
            worklist += value.operands
            if isinstance(value, Param) and value.join is not None:
                worklist += value.incoming()
            worklist += stores.get(value, [])
    return len(breaks), len(deciding)


def _test_of(exit: Exit) -> Value:
    return exit.condition if exit.op is ops.EXIT_IF else exit.block.parent or exit
