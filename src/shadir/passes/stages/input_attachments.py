"""Lowering of input attachments to texel fetches: NIR's `nir_lower_input_attachments`.

    subpassLoad(color)   ->   texelFetch(color, ivec2(gl_FragCoord.xy))

Each becomes a sampled image at the same set and binding. With `layer` it is an array image, read at
the fragment's layer or view. Run `lower-wpos-ytransform` first: the fetch needs the raw position.
"""

from __future__ import annotations

from typing import Final, TypeGuard

from shadir.analysis.stages import stages_of
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.substitution import Substitution
from shadir.ir.instructions import Instr
from shadir.ir.shader import VERSION_1_3, Function, Shader
from shadir.ir.types import F32, I32, ImageType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.built_ins import built_in_variables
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
_ATTACHMENT_INDEX: Final = spv.Decoration.InputAttachmentIndex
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
    code, substitution = shader.instructions(), Substitution(shader)
    reads = [x for x in code if x.op is ops.IMAGE_READ and _is_attachment(x.operands[0].type)]
    attachments = filter(_is_attachment, substitution.inventory.nodes)
    substitution.retype({each: _as_texture(each, layer != _NO_LAYER) for each in attachments})
    for each in shader.variables:
        each.decorations = decorations.without(each.decorations, _ATTACHMENT_INDEX)
    lowering = _FetchLowering(shader, layer)
    for read in reads:
        lowering.fetch(read)
    replaced = [_INDEXING.get(each, each) for each in shader.capabilities]
    shader.capabilities = list(dict.fromkeys([*replaced, Capability.Shader]))
    drop_capabilities(shader, Capability.InputAttachment)
    return True


def _is_attachment(type: object) -> TypeGuard[ImageType]:
    return isinstance(type, ImageType) and type.dim == spv.Dim.SubpassData


def _as_texture(type: ImageType, is_arrayed: bool) -> Type:
    words = spv.Dim.Dim2D, 0, int(is_arrayed), int(type.multisampled), 1, type.format
    return types.image(type.texel, words)


class _FetchLowering:
    def __init__(self, shader: Shader, layer: str) -> None:
        self._shader, self._layer = shader, layer
        self._inputs: dict[tuple[Function, int], Variable] = {}

    def fetch(self, read: Instr) -> None:
        # The coordinate must not inherit `RelaxedPrecision` or `NonUniform` from the read.
        builder = Builder.before(read)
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
        return builder.convert(ops.BITCAST, self._read(builder, built_in, I32), I32)

    def _read(self, builder: Builder, built_in: int, type: Type) -> Value:
        key = builder.function, built_in
        if key not in self._inputs:
            self._inputs[key] = self._input(builder, built_in, type)
        return builder.load(self._inputs[key])

    def _input(self, builder: Builder, built_in: int, type: Type) -> Variable:
        """An entry point may have only one variable for a built-in."""
        shader = self._shader
        stages = [stage for stage in stages_of(shader) if stage.calls(builder.function)]
        found = built_in_variables(shader, built_in, Mode.Input)
        listed = [each for each in found if any(stage.has(each) for stage in stages)]
        if len(listed) > 1:
            raise UnsupportedError(
                "entry points with different inputs share a function; inline it first"
            )
        if not listed:
            name = f"gl_{name_of(spv.BuiltIn, built_in)}"
            listed = [builder.variable(Mode.Input, type, name, BuiltIn=built_in, Flat=type is I32)]
        for stage in stages:
            if listed[0] not in stage.entry.interface:
                stage.entry.interface.append(listed[0])
        return listed[0]
