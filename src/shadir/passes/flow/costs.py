"""Estimates of how many SPIR-V instructions code comes to."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Construct, Loop, joins_of
from shadir.ir.derefs import is_step
from shadir.ir.instructions import Instr
from shadir.passes.flow.editing import lone_exit


def written_size(instructions: list[Instr]) -> int:
    size = 0
    for instr in instructions:
        op = instr.op
        if op.is_deref:
            # A chain is written as one instruction, at each deref that does more than lead on.
            size += int(op is not ops.DEREF_VAR and not all(is_step(u) for u in instr.users()))
        elif isinstance(instr, Construct):
            size += _frame_size(instr)
        else:
            size += 2 if op is ops.EXIT_IF else 1
    return size


def _frame_size(construct: Construct) -> int:
    """Its merge instruction, branch, labels and phis. An empty arm saves a label and a branch."""
    size = 3 + sum([len(join.params) for join in joins_of(construct)])
    if isinstance(construct, Loop):
        return size
    for block in construct.blocks:
        size += 1 if lone_exit(block) is None else -1
    return size
