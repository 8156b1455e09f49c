"""Passes over variables, derefs, loads and stores. Importing one registers it."""

# ruff: noqa: F401
from shadir.passes.opt.memory import (
    anchor_loads,
    combine_stores,
    constant_initializers,
    constant_variables,
    copy_prop_vars,
    dead_writes,
    fixup_deref_modes,
    global_vars_to_local,
    narrow_loads,
    narrow_stores,
    opt_deref,
    outputs_to_locals,
    propagate_invariant,
    remove_dead_variables,
    shrink_vector_arrays,
    split_array_vars,
    split_struct_vars,
    split_var_copies,
    var_copies,
    widen_loads,
)
from shadir.passes.opt.memory.mem2reg import promotion
