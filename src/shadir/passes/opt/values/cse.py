"""Replaces an instruction by an equal one that dominates it, and merges equal join parameters.

Equal means the same op, type, operands (in either order where they commute), literals and flags:
a precise or relaxed instruction does not stand for an ordinary one. A derivative is reused only
inside the block that took it. Loads of read-only memory merge; what reads changing state,
subgroup operations included, stays.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.values import peephole


def merge_equal_values(function: Function) -> bool:
    return peephole.Peephole(function, peephole.GVN).run()


CSE: Final = Pass(
    "cse",
    FUNCTION_SCOPE,
    merge_equal_values,
    "Reuse an equal computation that dominates",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
