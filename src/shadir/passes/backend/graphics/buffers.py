"""What a rewritten shader gains: an input for its pixel, and buffers in sets that were free."""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.locations import system_value
from shadir.ir.shader import Shader
from shadir.ir.types import U32, Member, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.expressions import Number, declare

Mode = spv.StorageClass

_FRAG_COORD: Final = spv.BuiltIn.FragCoord
_PIXEL: Final = types.vector(U32, 2)


def free_set(interface: Interface) -> int:
    return max([-1, *(each.set for each in interface.resources)]) + 1


def pixel_inputs(shader: Shader) -> list[Variable]:
    """A `FragCoord` of two integers is the fragment's pixel, as NIR's `load_pixel_coord` is."""
    pairs = [each for each in shader.variables if each.data_type is _PIXEL]
    return [each for each in pairs if system_value(each) == _FRAG_COORD]


def load_pixel(builder: Builder) -> Value:
    if found := pixel_inputs(builder.shader):
        return builder.load(found[0])
    return builder.load(builder.variable(Mode.Input, _PIXEL, BuiltIn=_FRAG_COORD))


class ScalarBuffers:
    """Each is an array of scalars. One binding may be seen as arrays of several types."""

    def __init__(self, shader: Shader, set: int) -> None:
        self._shader, self._set = shader, set
        self._variables: dict[tuple[int, Type], Variable] = {}

    def _block(self, builder: Builder, binding: int, type: Type, is_written: bool) -> Value:
        if (binding, type) not in self._variables:
            declare(self._shader, type)
            array = types.array(type, 0, type.width // 8)
            block = StructType().define([Member(array, "", decorations_from(Offset=0))])
            block.decorations = decorations_from(Block=True)
            variable = builder.variable(Mode.StorageBuffer, block, DescriptorSet=self._set)
            access = {"Aliased" if is_written else "NonWritable": True}
            variable.decorations += decorations_from(Binding=binding, **access)
            self._variables[binding, type] = variable
        return builder.deref(self._variables[binding, type])

    def place(self, binding: int, type: Type, index: Number, is_written: bool = False) -> Value:
        builder = index.builder
        array = builder.member(self._block(builder, binding, type, is_written), 0)
        return builder.element(array, index.value)

    def load(self, binding: int, type: Type, index: Number, is_written: bool = False) -> Number:
        place = self.place(binding, type, index, is_written)
        return Number(index.builder, index.builder.load(place))

    def store(self, binding: int, index: Number, number: Number) -> None:
        index.builder.store(self.place(binding, number.type, index, True), number.value)

    def length(self, builder: Builder, binding: int, type: Type) -> Number:
        block = self._block(builder, binding, type, True)
        return Number(builder, builder.emit(ops.ARRAY_LENGTH, U32, [block], (0,)))
