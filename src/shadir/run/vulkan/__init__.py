"""The engine that runs compute shaders on a driver, through the optional `vulkan` package."""

from __future__ import annotations

from collections.abc import Callable

from shadir.analysis.interface import Interface
from shadir.errors import UnsupportedError, UsageError
from shadir.extras import needing
from shadir.grammar import spv
from shadir.run.inputs import Inputs
from shadir.run.observations import Observations


def load_engine(
    interface: Interface, spec: dict[int, int], subgroup_size: int | None, robust: bool
) -> Callable[[Inputs], Observations]:
    if interface.model != spv.ExecutionModel.GLCompute:
        raise UnsupportedError("the vulkan engine runs only compute shaders")
    try:
        with needing("vulkan", "the vulkan engine"):
            from shadir.run.vulkan.engine import VulkanEngine
    except OSError as error:
        raise UsageError("the vulkan engine needs the system's Vulkan loader") from error
    return VulkanEngine(interface, spec, subgroup_size, robust).run
