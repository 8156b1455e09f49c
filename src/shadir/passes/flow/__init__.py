"""Passes over control flow and functions."""

from typing import Final

from shadir.passes.definition import Pass

PASSES: Final[list[Pass]] = []
