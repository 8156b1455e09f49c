"""HLSL legalisation: make valid for Vulkan what HLSL compilers leave for an optimiser to clear up.

Counterpart: `--legalize-hlsl` of spirv-opt. NIR and LLVM have none.

HLSL keeps images, samplers and buffers in variables, structs, arguments and results, and Vulkan
allows next to none of that. It also passes any pointer to a function, computes texel offsets that
must be constants, interpolates copies of inputs, and enters a critical section many times.

Few shaders do any of this, so the pass first looks for it, mostly in the declarations. If it finds
some, it inlines the functions concerned and promotes the variables to SSA values. Folding and
unrolling then decide which global resource reaches each use.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir.control import joins_of
from shadir.ir.derefs import pointer_type
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.passes.legalize.legality import (
    gets_illegal_pointer,
    holds_resource,
    illegal_offset,
    is_from_hlsl,
    is_interpolation,
    is_nested_resource_array,
    passes_resource,
)
from shadir.passes.manager.registry import PASSES

_INTERLOCKS: Final = frozenset(
    [
        spv.Capability.FragmentShaderPixelInterlockEXT,
        spv.Capability.FragmentShaderSampleInterlockEXT,
        spv.Capability.FragmentShaderShadingRateInterlockEXT,
    ]
)


@PASSES.module_pass(
    "legalize",
    "Take images, samplers and buffers out of the variables and calls where HLSL keeps them",
    settles=True,
)
def legalize(shader: Shader) -> bool:
    shader.is_legalized = True
    if shader.is_kernel or shader.has_bindless_handles or not _needs_legalizing(shader):
        return False
    from shadir.passes.legalize.resource_tracing import make_legal

    return make_legal(shader)


def _needs_legalizing(shader: Shader) -> bool:
    from_hlsl = is_from_hlsl(shader)
    for variable in shader.variables:
        if variable.mode == spv.StorageClass.Private and holds_resource(shader, variable.data_type):
            return True
        if from_hlsl and is_nested_resource_array(variable):
            return True
    in_code = (
        spv.Capability.InterpolationFunction in shader.capabilities
        or spv.Capability.ImageGatherExtended in shader.capabilities
    )
    for function in shader.functions:
        if passes_resource(function) or (from_hlsl and _joins_resources(function)):
            return True
        if function.use_count and gets_illegal_pointer(function):
            return True
        for variable in function.locals:
            if holds_resource(shader, variable.data_type):
                return True
        if in_code and any(_has_illegal_operand(each) for each in function.instructions()):
            return True
    if _INTERLOCKS.isdisjoint(shader.capabilities):
        return False
    from shadir.passes.legalize.interlocks import has_misplaced_interlocks

    return has_misplaced_interlocks(shader)


def _joins_resources(function: Function) -> bool:
    """As a compiler's own legalisation may leave them. Later passes reuse the analysis."""
    for construct in DOMINANCE.of(function).constructs:
        for join in joins_of(construct):
            for param in join.params:
                if holds_resource(function.shader, param.type):
                    return True
    return False


def _has_illegal_operand(instr: Value) -> bool:
    if not is_interpolation(instr):
        return illegal_offset(instr) is not None
    return pointer_type(instr.operands[0]).mode != spv.StorageClass.Input
