"""What passes over join parameters share."""

from __future__ import annotations

from shadir.ir.control import Join
from shadir.ir.instructions import Instr


def first_after(join: Join) -> Instr | None:
    """The instruction that flow goes on with after a join."""
    if join is not join.owner.merge:
        for block in join.owner.blocks:
            if block.entry is join:
                return block.first
    return join.owner.next
