"""Applies the identities of `passes.rules`, each of which is checked by machine.

A float rule applies only where every instruction that it matches grants the freedoms it needs.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.definition import FUNCTION_SCOPE, Pass
from shadir.passes.values import walk


def apply_rules(function: Function) -> bool:
    return walk.Walk(function, walk.RULES).run()


ALGEBRAIC: Final = Pass(
    "algebraic",
    FUNCTION_SCOPE,
    apply_rules,
    "Apply algebraic identities",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
