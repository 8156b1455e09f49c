"""What a rewritten shader gains: an input for its pixel, and buffers in sets that were free."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.edit.numbers import Number, declare, numbers_of, value_of
from shadir.ir.locations import system_value
from shadir.ir.shader import Shader
from shadir.ir.types import U32, Member, StructType, Type
from shadir.ir.values import Value, Variable

Mode = spv.StorageClass

_FRAG_COORD: Final = spv.BuiltIn.FragCoord
# Those whose arrays have no padding.
_VECTOR_LENGTHS: Final = (2, 4)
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
    """Each is an array of scalars or vectors. One binding may be seen as arrays of several types.

    `uniforms` has the length of each that is a block of uniforms, whose loads merge and hoist.
    """

    def __init__(self, shader: Shader, set: int, uniforms: Mapping[int, int] | None = None) -> None:
        self._shader, self._set, self._uniforms = shader, set, uniforms or {}
        self._variables: dict[tuple[int, Type], Variable] = {}

    def _block(self, builder: Builder, binding: int, type: Type, is_written: bool) -> Value:
        if (binding, type) not in self._variables:
            declare(self._shader, type)
            length = self._uniforms.get(binding, 0)
            array = types.array(type, length, type.width // 8 * type.components)
            block = StructType().define([Member(array, "", decorations_from(Offset=0))])
            block.decorations = decorations_from(Block=True)
            mode = Mode.Uniform if length else Mode.StorageBuffer
            variable = builder.variable(mode, block, DescriptorSet=self._set)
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

    def load_row(
        self, binding: int, type: Type, count: int, row: Number, is_written: bool
    ) -> list[Number]:
        """From an array of rows of `count` scalars."""
        if count not in _VECTOR_LENGTHS:
            return [self.load(binding, type, row * count + n, is_written) for n in range(count)]
        place = self.place(binding, types.vector(type, count), row, is_written)
        return numbers_of(row.builder, row.builder.load(place))

    def store_row(self, binding: int, row: Number, numbers: list[Number]) -> None:
        if (count := len(numbers)) not in _VECTOR_LENGTHS:
            for n, number in enumerate(numbers):
                self.store(binding, row * count + n, number)
            return
        type = types.vector(numbers[0].type, count)
        row.builder.store(self.place(binding, type, row, True), value_of(type, numbers))

    def length(self, builder: Builder, binding: int, type: Type) -> Number:
        block = self._block(builder, binding, type, True)
        return Number(builder, builder.emit(ops.ARRAY_LENGTH, U32, [block], (0,)))
