"""Algebraic simplification: NIR's `nir_opt_algebraic`, LLVM's `instcombine`.

Each instruction is matched against the one-line rules of `passes.opt.rules`, which are all checked
by machine. A float rule needs every instruction that it matches to grant its fast-math freedoms.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values import peephole


@PASSES.function_pass(
    "algebraic",
    "Algebraic simplification by proved rewrite rules",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
def apply_rules(function: Function) -> bool:
    return peephole.Peephole(function, peephole.RULES).run()
