"""Splitting of combined image samplers: spirv-opt's `--split-combined-image-sampler`.

    sampler2D albedo at binding 1   ->   texture2D albedo at 1, sampler albedo_sampler at 501

The image keeps the binding, and the sampler's is greater by `sampler_shift`. An image that is only
fetched from or queried gets no sampler. HLSL declares the two halves of one descriptor apart, at
the same binding, and such a sampler moves in the same way. With `all_samplers` every sampler does.

A variable stays as it is if its handle reaches a call, a phi or memory.
"""

from __future__ import annotations

from shadir.analysis.binding_rule import SAMPLER_SHIFT
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.handles import handle_variables
from shadir.analysis.resources import binding_of
from shadir.ir import flags, ops, types
from shadir.ir.derefs import derefs_of, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import array_like, follow_deref
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import SAMPLER, ArrayType, SampledImageType, Type, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.bindings import BindingAllocator, with_binding
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "split-combined-samplers",
    "Give the image and the sampler of a combined image sampler a binding each",
    options={"sampler_shift": SAMPLER_SHIFT, "all_samplers": False},
    keeps=[DOMINANCE],
)
def split_combined_samplers(shader: Shader, sampler_shift: int, all_samplers: bool) -> bool:
    handles = handle_variables(shader)
    if not handles:
        return False
    samplers = [each for each in handles if innermost(each.data_type) is SAMPLER]
    if samplers and not all_samplers:
        shared = {binding_of(each) for each in handles if innermost(each.data_type) is not SAMPLER}
        samplers = [each for each in samplers if binding_of(each) in shared]
    bindings = BindingAllocator(shader, "sampler-shift", sampler_shift)
    for sampler in samplers:
        sampler.decorations = with_binding(sampler, bindings.reserve(sampler))
    changed = bool(samplers)
    for variable in handles:
        changed |= _split(shader, variable, bindings)
    return changed


def _split(shader: Shader, variable: Variable, bindings: BindingAllocator) -> bool:
    combined = innermost(variable.data_type)
    if not isinstance(combined, SampledImageType) or variable.flags & flags.PINNED:
        return False
    derefs = derefs_of(variable)
    loads = [user for deref in derefs for user in deref.users() if not is_step(user)]
    if any(load.op is not ops.LOAD or load.type is not combined for load in loads):
        return False
    sampler: Variable | None = None
    for load in loads:
        load.type = combined.image
        users = load.users()
        sampling = [user for user in users if user.op is not ops.IMAGE_OF]
        for user in users:
            if user.op is ops.IMAGE_OF:
                user.replace_with(load)
        if sampling:
            if sampler is None:
                type = _holding(shader, variable.data_type, SAMPLER)
                sampler = bindings.add_part(variable, type, "sampler")
            both = _with_sampler(load, sampler, combined)
            for user in sampling:
                user.replace_operand(load, both)
    variable.retype(_holding(shader, variable.data_type, combined.image), variable.mode)
    for deref in derefs:
        pointee = _holding(shader, pointer_type(deref).pointee, combined.image)
        deref.type = types.pointer(pointee, variable.mode)
    return True


def _holding(shader: Shader, shape: Type, handle: Type) -> Type:
    """A handle, in as many arrays as `shape` has."""
    if isinstance(shape, ArrayType):
        return array_like(shader, shape, _holding(shader, shape.element, handle))
    return handle


def _with_sampler(image: Instr, sampler: Variable, combined: Type) -> Instr:
    builder = Builder.after(image)
    builder.loc, builder.flags = image.loc, image.flags & flags.NON_UNIFORM
    loaded = builder.emit(ops.LOAD, SAMPLER, [_same_element(builder, image.operands[0], sampler)])
    return builder.emit(ops.SAMPLED_IMAGE, combined, [image, loaded])


def _same_element(builder: Builder, deref: Value, other: Variable) -> Value:
    if not is_step(deref):
        return builder.deref(other)
    return follow_deref(builder, _same_element(builder, deref.operands[0], other), deref)
