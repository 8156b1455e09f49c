"""Passes that bring code closer to a machine."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.lower.global_vars_to_local import LOWER_GLOBAL_VARS_TO_LOCAL

PASSES: Final[list[Pass]] = [
    LOWER_GLOBAL_VARS_TO_LOCAL,
]
