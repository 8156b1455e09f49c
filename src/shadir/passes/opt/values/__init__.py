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
    step_to_select,
    vector_dce,
    widen_vectors,
)
from shadir.passes.opt.values.regrouping import (
    accumulate_products,
    factor_arithmetic,
    matrix_chains,
)
