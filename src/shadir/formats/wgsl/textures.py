"""The declarations of textures and samplers, and the operations on them."""

from __future__ import annotations

from typing import Final

from shadir.analysis.handles import QUERIES, image_variable, is_portable_offset, sampler_variable
from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.memory import binding_of
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.syntax import Snippet, call, swizzle
from shadir.formats.wgsl.texture_types import HandleType
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.op import Op
from shadir.ir.textures import CHANNELS, TextureAccess, decode, image_of
from shadir.ir.types import F32, I32, U32, Type
from shadir.ir.values import Constant, Value, Variable

Operands = spv.ImageOperands

_HINTS: Final = Operands.Nontemporal | Operands.NonPrivateTexel
_PRINTED: Final = Operands.Bias | Operands.Lod | Operands.Grad | Operands.Sample
_OFFSETS: Final = Operands.ConstOffset | Operands.Offset
_EXTENSIONS: Final = {I32: Operands.SignExtend, U32: Operands.ZeroExtend}


def declare(context: Context, variable: Variable) -> str:
    """The declaration of a named `UniformConstant` variable."""
    type = context.handles[variable] = HandleType(variable)
    if type.access.startswith("read"):
        context.required.add("readonly_and_readwrite_storage_textures")
    return f"{binding_of(variable)}var {context.named[variable]}: {type.name};"


def printed_operands(instr: Value) -> list[Value]:
    """The operands of a texture operation, each as often as its text is printed."""
    image, operands = image_of(instr.operands[0].type), instr.operands
    has_layer = image is not None and image.arrayed and instr.op is not ops.QUERY_SIZE_LOD
    return operands[1:] + operands[1:2] if has_layer else operands[1:]


class _Operation:
    """The arguments that WGSL's texture functions have in common."""

    def __init__(self, context: Context, instr: Value) -> None:
        access, variable = decode(instr), image_variable(instr.operands[0])
        if access is None or variable is None:
            raise NotExpressible("texture that is chosen at run time")
        self._context = context
        self.access: TextureAccess = access
        self.texture = Snippet(context.named[variable])
        type = context.handles[variable]
        self.texel = type.texel
        is_for_storage = instr.op is ops.IMAGE_READ or instr.op is ops.IMAGE_WRITE
        if instr.op not in QUERIES and is_for_storage != bool(type.format):
            raise NotExpressible("texture that is not declared as either sampled or storage")
        allowed = _HINTS | _PRINTED | _OFFSETS | _EXTENSIONS.get(self.texel, 0)
        if access.min_lod is not None:
            raise NotExpressible("minimum level of detail in a shader")
        if instr.literals and instr.literals[0] & ~allowed:
            raise NotExpressible(f"such image operands as those of this {instr.op.name}")

    def sampler(self) -> Snippet:
        variable = sampler_variable(self.access.handle)
        if variable is None:
            raise NotExpressible("sampler that is chosen at run time")
        return Snippet(self._context.named[variable])

    def place(self) -> list[Snippet]:
        """The coordinates, and the layer if there is one."""
        context, coordinate, axes = self._context, self.access.coordinate, self.access.axes
        assert coordinate is not None
        own = coordinate.type.scalar
        scalar = F32 if self.access.takes_sampler else own
        place = context.components(coordinate, list(range(axes)))
        place = context.converted(place, types.vector(own, axes), types.vector(scalar, axes))
        if not self.access.image.arrayed:
            return [place]
        layer = context.components(coordinate, [axes])
        if own.kind == types.FLOAT_KIND:
            # Vulkan rounds to the nearest even layer, as `round` does.
            layer = call("i32", [call("round", [layer])])
        return [place, layer]

    def floats(self, *values: Value | None) -> list[Snippet]:
        return [self._context.as_scalars(each, F32) for each in values if each is not None]

    def offset(self) -> list[Snippet]:
        offset = self.access.offset
        if offset is None:
            return []
        if not is_portable_offset(offset) or not self.access.takes_sampler:
            raise NotExpressible("texel offset that is computed, or is outside -8 to 7")
        return [self._context.as_scalars(offset, I32)]

    def result(self, value: Snippet, scalar: Type, count: int) -> Snippet:
        """A vector or scalar of WGSL's, as the type that the instruction gives."""
        wanted = self.access.instr.type
        if wanted.components < count:
            value = swizzle(value, list(range(wanted.components)))
        return self._context.converted(value, types.vector(scalar, wanted.components), wanted)


