"""Passes over what a module declares."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.module.strip_debug import STRIP_DEBUG

PASSES: Final[list[Pass]] = [STRIP_DEBUG]
