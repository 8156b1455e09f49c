"""An upper bound on the instructions that one invocation runs, for the host to plan threads by."""

from __future__ import annotations

from math import inf
from typing import Final

from shadir.analysis.trip_count import find_counted_exit
from shadir.ir.control import Construct, Loop
from shadir.ir.instructions import Block
from shadir.ir.shader import Shader

# Trips are counted by running them.
_MOST_TRIPS: Final = 64


def longest_path(block: Block, shader: Shader) -> float:
    """Infinite unless all loops are counted. Both arms of a branch count, as a vector runs both."""
    length = 0.0
    for instr in block.instructions():
        length += 1
        if isinstance(instr, Construct):
            inside = sum(longest_path(each, shader) for each in instr.blocks)
            if inside == inf:
                return inf
            length += inside * _iterations(instr, shader) if isinstance(instr, Loop) else inside
    return length


def _iterations(loop: Loop, shader: Shader) -> float:
    counted = find_counted_exit(loop)
    trips = None if counted is None else counted.trip_count(shader, _MOST_TRIPS)
    return inf if trips is None or trips > _MOST_TRIPS else trips + 1
