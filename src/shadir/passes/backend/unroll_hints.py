"""Unrolling heuristic: give the `Unroll` hint to small innermost loops with a constant trip count.

`unroll-loops(policy=hinted)` then unrolls them, and their offsets and bounds checks fold. A loop
that has a hint or a barrier stays as it is. In LLVM and NIR this choice is part of the unroller.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.trip_count import find_counted_exit
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Loop, collect
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES

# Instructions that unrolling may make of a loop. LLVM's time grows with them.
_UNROLLED_SIZE: Final = 256
_MOST_ITERATIONS: Final = 32


@PASSES.function_pass("hint-unrolling", "Ask for the unrolling of small innermost loops")
def hint_unrolling(function: Function) -> bool:
    changed = False
    for loop in function.constructs():
        if not isinstance(loop, Loop) or loop.control or not (counted := find_counted_exit(loop)):
            continue
        contents = collect(loop.continuing, collect(loop.body, []))
        if any(each.op is ops.LOOP or each.op is ops.CONTROL_BARRIER for each in contents):
            continue
        most = min(_UNROLLED_SIZE // len(contents), _MOST_ITERATIONS)
        count = counted.trip_count(function.shader, most)
        if count is not None and count <= most:
            loop.literals = (spv.LoopControl.Unroll,)
            changed = True
    return changed
