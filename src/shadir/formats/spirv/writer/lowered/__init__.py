"""Translates lowered intrinsics back into SPIR-V's own instructions, where that is possible."""

from __future__ import annotations

from shadir.formats.spirv.writer.lowered.accesses import WordAccesses
from shadir.formats.spirv.writer.lowered.word_arrays import cannot_write
from shadir.ir import intrinsics
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.instructions import Instr
from shadir.ir.op import LOWERED
from shadir.ir.shader import Shader


def intrinsics_in(shader: Shader) -> list[Instr]:
    return [instr for instr in shader.instructions() if instr.op.traits & LOWERED]


def without_intrinsics(original: Shader) -> Shader:
    """A copy that reaches all memory by derefs. Raises `WriteError` for what none can reach."""
    shader = clone_shader(original)
    found = intrinsics_in(shader)
    for instr in found:
        if instr.op in intrinsics.STAGE:
            raise cannot_write(instr, "inputs and outputs are variables there")
        if instr.op in intrinsics.MEMORY and instr.operands[1].type.width == 64:
            raise cannot_write(instr, "its offset has 64 bits")
    words = WordAccesses(shader, [each for each in found if each.op not in intrinsics.INDEXED])
    for instr in found:
        builder = Builder.before(instr)
        value = (
            _by_index(builder, instr)
            if instr.op in intrinsics.INDEXED
            else words.translate(builder, instr)
        )
        if value is not None:
            instr.replace_uses(value)
        instr.remove()
    return shader


def _by_index(builder: Builder, instr: Instr) -> Instr:
    deref = instr.operands[0]
    if intrinsics.has_elements(pointer_type(deref).pointee):
        deref = builder.move_to_replace(instr).element(deref, instr.operands[1])
    plain = intrinsics.as_access(instr)
    access = builder.emit(plain.op, plain.type, [deref, *plain.operands[1:]], plain.literals)
    access.name, access.flags = instr.name, instr.flags
    return access
