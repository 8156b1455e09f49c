"""Passes over control flow and functions."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.flow.dce import DCE
from shadir.passes.flow.dead_cf import DEAD_CF
from shadir.passes.flow.inline_functions import INLINE_FUNCTIONS

PASSES: Final[list[Pass]] = [DCE, DEAD_CF, INLINE_FUNCTIONS]
