"""Replaces operations on constants by their results.

Every result is one that a device may give; see `evaluate`. Undefined operations, such as a
division by zero or a conversion out of range, stay for the device. Specialisation constants are
not known yet, so they are not constants here.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.values import peephole


def fold_constants(function: Function) -> bool:
    return peephole.Peephole(function, peephole.FOLD).run()


CONSTANT_FOLD: Final = Pass(
    "constant-fold",
    FUNCTION_SCOPE,
    fold_constants,
    "Compute operations whose operands are constants",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
