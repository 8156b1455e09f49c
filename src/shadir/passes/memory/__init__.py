"""Passes over variables, derefs, loads and stores."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.memory.copy_prop_vars import COPY_PROP_VARS
from shadir.passes.memory.dead_writes import DEAD_WRITES
from shadir.passes.memory.opt_deref import OPT_DEREF
from shadir.passes.memory.remove_dead_variables import REMOVE_DEAD_VARIABLES

PASSES: Final[list[Pass]] = [
    COPY_PROP_VARS,
    DEAD_WRITES,
    OPT_DEREF,
    REMOVE_DEAD_VARIABLES,
]
