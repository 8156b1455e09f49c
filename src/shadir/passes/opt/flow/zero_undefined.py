"""Undef to zero: NIR's `nir_lower_undef_to_zero`, for the incoming values of phis only.

Shaders do read variables that some path never set, and come to rely on the zero that most drivers
leave there. A driver may put anything in place of `undef`, and what it picks shifts with the shape
of the control flow, which other passes change. Zero costs no more words than `undef` does.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.constants import ConstantPool
from shadir.ir.control import joins_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "zero-undefined",
    "Replace undef by zero among the incoming values of block arguments",
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
    settles=True,
)
def zero_undefined(function: Function) -> bool:
    constants, changed = function.shader.constants, False
    for construct in DOMINANCE.of(function).constructs:
        for join in joins_of(construct):
            for param in join.params:
                changed |= _zero_operands(constants, param)
            for exit in join.exits:
                changed |= _zero_operands(constants, exit)
    return changed


def _zero_operands(constants: ConstantPool, instr: Instr) -> bool:
    changed = False
    for index, operand in enumerate(instr.operands):
        if operand.op is ops.UNDEF and operand.type.scalar_kind:
            instr.set_operand(index, constants.null(operand.type))
            changed = True
    return changed
