"""Passes over computations."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.values.algebraic import ALGEBRAIC
from shadir.passes.values.constant_fold import CONSTANT_FOLD
from shadir.passes.values.copy_prop import COPY_PROP
from shadir.passes.values.cse import CSE
from shadir.passes.values.drop_unused_lanes import DROP_UNUSED_LANES
from shadir.passes.values.fold_ranges import FOLD_RANGES
from shadir.passes.values.idioms import IDIOMS
from shadir.passes.values.propagate_constants import PROPAGATE_CONSTANTS
from shadir.passes.values.reassociate import REASSOCIATE
from shadir.passes.values.regroup_vectors import REGROUP_VECTORS
from shadir.passes.values.simplify import SIMPLIFY
from shadir.passes.values.split_params import SPLIT_PARAMS
from shadir.passes.values.widen_vectors import WIDEN_VECTORS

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
