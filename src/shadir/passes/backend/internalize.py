"""Internalisation: free a module of what only a driver or a linker needs to be kept.

As in LLVM's `internalize`, functions and variables lose their linkage, so all may be inlined or
dropped. Beyond that, no driver will see the module again, so:

- specialisation constants are fixed, at the host's values or else at their defaults;
- requests not to inline are dropped;
- 8- and 16-bit arithmetic is allowed, and what passed through for lack of it gets its op.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from shadir.analysis.spec_constants import SpecEvaluator
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.splitting import without_alignment
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import Function, Shader
from shadir.ir.types import VOID, OpaqueType
from shadir.ir.values import Declaration, Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.specialize.spec_constants import freeze_spec_bits
from shadir.passes.stages.module_settings import allow_inlining

_ARITHMETIC: Final = (spv.Capability.Int8, spv.Capability.Int16, spv.Capability.Float16)
_EQUIVALENTS: Final = {
    "OpPtrCastToGeneric": ops.DEREF_CAST,
    "OpGenericCastToPtr": ops.DEREF_CAST,
    "OpFmaKHR": ops.FMA,
}


@PASSES.module_pass(
    "internalize",
    "Drop linkage, fix specialisation constants, and allow all inlining and arithmetic",
)
def internalize(shader: Shader, spec: Mapping[int, int] | None = None) -> bool:
    missing = [each for each in _ARITHMETIC if each not in shader.capabilities]
    shader.capabilities += missing
    changed = freeze_spec_bits(shader, spec or {}) or bool(missing)
    # A kernel's globals may be named by one another's initialisers.
    free = [each for each in shader.variables if each.mode != spv.StorageClass.CrossWorkgroup]
    for each in (*shader.functions, *free):
        changed |= _undecorate(each, spv.Decoration.LinkageAttributes)
        changed |= bool(each.flags & flags.PINNED)
        each.flags &= ~flags.PINNED
    constants = SpecEvaluator(shader, spec)
    for function in shader.functions:
        changed |= _make_inlinable(function)
        for instr in function.instructions():
            if instr.op.traits & PASS_THROUGH:
                changed |= _give_row(instr)
            elif missing and instr.op in (ops.LOAD, ops.STORE) and instr.flags & flags.PINNED:
                _unpin_narrow(instr)
            for index, operand in enumerate(instr.operands):
                if isinstance(operand, Declaration) and operand.type.components:
                    instr.set_operand(index, constants.value(operand))
                    changed |= instr.operands[index] is not operand
    return changed


def _undecorate(value: Value, *kinds: int) -> bool:
    before = value.decorations
    value.decorations = decorations.without(before, *kinds)
    return value.decorations != before


def _make_inlinable(function: Function) -> bool:
    changed = allow_inlining(function)
    # A volatile parameter would keep the call, and its accesses are volatile themselves.
    for param in function.params:
        changed |= _undecorate(param, spv.Decoration.Volatile, spv.Decoration.Coherent)
    # A continuing block, where a call may stand, cannot hold an `unreachable`.
    undefined = function.shader.constants.undef
    for instr in function.instructions_of(ops.UNREACHABLE) if function.use_count else ():
        Builder.before(instr).return_(None if function.type is VOID else undefined(function.type))
        changed = True
    return changed


def _unpin_narrow(access: Instr) -> None:
    """It was pinned for a type that could only be stored, and a back end would make it volatile."""
    if not without_alignment(access.literals):
        access.flags &= ~flags.PINNED


def _is_unmodelled(value: Value) -> bool:
    return isinstance(value.type, OpaqueType) and value.type.opcode != spv.Op.TypeEvent


def _give_row(instr: Instr) -> bool:
    """Not on a type that we do not model, since passes trust an op's signature."""
    if any(map(_is_unmodelled, (instr, *instr.operands))):
        return False
    op = instr.op
    row = _EQUIVALENTS.get(op.name) or ops.BY_OPCODE.get((op.extended_set, op.opcode))
    if row is not None:
        instr.op = row
        instr.flags &= ~flags.PINNED
    return row is not None
