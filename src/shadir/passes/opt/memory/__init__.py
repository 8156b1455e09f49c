"""Passes over variables, derefs, loads and stores."""

from typing import Final

from shadir.passes.manager.definition import Pass
from shadir.passes.opt.memory.anchor_loads import ANCHOR_LOADS
from shadir.passes.opt.memory.combine_stores import COMBINE_STORES
from shadir.passes.opt.memory.constant_initializers import LOWER_CONSTANT_INITIALIZERS
from shadir.passes.opt.memory.constant_variables import CONSTANT_VARIABLES
from shadir.passes.opt.memory.copy_prop_vars import COPY_PROP_VARS
from shadir.passes.opt.memory.dead_writes import DEAD_WRITES
from shadir.passes.opt.memory.fixup_deref_modes import FIXUP_DEREF_MODES
from shadir.passes.opt.memory.global_vars_to_local import LOWER_GLOBAL_VARS_TO_LOCAL
from shadir.passes.opt.memory.mem2reg.promotion import LOWER_VARS_TO_SSA
from shadir.passes.opt.memory.narrow_loads import NARROW_LOADS
from shadir.passes.opt.memory.narrow_stores import NARROW_STORES
from shadir.passes.opt.memory.opt_deref import OPT_DEREF
from shadir.passes.opt.memory.outputs_to_locals import LOWER_OUTPUTS_TO_LOCALS
from shadir.passes.opt.memory.propagate_invariant import PROPAGATE_INVARIANT
from shadir.passes.opt.memory.remove_dead_variables import REMOVE_DEAD_VARIABLES
from shadir.passes.opt.memory.shrink_vector_arrays import SHRINK_VECTOR_ARRAYS
from shadir.passes.opt.memory.split_array_vars import SPLIT_ARRAY_VARS
from shadir.passes.opt.memory.split_struct_vars import SPLIT_STRUCT_VARS
from shadir.passes.opt.memory.split_var_copies import SPLIT_VAR_COPIES
from shadir.passes.opt.memory.var_copies import LOWER_VAR_COPIES
from shadir.passes.opt.memory.widen_loads import WIDEN_LOADS

PASSES: Final[list[Pass]] = [
    ANCHOR_LOADS,
    COMBINE_STORES,
    CONSTANT_VARIABLES,
    COPY_PROP_VARS,
    DEAD_WRITES,
    FIXUP_DEREF_MODES,
    LOWER_CONSTANT_INITIALIZERS,
    LOWER_GLOBAL_VARS_TO_LOCAL,
    LOWER_OUTPUTS_TO_LOCALS,
    LOWER_VAR_COPIES,
    LOWER_VARS_TO_SSA,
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
