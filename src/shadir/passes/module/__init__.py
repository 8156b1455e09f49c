"""Passes over what a module declares."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.module.pointer_params import POINTER_PARAMS_TO_VALUES
from shadir.passes.module.strip_debug import STRIP_DEBUG
from shadir.passes.module.trim_signatures import TRIM_SIGNATURES

PASSES: Final[list[Pass]] = [POINTER_PARAMS_TO_VALUES, STRIP_DEBUG, TRIM_SIGNATURES]
