"""Passes that bring in what one module alone cannot know: values, and the other stages."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.link.pipeline import REMOVE_UNUSED_VARYINGS
from shadir.passes.link.spec_constants import (
    FIX_SPEC_CONSTANTS,
    FOLD_SPEC_CONSTANTS,
    SET_SPEC_DEFAULTS,
)

PASSES: Final[list[Pass]] = [
    FIX_SPEC_CONSTANTS,
    FOLD_SPEC_CONSTANTS,
    REMOVE_UNUSED_VARYINGS,
    SET_SPEC_DEFAULTS,
]
