"""Gives each block of lowered memory a type that is an array of words."""

from __future__ import annotations

from typing import Final

from shadir.errors import UnsupportedError, WriteError
from shadir.grammar import spv
from shadir.ir import decorations, intrinsics, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path, pointer_type, variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.lowered_memory import retype_block, scaled_length
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Declared, stored_type
from shadir.ir.op import LOWERED
from shadir.ir.shader import Shader
from shadir.ir.types import U32, ArrayType, Member, StructType, Type, innermost
from shadir.ir.values import Value, Variable

Deco = spv.Decoration
Mode = spv.StorageClass

WORD: Final = 4
ROW: Final = types.vector(U32, 4)
# A word array has one of the first if any member had it, and one of the others if all had.
# Each volatile access says so itself.
_FROM_ANY: Final = (Deco.Coherent,)
_FROM_ALL: Final = (Deco.NonWritable, Deco.Restrict, Deco.Volatile)


def cannot_write(instr: Instr, reason: str) -> WriteError:
    op, variable = instr.op, variable_of(instr.operands[0])
    subject = f" of '{variable.name}'" if variable is not None and variable.name else ""
    return WriteError(
        f"SPIR-V cannot say the `{op.name}`{subject} that the pass "
        f"{intrinsics.FORMS[op].made_by} made: {reason}"
    )


class WordArray:
    """A variable whose `element`s start at byte `start` of its memory."""

    def __init__(self, variable: Variable, element: Type, start: int = 0) -> None:
        self.variable, self.element, self.start = variable, element, start

    def deref_array(self, builder: Builder, block: Value) -> Value:
        """The deref of the array, given that of a block of the same binding."""
        if variable_of(block) is not self.variable:
            deref = builder.deref(self.variable)
            for step in Path(block).steps:
                deref = builder.element(deref, step.operands[1])
                deref.flags = step.flags
            block = deref
        is_buffer = pointer_type(block).pointee.kind == types.STRUCT_KIND
        return builder.member(block, 0) if is_buffer else block


def as_words(shader: Shader, variable: Variable, user: Instr) -> WordArray:
    """Retype a variable in place. `user` is one of the intrinsics that reach it."""
    if not _has_only_intrinsics(variable):
        raise cannot_write(user, "derefs lead into the same variable")
    block = innermost(variable.data_type)
    if variable.mode in (Mode.Workgroup, Mode.Private, Mode.Function):
        if not isinstance(variable.data_type, ArrayType) or variable.data_type.element is not U32:
            raise cannot_write(user, "its variable is no array of words")
        return WordArray(variable, U32)
    if not isinstance(block, StructType):
        raise cannot_write(user, "its variable is no block")
    element, start = ROW if user.op is intrinsics.LOAD_UNIFORM else U32, 0
    if user.op is intrinsics.LOAD_PUSH_CONSTANT:
        # The range that a pipeline gives this stage need not start at 0.
        start = min(_Extent().offsets(block), default=0) & -WORD
    if user.op is intrinsics.LOAD_UNIFORM or user.op is intrinsics.LOAD_PUSH_CONSTANT:
        try:
            array = _sized_array(shader, block, element, start)
        except UnsupportedError as error:
            raise cannot_write(user, str(error)) from None
    else:
        array = types.array(U32, 0, WORD)
    retype_block(variable, _holder(block, array, start))
    return WordArray(variable, element, start)


def add_view(shader: Shader, words: Variable, scalar: Type) -> WordArray:
    """A second variable on a buffer's binding, for atomics on what is not a 32-bit integer."""
    block = innermost(words.data_type)
    assert isinstance(block, StructType)
    decos = decorations.without(words.decorations, Deco.Restrict, Deco.Aliased)
    words.decorations = (*decos, Decoration(Deco.Aliased))
    member = block.members[0]
    member.decorations = decorations.without(member.decorations, Deco.Restrict)
    view = shader.add_variable(words.data_type, words.mode, words.name)
    view.decorations = words.decorations
    retype_block(view, _holder(block, types.array(scalar, 0, scalar.width // 8), 0))
    return WordArray(view, scalar)


def _has_only_intrinsics(variable: Variable) -> bool:
    derefs = variable.users()
    for deref in derefs:
        holds_descriptors = innermost(pointer_type(deref).pointee).kind == types.STRUCT_KIND
        for user in deref.users():
            if user.op is ops.DEREF_ELEMENT and holds_descriptors:
                derefs.append(user)
            elif not user.op.traits & LOWERED:
                return False
    return True


class _Extent(Declared):
    """Counts an array of specialised length as empty, and lists it."""

    def __init__(self) -> None:
        self.specialised: list[ArrayType] = []

    def length(self, array: ArrayType) -> int:
        if array.spec_length is not None:
            self.specialised.append(array)
        return array.length


def _sized_array(shader: Shader, block: StructType, element: Type, start: int) -> Type:
    extent, unit = _Extent(), WORD * element.components
    size, offsets = extent.size(block) - start, extent.offsets(block)
    last = max(range(block.length), key=offsets.__getitem__)
    tail = stored_type(block.members[last])
    if not isinstance(tail, ArrayType) or tail.length:
        if extent.specialised and not _ends_in_fixed_data(tail):
            raise UnsupportedError("its size depends on specialisation")
        return types.array(element, max(-(-size // unit), 1), unit)
    if tail.spec_length is None:
        return types.array(element, 0, unit)
    stride = extent.array_stride(tail)
    length = scaled_length(shader, tail.spec_length, stride, offsets[last] - start, unit)
    return shader.constants.spec_array(element, length, unit)


def _ends_in_fixed_data(tail: Type) -> bool:
    extent = _Extent()
    extent.size(tail)
    return not extent.specialised


def _holder(block: StructType, array: Type, start: int) -> Type:
    def holders(kind: int) -> list[bool]:
        return [decorations.has(member.decorations, kind) for member in block.members]

    kinds = [kind for kind in _FROM_ANY if any(holders(kind))]
    kinds += [kind for kind in _FROM_ALL if all(holders(kind))]
    decos = (Decoration(Deco.Offset, (start,)), *map(Decoration, kinds))
    holder = StructType(block.name).define([Member(array, "words", decos)])
    holder.decorations = block.decorations
    return holder
