"""Every built-in pass and group, by name."""

from typing import Final

from shadir.passes import flow, lower, memory, values
from shadir.passes.definition import Pass
from shadir.passes.steps import Group

PASSES: Final[dict[str, Pass]] = {
    each.name: each for each in [*lower.PASSES, *memory.PASSES, *values.PASSES, *flow.PASSES]
}

GROUPS: Final[dict[str, Group]] = {}