def _sample(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    access = operation.access
    if operation.texel is not F32:
        raise NotExpressible("sampling of an integer texture")
    name, level = "textureSample", access.gradients
    if access.lod is not None:
        name, level = "textureSampleLevel", [access.lod]
    elif access.bias is not None:
        name, level = "textureSampleBias", [access.bias]
    elif access.gradients:
        name = "textureSampleGrad"
    return operation.result(_with_sampler(operation, name, operation.floats(*level)), F32, CHANNELS)


def _compare(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    access, name = operation.access, "textureSampleCompare"
    if isinstance(access.lod, Constant) and access.lod.real == 0:
        name = "textureSampleCompareLevel"
    elif access.lod is not None or access.bias is not None or access.gradients:
        raise NotExpressible("depth comparison with a bias, gradients or a level other than 0")
    return operation.result(
        _with_sampler(operation, name, operation.floats(access.reference)), F32, 1
    )


def _gather(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    access = operation.access
    if access.lod is not None or access.bias is not None:
        raise NotExpressible("gather from a level other than 0")
    if access.reference is not None:
        texels = _with_sampler(
            operation, "textureGatherCompare", operation.floats(access.reference)
        )
        return operation.result(texels, F32, CHANNELS)
    channel = access.component
    if not isinstance(channel, Constant) or channel.bits >= CHANNELS:
        raise NotExpressible("gather of a channel that is not a constant from 0 to 3")
    handles = [Snippet(str(channel.bits)), operation.texture, operation.sampler()]
    texels = call("textureGather", [*handles, *operation.place(), *operation.offset()])
    return operation.result(texels, operation.texel, CHANNELS)


def _with_sampler(operation: _Operation, name: str, extra: list[Snippet]) -> Snippet:
    handles = [operation.texture, operation.sampler()]
    return call(name, [*handles, *operation.place(), *extra, *operation.offset()])


def _load(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    access = operation.access
    arguments = [operation.texture, *operation.place(), *operation.offset()]
    if access.image.storage:
        _refuse_level(access)
    else:
        level = access.sample or access.lod
        arguments.append(Snippet("0") if level is None else context.expression(level))
    return operation.result(call("textureLoad", arguments), operation.texel, CHANNELS)


def _store(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    texel, scalar = operation.access.texel, operation.texel
    assert texel is not None
    _refuse_level(operation.access)
    value = context.as_scalars(texel, scalar)
    if texel.type.components < CHANNELS:
        # The format has no more channels than are given.
        zero = context.expression(context.shader.constants.null(scalar))
        padding = [zero] * (CHANNELS - texel.type.components)
        value = call(context.types.name(types.vector(scalar, CHANNELS)), [value, *padding])
    return call("textureStore", [operation.texture, *operation.place(), *operation.offset(), value])


def _refuse_level(access: TextureAccess) -> None:
    if access.lod is not None:
        raise NotExpressible("level of detail in a storage texture")


def _size(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    access = operation.access
    level = [] if access.lod is None else [context.expression(access.lod)]
    size, count = call("textureDimensions", [operation.texture, *level]), access.axes
    if access.image.arrayed:
        size, count = call("vec3u", [size, call("textureNumLayers", [operation.texture])]), 3
    return operation.result(size, U32, count)


def _count(context: Context, instr: Value) -> Snippet:
    operation = _Operation(context, instr)
    image = operation.access.image
    if instr.op is ops.QUERY_LEVELS and (image.storage or image.multisampled):
        raise NotExpressible("count of the levels of a storage or multisampled texture")
    name = "textureNumLevels" if instr.op is ops.QUERY_LEVELS else "textureNumSamples"
    return operation.result(call(name, [operation.texture]), U32, 1)


def _refusing(construct: str) -> Printer:
    def refuse(context: Context, instr: Value) -> Snippet:
        raise NotExpressible(construct)

    return refuse


PRINTERS: Final[dict[Op, Printer]] = {
    **dict.fromkeys(ops.named("sample sample_lod"), _sample),
    **dict.fromkeys(ops.named("sample_dref sample_dref_lod"), _compare),
    **dict.fromkeys(ops.named("gather gather_dref"), _gather),
    **dict.fromkeys(ops.named("fetch image_read"), _load),
    ops.IMAGE_WRITE: _store,
    **dict.fromkeys(ops.named("query_size query_size_lod"), _size),
    **dict.fromkeys(ops.named("query_levels query_samples"), _count),
    ops.QUERY_LOD: _refusing("query of the level of detail"),
    **dict.fromkeys(
        ops.named("interp_centroid interp_sample interp_offset"),
        _refusing("interpolation function, such as interpolateAtCentroid"),
    ),
    ops.IS_HELPER: _refusing("test for a helper invocation"),
}
