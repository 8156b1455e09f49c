"""Passes over control flow and functions."""

from typing import Final

from shadir.passes.manager.definition import Pass
from shadir.passes.opt.flow.anchor_merges import ANCHOR_MERGES
from shadir.passes.opt.flow.dce import DCE
from shadir.passes.opt.flow.dead_cf import DEAD_CF
from shadir.passes.opt.flow.hoist_common import HOIST_COMMON
from shadir.passes.opt.flow.if_to_select import IF_TO_SELECT
from shadir.passes.opt.flow.inline_functions import INLINE_FUNCTIONS
from shadir.passes.opt.flow.licm import LICM
from shadir.passes.opt.flow.merge_ifs import MERGE_IFS
from shadir.passes.opt.flow.sink_common import SINK_COMMON
from shadir.passes.opt.flow.thread_jumps import THREAD_JUMPS
from shadir.passes.opt.flow.unroll_loops import UNROLL_LOOPS
from shadir.passes.opt.flow.zero_undefined import ZERO_UNDEFINED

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
