"""Makes a copy of an entry point that is free of what only a driver needs to be kept."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from shadir.analysis.spec_constants import SpecEvaluator
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import VOID
from shadir.ir.values import Declaration
from shadir.passes.specialize.spec_constants import freeze_spec_bits
from shadir.run.interpreter.pure import as_row

_ARITHMETIC: Final = (spv.Capability.Int8, spv.Capability.Int16, spv.Capability.Float16)
_QUALIFIERS: Final = (spv.Decoration.Volatile, spv.Decoration.Coherent)
_GENERIC_CASTS: Final = ("OpPtrCastToGeneric", "OpGenericCastToPtr")


def isolated(entry: EntryPoint, spec: Mapping[int, int]) -> Shader:
    """Nothing outside refers to it, so all may be inlined or dropped. Its constants are fixed, and
    it computes with any type."""
    original = entry.function.shader
    shader = clone_shader(original)
    shader.entry_points = [shader.entry_points[original.entry_points.index(entry)]]
    shader.capabilities += [each for each in _ARITHMETIC if each not in shader.capabilities]
    freeze_spec_bits(shader, spec)
    # A kernel's globals may be named by one another's initialisers.
    free = [each for each in shader.variables if each.mode != spv.StorageClass.CrossWorkgroup]
    for each in (*shader.functions, *free):
        each.flags &= ~flags.PINNED
        decos = each.decorations
        each.decorations = tuple(m for m in decos if m.kind != spv.Decoration.LinkageAttributes)
    constants = SpecEvaluator(shader, spec)
    for function in shader.functions:
        function.control &= ~spv.FunctionControl.DontInline
        # Volatile ones would keep the call, and their accesses are marked themselves.
        for param in function.params:
            param.decorations = tuple(m for m in param.decorations if m.kind not in _QUALIFIERS)
        for instr in function.instructions():
            if instr.op.traits & PASS_THROUGH:
                _give_row(instr)
            for index, operand in enumerate(instr.operands):
                if isinstance(operand, Declaration) and operand.type.components:
                    instr.set_operand(index, constants.value(operand))
        if function.use_count:
            _return_where_unreachable(function)
    return shader


def _return_where_unreachable(function: Function) -> None:
    """Or it could not be inlined into a continuing block."""
    undefined = function.shader.constants.undef
    for instr in function.instructions_of(ops.UNREACHABLE):
        Builder.before(instr).return_(None if function.type is VOID else undefined(function.type))
        instr.remove()


def _give_row(instr: Instr) -> None:
    """Arithmetic on a type that a device could only store came through without one."""
    instr.op = ops.DEREF_CAST if instr.op.name in _GENERIC_CASTS else as_row(instr).op
    if not instr.op.traits & PASS_THROUGH:
        instr.flags &= ~flags.PINNED
