"""Demotion of SSA values to local variables (LLVM's reg2mem), for passes that add edges.

A new edge can break dominance. Memory needs none, and `lower-vars-to-ssa` later finds the phis.
"""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Construct, Join, Param
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.edit.lcssa import contents_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Value, Variable


def demote_live_outs(builder: Builder, construct: Construct) -> None:
    """Make outside code read what a construct defines from memory, or derive it again."""
    inside = contents_of(construct)
    members = set(inside)
    for value in reversed(inside):
        users = [user for user in value.users() if user not in members]
        if not users:
            continue
        variable = _saved(builder, value) if value.type.plain else None
        for user in users:
            builder.move_before(_place_of(user))
            again = (
                builder.load(variable) if variable else builder.place(Cloner().instruction(value))
            )
            user.replace_operand(value, again)


def demote_params(builder: Builder, join: Join) -> None:
    """Pass a join's block arguments through variables."""
    for param in join.params:
        variable = builder.function.add_local(param.type, param.name)
        for initial in param.operands:
            builder.move_before(join.owner).store(variable, initial)
        for exit in join.exits:
            if exit.operands[param.index].op is not ops.UNDEF:
                builder.move_before(exit).store(variable, exit.operands[param.index])
        param.replace_uses(builder.move_to_join(join).load(variable))
    join.remove_params(join.params.copy())


def _saved(builder: Builder, value: Value) -> Variable:
    variable = builder.function.add_local(value.type, value.name)
    if isinstance(value, Param) and value.join is not None:
        builder.move_to_join(value.join)
    elif isinstance(value, Instr):
        builder.move_after(value)
    builder.store(variable, value)
    return variable


def _place_of(user: Instr) -> Instr:
    """A block argument uses its initial value ahead of its construct."""
    return user.join.owner if isinstance(user, Param) and user.join is not None else user
