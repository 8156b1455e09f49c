"""Passes that bring code closer to a machine."""

from typing import Final

from shadir.passes.definition import Pass

PASSES: Final[list[Pass]] = []
