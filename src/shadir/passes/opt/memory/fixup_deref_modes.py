"""Deref mode fix-up: NIR's `nir_fixup_deref_modes`.

Each deref takes the mode (storage class) of its root, for passes that move a variable to another
mode. A cast states its own mode, and keeps it.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


def fixup_deref_modes(function: Function) -> bool:
    changed = False
    for instr in function.instructions():
        if instr.op.is_deref and instr.op is not ops.DEREF_CAST:
            pointer, mode = pointer_type(instr), pointer_type(instr.operands[0]).mode
            if pointer.mode != mode:
                instr.type = types.pointer(pointer.pointee, mode, pointer.stride)
                changed = True
    return changed


FIXUP_DEREF_MODES: Final = Pass(
    "fixup-deref-modes",
    FUNCTION_SCOPE,
    fixup_deref_modes,
    "Give each deref the mode of its variable",
    keeps=[DOMINANCE],
)
