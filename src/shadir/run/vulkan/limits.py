"""The limits of a device, which a driver does not check: past one, it may do anything."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Final

from shadir.analysis.interface import Interface
from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.run.layout import layouts_of
from shadir.run.vulkan.adapter import Adapter
from shadir.run.vulkan.descriptors import DescriptorBinding

# The kinds of descriptor that count against each pair of limits.
_DESCRIPTORS: Final = {
    "Samplers": ("SAMPLER", "COMBINED_IMAGE_SAMPLER"),
    "UniformBuffers": ("UNIFORM_BUFFER",),
    "StorageBuffers": ("STORAGE_BUFFER",),
    "SampledImages": ("SAMPLED_IMAGE", "COMBINED_IMAGE_SAMPLER", "UNIFORM_TEXEL_BUFFER"),
    "StorageImages": ("STORAGE_IMAGE", "STORAGE_TEXEL_BUFFER"),
}


def refuse_past(most: int, limit: str, needed: int, what: str) -> None:
    if needed > most:
        raise UsageError(f"{what}: {needed:,}, but this device takes at most {most:,} ({limit})")


def check_limit(adapter: Adapter, limit: str, needed: int, what: str) -> None:
    refuse_past(adapter.limits[limit], limit, needed, what)


def check_extent(adapter: Adapter, limit: str, needed: tuple[int, int, int], what: str) -> None:
    for axis, most, count in zip("xyz", adapter.limits[limit], needed, strict=True):
        refuse_past(most, limit, count, f"{what} along {axis}")


def check_workgroup(adapter: Adapter, interface: Interface, subgroup_size: int | None) -> None:
    size = interface.local_size
    if 0 in size:
        raise UsageError(f"a workgroup has at least one invocation, not {size}")
    check_extent(adapter, "maxComputeWorkGroupSize", size, "invocations of a workgroup")
    check_limit(adapter, "maxComputeWorkGroupInvocations", prod(size), "invocations of a workgroup")
    shared = _shared_bytes(interface)
    check_limit(adapter, "maxComputeSharedMemorySize", shared, "bytes of shared memory")
    if subgroup_size is not None:
        least, most = adapter.limits["minSubgroupSize"], adapter.limits["maxSubgroupSize"]
        if not least <= subgroup_size <= most:
            raise UsageError(f"this device's subgroups have {least} to {most} lanes")
        subgroups = -(-prod(size) // subgroup_size)
        check_limit(adapter, "maxComputeWorkgroupSubgroups", subgroups, "subgroups of a workgroup")


def _shared_bytes(interface: Interface) -> int:
    """Without any padding that the driver may add. Blocks with an explicit layout overlap."""
    plain, blocks = 0, 0
    for variable in interface.variables:
        if variable.mode == spv.StorageClass.Workgroup and variable.use_count:
            size = layouts_of(interface).of(variable.data_type).size
            if decorations.has(variable.data_type.decorations, spv.Decoration.Block):
                blocks = max(blocks, size)
            else:
                plain += size
    return plain + blocks


def check_layout(adapter: Adapter, interface: Interface) -> None:
    for resource in interface.resources:
        if resource.used and resource.key == PUSH_CONSTANTS:
            what = f"bytes of {resource.label}"
            check_limit(adapter, "maxPushConstantsSize", resource.size(), what)
        elif resource.used:
            what = f"descriptor sets for {resource.label}"
            check_limit(adapter, "maxBoundDescriptorSets", resource.key[0] + 1, what)


def check_descriptors(adapter: Adapter, counts: Mapping[DescriptorBinding, int]) -> None:
    for name, kinds in _DESCRIPTORS.items():
        total = sum(count for binding, count in counts.items() if binding.kind in kinds)
        for limit in (f"maxPerStageDescriptor{name}", f"maxDescriptorSet{name}"):
            check_limit(adapter, limit, total, "descriptors of one kind")
    total = sum(count for binding, count in counts.items() if binding.kind != "SAMPLER")
    check_limit(adapter, "maxPerStageResources", total, "buffers and images")
