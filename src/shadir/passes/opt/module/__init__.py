"""Passes over a module's functions and declarations."""

from typing import Final

from shadir.passes.manager.definition import Pass
from shadir.passes.opt.module.merge_functions import MERGE_FUNCTIONS
from shadir.passes.opt.module.pointer_params import POINTER_PARAMS_TO_VALUES
from shadir.passes.opt.module.strip_debug import STRIP_DEBUG
from shadir.passes.opt.module.trim_capabilities import TRIM_CAPABILITIES
from shadir.passes.opt.module.trim_signatures import TRIM_SIGNATURES
from shadir.passes.opt.module.unused_members import REMOVE_UNUSED_MEMBERS

PASSES: Final[list[Pass]] = [
    MERGE_FUNCTIONS,
    POINTER_PARAMS_TO_VALUES,
    REMOVE_UNUSED_MEMBERS,
    STRIP_DEBUG,
    TRIM_CAPABILITIES,
    TRIM_SIGNATURES,
]
