"""One compute dispatch on the device."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from typing import Any

import numpy as np
import vulkan as vk

from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import variable_of
from shadir.ir.limits import compiling
from shadir.ir.types import FLOAT_KIND
from shadir.run.blocks import ADDRESS_BYTES
from shadir.run.inputs import HEAP_SET, PUSH_CONSTANTS, Array, Inputs, Sampler, Slot, heap_address
from shadir.run.interface import Interface, Resource
from shadir.run.interpreter.images import COMPARING
from shadir.run.observations import Observations, Observed, ObservedBuffer
from shadir.run.vulkan.device import Device, barrier, driver_errors, shared_device
from shadir.run.vulkan.resources import Buffer, DeviceImage, make_sampler
from shadir.spirv.writer import write_spirv

Key = tuple[int, int]


def _descriptor_type(resources: list[Resource]) -> int:
    """Of the variables at one binding."""
    kinds = {resource.kind for resource in resources}
    image = next((resource.image for resource in resources if resource.image), None)
    if "opaque" in kinds:
        raise UnsupportedError(f"the vulkan engine cannot bind {resources[0].label}")
    if image is None:
        name = resources[0].kind.replace(" ", "_").upper()
    elif image.dim == spv.Dim.Buffer:
        name = "STORAGE_TEXEL_BUFFER" if image.storage else "UNIFORM_TEXEL_BUFFER"
    elif kinds != {"image"}:
        name = "COMBINED_IMAGE_SAMPLER"
    else:
        name = "STORAGE_IMAGE" if image.storage else "SAMPLED_IMAGE"
    number: int = getattr(vk, f"VK_DESCRIPTOR_TYPE_{name}")
    return number


def _comparing_samplers(interface: Interface) -> set[Key]:
    """The bindings of the separate samplers that the shader compares depths with."""
    keys, found = {each.variable: each.key for each in interface.resources}, set()
    for function in interface.functions:
        for instr in function.instructions():
            if instr.op is ops.SAMPLED_IMAGE and instr.operands[1].op is ops.LOAD:
                variable = variable_of(instr.operands[1].operands[0])
                if variable in keys and any(user.op in COMPARING for user in instr.users()):
                    found.add(keys[variable])
    return found


class VulkanEngine:
    def __init__(
        self, interface: Interface, spec: dict[int, int], subgroup_size: int | None
    ) -> None:
        self._interface, self._spec, self._subgroup_size = interface, spec, subgroup_size
        self._device = device = shared_device()
        if subgroup_size is not None and subgroup_size not in (sizes := device.subgroup_sizes()):
            raise UsageError(f"this device's subgroups have {sizes[0]} to {sizes[-1]} lanes")
        with compiling():
            self._spirv = write_spirv(interface.entry.function.shader)
        self._bindings: dict[Key, list[Resource]] = {}
        for resource in interface.resources:
            if resource.used and resource.key != PUSH_CONSTANTS:
                self._bindings.setdefault(resource.key, []).append(resource)
        self._types = {key: _descriptor_type(each) for key, each in self._bindings.items()}
        self._comparing = _comparing_samplers(interface)
        # One for each choice of lengths for the arrays of descriptors.
        self._pipelines: dict[tuple[int, ...], tuple[Any, Any, list[Any]]] = {}
        self._scope = ExitStack()
        weakref.finalize(self, self._scope.close)

    def run(self, inputs: Inputs) -> Observations:
        most = tuple(self._device.limits.maxComputeWorkGroupCount)
        if any(count > limit for count, limit in zip(inputs.groups, most, strict=True)):
            raise UsageError(f"this device takes at most {most} workgroups, not {inputs.groups}")
        given = sorted({*inputs.buffers, *inputs.images, *inputs.samplers})
        slots = {key: [slot for slot in given if slot[:2] == key] for key in self._bindings}
        for key, bound in slots.items():
            if not bound:
                raise UsageError(f"nothing is given for {self._bindings[key][0].label}")
        with driver_errors(), ExitStack() as scope:
            return self._dispatch(scope, inputs, slots)

    def _dispatch(
        self, scope: ExitStack, inputs: Inputs, slots: dict[Key, list[Slot]]
    ) -> Observations:
        counts = {key: len(bound) for key, bound in slots.items()}
        if (lengths := tuple(counts.values())) not in self._pipelines:
            self._pipelines[lengths] = self._make_pipeline(counts)
        pipeline, layout, set_layouts = self._pipelines[lengths]
        made, sets = (
            _Resources(self._device, scope, inputs),
            self._allocate_sets(scope, set_layouts, counts),
        )
        for key, bound in slots.items():
            for slot in bound:
                self._bind(
                    sets[key[0]],
                    slot,
                    made.describe(slot, self._bindings[key], key in self._comparing),
                )
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        with self._device.commands() as commands:
            made.upload(commands, layout)
            vk.vkCmdBindPipeline(commands, point, pipeline)
            if len(sets):
                vk.vkCmdBindDescriptorSets(commands, point, layout, 0, len(sets), sets, 0, None)
            vk.vkCmdDispatch(commands, *inputs.groups)
            made.download(commands)
        return made.observe()

    def _bind(self, descriptors: Any, slot: Slot, info: dict[str, Any]) -> None:
        write = vk.VkWriteDescriptorSet(
            dstSet=descriptors,
            dstBinding=slot[1],
            dstArrayElement=slot[2],
            descriptorCount=1,
            descriptorType=self._types[slot[:2]],
            **info,
        )
        vk.vkUpdateDescriptorSets(self._device.handle, 1, [write], 0, None)

    def _allocate_sets(self, scope: ExitStack, layouts: list[Any], counts: dict[Key, int]) -> Any:
        if not layouts:
            return []
        sizes = [vk.VkDescriptorPoolSize(self._types[key], count) for key, count in counts.items()]
        pool = self._device.create(scope, "DescriptorPool", maxSets=len(layouts), pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        return vk.vkAllocateDescriptorSets(self._device.handle, info)

    def _make_layouts(self, counts: dict[Key, int]) -> tuple[Any, list[Any]]:
        device, scope, stage = self._device, self._scope, vk.VK_SHADER_STAGE_COMPUTE_BIT
        sets = []
        for number in range(max((key[0] + 1 for key in counts), default=0)):
            bindings = [
                vk.VkDescriptorSetLayoutBinding(key[1], self._types[key], count, stage)
                for key, count in counts.items()
                if key[0] == number
            ]
            sets.append(device.create(scope, "DescriptorSetLayout", pBindings=bindings or None))
        push = [vk.VkPushConstantRange(stage, 0, device.limits.maxPushConstantsSize)]
        fields = {"pSetLayouts": sets or None, "pPushConstantRanges": push}
        return device.create(scope, "PipelineLayout", **fields), sets

    def _make_pipeline(self, counts: dict[Key, int]) -> tuple[Any, Any, list[Any]]:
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
            dtype = self._interface.spec_constants[number].dtype
            size = 4 if dtype.kind == "b" else dtype.itemsize
            entries.append(vk.VkSpecializationMapEntry(number, index * values.itemsize, size))
        if not entries:
            return None
        data = vk.ffi.from_buffer(values)
        return vk.VkSpecializationInfo(pMapEntries=entries, dataSize=values.nbytes, pData=data)


class _Resources:
    """The inputs of one dispatch, on the device."""

    def __init__(self, device: Device, scope: ExitStack, inputs: Inputs) -> None:
        self._device, self._scope, self._inputs = device, scope, inputs
        self._images: dict[Slot, DeviceImage] = {}
        self._storage: list[Slot] = []
        self._buffers = {
            slot: Buffer(device, scope, contents)
            for slot, contents in inputs.buffers.items()
            if slot not in inputs.aliases
        }
        heap = {heap_address(slot[1]): slot for slot in inputs.buffers if slot[0] == HEAP_SET}
        if heap and not inputs.pointers:
            raise UnsupportedError(
                "these inputs hold addresses that only the interpreter can follow"
            )
        for slot, offset in inputs.pointers:
            address = self._buffer(slot).contents[offset : offset + ADDRESS_BYTES].view(np.uint64)
            address[0] = self._buffer(heap[int(address[0])]).address()

    def _buffer(self, slot: Slot) -> Buffer:
        return self._buffers[self._inputs.aliases.get(slot, slot)]

    def describe(self, slot: Slot, resources: list[Resource], compares: bool) -> dict[str, Any]:
        """The field of `VkWriteDescriptorSet` that binds a slot."""
        if resources[0].is_block:
            buffer = self._buffer(slot)
            whole = vk.VkDescriptorBufferInfo(buffer.handle, 0, max(len(buffer.contents), 1))
            return {"pBufferInfo": [whole]}
        type, view, integers = next((r.image for r in resources if r.image), None), None, False
        if type is not None:
            given, label = self._inputs.images[slot], resources[0].label
            self._images[slot] = DeviceImage(self._device, self._scope, given, type, label)
            view, integers = self._images[slot].view, type.texel.kind != FLOAT_KIND
            compares = compares or type.words[1] == 1
            if type.storage:
                self._storage.append(slot)
            if type.dim == spv.Dim.Buffer:
                return {"pTexelBufferView": [view]}
        state = self._inputs.samplers.get(slot, Sampler())
        sampler = make_sampler(self._device, self._scope, state, compares, integers)
        return {"pImageInfo": [vk.VkDescriptorImageInfo(sampler, view, vk.VK_IMAGE_LAYOUT_GENERAL)]}

    def upload(self, commands: Any, layout: Any) -> None:
        for image in self._images.values():
            image.upload(commands)
        barrier(commands)
        push = self._buffers.get((*PUSH_CONSTANTS, 0))
        if push is not None and len(push.contents):
            padded = np.pad(push.contents, (0, -len(push.contents) % 4))
            if len(padded) > (most := self._device.limits.maxPushConstantsSize):
                raise UsageError(f"this device takes at most {most} bytes of push constants")
            stage, data = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.ffi.from_buffer(padded)
            vk.vkCmdPushConstants(commands, layout, stage, 0, len(padded), data)

    def download(self, commands: Any) -> None:
        barrier(commands)
        for slot in self._storage:
            self._images[slot].download(commands)
        barrier(commands)

    def observe(self) -> Observations:
        """A driver does not tell what is undefined."""
        seen = Observations()
        for slot, buffer in self._buffers.items():
            final, size = buffer.contents.copy(), len(buffer.contents)
            for owner, offset in self._inputs.pointers:
                if owner == slot:
                    place = slice(offset, offset + ADDRESS_BYTES)
                    final[place] = self._inputs.buffers[slot][place]
            if not np.array_equal(final, self._inputs.buffers[slot]):
                seen.buffers[slot] = ObservedBuffer(
                    final, np.zeros(size, bool), np.zeros(size, np.uint8)
                )
        for slot in self._storage:
            texels = self._images[slot].texels()
            seen.images[slot] = Observed(texels, np.zeros(texels.shape, bool))
        return seen
