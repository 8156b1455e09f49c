"""Lets passes compute with the 8- and 16-bit numbers that a module only loads, stores and converts.

The module gains `Int8`, `Int16` and `Float16`, as its storage capabilities suggest. The reader
hides what such a module does with those types from all passes, and this shows it again. NIR and
LLVM have no counterpart.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import is_decorated
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import Shader
from shadir.ir.typecheck import type_error
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

Capability = spv.Capability

_BYTES: Final = (Capability.Int8,)
_HALVES: Final = (Capability.Int16, Capability.Float16)
_ARITHMETIC: Final = {
    Capability.StorageBuffer8BitAccess: _BYTES,
    Capability.UniformAndStorageBuffer8BitAccess: _BYTES,
    Capability.StoragePushConstant8: _BYTES,
    Capability.StorageBuffer16BitAccess: _HALVES,
    Capability.UniformAndStorageBuffer16BitAccess: _HALVES,
    Capability.StoragePushConstant16: _HALVES,
    Capability.StorageInputOutput16: _HALVES,
}


@PASSES.module_pass(
    "allow-narrow-arithmetic",
    "Declare arithmetic on the 8- and 16-bit types that a module only stores",
    settles=True,
)
def allow_narrow_arithmetic(shader: Shader) -> bool:
    declared = shader.capabilities.copy()
    for stored in declared:
        for needed in _ARITHMETIC.get(stored, ()):
            shader.require(needed)
    if shader.capabilities == declared:
        return False
    for instr in shader.instructions():
        if instr.op.traits & PASS_THROUGH:
            _reveal(instr)
        elif instr.flags & flags.PINNED and not instr.literals and _is_readable_access(instr):
            instr.flags ^= flags.PINNED
    return True


def _reveal(instr: Instr) -> None:
    op, values = ops.BY_OPCODE.get((instr.op.extended_set, instr.op.opcode)), instr.operands
    if op is None or not all(each.type.plain for each in [instr, *values]):
        return
    if type_error(Value(op, instr.type, values, instr.literals, False)) is None:
        instr.op = op


def _is_readable_access(instr: Instr) -> bool:
    if instr.op is ops.LOAD:
        return not is_decorated(instr.operands[0], spv.Decoration.NonReadable)
    return instr.op is ops.STORE or instr.op is ops.COPY
