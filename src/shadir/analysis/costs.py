"""Estimates of what code costs: SPIR-V instructions to write, and scalar operations to run."""

from __future__ import annotations

from typing import Final

from shadir.analysis.speculation import INTEGER_DIVISIONS, is_safe_to_speculate
from shadir.ir import ops, types
from shadir.ir.control import Construct, Loop, joins_of
from shadir.ir.derefs import is_step
from shadir.ir.edit.control import lone_exit
from shadir.ir.instructions import Instr
from shadir.ir.op import APPROXIMATES
from shadir.ir.shader import Shader
from shadir.ir.values import Value

# Listing more users than this for each access would not be linear.
_FEW_USERS: Final = 16
_FREE: Final = frozenset(
    [ops.EXTRACT, ops.INSERT, ops.CONSTRUCT, ops.SHUFFLE, ops.BITCAST, ops.MOV]
)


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


def speculation_cost(shader: Shader, end: Instr, max_length: int) -> int | None:
    """What it costs to speculate all that is ahead of `end` in its block, if that is safe.

    More than `max_length` instructions are not looked through.
    """
    cost, length = 0, 0
    instr = end.prev
    while instr is not None:
        length += 1
        if length > max_length or not is_safe_to_speculate(shader, instr):
            return None
        cost += _execution_cost(instr)
        instr = instr.prev
    return cost


def _execution_cost(instr: Instr) -> int:
    """Roughly how many scalar operations a GPU spends on an instruction."""
    op = instr.op
    if op.is_deref or op in _FREE:
        return 0
    if op is ops.LOAD:
        return 1
    widest = max(_scalars(instr.type), _scalars(instr.operands[0].type) if instr.operands else 1)
    return widest * (4 if op.traits & APPROXIMATES or op in INTEGER_DIVISIONS else 1)


def _scalars(type: types.Type) -> int:
    if type.kind == types.MATRIX_KIND:
        return type.length * type.element_type(0).components
    return max(type.components, 1)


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
