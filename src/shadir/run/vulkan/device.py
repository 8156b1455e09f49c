"""The first Vulkan device that can compute, with all its core features turned on."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Final

import vulkan as vk

from shadir.errors import Error, UnsupportedError

_VULKAN_1_3: Final = 1 << 22 | 3 << 12
# VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT, which the package lacks.
_ADDRESSABLE: Final = 2
_CORE_FEATURES: Final = (
    "VkPhysicalDeviceVulkan11Features",
    "VkPhysicalDeviceVulkan12Features",
    "VkPhysicalDeviceVulkan13Features",
)
_EXTENSION_FEATURES: Final = {
    "VK_EXT_shader_atomic_float": "VkPhysicalDeviceShaderAtomicFloatFeaturesEXT",
    "VK_EXT_shader_atomic_float2": "VkPhysicalDeviceShaderAtomicFloat2FeaturesEXT",
    "VK_EXT_shader_image_atomic_int64": "VkPhysicalDeviceShaderImageAtomicInt64FeaturesEXT",
    "VK_KHR_workgroup_memory_explicit_layout": (
        "VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR"
    ),
}


@contextmanager
def driver_errors() -> Iterator[None]:
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        raise Error(f"the Vulkan driver reports {type(error).__name__}") from error


class Device:
    def __init__(self) -> None:
        application = vk.VkApplicationInfo(pApplicationName="shadir", apiVersion=_VULKAN_1_3)
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        self.physical, self._family = _choose(instance)
        # The limits point into the properties, which must therefore stay alive.
        self._properties = vk.vkGetPhysicalDeviceProperties(self.physical)
        self.limits = self._properties.limits
        self._memory = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        self.handle = self._open()
        self._queue = vk.vkGetDeviceQueue(self.handle, self._family, 0)
        self._queue_lock = threading.Lock()

    def _open(self) -> Any:
        offered = vk.vkEnumerateDeviceExtensionProperties(self.physical, None)
        extensions = [each.extensionName for each in offered]
        extensions = [name for name in extensions if name in _EXTENSION_FEATURES]
        chain: list[Any] = [None]
        for struct in (*_CORE_FEATURES, *(_EXTENSION_FEATURES[name] for name in extensions)):
            chain.append(getattr(vk, struct)(pNext=chain[-1]))
        features = vk.VkPhysicalDeviceFeatures2(pNext=chain[-1])
        vk.vkGetPhysicalDeviceFeatures2(self.physical, features)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self._family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pNext=features, pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions or None
        )
        return vk.vkCreateDevice(self.physical, info, None)

    def subgroup_sizes(self) -> range:
        limits = vk.VkPhysicalDeviceSubgroupSizeControlProperties()
        vk.vkGetPhysicalDeviceProperties2(
            self.physical, vk.VkPhysicalDeviceProperties2(pNext=limits)
        )
        return range(limits.minSubgroupSize, limits.maxSubgroupSize + 1)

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


def _choose(instance: Any) -> tuple[Any, int]:
    for physical in vk.vkEnumeratePhysicalDevices(instance):
        if vk.vkGetPhysicalDeviceProperties(physical).apiVersion >= _VULKAN_1_3:
            families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
            for index, family in enumerate(families):
                if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT:
                    return physical, index
    raise UnsupportedError("no device offers Vulkan 1.3 with a compute queue")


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
def shared_device() -> Device:
    """Opened once, and kept until the process ends."""
    with driver_errors():
        return Device()
