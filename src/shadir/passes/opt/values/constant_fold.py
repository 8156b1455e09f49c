"""Constant folding: NIR's `nir_opt_constant_folding`.

An operation on constants becomes a result that a device may give. Undefined operations, such as a
division by zero or a conversion out of range, are left to the device. Specialisation constants are
not known yet, so they are not constants here.
"""

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values import peephole


@PASSES.function_pass(
    "constant-fold",
    "Constant folding: evaluate operations on constants",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
def fold_constants(function: Function) -> bool:
    return peephole.Peephole(function, peephole.FOLD).run()
