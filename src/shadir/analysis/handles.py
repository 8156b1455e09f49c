"""Def-use tracing between texture operations and the global images and samplers that they take."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import TEXTURE
from shadir.ir.shader import Shader
from shadir.ir.textures import image_of
from shadir.ir.values import Constant, Value, Variable

COMPARING: Final = ops.named(
    "sample_dref sample_dref_lod sample_proj_dref sample_proj_dref_lod gather_dref"
)
# These ask about an image, and read no texel.
QUERIES: Final = ops.named("query_size query_size_lod query_levels query_samples")
# These give a handle or its deref, and take one.
FORWARDING: Final = ops.named("deref_var element load mov sampled_image image_of")
_PORTABLE_OFFSETS: Final = range(-8, 8)


def handle_variables(shader: Shader) -> list[Variable]:
    """The global images and samplers, and the arrays of them."""
    return [
        each
        for each in shader.variables
        if each.mode == spv.StorageClass.UniformConstant
        and types.innermost(each.data_type).kind & types.HANDLE_KINDS
    ]


def image_variables(shader: Shader) -> list[Variable]:
    return [each for each in handle_variables(shader) if image_type(each) is not None]


def image_type(variable: Variable) -> types.ImageType | None:
    return image_of(types.innermost(variable.data_type))


def handle_users(variable: Variable) -> list[Instr]:
    """What uses a variable's handle in the end: texture operations, or what it escapes into."""
    found: list[Instr] = []
    reached = variable.users()
    for instr in reached:
        if instr.op in FORWARDING:
            reached.extend(instr.users())
        else:
            found.append(instr)
    return found


def operations_on(variable: Variable) -> list[Instr]:
    """The texture operations that take a variable as their image or as their sampler."""
    found = [each for each in handle_users(variable) if each.op.traits & TEXTURE]
    if types.innermost(variable.data_type) is not types.SAMPLER:
        return found
    return [each for each in found if each.operands[0].type.kind == types.SAMPLED_IMAGE_KIND]


def is_compared(variable: Variable) -> bool:
    return any(each.op in COMPARING for each in handle_users(variable))


def is_portable_offset(offset: Value) -> bool:
    """Whether a texel offset is a constant in the range that every device has."""
    parts = offset.operands or [offset]
    return isinstance(offset, Constant) and all(
        isinstance(each, Constant) and each.signed in _PORTABLE_OFFSETS for each in parts
    )


def image_variable(handle: Value) -> Variable | None:
    """The global that a handle's image was loaded from, if it can be only one."""
    while handle.op is ops.SAMPLED_IMAGE or handle.op is ops.IMAGE_OF or handle.op is ops.MOV:
        handle = handle.operands[0]
    return _loaded_global(handle)


def sampler_variable(handle: Value) -> Variable | None:
    """The global that the sampler of a sampled image was loaded from, if it can be only one."""
    while handle.op is ops.SAMPLED_IMAGE or handle.op is ops.MOV:
        handle = handle.operands[-1]
    return _loaded_global(handle)


def _loaded_global(handle: Value) -> Variable | None:
    variable = variable_of(handle.operands[0]) if handle.op is ops.LOAD else None
    is_global = variable is not None and variable.mode == spv.StorageClass.UniformConstant
    return variable if is_global else None
