"""Resources: the variables that a host binds, and the one classifier of their kinds."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.layouts import Layout
from shadir.ir.textures import image_of
from shadir.ir.types import ArrayType, ImageType, OpaqueType, StructType, Type, innermost
from shadir.ir.values import Variable

Mode = spv.StorageClass

DESCRIPTOR_MODES: Final = (
    Mode.UniformConstant,
    Mode.Uniform,
    Mode.StorageBuffer,
    Mode.AtomicCounter,
)
# Blocks that have no descriptor stand in sets of their own.
PUSH_CONSTANTS: Final = (-1, 0)
SHADER_RECORD: Final = (-2, 0)
UNBOUND_BLOCKS: Final = {
    Mode.PushConstant: PUSH_CONSTANTS,
    Mode.ShaderRecordBufferKHR: SHADER_RECORD,
}
_KINDS_BY_MODE: Final = {
    Mode.Uniform: "uniform buffer",
    Mode.StorageBuffer: "storage buffer",
    Mode.PushConstant: "push constants",
    Mode.ShaderRecordBufferKHR: "shader record",
    Mode.AtomicCounter: "atomic counter",
}
_WRITABLE: Final = ("storage buffer", "storage image", "storage texel buffer", "atomic counter")


@dataclass(frozen=True)
class Resource:
    """A descriptor, an array of them, or a block that needs none. Several may share a binding.

    `type` is that of one element, and `shape` lists the lengths of the arrays around it, with 0
    for an open one. `written` is false if it is known that the shader does not write to it.
    """

    set: int
    binding: int
    name: str
    kind: str
    type: Type
    shape: tuple[int, ...]
    used: bool
    written: bool
    variable: Variable = field(repr=False, compare=False)
    layout: Layout = field(repr=False, compare=False)

    @staticmethod
    def of(variable: Variable, layout: Layout, used: bool = True) -> Resource:
        """`layout` places its members, and says how long its arrays are."""
        type, kind = innermost(variable.data_type), kind_of(variable)
        name, shape = variable.name or type.name, shape_of(variable.data_type, layout)
        written = used and kind in _WRITABLE
        set, binding = binding_of(variable)
        return Resource(set, binding, name, kind, type, shape, used, written, variable, layout)

    @cached_property
    def key(self) -> tuple[int, int]:
        return self.set, self.binding

    @property
    def count(self) -> int | None:
        """The number of descriptors, or None if the host or specialisation decides it."""
        return prod(self.shape) or None

    @cached_property
    def is_block(self) -> bool:
        return self.type.kind == types.STRUCT_KIND

    @property
    def has_sampler(self) -> bool:
        return self.type.kind in (types.SAMPLER_KIND, types.SAMPLED_IMAGE_KIND)

    @property
    def is_opaque(self) -> bool:
        """Whether it is neither a buffer, an image nor a sampler."""
        return self.kind in ("acceleration structure", "other")

    @cached_property
    def image(self) -> ImageType | None:
        return image_of(self.type)

    @cached_property
    def label(self) -> str:
        name = f" '{self.name}'" if self.name else ""
        place = f" (set {self.set}, binding {self.binding})" if self.set >= 0 else ""
        return self.kind + name + place

    @cached_property
    def tail(self) -> tuple[int, int] | None:
        """The offset and the stride of the runtime array that ends a block, if one does."""
        if not isinstance(self.type, StructType) or not self.type.members:
            return None
        last = self.type.members[-1]
        if not isinstance(last.type, ArrayType) or self.layout.length(last.type):
            return None
        return self.layout.offsets(self.type)[-1], self.layout.element_stride(last.type, last)

    def size(self, elements: int = 0) -> int:
        """A block's bytes, with so many elements in its runtime array."""
        return self.tail[0] + self.tail[1] * elements if self.tail else self.layout.size(self.type)


def binding_of(variable: Variable) -> tuple[int, int]:
    """Its set and binding. One that is not stated counts as 0."""
    return UNBOUND_BLOCKS.get(variable.mode) or (
        decorations.number(variable.decorations, spv.Decoration.DescriptorSet) or 0,
        decorations.number(variable.decorations, spv.Decoration.Binding) or 0,
    )


def kind_of(variable: Variable) -> str:
    """For a descriptor, its `VkDescriptorType`: GLSL's `sampler2D` is a combined image sampler."""
    type = innermost(variable.data_type)
    is_buffer_block = decorations.has(type.decorations, spv.Decoration.BufferBlock)
    if variable.mode == Mode.Uniform and is_buffer_block:
        return "storage buffer"
    if variable.mode in _KINDS_BY_MODE:
        return _KINDS_BY_MODE[variable.mode]
    if (image := image_of(type)) is not None:
        if image.dim == spv.Dim.Buffer:
            return "storage texel buffer" if image.storage else "uniform texel buffer"
        if image is not type:
            return "combined image sampler"
        if image.dim == spv.Dim.SubpassData:
            return "input attachment"
        return "storage image" if image.storage else "sampled image"
    if isinstance(type, OpaqueType) and type.opcode == spv.Op.TypeAccelerationStructureKHR:
        return "acceleration structure"
    return "sampler" if type is types.SAMPLER else "other"


def shape_of(type: Type, layout: Layout) -> tuple[int, ...]:
    """The lengths of an array and of the arrays inside it, outermost first."""
    lengths = []
    while isinstance(type, ArrayType):
        lengths.append(layout.length(type))
        type = type.element
    return tuple(lengths)


def member_name(type: StructType, index: int) -> str:
    """A member without a name goes by its index."""
    return type.members[index].name or str(index)
