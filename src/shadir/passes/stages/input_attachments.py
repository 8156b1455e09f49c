"""Lowering of input attachments to texel fetches: NIR's `nir_lower_input_attachments`.

    subpassLoad(color)   ->   texelFetch(color, ivec2(gl_FragCoord.xy))

Each becomes a sampled image at the same set and binding. With `layer` it is an array image, read at
the fragment's layer or view. Run `lower-wpos-ytransform` first: the fetch needs the raw position.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.stages import stages_of
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import array_like
from shadir.ir.instructions import Instr
from shadir.ir.shader import VERSION_1_3, Function, Shader
from shadir.ir.types import F32, I32, ArrayType, ImageType, Member, PointerType, StructType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import built_in_variables
from shadir.passes.stages.host_values import reinterpret
from shadir.passes.stages.interface import Mode, check_choice, drop_capabilities

Capability = spv.Capability

_NO_LAYER: Final = "none"
# The built-in that holds each, and what lets a fragment shader read it.
_LAYERS: Final = {
    "layer": (spv.BuiltIn.Layer, Capability.Geometry),
    "view-index": (spv.BuiltIn.ViewIndex, Capability.MultiView),
}
_INDEXING: Final = {
    Capability.InputAttachmentArrayDynamicIndexing: Capability.SampledImageArrayDynamicIndexing,
    Capability.InputAttachmentArrayNonUniformIndexing: (
        Capability.SampledImageArrayNonUniformIndexing
    ),
}
_IVEC2: Final = types.vector(I32, 2)
_MULTIVIEW: Final = "SPV_KHR_multiview"


@PASSES.module_pass(
    "lower-input-attachments",
    "Turn reads of input attachments into fetches from images",
    options={"layer": _NO_LAYER},
)
def lower_input_attachments(shader: Shader, layer: str) -> bool:
    check_choice("the layer of lower-input-attachments", layer, (_NO_LAYER, *_LAYERS))
    if {Capability.InputAttachment, *_INDEXING}.isdisjoint(shader.capabilities):
        return False
    lowering = _Lowering(shader, layer)
    code = shader.instructions()
    reads = [x for x in code if x.op is ops.IMAGE_READ and _is_attachment(x.operands[0].type)]
    for variable in [*shader.variables, *(v for each in shader.functions for v in each.locals)]:
        if (type := lowering.lowered(variable.data_type)) is not variable.data_type:
            variable.retype(type, variable.mode)
            variable.decorations = decorations.without(
                variable.decorations, spv.Decoration.InputAttachmentIndex
            )
    for value in [*code, *shader.functions, *(p for each in shader.functions for p in each.params)]:
        value.type = lowering.lowered(value.type)
    for read in reads:
        lowering.fetch(read)
    replaced = [_INDEXING.get(each, each) for each in shader.capabilities]
    shader.capabilities = list(dict.fromkeys([*replaced, Capability.Shader]))
    drop_capabilities(shader, Capability.InputAttachment)
    return True


def _is_attachment(type: Type) -> bool:
    return isinstance(type, ImageType) and type.dim == spv.Dim.SubpassData


class _Lowering:
    def __init__(self, shader: Shader, layer: str) -> None:
        self._shader, self._layer = shader, layer
        self._types: dict[Type, Type] = {}
        self._inputs: dict[tuple[Function, int], Variable] = {}

    def lowered(self, type: Type) -> Type:
        if type not in self._types:
            # A struct may point to itself.
            self._types[type] = type
            self._types[type] = self._lower(type)
        return self._types[type]

    def _lower(self, type: Type) -> Type:
        if isinstance(type, ImageType) and _is_attachment(type):
            arrayed = int(self._layer != _NO_LAYER)
            words = spv.Dim.Dim2D, 0, arrayed, int(type.multisampled), 1, type.format
            return types.image(type.texel, words)
        if isinstance(type, ArrayType) and self.lowered(type.element) is not type.element:
            return array_like(self._shader, type, self.lowered(type.element))
        if isinstance(type, PointerType) and not type.plain:
            return types.pointer(self.lowered(type.pointee), type.mode, type.stride)
        if isinstance(type, StructType) and not type.plain:
            return self._lower_struct(type)
        return type

    def _lower_struct(self, struct: StructType) -> Type:
        if all(self.lowered(member.type) is member.type for member in struct.members):
            return struct
        members = [Member(self.lowered(m.type), m.name, m.decorations) for m in struct.members]
        return StructType(struct.name).define(members)

    def fetch(self, read: Instr) -> None:
        builder = Builder.replacing(read)
        # The coordinate must not inherit `RelaxedPrecision` or `NonUniform` from the read.
        builder.flags = 0
        position = self._read(builder, spv.BuiltIn.FragCoord, types.vector(F32, 4))
        where = builder.f2s(builder.shuffle(position, position, 0, 1), type=_IVEC2)
        offset = read.operands[1]
        if not (isinstance(offset, Constant) and offset.is_null):
            where = builder.iadd(where, offset)
        if self._layer != _NO_LAYER:
            where = builder.construct(where, self._read_layer(builder), type=types.vector(I32, 3))
        read.op = ops.FETCH
        read.set_operand(1, where)

    def _read_layer(self, builder: Builder) -> Value:
        shader, (built_in, capability) = self._shader, _LAYERS[self._layer]
        shader.require(capability)
        needs_extension = capability == Capability.MultiView and shader.version < VERSION_1_3
        if needs_extension and _MULTIVIEW not in shader.extensions:
            shader.extensions.append(_MULTIVIEW)
        return reinterpret(builder, self._read(builder, built_in, I32), I32)

    def _read(self, builder: Builder, built_in: int, type: Type) -> Value:
        key = builder.function, built_in
        if key not in self._inputs:
            self._inputs[key] = self._input(builder.function, built_in, type)
        return builder.load(self._inputs[key])

    def _input(self, function: Function, built_in: int, type: Type) -> Variable:
        """An entry point may have only one variable for a built-in."""
        shader = self._shader
        stages = [stage for stage in stages_of(shader) if stage.calls(function)]
        found = built_in_variables(shader, built_in, Mode.Input)
        listed = [each for each in found if any(stage.has(each) for stage in stages)]
        if len(listed) > 1:
            raise UnsupportedError(
                "entry points with different inputs share a function; inline it first"
            )
        if not listed:
            name = f"gl_{name_of(spv.BuiltIn, built_in)}"
            listed.append(shader.add_variable(type, Mode.Input, name))
            flat = (Decoration(spv.Decoration.Flat),) if type is I32 else ()
            listed[0].decorations = (Decoration(spv.Decoration.BuiltIn, (built_in,)), *flat)
        for stage in stages:
            if listed[0] not in stage.entry.interface:
                stage.entry.interface.append(listed[0])
        return listed[0]
