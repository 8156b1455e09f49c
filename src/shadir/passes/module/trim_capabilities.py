"""Stop asking for capabilities and extensions that nothing needs any more.

Only those whose every use we can see are candidates, and a module that holds an instruction or a
type that we do not model keeps all its capabilities.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.inventory import Inventory
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.shader import Shader
from shadir.ir.types import OpaqueType, Type
from shadir.passes.definition import MODULE_SCOPE, Pass

# What each capability permits.
_PERMITS: Final[dict[int, list[Op | Type]]] = {
    spv.Capability.Float16: [types.floating(16)],
    spv.Capability.Float64: [types.floating(64)],
    spv.Capability.Int8: [types.integer(8, False), types.integer(8, True)],
    spv.Capability.Int16: [types.integer(16, False), types.integer(16, True)],
    spv.Capability.Int64: [types.integer(64, False), types.integer(64, True)],
    spv.Capability.InterpolationFunction: [
        ops.INTERP_CENTROID, ops.INTERP_SAMPLE, ops.INTERP_OFFSET,
    ],
    spv.Capability.ImageQuery: [
        ops.QUERY_SIZE, ops.QUERY_SIZE_LOD, ops.QUERY_LOD, ops.QUERY_LEVELS, ops.QUERY_SAMPLES,
    ],
    spv.Capability.DerivativeControl: [
        ops.DPDX_FINE, ops.DPDY_FINE, ops.FWIDTH_FINE,
        ops.DPDX_COARSE, ops.DPDY_COARSE, ops.FWIDTH_COARSE,
    ],
}  # fmt: skip

# The minor version of SPIR-V that took each extension in.
_CORE_SINCE: Final = {
    "SPV_KHR_storage_buffer_storage_class": 3,
    "SPV_KHR_16bit_storage": 3,
    "SPV_KHR_variable_pointers": 3,
    "SPV_KHR_float_controls": 4,
    "SPV_KHR_no_integer_wrap_decoration": 4,
    "SPV_KHR_8bit_storage": 5,
    "SPV_EXT_descriptor_indexing": 5,
    "SPV_KHR_vulkan_memory_model": 5,
    "SPV_KHR_terminate_invocation": 6,
}


def _held_by(shader: Shader) -> set[object] | None:
    """The types and ops in a shader, debug notes included; None if we do not model them all."""
    inventory = Inventory(shader)
    held: set[object] = set(inventory.nodes)
    for holder in inventory.holders:
        if holder.op.traits & PASS_THROUGH:
            return None
        held.add(holder.op)
    return None if any(isinstance(node, OpaqueType) for node in inventory.nodes) else held


def trim_capabilities(shader: Shader) -> bool:
    count = len(shader.capabilities) + len(shader.extensions)
    # A module may leave `Shader` for one of the candidates to imply.
    may_trim = shader.is_kernel or spv.Capability.Shader in shader.capabilities
    if may_trim and any(capability in _PERMITS for capability in shader.capabilities):
        held = _held_by(shader)
        if held is not None:
            shader.capabilities = [each for each in shader.capabilities if _is_needed(each, held)]
    if shader.extensions:
        minor = shader.version >> 8 & 0xFF
        distinct = dict.fromkeys(shader.extensions)
        shader.extensions = [name for name in distinct if minor < _CORE_SINCE.get(name, 0xFF)]
    return len(shader.capabilities) + len(shader.extensions) < count


def _is_needed(capability: int, held: set[object]) -> bool:
    return capability not in _PERMITS or not held.isdisjoint(_PERMITS[capability])


TRIM_CAPABILITIES: Final = Pass(
    "trim-capabilities",
    MODULE_SCOPE,
    trim_capabilities,
    "Stop asking for capabilities and extensions that nothing needs",
)
