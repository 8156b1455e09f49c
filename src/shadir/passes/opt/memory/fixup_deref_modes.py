"""Deref mode fix-up: NIR's `nir_fixup_deref_modes`.

Each deref takes the mode (storage class) of its root, for passes that move a variable to another
mode. A cast states its own mode, and keeps it.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "fixup-deref-modes", "Give each deref the mode of its variable", keeps=[DOMINANCE]
)
def fixup_deref_modes(function: Function) -> bool:
    changed = False
    for instr in function.instructions():
        if instr.op.is_deref and instr.op is not ops.DEREF_CAST:
            pointer, mode = pointer_type(instr), pointer_type(instr.operands[0]).mode
            if pointer.mode != mode:
                instr.type = types.pointer(pointer.pointee, mode, pointer.stride)
                changed = True
    return changed
