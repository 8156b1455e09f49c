"""Where the code after a join starts."""

from __future__ import annotations

from shadir.ir.control import Join
from shadir.ir.edit.builder import Builder


def enter(builder: Builder, join: Join) -> Builder:
    """Put the cursor at the first place that sees a join's block arguments."""
    for block in join.owner.blocks:
        if block.entry is join:
            return builder.at_start(block)
    return builder.move_after(join.owner)
