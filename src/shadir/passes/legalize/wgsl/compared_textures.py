"""Depth texture inference: an image that is compared with a reference becomes a depth image.

Vulkan goes by the instruction, and ignores what a type says of depth. WGSL goes by the type, of the
image and of the sampler. So one that is used both with and without comparison is declared twice:
the comparisons take a twin, whose binding is greater by `compare_shift`. Both images are marked as
depth images, since the host binds the same view to them.

Run `split-combined-samplers` and `split-resource-arrays` first. Other variables stay as they are.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.binding_rule import COMPARE_SHIFT
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.handles import (
    COMPARING,
    FORWARDING,
    QUERIES,
    handle_users,
    handle_variables,
    image_variable,
    operations_on,
    sampler_variable,
)
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import TEXTURE
from shadir.ir.shader import Shader
from shadir.ir.types import SAMPLER, ImageType
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.bindings import BindingAllocator
from shadir.passes.manager.registry import PASSES

_DEPTH: Final = 1


@PASSES.module_pass(
    "type-compared-textures",
    "Make compared images depth images, and declare twice what is also used without comparison",
    options={"compare_shift": COMPARE_SHIFT},
    keeps=[DOMINANCE],
)
def type_compared_textures(shader: Shader, compare_shift: int) -> bool:
    compared = [each for each in handle_variables(shader) if _can_retype(each)]
    if not compared:
        return False
    bindings = BindingAllocator(shader, "compare-shift", compare_shift)
    twins: dict[Variable, Variable] = {}
    stale: dict[Instr, None] = {}
    for variable in compared:
        operations, type = operations_on(variable), variable.data_type
        if isinstance(type, ImageType) and type.words[1] != _DEPTH:
            type = types.image(type.texel, (type.words[0], _DEPTH, *type.words[2:]))
            variable.retype(type, variable.mode)
            stale.update(dict.fromkeys(operations))
        if any(each.op not in COMPARING and each.op not in QUERIES for each in operations):
            twins[variable] = bindings.add_part(variable, type, "compared")
            stale.update(dict.fromkeys(operations))
    for operation in stale:
        _load_again(operation, twins if operation.op in COMPARING else {})
    for variable in compared:
        _remove_unused(variable)
    return bool(stale)


def _can_retype(variable: Variable) -> bool:
    users = handle_users(variable)
    if not any(each.op in COMPARING for each in users):
        return False
    return all(each.op.traits & TEXTURE and _has_plain_handles(each) for each in users)


def _has_plain_handles(operation: Instr) -> bool:
    handle = operation.operands[0]
    image = image_variable(handle)
    if image is None or not isinstance(image.data_type, ImageType):
        return False
    if isinstance(handle.type, ImageType):
        return True
    sampler = sampler_variable(handle)
    return sampler is not None and sampler.data_type is SAMPLER


def _load_again(operation: Instr, twins: dict[Variable, Variable]) -> None:
    builder, old = Builder.before(operation), operation.operands[0]
    image = image_variable(old)
    assert image is not None
    handle = builder.load(twins.get(image, image))
    if not isinstance(old.type, ImageType):
        sampler = sampler_variable(old)
        assert sampler is not None
        handle = builder.sampled_image(handle, builder.load(twins.get(sampler, sampler)))
    operation.set_operand(0, handle)


def _remove_unused(value: Value) -> None:
    """Remove the derefs and handles that come of a value and lead nowhere."""
    for user in value.users():
        if user.op in FORWARDING:
            _remove_unused(user)
            if not user.use_count and user.op is not ops.REMOVED:
                user.remove()
