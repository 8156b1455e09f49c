"""Reads a pipeline's programs through `VK_KHR_pipeline_executable_properties`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Final

import vulkan as vk

from shadir.driver_stats.figures import DriverReport, figure_name
from shadir.errors import Error
from shadir.run.vulkan.device import Device

EXTENSION: Final = "VK_KHR_pipeline_executable_properties"

# The members of `VkPipelineExecutableStatisticValueKHR`, by format.
_VALUE_MEMBERS: Final = ("b32", "i64", "u64", "f64")


def capture_flags(with_assembly: bool) -> int:
    text = vk.VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR if with_assembly else 0
    return int(vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | text)


def programs_of(
    device: Device, pipeline: Any, stage: int, with_assembly: bool
) -> Iterator[DriverReport]:
    """Those that hold the code of a stage. A driver may split a stage, or merge it with another."""
    whole = vk.VkPipelineInfoKHR(pipeline=pipeline)
    for index, properties in enumerate(_Query(device, "Properties", "Properties", whole).fill()):
        if properties.stages & stage:
            info = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline, executableIndex=index)
            yield DriverReport(
                _figures(device, info), _texts(device, info) if with_assembly else ""
            )


def _figures(device: Device, info: Any) -> dict[str, float]:
    return {
        name: getattr(each.value, _VALUE_MEMBERS[each.format])
        for each in _Query(device, "Statistics", "Statistic", info).fill()
        if (name := figure_name(_text(each.name)))
    }


def _texts(device: Device, info: Any) -> str:
    """Every form that the driver shows as text, each under its name."""
    query = _Query(device, "InternalRepresentations", "InternalRepresentation", info)
    forms = query.fill()
    buffers = [vk.ffi.new("char[]", form.dataSize + 1) for form in forms]
    for form, buffer in zip(forms, buffers, strict=True):
        form.pData = buffer
    return "\n".join(
        f"==== {_text(form.name)} ====\n{_text(buffer)}"
        for form, buffer in zip(query.fill(), buffers, strict=True)
        if form.isText
    )


def _text(characters: Any) -> str:
    return bytes(vk.ffi.string(characters)).decode(errors="replace")


class _Query:
    """A call that fills an array. The package's wrappers leave each element's `sType` unset."""

    def __init__(self, device: Device, what: str, element: str, info: Any) -> None:
        name = f"vkGetPipelineExecutable{what}KHR"
        address = vk.lib.vkGetDeviceProcAddr(device.handle, name.encode())
        self._function, self._device, self._info = vk.ffi.cast(f"PFN_{name}", address), device, info
        self._count = vk.ffi.new("uint32_t *")
        self._call(vk.ffi.NULL)
        kind = f"VkPipelineExecutable{element}KHR"
        self._elements = vk.ffi.new(f"{kind}[]", [getattr(vk, kind)()] * self._count[0])

    def fill(self) -> Any:
        self._call(self._elements)
        return self._elements

    def _call(self, elements: Any) -> None:
        info = vk.ffi.addressof(self._info)
        if (result := self._function(self._device.handle, info, self._count, elements)) < 0:
            raise Error(f"the Vulkan driver reports error {result}")
