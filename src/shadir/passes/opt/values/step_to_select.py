"""Lowers `step` to a select, which drivers optimise further.

      func @f(%edge: f32, %x: f32) -> f32 {
    -   %r = step %edge, %x
    +   %below = flt %x, %edge; %r = select %below, 0.0, 1.0
        return %r
      }

Mesa computes `step` as one minus a converted comparison, and does not see through that. From a
select it finds that a `mix` or a product with it is a select too. No bit of the `step` changes.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.components import may_reshape


@PASSES.function_pass("step-to-select", "Lower step to a select", keeps=[DOMINANCE], settles=True)
def step_to_select(function: Function) -> bool:
    steps = [instr for instr in function.instructions_of(ops.STEP) if may_reshape(instr)]
    for step in steps:
        builder, constants = Builder.replacing(step), function.shader.constants
        below = builder.alu(ops.FLT, step.operands[1], step.operands[0])
        zero, one = constants.real(step.type, 0.0), constants.real(step.type, 1.0)
        step.replace_with(builder.select(below, zero, one))
    return bool(steps)
