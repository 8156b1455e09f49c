"""One compute dispatch on the device."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from typing import Any

import numpy as np
import vulkan as vk

from shadir.analysis.interface import Interface
from shadir.driver import faults_as_errors
from shadir.errors import UnsupportedError, UsageError
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.limits import compiling
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.layout import host_dtype
from shadir.run.observations import Observations
from shadir.run.preconditions import unbindable
from shadir.run.vulkan import limits
from shadir.run.vulkan.adapter import driver_errors, shared_adapter
from shadir.run.vulkan.descriptors import DescriptorBinding, for_driver
from shadir.run.vulkan.device import shared_device
from shadir.run.vulkan.matrices import check_matrices
from shadir.run.vulkan.requirements import extensions_for
from shadir.run.vulkan.staging import Staging

# The length of each array of descriptors, or 1.
Counts = dict[DescriptorBinding, int]


def _descriptor_type(binding: DescriptorBinding) -> int:
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{binding.kind}"))


class VulkanEngine:
    def __init__(
        self, interface: Interface, spec: dict[int, int], subgroup_size: int | None, robust: bool
    ) -> None:
        self._interface, self._spec, self._subgroup_size = interface, spec, subgroup_size
        if obstacle := unbindable(interface):
            raise UnsupportedError(obstacle)
        adapter = shared_adapter()
        with compiling(), faults_as_errors():
            extensions = extensions_for(adapter, interface, robust)
            check_matrices(adapter, extensions, interface, subgroup_size)
            shader, self._bindings = for_driver(interface)
            self._spirv = write_spirv(shader)
        limits.check_layout(adapter, interface)
        limits.check_workgroup(adapter, interface, subgroup_size)
        stages = adapter.limits["requiredSubgroupSizeStages"]
        if subgroup_size is not None and not stages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
            if adapter.limits["minSubgroupSize"] != adapter.limits["maxSubgroupSize"]:
                raise UsageError("this device chooses the size of a subgroup itself")
            self._subgroup_size = None
        self._device = shared_device(adapter, extensions)
        # One for each choice of lengths for the arrays of descriptors.
        self._pipelines: dict[tuple[int, ...], tuple[Any, Any, list[Any]]] = {}
        self._scope = ExitStack()
        weakref.finalize(self, self._scope.close)

    def run(self, inputs: Inputs) -> Observations:
        adapter = self._device.adapter
        limits.check_extent(adapter, "maxComputeWorkGroupCount", inputs.groups, "workgroups")
        given = sorted({*inputs.buffers, *inputs.images, *inputs.samplers})
        slots = {each: [s for s in given if s[:2] == each.source] for each in self._bindings}
        for binding, bound in slots.items():
            if not bound:
                raise UsageError(f"nothing is given for {binding.label}")
        with driver_errors(), ExitStack() as scope:
            return self._dispatch(scope, inputs, slots)

    def _dispatch(
        self, scope: ExitStack, inputs: Inputs, slots: dict[DescriptorBinding, list[Slot]]
    ) -> Observations:
        counts = {binding: len(bound) for binding, bound in slots.items()}
        if (lengths := tuple(counts.values())) not in self._pipelines:
            limits.check_descriptors(self._device.adapter, counts)
            self._pipelines[lengths] = self._make_pipeline(counts)
        pipeline, layout, set_layouts = self._pipelines[lengths]
        staging = Staging(self._device, scope, self._interface, inputs)
        sets = self._allocate_sets(scope, set_layouts, counts)
        for binding, bound in slots.items():
            for slot in bound:
                write = vk.VkWriteDescriptorSet(
                    dstSet=sets[binding.key[0]],
                    dstBinding=binding.key[1],
                    dstArrayElement=slot[2],
                    descriptorCount=1,
                    descriptorType=_descriptor_type(binding),
                    **staging.describe(binding, slot),
                )
                vk.vkUpdateDescriptorSets(self._device.handle, 1, [write], 0, None)
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        with self._device.commands() as commands:
            staging.upload(commands, layout)
            vk.vkCmdBindPipeline(commands, point, pipeline)
            if len(sets):
                vk.vkCmdBindDescriptorSets(commands, point, layout, 0, len(sets), sets, 0, None)
            vk.vkCmdDispatch(commands, *inputs.groups)
            staging.download(commands)
        return staging.observe()

    def _allocate_sets(self, scope: ExitStack, layouts: list[Any], counts: Counts) -> Any:
        if not layouts:
            return []
        sizes = [vk.VkDescriptorPoolSize(_descriptor_type(each), n) for each, n in counts.items()]
        pool = self._device.create(scope, "DescriptorPool", maxSets=len(layouts), pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        return vk.vkAllocateDescriptorSets(self._device.handle, info)

    def _make_layouts(self, counts: Counts) -> tuple[Any, list[Any]]:
        device, scope, stage = self._device, self._scope, vk.VK_SHADER_STAGE_COMPUTE_BIT
        sets = []
        for number in range(max((each.key[0] + 1 for each in counts), default=0)):
            bindings = [
                vk.VkDescriptorSetLayoutBinding(each.key[1], _descriptor_type(each), count, stage)
                for each, count in counts.items()
                if each.key[0] == number
            ]
            sets.append(device.create(scope, "DescriptorSetLayout", pBindings=bindings or None))
        push = [vk.VkPushConstantRange(stage, 0, device.adapter.limits["maxPushConstantsSize"])]
        fields = {"pSetLayouts": sets or None, "pPushConstantRanges": push}
        return device.create(scope, "PipelineLayout", **fields), sets

    def _make_pipeline(self, counts: Counts) -> tuple[Any, Any, list[Any]]:
        device, scope, (layout, set_layouts) = self._device, self._scope, self._make_layouts(counts)
        module = device.create(scope, "ShaderModule", codeSize=len(self._spirv), pCode=self._spirv)
        values = np.array(list(self._spec.values()), np.uint64)
        required = self._subgroup_size and vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
            requiredSubgroupSize=self._subgroup_size
        )
        specialisation = self._specialisation(values)
        shader = vk.VkPipelineShaderStageCreateInfo(
            pNext=required,
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            module=module,
            pName=self._interface.entry.name,
            pSpecializationInfo=specialisation,
        )
        info = vk.VkComputePipelineCreateInfo(stage=shader, layout=layout)
        pipeline = vk.vkCreateComputePipelines(device.handle, None, 1, [info], None)[0]
        scope.callback(vk.vkDestroyPipeline, device.handle, pipeline, None)
        return pipeline, layout, set_layouts

    def _specialisation(self, values: Array) -> Any:
        entries = []
        for index, number in enumerate(self._spec):
            dtype = host_dtype(self._interface.spec_constants[number].scalar)
            size = 4 if dtype.kind == "b" else dtype.itemsize
            entries.append(vk.VkSpecializationMapEntry(number, index * values.itemsize, size))
        if not entries:
            return None
        data = vk.ffi.from_buffer(values)
        return vk.VkSpecializationInfo(pMapEntries=entries, dataSize=values.nbytes, pData=data)
