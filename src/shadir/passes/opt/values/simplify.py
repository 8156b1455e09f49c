"""Does the work of `constant-fold`, `copy-prop`, `algebraic` and `cse` in one walk.

Each exposes work for the others, so together they settle in one run what would take them many
rounds apart. It also drops unused instructions. Control flow stays as it is.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.values import peephole


def simplify(function: Function) -> bool:
    return peephole.Peephole(function, peephole.ALL).run()


SIMPLIFY: Final = Pass(
    "simplify",
    FUNCTION_SCOPE,
    simplify,
    "Do constant-fold, copy-prop, algebraic and cse in one walk",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
