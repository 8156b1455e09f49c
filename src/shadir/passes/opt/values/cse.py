"""Common subexpression elimination by value numbering: NIR's `nir_opt_cse`, LLVM's `early-cse`.

An instruction is replaced by an equal one that dominates it, and equal block arguments merge. Equal
means the same op, type, operands (in either order where they commute), literals and flags, so
precise and relaxed instructions stay apart from ordinary ones. A derivative is reused only inside
the block that took it. Of the loads and subgroup operations, only loads of read-only memory merge.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values import peephole


@PASSES.function_pass(
    "cse",
    "Common subexpression elimination by value numbering",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
def merge_equal_values(function: Function) -> bool:
    return peephole.Peephole(function, peephole.GVN).run()
