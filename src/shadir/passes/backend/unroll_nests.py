"""Unrolling heuristic for vector code: choose the loop nests that are worth their size.

The copies of a loop cost more on a CPU than on a GPU: they take LLVM's time, and they overflow the
cache of decoded instructions. A loop with a constant trip count gets the `Unroll` hint if all the
loops inside it get it, and if the copies of the whole nest fit one of three budgets:

- the largest, if its counter indexes a local array that unrolling would turn into registers;
- a smaller one, if its author asked for unrolling;
- the smallest, if it is an innermost loop without a barrier.

Every other loop loses the hint, so `unroll-loops(policy=hinted)` then unrolls just the chosen.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses
from shadir.analysis.trip_count import find_counted_exit, is_constant_once_unrolled
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Loop, Param
from shadir.ir.instructions import Block
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES

# Instructions that unrolling may make of a nest.
_FOR_ARRAYS: Final = 2048
_IF_ASKED: Final = 512
_IF_INNERMOST: Final = 256
_MOST_ITERATIONS: Final = 64
_MOST_SCALARS: Final = 128
_UNROLL: Final = spv.LoopControl.Unroll


@PASSES.function_pass("hint-loop-nests", "Ask for the unrolling of the nests that gain from it")
def hint_loop_nests(function: Function) -> bool:
    if not any(isinstance(each, Loop) for each in function.constructs()):
        return False
    planner = _Planner(function)
    planner.measure(function.body)
    return planner.changed


class _Contents:
    """Of a block, once the loops chosen so far are unrolled."""

    def __init__(self) -> None:
        self.size = 0
        self.is_simple = True  # It had no loop and no barrier.
        self.keeps_loop = False

    def add(self, other: _Contents) -> None:
        self.size += other.size
        self.is_simple &= other.is_simple
        self.keeps_loop |= other.keeps_loop


class _Planner:
    def __init__(self, function: Function) -> None:
        self._shader, self._indexing = function.shader, _loops_that_index_arrays(function)
        self.changed = False

    def measure(self, block: Block) -> _Contents:
        contents = _Contents()
        for instr in block.instructions():
            contents.size += not instr.op.is_deref
            contents.is_simple &= instr.op is not ops.CONTROL_BARRIER
            if isinstance(instr, Construct):
                inside = _Contents()
                for inner in instr.blocks:
                    inside.add(self.measure(inner))
                if isinstance(instr, Loop):
                    self._decide(instr, inside)
                contents.add(inside)
        return contents

    def _decide(self, loop: Loop, inside: _Contents) -> None:
        most = min(self._budget(loop, inside) // inside.size, _MOST_ITERATIONS)
        counted = find_counted_exit(loop) if most else None
        count = None if counted is None else counted.trip_count(self._shader, most)
        control = loop.control & ~_UNROLL
        if count is not None and count <= most:
            control |= _UNROLL
            inside.size *= count
        else:
            inside.keeps_loop = True
        inside.is_simple = False
        if control != loop.control:
            loop.literals = (control, *loop.literals[1:])
            self.changed = True

    def _budget(self, loop: Loop, inside: _Contents) -> int:
        if inside.keeps_loop or loop.control & spv.LoopControl.DontUnroll:
            return 0
        if loop in self._indexing:
            return _FOR_ARRAYS
        return _IF_ASKED if loop.control & _UNROLL else _IF_INNERMOST * inside.is_simple


def _loops_that_index_arrays(function: Function) -> set[Construct]:
    """Those on which the indices depend, of each local array that has no other variable index."""
    sources: list[Value] = []
    for variable in function.locals:
        if variable.data_type.leaves <= _MOST_SCALARS:
            steps = [each for each in Accesses(variable).derefs if each.op is ops.DEREF_ELEMENT]
            indices = dict.fromkeys(step.operands[1] for step in steps)
            if all(map(is_constant_once_unrolled, indices)):
                sources += indices
    loops, seen = set[Construct](), set[Value]()
    while sources:
        value = sources.pop()
        if value in seen or isinstance(value, Constant):
            continue
        seen.add(value)
        if isinstance(value, Param) and value.join is not None:
            loops.add(value.join.owner)
            sources += value.incoming()
        else:
            sources += value.operands
    return loops
