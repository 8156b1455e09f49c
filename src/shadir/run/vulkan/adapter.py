"""The first physical device that can compute, and what it offers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Final

import vulkan as vk

from shadir.errors import Error, UnsupportedError
from shadir.run.vulkan.registry import FEATURES

# Vulkan 1.3 itself, in the place of an extension's name.
CORE: Final = ""
PORTABILITY_SUBSET: Final = "VK_KHR_portability_subset"

_VULKAN_1_3: Final = 1 << 22 | 3 << 12
# The loader hides a device that is not fully conformant, such as MoltenVK's, unless it is asked.
_PORTABILITY_ENUMERATION: Final = "VK_KHR_portability_enumeration"
_ENUMERATE_PORTABILITY: Final = 1


@contextmanager
def driver_errors() -> Iterator[None]:
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        raise Error(f"the Vulkan driver reports {type(error).__name__}") from error


class FeatureChain:
    """The structs of features of some extensions, filled in with all that a device supports.

    They are laid out here, since the `vulkan` package lacks the newer ones. Each is a header and
    then booleans, as `VkPhysicalDeviceFeatures2` is, which comes first.
    """

    def __init__(self, physical: Any, extensions: Iterable[str]) -> None:
        ffi, members = vk.ffi, dict(FEATURES[CORE])
        for extension in extensions:
            members |= FEATURES.get(extension, {})
        self._memory: list[Any] = []
        self.head, start = ffi.NULL, ffi.offsetof("VkPhysicalDeviceFeatures2", "features")
        booleans = []
        for number, names in reversed(members.items()):
            self._memory.append(ffi.new("uint64_t[]", start + len(names.split())))
            struct = ffi.cast("VkPhysicalDeviceFeatures2 *", self._memory[-1])
            struct.sType, struct.pNext, self.head = number, self.head, struct
            booleans.append((names, ffi.cast("VkBool32 *", ffi.cast("char *", struct) + start)))
        vk.lib.vkGetPhysicalDeviceFeatures2(physical, self.head)
        self._booleans = {
            name: values + n for names, values in booleans for n, name in enumerate(names.split())
        }

    @property
    def supported(self) -> set[str]:
        return {name for name, value in self._booleans.items() if value[0]}

    def turn_off(self, names: Iterable[str]) -> None:
        for name in names:
            self._booleans[name][0] = False


class Adapter:
    def __init__(self, needed_extension: str = CORE) -> None:
        self.instance = _create_instance()
        self.physical, self.queue_family = _choose(self.instance, needed_extension)
        self.extensions = _extensions_of(self.physical)
        self.memory = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        # The limits and properties of Vulkan 1.0 to 1.3, by name.
        self.limits = _limits_of(self.physical)

    @property
    def name(self) -> str:
        """The device's, with the version of its driver."""
        device = vk.vkGetPhysicalDeviceProperties(self.physical).deviceName
        version = b"".join(self.limits["driverInfo"]).partition(b"\0")[0]
        return f"{device}, {version.decode(errors='replace')}"

    def supports(self, extension: str, feature: str = "") -> bool:
        """`feature` may be a property, and may end in a mask: `subgroupSupportedOperations & 4`."""
        if extension not in self.extensions:
            return False
        name, _, mask = feature.partition(" & ")
        if name in self.limits:
            return bool(self.limits[name] & int(mask or 1))
        return not name or name in FeatureChain(self.physical, [extension]).supported


def _create_instance() -> Any:
    offered = {each.extensionName for each in vk.vkEnumerateInstanceExtensionProperties(None)}
    is_portable = _PORTABILITY_ENUMERATION in offered
    info = vk.VkInstanceCreateInfo(
        flags=_ENUMERATE_PORTABILITY if is_portable else 0,
        pApplicationInfo=vk.VkApplicationInfo(pApplicationName="shadir", apiVersion=_VULKAN_1_3),
        ppEnabledExtensionNames=[_PORTABILITY_ENUMERATION] if is_portable else None,
    )
    return vk.vkCreateInstance(info, None)


def _extensions_of(physical: Any) -> set[str]:
    offered = vk.vkEnumerateDeviceExtensionProperties(physical, None)
    return {CORE, *(each.extensionName for each in offered)}


def _choose(instance: Any, extension: str) -> tuple[Any, int]:
    for physical in vk.vkEnumeratePhysicalDevices(instance):
        is_recent = vk.vkGetPhysicalDeviceProperties(physical).apiVersion >= _VULKAN_1_3
        if is_recent and extension in _extensions_of(physical):
            families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
            for index, family in enumerate(families):
                if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT:
                    return physical, index
    raise UnsupportedError(f"no device offers Vulkan 1.3 with {extension or 'a compute queue'}")


def _limits_of(physical: Any) -> dict[str, Any]:
    chain: list[Any] = [None]
    for minor in (1, 2, 3):
        chain.append(getattr(vk, f"VkPhysicalDeviceVulkan1{minor}Properties")(pNext=chain[-1]))
    properties = vk.VkPhysicalDeviceProperties2(pNext=chain[-1])
    vk.vkGetPhysicalDeviceProperties2(physical, properties)
    limits = {}
    for struct in (properties.properties.limits, *chain[1:]):
        for name, field in vk.ffi.typeof(struct).fields:
            value = getattr(struct, name)
            if field.type.kind in ("primitive", "array"):
                limits[name] = tuple(value) if field.type.kind == "array" else value
    return limits


@cache
def shared_adapter() -> Adapter:
    """Found once, and kept until the process ends."""
    with driver_errors():
        return Adapter()
