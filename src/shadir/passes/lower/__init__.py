"""Passes that bring code closer to a machine."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.lower.constant_initializers import LOWER_CONSTANT_INITIALIZERS
from shadir.passes.lower.global_vars_to_local import LOWER_GLOBAL_VARS_TO_LOCAL
from shadir.passes.lower.outputs_to_locals import LOWER_OUTPUTS_TO_LOCALS
from shadir.passes.lower.var_copies import LOWER_VAR_COPIES
from shadir.passes.lower.vars_to_ssa.promotion import LOWER_VARS_TO_SSA

PASSES: Final[list[Pass]] = [
    LOWER_CONSTANT_INITIALIZERS,
    LOWER_GLOBAL_VARS_TO_LOCAL,
    LOWER_OUTPUTS_TO_LOCALS,
    LOWER_VAR_COPIES,
    LOWER_VARS_TO_SSA,
]
