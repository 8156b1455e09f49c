"""Passes over variables, derefs, loads and stores."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.memory.anchor_loads import ANCHOR_LOADS
from shadir.passes.memory.combine_stores import COMBINE_STORES
from shadir.passes.memory.constant_variables import CONSTANT_VARIABLES
from shadir.passes.memory.copy_prop_vars import COPY_PROP_VARS
from shadir.passes.memory.dead_writes import DEAD_WRITES
from shadir.passes.memory.fixup_deref_modes import FIXUP_DEREF_MODES
from shadir.passes.memory.narrow_loads import NARROW_LOADS
from shadir.passes.memory.narrow_stores import NARROW_STORES
from shadir.passes.memory.opt_deref import OPT_DEREF
from shadir.passes.memory.propagate_invariant import PROPAGATE_INVARIANT
from shadir.passes.memory.remove_dead_variables import REMOVE_DEAD_VARIABLES
from shadir.passes.memory.shrink_vector_arrays import SHRINK_VECTOR_ARRAYS
from shadir.passes.memory.split_array_vars import SPLIT_ARRAY_VARS
from shadir.passes.memory.split_struct_vars import SPLIT_STRUCT_VARS
from shadir.passes.memory.split_var_copies import SPLIT_VAR_COPIES
from shadir.passes.memory.widen_loads import WIDEN_LOADS

PASSES: Final[list[Pass]] = [
    ANCHOR_LOADS,
    COMBINE_STORES,
    CONSTANT_VARIABLES,
    COPY_PROP_VARS,
    DEAD_WRITES,
    FIXUP_DEREF_MODES,
    NARROW_LOADS,
    NARROW_STORES,
    OPT_DEREF,
    PROPAGATE_INVARIANT,
    REMOVE_DEAD_VARIABLES,
    SHRINK_VECTOR_ARRAYS,
    SPLIT_ARRAY_VARS,
    SPLIT_STRUCT_VARS,
    SPLIT_VAR_COPIES,
    WIDEN_LOADS,
]
