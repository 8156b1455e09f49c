"""The lowerings that take a shader from variables down to offsets, scalars and registers."""

from typing import Final

from shadir.passes.backend.info import GATHER_INFO
from shadir.passes.backend.large_constants import LOWER_LARGE_CONSTANTS
from shadir.passes.backend.locals_to_regs import LOWER_LOCALS_TO_REGS
from shadir.passes.backend.lower_io import LOWER_IO
from shadir.passes.backend.math import LOWER_MATH
from shadir.passes.backend.returns_to_derefs import LOWER_RETURNS_TO_DEREFS
from shadir.passes.backend.samplers import LOWER_SAMPLERS
from shadir.passes.backend.system_values import LOWER_SYSTEM_VALUES
from shadir.passes.backend.to_scalar import LOWER_TO_SCALAR
from shadir.passes.definition import Pass

PASSES: Final[list[Pass]] = [
    LOWER_IO,
    LOWER_SYSTEM_VALUES,
    LOWER_SAMPLERS,
    LOWER_LARGE_CONSTANTS,
    LOWER_RETURNS_TO_DEREFS,
    LOWER_MATH,
    LOWER_TO_SCALAR,
    LOWER_LOCALS_TO_REGS,
    GATHER_INFO,
]
