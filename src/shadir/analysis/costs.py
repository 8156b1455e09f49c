"""The cost model: what an instruction costs a scalar GPU, in units of one 32-bit addition.

`work` counts the operations, and this module weighs them. `estimate` sums them over a shader.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.speculation import is_safe_to_speculate
from shadir.analysis.work import TRANSCENDENTAL, Work, instr_work, op_work
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.types import Type

# By kind of work. `benchmarks/cost_model.py` fits them. They are rounded to eighths, so that
# sums are exact in any order.
WEIGHTS: Final[list[float]] = [1.0, 4.5, 0.125, 4.5, 0.5, 0.25, 6.0, 1.0, 4.25, 13.0, 1.0]


def weigh(work: Work) -> float:
    return work.amount * WEIGHTS[work.kind] + work.transcendentals * WEIGHTS[TRANSCENDENTAL]


def op_cost(op: Op, result: Type, first: Type) -> float:
    """The cost of arithmetic, given the types of its result and of its first operand."""
    return weigh(op_work(op, result, first))


def instr_cost(instr: Instr, uniform: bool = False) -> float:
    """The cost of running an instruction once, without what a construct holds or a call runs.

    `uniform` says that its result is the same in all the invocations of a subgroup.
    """
    return weigh(instr_work(instr, uniform))


def speculation_cost(shader: Shader, end: Instr, max_length: int) -> float | None:
    """What it costs to speculate all that is ahead of `end` in its block, if that is safe.

    More than `max_length` instructions are not looked through.
    """
    cost, length = 0.0, 0
    instr = end.prev
    while instr is not None:
        length += 1
        if length > max_length or not is_safe_to_speculate(shader, instr):
            return None
        # However little it moves, a load must be waited for.
        cost += max(instr_cost(instr), 1.0 if instr.op is ops.LOAD else 0.0)
        instr = instr.prev
    return cost
