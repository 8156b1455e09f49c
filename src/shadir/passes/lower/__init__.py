"""Passes that bring code closer to a machine."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.lower.constant_initializers import LOWER_CONSTANT_INITIALIZERS
from shadir.passes.lower.global_vars_to_local import LOWER_GLOBAL_VARS_TO_LOCAL
from shadir.passes.lower.var_copies import LOWER_VAR_COPIES

PASSES: Final[list[Pass]] = [
    LOWER_CONSTANT_INITIALIZERS,
    LOWER_GLOBAL_VARS_TO_LOCAL,
    LOWER_VAR_COPIES,
]
