"""Passes over computations. Importing one registers it."""

# ruff: noqa: F401
from shadir.passes.opt.values import (
    algebraic,
    constant_fold,
    copy_prop,
    cse,
    fold_ranges,
    idioms,
    reassociate,
    regroup_vectors,
    sccp,
    simplify,
    split_params,
    vector_dce,
    widen_vectors,
)
from shadir.passes.opt.values.regrouping import matrix_chains
