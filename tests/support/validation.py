"""Vulkan's validation layer, which watches every test and prints to standard output."""

import re

LAYER = "VK_LAYER_KHRONOS_validation"
_MESSAGE = re.compile(r"Validation (?:Error|Warning): \[.*")
# What a layer says of things that are newer than itself. Debian's is from 2023.
_IGNORANCE = re.compile(
    r"includes a structure with unknown VkStructureType \(1000[4-9]\d{5}\)"
    r"|A SPIR-V Capability \(Unhandled OpCapability\)"
    r"|A SPIR-V Extension \(\w+\) was declared that is not supported by Vulkan"
    r"|Invalid capability operand"
    # This follows another message, which gives the cause.
    r"|attempted to apply specialization constants with spirv-opt but failed"
)


def complaints(output):
    return [each for each in _MESSAGE.findall(output) if not _IGNORANCE.search(each)]
