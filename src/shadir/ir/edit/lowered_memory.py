"""Edits to the variables that hold lowered memory, which passes and the writer share."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.derefs import derefs_of, is_step, pointer_type
from shadir.ir.op import pass_through
from shadir.ir.shader import Shader
from shadir.ir.types import U32, ArrayType, Type
from shadir.ir.values import HOLE, Declaration, Value, Variable


def retype_block(variable: Variable, block: Type) -> None:
    """Give a buffer, or each of an array of them, another type. No deref may lead inside it."""
    variable.retype(_holding(variable.data_type, block), variable.mode)
    for deref in derefs_of(variable):
        deref.type = types.pointer(variable.data_type, variable.mode)
        if is_step(deref):
            part = pointer_type(deref.operands[0]).pointee.element_type(0)
            deref.type = types.pointer(part, variable.mode)


def _holding(type: Type, block: Type) -> Type:
    if not isinstance(type, ArrayType):
        return block
    element = _holding(type.element, block)
    if type.spec_length is not None:
        return ArrayType(element, 0, 0, type.spec_length)
    return types.array(element, type.length)


def scaled_length(shader: Shader, length: Value, stride: int, start: int, unit: int) -> Value:
    """A specialisation constant: the units that hold `start + length * stride` bytes."""
    steps = [(spv.Op.IMul, stride), (spv.Op.IAdd, start + unit - 1), (spv.Op.UDiv, unit)]
    for opcode, number in steps:
        operands = [length, shader.constants.scalar(U32, number)]
        length = Declaration(
            pass_through(spv.Op.SpecConstantOp), U32, operands, (opcode, HOLE, HOLE)
        )
    return length
