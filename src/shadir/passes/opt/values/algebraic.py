"""Applies the identities of `passes.rules`, each of which is checked by machine.

A float rule applies only where every instruction that it matches grants the freedoms it needs.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.values import peephole


def apply_rules(function: Function) -> bool:
    return peephole.Peephole(function, peephole.RULES).run()


ALGEBRAIC: Final = Pass(
    "algebraic",
    FUNCTION_SCOPE,
    apply_rules,
    "Apply algebraic identities",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
