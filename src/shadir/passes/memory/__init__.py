"""Passes over variables, derefs, loads and stores."""

from typing import Final

from shadir.passes.definition import Pass

PASSES: Final[list[Pass]] = []
