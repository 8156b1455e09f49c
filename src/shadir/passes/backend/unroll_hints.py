"""Unrolling heuristic: give the `Unroll` hint to small innermost loops with a constant trip count.

`unroll-loops(policy=hinted)` then unrolls them, and their offsets and bounds checks fold. A loop
that has a hint or a barrier stays as it is. In LLVM and NIR this choice is part of the unroller.
With `arrays` it takes only loops whose counter indexes a local array, and those may be larger.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.trip_count import find_counted_exit
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Loop, Param, collect
from shadir.ir.derefs import pointer_type
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

# Instructions that unrolling may make of a loop. LLVM's time grows with them.
_UNROLLED_SIZE: Final = 256
_SIZE_FOR_ARRAYS: Final = 2048
_MOST_ITERATIONS: Final = 32
_DEEPEST_INDEX: Final = 4


@PASSES.function_pass(
    "hint-unrolling", "Ask for the unrolling of small innermost loops", options={"arrays": False}
)
def hint_unrolling(function: Function, arrays: bool = False) -> bool:
    changed = False
    for loop in function.constructs():
        if not isinstance(loop, Loop) or loop.control or not (counted := find_counted_exit(loop)):
            continue
        contents = collect(loop.continuing, collect(loop.body, []))
        if any(each.op is ops.LOOP or each.op is ops.CONTROL_BARRIER for each in contents):
            continue
        if arrays and not any(_indexes_local(each, loop) for each in contents):
            continue
        most = min(
            (_SIZE_FOR_ARRAYS if arrays else _UNROLLED_SIZE) // len(contents), _MOST_ITERATIONS
        )
        count = counted.trip_count(function.shader, most)
        if count is not None and count <= most:
            loop.literals = (spv.LoopControl.Unroll,)
            changed = True
    return changed


def _indexes_local(instr: Value, loop: Loop) -> bool:
    is_local = (
        instr.op is ops.DEREF_ELEMENT and pointer_type(instr).mode == spv.StorageClass.Function
    )
    return is_local and _counts_with(instr.operands[1], loop, _DEEPEST_INDEX)


def _counts_with(index: Value, loop: Loop, depth: int) -> bool:
    if isinstance(index, Param):
        return index.join is loop.header
    is_computed = depth > 0 and index.op.pure
    return is_computed and any(_counts_with(each, loop, depth - 1) for each in index.operands)
