"""The fixed state of a graphics pipeline, chosen so that it hides none of a stage's work.

Attributes and attachments have 32 bits to a component, depth is tested and written, and nothing is
blended, unless the shader has a second source for that.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Final

import vulkan as vk

from shadir.analysis.interface import Interface
from shadir.driver_stats.objects import Objects
from shadir.driver_stats.partners import INPUT, OUTPUT, patch_vertices
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site
from shadir.ir.types import Type

Model = spv.ExecutionModel
Mode = spv.ExecutionMode

_TOPOLOGIES: Final = {
    Mode.InputPoints: vk.VK_PRIMITIVE_TOPOLOGY_POINT_LIST,
    Mode.InputLines: vk.VK_PRIMITIVE_TOPOLOGY_LINE_LIST,
    Mode.InputLinesAdjacency: vk.VK_PRIMITIVE_TOPOLOGY_LINE_LIST_WITH_ADJACENCY,
    Mode.InputTrianglesAdjacency: vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST_WITH_ADJACENCY,
}
_TESSELLATION: Final = (Model.TessellationControl, Model.TessellationEvaluation)
_UNUSED: Final = 0xFFFFFFFF
_LOCATION_BYTES: Final = 16
_ALL_CHANNELS: Final = 0b1111
_TWO_VIEWS: Final = 0b11
_SAMPLES: Final = 4


def graphics_state(objects: Objects, measured: Interface) -> dict[str, Any]:
    """The members of `VkGraphicsPipelineCreateInfo` that are not about shaders."""
    state, colors = objects.state, _colors(measured)
    samples = _SAMPLES if _is_multisampled(measured) else 1
    dynamic = [vk.VK_DYNAMIC_STATE_VIEWPORT, vk.VK_DYNAMIC_STATE_SCISSOR]
    return {
        "pVertexInputState": _vertex_input(objects, measured),
        "pInputAssemblyState": state("InputAssembly", topology=_topology(measured)),
        "pTessellationState": state("Tessellation", patchControlPoints=patch_vertices(measured)),
        "pViewportState": state("Viewport", viewportCount=1, scissorCount=1),
        "pRasterizationState": state("Rasterization", lineWidth=1.0),
        "pMultisampleState": state("Multisample", rasterizationSamples=samples),
        "pDepthStencilState": state(
            "DepthStencil",
            depthTestEnable=True,
            depthWriteEnable=True,
            depthCompareOp=vk.VK_COMPARE_OP_LESS,
        ),
        "pColorBlendState": state("ColorBlend", pAttachments=_blends(objects, measured, colors)),
        "pDynamicState": state("Dynamic", pDynamicStates=dynamic),
        "renderPass": _render_pass(objects, measured, colors, samples),
    }


def _sites(measured: Interface, mode: int) -> Iterator[Site]:
    for variable in measured.variables:
        if variable.mode == mode:
            for _, site in Site.of(variable, False).leaves(Slots(), measured.constants.length):
                if site.built_in is None:
                    yield site


def _format(scalar: Type, channels: str = "RGBA") -> int:
    kind = "SFLOAT" if scalar.kind == types.FLOAT_KIND else "SINT" if scalar.signed else "UINT"
    layout = "".join(f"{channel}{max(scalar.width, 32)}" for channel in channels)
    return int(getattr(vk, f"VK_FORMAT_{layout}_{kind}"))


def _vertex_input(objects: Objects, measured: Interface) -> Any:
    formats = {}
    for site in _sites(measured, INPUT) if measured.model == Model.Vertex else ():
        # No channel is missing, so none reads as a constant. 64-bit ones must fit exactly.
        channels = "RGBA"[: site.type.components] if site.type.width == 64 else "RGBA"
        formats[site.location] = _format(site.type.scalar, channels)
    attributes = [
        objects.struct(
            "VertexInputAttributeDescription",
            location=location,
            format=format,
            offset=location * _LOCATION_BYTES,
        )
        for location, format in formats.items()
    ]
    stride = (max(formats, default=0) + 2) * _LOCATION_BYTES
    return objects.state(
        "VertexInput",
        pVertexBindingDescriptions=[objects.struct("VertexInputBindingDescription", stride=stride)],
        pVertexAttributeDescriptions=attributes or None,
    )


def _topology(measured: Interface) -> int:
    if measured.model in _TESSELLATION:
        return int(vk.VK_PRIMITIVE_TOPOLOGY_PATCH_LIST)
    stated = (topology for mode, topology in _TOPOLOGIES.items() if mode in measured.modes)
    return int(next(stated, vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST))


def _is_multisampled(measured: Interface) -> bool:
    capabilities = measured.entry.function.shader.capabilities
    return measured.model == Model.Fragment and (
        spv.Capability.SampleRateShading in capabilities
        or "SampleMask" in {*measured.inputs, *measured.outputs}
        or any(image.multisampled for _, image in _input_attachments(measured))
    )


def _colors(measured: Interface) -> dict[int, int]:
    """The format of each colour attachment, by location."""
    if measured.model != Model.Fragment:
        return {0: _format(types.F32)}
    return {site.location: _format(site.type.scalar) for site in _sites(measured, OUTPUT)}


def _blends(objects: Objects, measured: Interface, colors: dict[int, int]) -> list[Any] | None:
    blend = {}
    outputs = measured.outputs.values()
    if any(decorations.number(port.decorations, spv.Decoration.Index) for port in outputs):
        blend = {
            "blendEnable": True,
            "srcColorBlendFactor": vk.VK_BLEND_FACTOR_ONE,
            "srcAlphaBlendFactor": vk.VK_BLEND_FACTOR_ONE,
            "dstColorBlendFactor": vk.VK_BLEND_FACTOR_SRC1_COLOR,
            "dstAlphaBlendFactor": vk.VK_BLEND_FACTOR_SRC1_ALPHA,
        }
    each = objects.struct(
        "PipelineColorBlendAttachmentState", colorWriteMask=_ALL_CHANNELS, **blend
    )
    return [each] * (max(colors, default=-1) + 1) or None


def _input_attachments(measured: Interface) -> Iterator[tuple[int, types.ImageType]]:
    for resource in measured.resources:
        if resource.used and resource.image and resource.kind == "input attachment":
            given = resource.variable.decorations
            first = decorations.number(given, spv.Decoration.InputAttachmentIndex) or 0
            yield from ((first + n, resource.image) for n in range(resource.count or 1))


def _render_pass(
    objects: Objects, measured: Interface, colors: dict[int, int], samples: int
) -> Any:
    attachments: list[Any] = []
    general = vk.VK_IMAGE_LAYOUT_GENERAL

    def attach(format: int | None, samples: int = samples) -> Any:
        if format is not None:
            layouts = {"initialLayout": general, "finalLayout": general}
            attachments.append(
                objects.struct("AttachmentDescription", format=format, samples=samples, **layouts)
            )
        index = _UNUSED if format is None else len(attachments) - 1
        return objects.struct("AttachmentReference", attachment=index, layout=general)

    inputs = {
        index: (_format(image.texel), samples if image.multisampled else 1)
        for index, image in _input_attachments(measured)
    }
    has_stencil = "FragStencilRefEXT" in measured.outputs
    depth = vk.VK_FORMAT_D32_SFLOAT_S8_UINT if has_stencil else vk.VK_FORMAT_D32_SFLOAT
    read = [attach(*inputs.get(n, (None, 1))) for n in range(max(inputs, default=-1) + 1)]
    written = [attach(colors.get(n)) for n in range(max(colors, default=-1) + 1)]
    subpass = objects.struct(
        "SubpassDescription",
        pInputAttachments=read or None,
        pColorAttachments=written or None,
        pDepthStencilAttachment=attach(depth),
    )
    views = None
    if "ViewIndex" in measured.inputs:
        views = objects.struct("RenderPassMultiviewCreateInfo", pViewMasks=[_TWO_VIEWS])
    return objects.create("RenderPass", pNext=views, pAttachments=attachments, pSubpasses=[subpass])
