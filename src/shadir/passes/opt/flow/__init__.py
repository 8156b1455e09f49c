"""Passes over control flow and functions. Importing one registers it."""

# ruff: noqa: F401
from shadir.passes.opt.flow import (
    anchor_merges,
    dce,
    dead_cf,
    hoist_common,
    if_to_select,
    inline_functions,
    licm,
    merge_ifs,
    sink,
    sink_common,
    thread_jumps,
    unroll_loops,
    zero_undefined,
)
