"""C's objects in kernels: how they lie in memory, and how they are copied."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Layout, OpenCL
from shadir.ir.op import pass_through
from shadir.ir.shader import Function, Shader
from shadir.ir.types import ArrayType, StructType, Type
from shadir.ir.values import Value

OPENCL_SET: Final = "OpenCL.std"
_BY_VALUE: Final = (2,)  # The operand of `FuncParamAttr`.


def layout_of(shader: Shader) -> Layout:
    return OpenCL(4 if shader.addressing_model == spv.AddressingModel.Physical32 else 8)


def is_seamless(type: Type, layout: Layout) -> bool:
    """Whether to copy each part, at its natural alignment, is to copy every byte.

    Padding counts: a union has the type of one member, and the others may keep data there.
    """
    if isinstance(type, ArrayType):
        return type.length > 0 and is_seamless(type.element, layout)
    if not isinstance(type, StructType):
        return type.kind == types.POINTER_KIND or (type.width >= 8 and type.components != 3)
    parts = [member.type for member in type.members]
    if decorations.has(type.decorations, spv.Decoration.CPacked):
        return False
    whole = all(is_seamless(part, layout) for part in dict.fromkeys(parts))
    return whole and sum(layout.size(part) for part in parts) == layout.size(type)


def is_by_value(param: Value) -> bool:
    """Whether a pointer parameter stands for a copy of what it points to."""
    listed = param.decorations
    return any(m.kind == spv.Decoration.FuncParamAttr and m.words == _BY_VALUE for m in listed)


def private_copy(builder: Builder, source: Value) -> Value:
    """The deref of a new local that holds every byte behind a pointer."""
    type, layout = pointer_type(source).pointee, layout_of(builder.function.shader)
    target = builder.deref(builder.function.add_local(type))
    if is_seamless(type, layout):
        builder.copy(target, source)
    else:
        size = builder.constants.scalar(types.U32, layout.size(type))
        builder.emit(pass_through(spv.Op.CopyMemorySized), types.VOID, [target, source, size])
    return target


def copy_arguments_by_value(builder: Builder, call: Instr) -> None:
    """Make ahead of a call the copies that its `ByVal` parameters stand for."""
    callee = call.operands[0]
    assert isinstance(callee, Function)
    for index, param in enumerate(callee.params, 1):
        if is_by_value(param):
            call.set_operand(index, private_copy(builder.move_before(call), call.operands[index]))
