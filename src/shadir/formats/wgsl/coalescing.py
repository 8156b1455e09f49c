"""Coalescing: a block argument takes over the variable of the one that it starts from.

That turns `var next = sum; if c { next = sum + x; } sum = next;` into `if c { sum += x; }`. It is
safe once the older value is dead, which the order of the text shows: nothing later prints it, and
no loop leads back to an earlier use.
"""

from __future__ import annotations

from shadir.formats.wgsl.schedule import Schedule
from shadir.ir.control import HEADER, Construct, Loop, Param
from shadir.ir.edit.control import loops_around
from shadir.ir.values import Value


class Lifetimes:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._ends: dict[tuple[Param, bool], int] = {}

    def ends_in(self, value: Value, construct: Construct) -> bool:
        """Whether a block argument is dead once a construct first assigns its own."""
        if not isinstance(value, Param) or value.join is None:
            return False
        owner, around = value.join.owner, loops_around(construct.block.parent)
        home = loops_around(owner.block.parent if value.join is owner.merge else owner)
        if around and around[0] not in home:
            return False
        key = value, value.join.kind == HEADER and owner in around
        if key not in self._ends:
            self._ends[key] = self._last_use(value, owner if key[1] else None)
        # An `if` assigns at the end of an arm, and a loop at once.
        if isinstance(construct, Loop):
            return self._ends[key] <= self._schedule.position(construct)
        return self._ends[key] < self._schedule.position_after(construct)

    def _last_use(self, value: Param, loop: Construct | None) -> int:
        """Seen from inside its `loop`, a use after that counts as one at each break."""
        schedule, uses = self._schedule, self._schedule.positions_of_uses(value)
        if loop is not None:
            inside = [each for each in uses if each < schedule.position_after(loop)]
            if len(inside) < len(uses):
                uses = inside + [schedule.position(each) for each in loop.merge.exits]
        return max(uses, default=0)
