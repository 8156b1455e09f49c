"""Push constants as a uniform buffer, as ANGLE and SPIRV-Cross offer for APIs that have none.

`push_constants` gives its set and binding. The block keeps its offsets, so a host writes to the
buffer what it would have pushed. Those may be closer than `std140` allows, which takes Vulkan's
`uniformBufferStandardLayout`, or else `lower-buffer-layouts`.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.binding_rule import PUSH_CONSTANT_PLACE, parse_place
from shadir.analysis.resources import DESCRIPTOR_MODES, binding_of
from shadir.analysis.stages import label
from shadir.errors import UsageError
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import derefs_of, uses_of
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.edit.memory import retarget_derefs
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES

Capability = spv.Capability
Mode = spv.StorageClass

_IN_BUFFERS: Final = {
    Capability.StoragePushConstant8: Capability.UniformAndStorageBuffer8BitAccess,
    Capability.StoragePushConstant16: Capability.UniformAndStorageBuffer16BitAccess,
}


@PASSES.module_pass(
    "lower-push-constants",
    "Turn push constants into a uniform buffer",
    options={"push_constants": PUSH_CONSTANT_PLACE},
    settles=True,
)
def lower_push_constants(shader: Shader, push_constants: str) -> bool:
    wanted = parse_place(push_constants)
    if wanted is None:
        raise UsageError(f"push-constants is SET.BINDING, not '{push_constants}'")
    set, binding = wanted
    blocks = [each for each in shader.variables if each.mode == Mode.PushConstant]
    if not blocks:
        return False
    place = decorations_from(DescriptorSet=set, Binding=binding)
    for other in shader.variables:
        if other.mode in DESCRIPTOR_MODES and binding_of(other) == (set, binding):
            raise UsageError(
                f"{label(other)} is at set {set}, binding {binding}; choose other push-constants"
            )
    for block in blocks:
        for _, user in uses_of(block):
            if user.op is not ops.LOAD and user.op is not ops.COPY:
                raise NotExpressible(f"operation {user.op.name} on push constants", user)
        block.retype(block.data_type, Mode.Uniform)
        block.decorations += place
        retarget_derefs(derefs_of(block), block)
    shader.capabilities = list(dict.fromkeys([_IN_BUFFERS.get(c, c) for c in shader.capabilities]))
    return True
