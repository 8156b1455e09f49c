"""What passes over join parameters share."""

from __future__ import annotations

from shadir.ir.control import Construct, Join
from shadir.ir.instructions import Instr


def starts_of(construct: Construct) -> dict[Join, Instr | None]:
    """For each join of a construct, the instruction that flow goes on with."""
    starts = {block.entry: block.first for block in construct.blocks if block.entry is not None}
    starts[construct.merge] = construct.next
    return starts
