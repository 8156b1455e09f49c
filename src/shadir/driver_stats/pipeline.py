"""Has the driver compile one entry point, in a pipeline that is never run."""

from __future__ import annotations

from typing import Any, Final

import vulkan as vk

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.driver_stats.graphics_state import graphics_state
from shadir.driver_stats.objects import Objects
from shadir.driver_stats.partners import StageModule
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.run.vulkan import limits

Model = spv.ExecutionModel

STAGE_BITS: Final[dict[int, int]] = {
    Model.Vertex: vk.VK_SHADER_STAGE_VERTEX_BIT,
    Model.TessellationControl: vk.VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT,
    Model.TessellationEvaluation: vk.VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT,
    Model.Geometry: vk.VK_SHADER_STAGE_GEOMETRY_BIT,
    Model.Fragment: vk.VK_SHADER_STAGE_FRAGMENT_BIT,
    Model.GLCompute: vk.VK_SHADER_STAGE_COMPUTE_BIT,
    Model.TaskEXT: vk.VK_SHADER_STAGE_TASK_BIT_EXT,
    Model.MeshEXT: vk.VK_SHADER_STAGE_MESH_BIT_EXT,
}
# The length of an array of descriptors that the shader leaves open.
_OPEN_LENGTH: Final = 64


def create_pipeline(
    objects: Objects, measured: Interface, stages: list[StageModule], flags: int
) -> Any:
    device = objects.device
    limits.check_layout(device.adapter, measured)
    shaders = [
        objects.struct(
            "PipelineShaderStageCreateInfo",
            stage=STAGE_BITS[stage.model],
            module=objects.create("ShaderModule", codeSize=len(stage.spirv), pCode=stage.spirv),
            pName=stage.entry,
        )
        for stage in stages
    ]
    fields = {"flags": flags, "layout": _layout(objects, measured)}
    if measured.model == Model.GLCompute:
        limits.check_workgroup(device.adapter, measured, None)
        info = objects.struct("ComputePipelineCreateInfo", stage=shaders[0], **fields)
        create = vk.vkCreateComputePipelines
    else:
        fields |= graphics_state(objects, measured)
        info = objects.struct("GraphicsPipelineCreateInfo", pStages=shaders, **fields)
        create = vk.vkCreateGraphicsPipelines
    pipeline = create(device.handle, None, 1, [info], None)[0]
    objects.scope.callback(vk.vkDestroyPipeline, device.handle, pipeline, None)
    return pipeline


def _layout(objects: Objects, measured: Interface) -> Any:
    stage = STAGE_BITS[measured.model]
    sets: dict[int, dict[int, list[Resource]]] = {}
    for resource in measured.resources:
        if resource.used and resource.set >= 0:
            sets.setdefault(resource.set, {}).setdefault(resource.binding, []).append(resource)
    layouts = []
    for number in range(max(sets, default=-1) + 1):
        bindings = [
            objects.struct(
                "DescriptorSetLayoutBinding",
                binding=binding,
                descriptorType=_descriptor_type(resources),
                descriptorCount=max(each.count or _OPEN_LENGTH for each in resources),
                stageFlags=stage,
            )
            for binding, resources in sets.get(number, {}).items()
        ]
        layouts.append(objects.create("DescriptorSetLayout", pBindings=bindings or None))
    size = objects.device.adapter.limits["maxPushConstantsSize"]
    push = objects.struct("PushConstantRange", stageFlags=stage, size=size)
    return objects.create("PipelineLayout", pSetLayouts=layouts or None, pPushConstantRanges=[push])


def _descriptor_type(resources: list[Resource]) -> int:
    """That of the variables which share a binding."""
    kinds = {each.kind for each in resources}
    if len(kinds) > 1 and kinds <= {"sampler", "sampled image", "combined image sampler"}:
        kinds = {"combined image sampler"}
    if len(kinds) > 1:
        raise UnsupportedError(f"{resources[0].label} shares its binding with another kind")
    name = f"VK_DESCRIPTOR_TYPE_{kinds.pop().replace(' ', '_').upper()}"
    found = getattr(vk, name, getattr(vk, f"{name}_KHR", None))
    if found is None:
        raise UnsupportedError(f"Vulkan has no descriptor for {resources[0].label}")
    return int(found)
