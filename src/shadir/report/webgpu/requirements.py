"""The features and limits that a device needs, beyond those that every WebGPU device has."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import Final

from shadir.formats.wgsl.stage_io import Slot
from shadir.report.webgpu.bindings import WgslBinding

_DEFAULT_LIMITS: Final = {
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxColorAttachments": 8,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupStorageSize": 16384,
    "maxInterStageShaderVariables": 16,
    "maxSampledTexturesPerShaderStage": 16,
    "maxSamplersPerShaderStage": 16,
    "maxStorageBufferBindingSize": 128 << 20,
    "maxStorageBuffersInFragmentStage": 8,
    "maxStorageBuffersInVertexStage": 8,
    "maxStorageBuffersPerShaderStage": 8,
    "maxStorageTexturesInFragmentStage": 4,
    "maxStorageTexturesInVertexStage": 4,
    "maxStorageTexturesPerShaderStage": 4,
    "maxUniformBufferBindingSize": 65536,
    "maxUniformBuffersPerShaderStage": 12,
    "maxVertexAttributes": 16,
}
_COUNTED_AS: Final = {
    "texture": "SampledTextures",
    "sampler": "Samplers",
    "storageTexture": "StorageTextures",
}
# The storage formats that need no feature, and those of them that may be both read and written.
_CORE_FORMATS: Final = re.compile(r"rgba8\w+|rgba16([su]int|float)|(r|rg|rgba)32\w+")
_CORE_READ_WRITE: Final = re.compile(r"r32\w+")


def required_features(enabled: set[str], bindings: list[WgslBinding]) -> list[str]:
    """`enabled` has the WGSL extensions."""
    features = {"shader-f16" if each == "f16" else each.replace("_", "-") for each in enabled}
    for layout in [each.layout for each in bindings if each.kind == "storageTexture"]:
        if not _CORE_FORMATS.fullmatch(layout["format"]):
            features.add("texture-formats-tier1")
        if layout["access"] == "read-write" and not _CORE_READ_WRITE.fullmatch(layout["format"]):
            features.add("texture-formats-tier2")
    return sorted(features)


class RequiredLimits:
    """Keeps the largest need of each limit."""

    def __init__(self) -> None:
        self._needs: dict[str, int] = {}

    def above_defaults(self) -> dict[str, int]:
        return {name: n for name, n in sorted(self._needs.items()) if n > _DEFAULT_LIMITS[name]}

    def add_bindings(self, stage: str, bindings: list[WgslBinding]) -> None:
        counts = Counter[str]()
        for each in bindings:
            self._need("maxBindGroups", each.group + 1)
            self._need("maxBindingsPerBindGroup", each.binding + 1)
            if each.kind == "buffer":
                space = "Uniform" if each.layout["type"] == "uniform" else "Storage"
                self._need(f"max{space}BufferBindingSize", each.layout["minBindingSize"])
                counts[f"{space}Buffers"] += 1
            else:
                counts[_COUNTED_AS[each.kind]] += 1
        for things, count in counts.items():
            self._need(f"max{things}PerShaderStage", count)
            if things.startswith("Storage") and stage != "compute":
                self._need(f"max{things}In{stage.capitalize()}Stage", count)

    def add_vertex(self, inputs: list[Slot], outputs: list[Slot]) -> None:
        self._need("maxVertexAttributes", _locations(inputs))
        distances = sum(each.type.length for each in outputs if each.built_in == "clip_distances")
        self._need("maxInterStageShaderVariables", _locations(outputs) + math.ceil(distances / 4))

    def add_fragment(self, inputs: list[Slot], outputs: list[Slot]) -> None:
        count = sum(each.built_in != "position" for each in inputs)
        self._need("maxInterStageShaderVariables", max(count, _locations(inputs)))
        self._need("maxColorAttachments", _locations(outputs))

    def add_workgroup(self, size: tuple[int, int, int], storage: int) -> None:
        for axis, length in zip("XYZ", size, strict=True):
            self._need(f"maxComputeWorkgroupSize{axis}", length)
        self._need("maxComputeInvocationsPerWorkgroup", math.prod(size))
        self._need("maxComputeWorkgroupStorageSize", storage)

    def _need(self, name: str, number: int) -> None:
        self._needs[name] = max(self._needs.get(name, 0), number)


def _locations(slots: list[Slot]) -> int:
    return max((each.location + 1 for each in slots if each.location is not None), default=0)
