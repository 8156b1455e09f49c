"""The peephole optimiser, like LLVM's `instcombine` and `early-cse` together.

It runs `constant-fold`, `copy-prop`, `algebraic` and `cse` in one walk, and drops unused
instructions. Each exposes work for the others, so one run replaces many rounds. Control flow stays.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values import peephole


@PASSES.function_pass(
    "simplify",
    "Peephole optimisation: constant-fold, copy-prop, algebraic and cse in one walk",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
def simplify(function: Function) -> bool:
    return peephole.Peephole(function, peephole.ALL).run()
