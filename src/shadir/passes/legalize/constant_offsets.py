"""Texel offset legalisation: turn a constant `Offset` into a `ConstOffset`.

Vulkan takes an `Offset` only on a gather. NIR and LLVM have no counterpart.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Declaration
from shadir.passes.legalize.legality import illegal_offset
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


def use_constant_offsets(function: Function) -> bool:
    changed = False
    for instr in function.instructions():
        if isinstance(illegal_offset(instr), Constant | Declaration):
            # Their bits are neighbours, so the operands keep their order.
            mask = instr.literals[0] ^ spv.ImageOperands.Offset | spv.ImageOperands.ConstOffset
            instr.literals = (mask, *instr.literals[1:])
            changed = True
    return changed


USE_CONSTANT_OFFSETS: Final = Pass(
    "use-constant-offsets",
    FUNCTION_SCOPE,
    use_constant_offsets,
    "Turn an Offset that is constant into a ConstOffset",
    keeps=[DOMINANCE],
)
