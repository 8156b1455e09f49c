"""Times a compute shader on a Vulkan device, with no copying in the time."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import vulkan as vk
from workloads import Outcome, Time, Workload, best, timed

Handle = Any
STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
COMPUTE_STAGE = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
TRANSFER_STAGE = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
COPIES = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT


class Device(ExitStack):
    """The first device with `name` in its name, and one compute queue. On exit all is destroyed."""

    def __init__(self, name: str = "") -> None:
        super().__init__()
        application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0))
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        self.callback(vk.vkDestroyInstance, instance, None)
        for physical in vk.vkEnumeratePhysicalDevices(instance):
            if name in vk.vkGetPhysicalDeviceProperties(physical).deviceName:
                break
        else:
            sys.exit(f"no Vulkan device is named {name}")
        self.name: str = vk.vkGetPhysicalDeviceProperties(physical).deviceName
        self.memory = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
        family = next(i for i, f in enumerate(families) if f.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue])
        self.handle = vk.vkCreateDevice(physical, info, None)
        self.callback(vk.vkDestroyDevice, self.handle, None)
        self.queue = vk.vkGetDeviceQueue(self.handle, family, 0)
        self.pool = self.make("CommandPool", queueFamilyIndex=family)

    def make(self, kind: str, **fields: Any) -> Handle:
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self.handle, info, None)
        self.callback(getattr(vk, f"vkDestroy{kind}"), self.handle, made, None)
        return made

    def allocate(self, size: int, properties: int) -> tuple[Handle, Handle]:
        """A storage buffer and its memory."""
        buffer = self.make(
            "Buffer", size=size, usage=vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | COPIES
        )
        needs = vk.vkGetBufferMemoryRequirements(self.handle, buffer)
        kind = next(
            i
            for i in range(self.memory.memoryTypeCount)
            if needs.memoryTypeBits >> i & 1
            and self.memory.memoryTypes[i].propertyFlags & properties == properties
        )
        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(self.handle, info, None)
        self.callback(vk.vkFreeMemory, self.handle, memory, None)
        vk.vkBindBufferMemory(self.handle, buffer, memory, 0)
        return buffer, memory

    def buffer(self, like: np.ndarray) -> tuple[Handle, np.ndarray]:
        """A storage buffer and an array that maps it."""
        buffer, memory = self.allocate(like.nbytes, MAPPABLE)
        mapped = vk.vkMapMemory(self.handle, memory, 0, like.nbytes, 0)
        return buffer, np.frombuffer(mapped, like.dtype)

    def descriptors(self, buffers: dict[int, Handle]) -> tuple[Handle, Handle]:
        """A descriptor set layout, and a set of it that points at the buffers."""
        one = {"descriptorType": STORAGE, "descriptorCount": 1}
        layout = self.make(
            "DescriptorSetLayout",
            pBindings=[
                vk.VkDescriptorSetLayoutBinding(binding=b, stageFlags=COMPUTE, **one)
                for b in buffers
            ],
        )
        size = vk.VkDescriptorPoolSize(type=STORAGE, descriptorCount=len(buffers))
        pool = self.make("DescriptorPool", maxSets=1, pPoolSizes=[size])
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        bound = vk.vkAllocateDescriptorSets(self.handle, info)[0]
        for binding, buffer in buffers.items():
            whole = [vk.VkDescriptorBufferInfo(buffer=buffer, offset=0, range=2**64 - 1)]
            write = vk.VkWriteDescriptorSet(
                dstSet=bound, dstBinding=binding, pBufferInfo=whole, **one
            )
            vk.vkUpdateDescriptorSets(self.handle, 1, [write], 0, None)
        return layout, bound

    def pipeline(self, spirv: bytes, layout: Handle) -> Handle:
        module = self.make("ShaderModule", codeSize=len(spirv), pCode=spirv)
        stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.handle, None, 1, [info], None)[0]
        self.callback(vk.vkDestroyPipeline, self.handle, pipeline, None)
        return pipeline

    def submit(self, record: Callable[[Handle], None]) -> Time:
        """Record commands, then time them from submission until the queue is idle."""
        info = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.handle, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        record(commands)
        visible = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
        )
        stages = COMPUTE_STAGE, vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [visible], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        batch = vk.VkSubmitInfo(pCommandBuffers=[commands])

        def execute() -> None:
            vk.vkQueueSubmit(self.queue, 1, [batch], None)
            vk.vkQueueWaitIdle(self.queue)

        return timed(execute)[1]


def bind(
    device: Device, workload: Workload, buffers: dict[int, Handle]
) -> tuple[Callable[[Handle], None], Time]:
    """What records all that a dispatch needs, and the time that the pipeline took to make."""
    spirv, push = workload.spirv(), workload.push()
    set_layout, bound = device.descriptors(buffers)
    ranges = [vk.VkPushConstantRange(stageFlags=COMPUTE, size=len(push))] if push else None
    layout = device.make("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=ranges)
    pipeline, creation = timed(lambda: device.pipeline(spirv, layout))

    def record(commands: Handle) -> None:
        vk.vkCmdBindPipeline(commands, BIND_POINT, pipeline)
        vk.vkCmdBindDescriptorSets(commands, BIND_POINT, layout, 0, 1, [bound], 0, None)
        if push:
            pointer = vk.ffi.from_buffer(push)
            vk.vkCmdPushConstants(commands, layout, COMPUTE, 0, len(push), pointer)

    return record, creation


def run(device: Device, workload: Workload, repeats: int) -> Outcome:
    inputs, buffers, views = workload.buffers(), {}, {}
    for binding, data in inputs.items():
        buffers[binding], views[binding] = device.buffer(data)
    record_bindings, creation = bind(device, workload, buffers)

    def dispatch(groups: list[int]) -> Time:
        def record(commands: Handle) -> None:
            record_bindings(commands)
            vk.vkCmdDispatch(commands, *groups)

        for binding, data in inputs.items():
            views[binding][:] = data
        return device.submit(record)

    first = dispatch([1, 1, 1])  # A driver may put off code generation until first use.
    fastest = best(dispatch(workload.groups) for _ in range(repeats))
    return Outcome(creation + first, fastest, views[workload.result].copy())


def run_in_device_memory(
    device: Device, workload: Workload, batch: int, repeats: int
) -> tuple[float, np.ndarray]:
    """Milliseconds for each of a batch of dispatches, and the result of a first one."""
    staged, views, buffers = {}, {}, {}
    for binding, data in workload.buffers().items():
        staged[binding], views[binding] = device.buffer(data)
        views[binding][:] = data
        buffers[binding], _ = device.allocate(data.nbytes, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
    record_bindings, _ = bind(device, workload, buffers)

    def copy(commands: Handle, sources: dict[int, Handle], targets: dict[int, Handle]) -> None:
        for binding, view in views.items():
            whole = [vk.VkBufferCopy(size=view.nbytes)]
            vk.vkCmdCopyBuffer(commands, sources[binding], targets[binding], 1, whole)
        barrier(commands, TRANSFER_STAGE, COMPUTE_STAGE | vk.VK_PIPELINE_STAGE_HOST_BIT)

    def dispatch(commands: Handle, count: int, then: int = COMPUTE_STAGE) -> None:
        record_bindings(commands)
        for _ in range(count):
            vk.vkCmdDispatch(commands, *workload.groups)
            barrier(commands, COMPUTE_STAGE, then)

    def first(commands: Handle) -> None:
        copy(commands, staged, buffers)
        dispatch(commands, 1, TRANSFER_STAGE)
        copy(commands, buffers, staged)

    device.submit(first)
    fastest = best(device.submit(partial(dispatch, count=batch)) for _ in range(repeats))
    return fastest.wall / batch, views[workload.result].copy()


def barrier(commands: Handle, before: int, after: int) -> None:
    write, read = vk.VK_ACCESS_MEMORY_WRITE_BIT, vk.VK_ACCESS_MEMORY_READ_BIT
    memory = vk.VkMemoryBarrier(srcAccessMask=write, dstAccessMask=read | write)
    vk.vkCmdPipelineBarrier(commands, before, after, 0, 1, [memory], 0, None, 0, None)
