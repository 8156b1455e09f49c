"""Passes over computations."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.values.algebraic import ALGEBRAIC
from shadir.passes.values.constant_fold import CONSTANT_FOLD
from shadir.passes.values.copy_prop import COPY_PROP
from shadir.passes.values.cse import CSE
from shadir.passes.values.idioms import IDIOMS
from shadir.passes.values.reassociate import REASSOCIATE
from shadir.passes.values.regroup_vectors import REGROUP_VECTORS
from shadir.passes.values.simplify import SIMPLIFY
from shadir.passes.values.widen_vectors import WIDEN_VECTORS

PASSES: Final[list[Pass]] = [
    CONSTANT_FOLD,
    COPY_PROP,
    CSE,
    ALGEBRAIC,
    SIMPLIFY,
    REGROUP_VECTORS,
    WIDEN_VECTORS,
    REASSOCIATE,
    IDIOMS,
]
