"""Loop-closed SSA form (LCSSA), extended to every construct.

A value that is defined in a construct and used after it leaves as a block argument (phi) of the
merge. The construct can then be given more exits, each of which passes its own value.
"""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Construct, Param, collect, joins_of
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH
from shadir.ir.types import HANDLE_KINDS
from shadir.ir.values import Value


def live_out_values(construct: Construct) -> list[Instr]:
    """What a construct defines, other than its results, that code outside it uses directly."""
    inside = contents_of(construct)
    members = set(inside)
    return [value for value in inside if any(user not in members for user in value.users())]


def can_form_lcssa(construct: Construct) -> bool:
    return all(_can_be_live_out(value) for value in live_out_values(construct))


def form_lcssa(builder: Builder, construct: Construct) -> None:
    """Make outside code use only the results of a construct that flow leaves by its merge alone.

    Derefs and handles cannot be block arguments, so they are rematerialised after it.
    """
    inside = contents_of(construct)
    members = set(inside)
    for value in reversed(inside):
        users = [user for user in value.users() if user not in members]
        if not users:
            continue
        stand_in: Instr
        if _is_rematerialised(value):
            stand_in = builder.move_after(construct).place(Cloner().instruction(value))
        else:
            stand_in = construct.merge.add_param(value.type)
            stand_in.flags = value.flags & (flags.RELAXED | flags.NON_UNIFORM)
            for exit in construct.merge.exits:
                exit.add_arg(value)
        for user in users:
            user.replace_operand(value, stand_in)


def contents_of(construct: Construct) -> list[Instr]:
    """The instructions and parameters in a construct, each after what it depends on."""
    found: list[Instr] = []
    for block in construct.blocks:
        if block.entry is not None:
            found.extend(block.entry.params)
        for instr in collect(block, []):
            found.append(instr)
            if isinstance(instr, Construct):
                for join in joins_of(instr):
                    found.extend(join.params)
    return found


def _is_rematerialised(value: Value) -> bool:
    if value.op.is_deref:
        return True
    if not value.type.kind & HANDLE_KINDS:
        return False
    if value.op is ops.LOAD:  # Any other memory may hold another handle by then.
        return pointer_type(value.operands[0]).mode == spv.StorageClass.UniformConstant
    return value.op.pure


def _can_be_live_out(value: Value) -> bool:
    if _is_rematerialised(value):
        return not any(_has_opaque_root(operand) for operand in value.operands)
    # A pinned load or a pass-through op may give a type that a phi may not have.
    unmodelled = value.flags & flags.PINNED or (
        value.op.traits & PASS_THROUGH and value.type.width < 32
    )
    return value.type.plain and not unmodelled


def _has_opaque_root(value: Value) -> bool:
    """Whether a chain of derefs or handles starts at something that cannot be rematerialised."""
    while _is_rematerialised(value):
        value = value.operands[0]
    if isinstance(value, Param) and value.join is None:
        return False
    return isinstance(value, Instr) and not value.type.plain
