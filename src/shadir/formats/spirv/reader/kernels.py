"""Reads the functions of OpenCL kernels, and canonicalises the idioms that LLVM leaves.

- An instruction that passes through gets the effects that it really has. OpenCL.std has rows.
- A conversion that saturates or rounds loses its row, which says neither.
- The leading zero index of each `getelementptr` is removed.
- An inner index becomes pointer arithmetic. LLVM folds `(&a[0][0])[i]` into `a[0][i]`, so the index
  may exceed its array, and passes assume that array indices do not.
- Lifetime markers are removed. They only say that a variable is undefined, and would keep it in
memory.
- A `memcpy` of one whole object becomes a `copy`.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.reader.basic_blocks import FunctionScan
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.structurize.unstructured import GraphStructurizer
from shadir.grammar import spv
from shadir.ir import flags, opencl_std, ops, types
from shadir.ir.derefs import constant_index, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import NO_SPECULATE, PASS_THROUGH, pass_through
from shadir.ir.opencl import OPENCL_SET, is_seamless, layout_of
from shadir.ir.values import Constant, Value

_PURE: Final = frozenset(
    [
        spv.Op.PtrCastToGeneric,
        spv.Op.GenericCastToPtr,
        spv.Op.GenericCastToPtrExplicit,
        spv.Op.PtrEqual,
        spv.Op.PtrNotEqual,
        spv.Op.SatConvertSToU,
        spv.Op.SatConvertUToS,
        spv.Op.IsFinite,
        spv.Op.IsNormal,
        spv.Op.SignBitSet,
        spv.Op.LessOrGreater,
        spv.Op.Ordered,
        spv.Op.Unordered,
    ]
)
_CONVERSION_MODES: Final = (spv.Decoration.SaturatedConversion, spv.Decoration.FPRoundingMode)


def read_kernel_body(scope: ModuleScope, scan: FunctionScan) -> None:
    GraphStructurizer(scope, scan).build()
    builder = Builder(scan.function)
    for instr in scan.function.instructions():
        op = instr.op
        if op.traits & PASS_THROUGH:
            _canonicalise(builder, instr)
        elif op is ops.DEREF_PTR_AS_ARRAY:
            _free_inner_indices(builder, instr)
            _drop_if_zero(instr)
        elif op.pure and any(each.kind in _CONVERSION_MODES for each in instr.decorations):
            instr.op = pass_through(op.opcode, op.extended_set, NO_SPECULATE)


def _canonicalise(builder: Builder, instr: Instr) -> None:
    opcode, extended_set = instr.op.opcode, instr.op.extended_set
    if extended_set:
        if extended_set == OPENCL_SET and opencl_std.row_of(instr) is not None:
            instr.op = opencl_std.op_of(opcode)
    elif opcode in _PURE:
        instr.op = pass_through(opcode, "", NO_SPECULATE)
    elif opcode == spv.Op.LifetimeStart or opcode == spv.Op.LifetimeStop:
        _remove(instr)
    elif opcode == spv.Op.CopyMemorySized:
        _memcpy_to_copy(builder, instr)


def _remove(instr: Instr) -> None:
    """Remove an instruction with the casts that were made for it."""
    operands = instr.operands.copy()
    instr.remove()
    for operand in operands:
        if isinstance(operand, Instr) and operand.op is ops.DEREF_CAST and not operand.use_count:
            operand.remove()


def _free_inner_indices(builder: Builder, start: Instr) -> None:
    """The steps that follow `start`, each for the next alone, are those of its access chain."""
    step = start.next
    if step is None or not is_step(step) or step.operands[0] is not start:
        return
    while step.use_count == 1:
        parent, step = step, step.next
        if step is None or not is_step(step) or step.operands[0] is not parent:
            return
        index, length = constant_index(step), pointer_type(parent).pointee.length
        if index is None or not 0 <= index < length:
            offset = step.operands[1]
            first = builder.move_before(step).element(parent, builder.constants.null(offset.type))
            first.flags = step.flags & flags.IN_BOUNDS
            step.op = ops.DEREF_PTR_AS_ARRAY
            step.set_operand(0, first)


def _drop_if_zero(step: Instr) -> None:
    parent, index = step.operands[0], step.operands[1]
    is_zero = isinstance(index, Constant) and index.is_null
    if is_zero and parent.type is step.type and not step.decorations:
        step.replace_with(parent)


def _uncast(pointer: Value) -> Value:
    return pointer.operands[0] if pointer.op is ops.DEREF_CAST else pointer


def _memcpy_to_copy(builder: Builder, copy: Instr) -> None:
    target, source, size = _uncast(copy.operands[0]), _uncast(copy.operands[1]), copy.operands[2]
    if target.type.kind != types.POINTER_KIND or source.type.kind != types.POINTER_KIND:
        return
    type, layout = pointer_type(target).pointee, layout_of(builder.function.shader)
    if type is not pointer_type(source).pointee or not is_seamless(type, layout):
        return
    if len(copy.literals) != 2 or copy.literals[0] != spv.MemoryAccess.Aligned:
        return
    whole = isinstance(size, Constant) and size.bits == layout.size(type)
    if whole and copy.literals[1] >= layout.alignment(type):
        builder.move_before(copy).copy(target, source)
        _remove(copy)
