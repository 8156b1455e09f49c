"""The device, and its verdict on a text."""

from functools import cache

import pytest
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from support import judges

# The standard has these, and naga does not. It has the other subgroup functions with no directive.
_GAPS_IN_NAGA = {
    "enable subgroups;": "",
    "diagnostic(off, subgroup_uniformity);": "",
    "subgroupElect()": "(subgroupExclusiveAdd(1u) == 0u)",
}


@cache
def adapter():
    judges.require(judges.LAVAPIPE)
    # With no flags wgpu adds no validation layer of its own, and does not probe for OpenGL.
    set_instance_extras(backends=["Vulkan"], flags=[])
    return wgpu.gpu.request_adapter_sync()


@cache
def device():
    """With every feature of the WebGPU standard that the adapter has, and none of wgpu's own."""
    # wgpu has its own name for "subgroups".
    features = [name for name in (*wgpu.FeatureName, "subgroup") if name in adapter().features]
    return adapter().request_device_sync(required_features=features)


def create_module(wgsl):
    for standard, accepted in _GAPS_IN_NAGA.items():
        wgsl = wgsl.replace(standard, accepted)
    return device().create_shader_module(code=wgsl)


def complaint(wgsl):
    """Why naga refuses the text, if it does."""
    try:
        create_module(wgsl)
    except wgpu.GPUError as error:
        return str(error)
    return None


def validate_wgsl(wgsl):
    """Fail the test unless naga accepts the text."""
    if said := complaint(wgsl):
        pytest.fail(f"naga refused its input:\n{said}\n{wgsl}", pytrace=False)
