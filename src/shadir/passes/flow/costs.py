"""Estimates of how many SPIR-V instructions code comes to."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Loop, joins_of
from shadir.ir.derefs import is_step
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import PointerType
from shadir.ir.values import Constant
from shadir.passes.flow.editing import lone_exit

# OpFunction, OpLabel and OpFunctionEnd.
_FUNCTION_FRAME: Final = 3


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


def is_smaller_inlined(function: Function, size: int) -> bool:
    """Whether copies of a body of this size, return included, cost less than calling it."""
    calls = function.users()
    body = size - 1 + len(function.locals)
    kept = _FUNCTION_FRAME + len(function.params) + body + 1 + len(calls)
    inlined = body * len(calls)
    for index, param in enumerate(function.params):
        pointer = param.type
        if isinstance(pointer, PointerType) and pointer.mode == spv.StorageClass.Function:
            if not pointer.pointee.plain:
                return True  # Handles in memory are legal only once they are promoted.
            # Each access to it goes, and so do each caller's variable, store and load.
            inlined -= param.use_count * len(calls)
            kept += 2 * len(calls)
        else:
            constants = sum([isinstance(call.operands[index + 1], Constant) for call in calls])
            inlined -= constants * param.use_count // 2
    return inlined <= kept
