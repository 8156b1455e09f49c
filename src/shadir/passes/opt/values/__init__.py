"""Passes over computations."""

from typing import Final

from shadir.passes.manager.definition import Pass
from shadir.passes.opt.values.algebraic import ALGEBRAIC
from shadir.passes.opt.values.constant_fold import CONSTANT_FOLD
from shadir.passes.opt.values.copy_prop import COPY_PROP
from shadir.passes.opt.values.cse import CSE
from shadir.passes.opt.values.fold_ranges import FOLD_RANGES
from shadir.passes.opt.values.idioms import IDIOMS
from shadir.passes.opt.values.reassociate import REASSOCIATE
from shadir.passes.opt.values.regroup_vectors import REGROUP_VECTORS
from shadir.passes.opt.values.sccp import PROPAGATE_CONSTANTS
from shadir.passes.opt.values.simplify import SIMPLIFY
from shadir.passes.opt.values.split_params import SPLIT_PARAMS
from shadir.passes.opt.values.vector_dce import DROP_UNUSED_LANES
from shadir.passes.opt.values.widen_vectors import WIDEN_VECTORS

PASSES: Final[list[Pass]] = [
    CONSTANT_FOLD,
    COPY_PROP,
    CSE,
    ALGEBRAIC,
    SIMPLIFY,
    PROPAGATE_CONSTANTS,
    FOLD_RANGES,
    SPLIT_PARAMS,
    DROP_UNUSED_LANES,
    REGROUP_VECTORS,
    WIDEN_VECTORS,
    REASSOCIATE,
    IDIOMS,
]
