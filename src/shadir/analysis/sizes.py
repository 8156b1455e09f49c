"""Estimates of code size: how many SPIR-V instructions the writer makes of some IR."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.control import Construct, Loop, joins_of
from shadir.ir.derefs import is_step
from shadir.ir.edit.control import lone_exit
from shadir.ir.instructions import Instr
from shadir.ir.values import Value

# Listing more users than this for each access would not be linear.
_FEW_USERS: Final = 16


def written_size(instructions: list[Instr]) -> int:
    size = 0
    for instr in instructions:
        op = instr.op
        if op.is_deref:
            # A chain is written as one instruction, at each deref that does more than lead on.
            size += int(op is not ops.DEREF_VAR and not all(is_step(u) for u in instr.users()))
        elif isinstance(instr, Construct):
            size += _construct_overhead(instr)
        else:
            size += 2 if op is ops.EXIT_IF else 1
    return size


def _construct_overhead(construct: Construct) -> int:
    """Its merge instruction, branch, labels and phis. An empty arm saves a label and a branch."""
    size = 3 + sum([len(join.params) for join in joins_of(construct)])
    if isinstance(construct, Loop):
        return size
    for block in construct.blocks:
        size += 1 if lone_exit(block) is None else -1
    return size


def chain_cost(deref: Value) -> int:
    """How many instructions one more access through a deref adds, besides itself."""
    if not is_step(deref) or deref.use_count > _FEW_USERS:
        return 0
    return 1 if all(user.op.is_deref for user in deref.users()) else 0


def access_cost(access: Instr) -> int:
    """How many instructions go with a load or store: itself, and an access chain of its own."""
    deref = access.operands[0]
    if not is_step(deref):
        return 1
    if deref.use_count == 1:
        return 2
    shared = deref.use_count > _FEW_USERS or any(
        user is not access and not user.op.is_deref for user in deref.users()
    )
    return 1 if shared else 2
