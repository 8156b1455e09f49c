"""What a rewritten shader gains: built-in inputs, and buffers in sets that it did not use."""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Shader
from shadir.ir.types import U32, Member, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.expressions import Number, declare, numbers_of

_PIXEL: Final = types.vector(U32, 2)


def free_set(interface: Interface) -> int:
    return max([-1, *(each.set for each in interface.resources)]) + 1


def load_built_in(builder: Builder, built_in: int, type: Type) -> list[Number]:
    shader = builder.function.shader
    variable = next(iter(_built_ins(shader, built_in)), None) or _add_input(shader, built_in, type)
    return numbers_of(builder, builder.load(builder.deref(variable)))


def pixel_inputs(shader: Shader) -> list[Variable]:
    """A `FragCoord` of two integers is the fragment's pixel, as NIR's `load_pixel_coord` is."""
    return [each for each in _built_ins(shader, spv.BuiltIn.FragCoord) if each.data_type is _PIXEL]


def load_pixel(builder: Builder) -> Value:
    shader = builder.function.shader
    found = pixel_inputs(shader) or [_add_input(shader, spv.BuiltIn.FragCoord, _PIXEL)]
    return builder.load(builder.deref(found[0]))


def _built_ins(shader: Shader, built_in: int) -> list[Variable]:
    kind = spv.Decoration.BuiltIn
    return [v for v in shader.variables if decorations.number(v.decorations, kind) == built_in]


def _add_input(shader: Shader, built_in: int, type: Type) -> Variable:
    variable = shader.add_variable(type, spv.StorageClass.Input)
    variable.decorations = (Decoration(spv.Decoration.BuiltIn, (built_in,)),)
    return variable


class ScalarBuffers:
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
