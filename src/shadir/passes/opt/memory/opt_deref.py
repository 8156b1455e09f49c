"""Deref simplification: NIR's `nir_opt_deref`.

It removes unused derefs, and those that hide the variable from alias analysis for nothing: a cast
to the same type, a cast that undoes another, a zero offset. Decorated derefs stay.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.memory import ALL_MODES, remove_unused_derefs
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Constant
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.components import is_pinned


@PASSES.function_pass(
    "opt-deref",
    "Remove dead derefs and needless casts",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def opt_deref(function: Function, modes: Modes) -> bool:
    changed = False
    for instr in function.instructions():
        if not instr.op.is_deref or pointer_type(instr).mode not in modes:
            continue
        if not instr.use_count:
            remove_unused_derefs(instr)
            changed = True
        elif instr.op is ops.DEREF_CAST and not is_pinned(instr):
            changed |= _shorten_cast(instr)
        elif instr.op is ops.DEREF_PTR_AS_ARRAY and not is_pinned(instr):
            changed |= _drop_zero_step(instr)
    return changed


def _shorten_cast(cast: Instr) -> bool:
    parent = cast.operands[0]
    if parent.type is cast.type:
        cast.replace_with(parent)
        return True
    if parent.op is not ops.DEREF_CAST or is_pinned(parent):
        return False
    origin = parent.operands[0]
    if origin.type is cast.type:
        cast.replace_with(origin)
    elif pointer_type(origin).mode == pointer_type(parent).mode == pointer_type(cast).mode:
        cast.set_operand(0, origin)
    else:
        return False
    remove_unused_derefs(parent)
    return True


def _drop_zero_step(step: Instr) -> bool:
    parent, index = step.operands[0], step.operands[1]
    if not (isinstance(index, Constant) and index.is_null and parent.type is step.type):
        return False
    step.replace_with(parent)
    return True
