"""A logical device, with every feature of Vulkan 1.3 and of some extensions turned on."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Final

import vulkan as vk

from shadir.run.vulkan.adapter import Adapter, FeatureChain, driver_errors

# VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT, which the package lacks.
_ADDRESSABLE: Final = 2


class Device:
    def __init__(self, adapter: Adapter, extensions: frozenset[str], robust: bool = True) -> None:
        self.adapter, self._family, self._memory = adapter, adapter.queue_family, adapter.memory
        features = FeatureChain(adapter.physical, extensions)
        if not robust:
            features.turn_off(["robustBufferAccess", "robustImageAccess"])
        self.features = features.supported
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self._family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pNext=features.head,
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=sorted(extensions) or None,
        )
        self.handle = vk.vkCreateDevice(adapter.physical, info, None)
        self._queue = vk.vkGetDeviceQueue(self.handle, self._family, 0)
        self._queue_lock = threading.Lock()

    def create(self, scope: ExitStack, kind: str, **fields: Any) -> Any:
        """An object such as a "Buffer", which is destroyed when the scope ends."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self.handle, info, None)
        scope.callback(getattr(vk, f"vkDestroy{kind}"), self.handle, made, None)
        return made

    def allocate(self, scope: ExitStack, needs: Any, properties: int) -> Any:
        index = next(
            index
            for index in range(self._memory.memoryTypeCount)
            if needs.memoryTypeBits >> index & 1
            and self._memory.memoryTypes[index].propertyFlags & properties == properties
        )
        flags = vk.VkMemoryAllocateFlagsInfo(flags=_ADDRESSABLE)
        info = vk.VkMemoryAllocateInfo(
            pNext=flags, allocationSize=needs.size, memoryTypeIndex=index
        )
        memory = vk.vkAllocateMemory(self.handle, info, None)
        scope.callback(vk.vkFreeMemory, self.handle, memory, None)
        return memory

    @contextmanager
    def commands(self) -> Iterator[Any]:
        """A command buffer to record into. On leaving it is run to its end."""
        with ExitStack() as scope:
            pool = self.create(scope, "CommandPool", queueFamilyIndex=self._family)
            info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
            buffers = vk.vkAllocateCommandBuffers(self.handle, info)
            vk.vkBeginCommandBuffer(buffers[0], vk.VkCommandBufferBeginInfo())
            yield buffers[0]
            vk.vkEndCommandBuffer(buffers[0])
            with self._queue_lock:
                vk.vkQueueSubmit(
                    self._queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[buffers[0]])], None
                )
                vk.vkQueueWaitIdle(self._queue)


def barrier(commands: Any) -> None:
    """All that comes after, the host included, sees all that was written before."""
    after = (
        vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT | vk.VK_ACCESS_HOST_READ_BIT
    )
    memory = vk.VkMemoryBarrier(srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT, dstAccessMask=after)
    stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
    later = stages | vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.vkCmdPipelineBarrier(commands, stages, later, 0, 1, [memory], 0, None, 0, None)


@cache
def shared_device(adapter: Adapter, extensions: frozenset[str]) -> Device:
    """Opened once, and kept until the process ends."""
    with driver_errors():
        return Device(adapter, extensions)
