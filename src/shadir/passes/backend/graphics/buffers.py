"""What a rewritten shader gains: built-in inputs, and buffers in sets that it did not use."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Shader
from shadir.ir.types import U32, Member, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.expressions import Number, declare, numbers_of


def load_built_in(builder: Builder, built_in: int, type: Type) -> list[Number]:
    shader = builder.function.shader
    for variable in shader.variables:
        if decorations.number(variable.decorations, spv.Decoration.BuiltIn) == built_in:
            break
    else:
        variable = shader.add_variable(type, spv.StorageClass.Input)
        variable.decorations = (Decoration(spv.Decoration.BuiltIn, (built_in,)),)
    return numbers_of(builder, builder.load(builder.deref(variable)))


class Buffers:
    """Each is an array of scalars. One binding may be seen as arrays of several types."""

    def __init__(self, shader: Shader, set: int) -> None:
        self._shader, self._set = shader, set
        self._variables: dict[tuple[int, Type], Variable] = {}

    def _block(self, builder: Builder, binding: int, type: Type, is_written: bool) -> Value:
        if (binding, type) not in self._variables:
            declare(self._shader, type)
            array = types.array(type, 0, type.width // 8)
            block = StructType().define(
                [Member(array, "", (Decoration(spv.Decoration.Offset, (0,)),))]
            )
            block.decorations = (Decoration(spv.Decoration.Block),)
            variable = self._shader.add_variable(block, spv.StorageClass.StorageBuffer)
            variable.decorations = (
                Decoration(spv.Decoration.DescriptorSet, (self._set,)),
                Decoration(spv.Decoration.Binding, (binding,)),
                Decoration(spv.Decoration.Aliased if is_written else spv.Decoration.NonWritable),
            )
            self._variables[binding, type] = variable
        return builder.deref(self._variables[binding, type])

    def place(self, binding: int, type: Type, index: Number, is_written: bool = False) -> Value:
        builder = index.builder
        array = builder.member(self._block(builder, binding, type, is_written), 0)
        return builder.element(array, index.value)

    def load(self, binding: int, type: Type, index: Number, is_written: bool = False) -> Number:
        return Number(
            index.builder, index.builder.load(self.place(binding, type, index, is_written))
        )

    def store(self, binding: int, index: Number, number: Number) -> None:
        index.builder.store(self.place(binding, number.type, index, True), number.value)

    def length(self, builder: Builder, binding: int, type: Type) -> Number:
        block = self._block(builder, binding, type, True)
        return Number(builder, builder.emit(ops.ARRAY_LENGTH, U32, [block], (0,)))
