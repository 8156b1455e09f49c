"""Passes over control flow and functions."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.flow.anchor_merges import ANCHOR_MERGES
from shadir.passes.flow.dce import DCE
from shadir.passes.flow.dead_cf import DEAD_CF
from shadir.passes.flow.hoist_common import HOIST_COMMON
from shadir.passes.flow.if_to_select import IF_TO_SELECT
from shadir.passes.flow.inline_functions import INLINE_FUNCTIONS
from shadir.passes.flow.licm import LICM
from shadir.passes.flow.merge_ifs import MERGE_IFS
from shadir.passes.flow.sink_common import SINK_COMMON
from shadir.passes.flow.thread_jumps import THREAD_JUMPS
from shadir.passes.flow.unroll_loops import UNROLL_LOOPS
from shadir.passes.flow.zero_undefined import ZERO_UNDEFINED

PASSES: Final[list[Pass]] = [
    ANCHOR_MERGES,
    DCE,
    DEAD_CF,
    HOIST_COMMON,
    IF_TO_SELECT,
    INLINE_FUNCTIONS,
    LICM,
    MERGE_IFS,
    SINK_COMMON,
    THREAD_JUMPS,
    UNROLL_LOOPS,
    ZERO_UNDEFINED,
]
