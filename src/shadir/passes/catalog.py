"""Every built-in pass and group, by name."""

from typing import Final

from shadir.passes import flow, lower, memory, module, values
from shadir.passes.definition import Pass
from shadir.passes.steps import Group, Repeat

PASSES: Final[dict[str, Pass]] = {
    each.name: each
    for each in [*lower.PASSES, *memory.PASSES, *values.PASSES, *flow.PASSES, *module.PASSES]
}

CLEAN_UP: Final = Group(
    "clean-up",
    "constant-fold, algebraic, copy-prop, cse, dce and dead-cf, until nothing changes",
    [Repeat([PASSES["simplify"], PASSES["dead-cf"], PASSES["dce"]])],
)

GROUPS: Final[dict[str, Group]] = {CLEAN_UP.name: CLEAN_UP}
