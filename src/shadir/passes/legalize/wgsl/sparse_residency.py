"""Lowering of sparse residency, for an API that has no sparse images. NIR has no counterpart.

Every texel is then resident. A sparse read becomes an ordinary one, and the test of its residency
code is true.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Shader
from shadir.ir.textures import DENSE_FORMS
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "lower-sparse-residency",
    "Take every texel of a sparse image as resident",
    keeps=[DOMINANCE],
    follow_up=["simplify", "dce"],
)
def lower_sparse_residency(shader: Shader) -> bool:
    if spv.Capability.SparseResidency not in shader.capabilities:
        return False
    changed = False
    for instr in [each for each in shader.instructions() if not each.op.extended_set]:
        if instr.op.opcode == spv.Op.ImageSparseTexelsResident:
            instr.replace_with(shader.constants.boolean(True))
            changed = True
        elif instr.op.opcode in DENSE_FORMS:
            builder, dense, pair = (
                Builder.replacing(instr),
                DENSE_FORMS[instr.op.opcode],
                instr.type,
            )
            texel = builder.emit(dense, pair.element_type(1), instr.operands.copy(), instr.literals)
            code = shader.constants.null(pair.element_type(0))
            instr.replace_with(builder.construct(code, texel, type=pair))
            changed = True
    return changed
