"""What HLSL allows and Vulkan does not: the questions that the legalising passes share."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.control import Param
from shadir.ir.instructions import Instr
from shadir.ir.op import TEXTURE
from shadir.ir.shader import Function, Shader
from shadir.ir.types import ArrayType, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import Value, Variable

_HLSL: Final = 5  # As `OpSource` numbers it.
_OFFSETS: Final = (
    spv.ImageOperands.Offset | spv.ImageOperands.ConstOffset | spv.ImageOperands.ConstOffsets
)
_BUFFER_MODES: Final = (spv.StorageClass.Uniform, spv.StorageClass.StorageBuffer)
# A pointer to a whole variable of these may be an argument.
_PASSABLE_MODES: Final = (
    spv.StorageClass.Function,
    spv.StorageClass.Private,
    spv.StorageClass.Workgroup,
    spv.StorageClass.AtomicCounter,
    spv.StorageClass.TileImageEXT,
    spv.StorageClass.ShaderRecordBufferKHR,
)


def holds_resource(shader: Shader, type: Type) -> bool:
    """Whether a type is or contains something that no local variable may hold."""
    if type.plain:
        return False
    if isinstance(type, ArrayType):
        return holds_resource(shader, type.element)
    if isinstance(type, StructType):
        return any(holds_resource(shader, member.type) for member in type.members)
    if isinstance(type, OpaqueType):
        return type.opcode == spv.Op.TypeAccelerationStructureKHR
    if isinstance(type, PointerType):
        return type.mode in _BUFFER_MODES and not may_vary(shader, type)
    return type.kind & types.HANDLE_KINDS != 0


def passes_resource(function: Function) -> bool:
    """Whether a signature has a resource in any form but a handle, or a pointer to a global one."""
    if holds_resource(function.shader, function.type):
        return True
    for param in function.params:
        type = param.type
        if not type.kind & types.HANDLE_KINDS and holds_resource(function.shader, type):
            return True
    return False


def gets_illegal_pointer(function: Function) -> bool:
    """Whether a call passes it a part of a variable, or memory that no argument may point to."""
    for param in function.params:
        type = param.type
        if not isinstance(type, PointerType) or type.mode == spv.StorageClass.UniformConstant:
            continue
        if may_vary(function.shader, type):
            continue
        if type.mode not in _PASSABLE_MODES:
            return True
        for call in function.users():
            if call.op is ops.CALL and not _is_whole_object(call.operands[param.index + 1]):
                return True
    return False


def _is_whole_object(pointer: Value) -> bool:
    return pointer.op is ops.DEREF_VAR or (isinstance(pointer, Param) and pointer.join is None)


def may_vary(shader: Shader, pointer: PointerType) -> bool:
    """Whether a pointer may be stored, chosen, passed and returned as data is."""
    if pointer.plain:
        return True
    if spv.Capability.VariablePointers in shader.capabilities:
        return pointer.mode in (spv.StorageClass.StorageBuffer, spv.StorageClass.Workgroup)
    if spv.Capability.VariablePointersStorageBuffer in shader.capabilities:
        return pointer.mode == spv.StorageClass.StorageBuffer
    return False


def is_interpolation(instr: Value) -> bool:
    op = instr.op
    return op is ops.INTERP_CENTROID or op is ops.INTERP_SAMPLE or op is ops.INTERP_OFFSET


def illegal_offset(instr: Value) -> Value | None:
    """The texel offset of an instruction that needs a constant one, and does not have it yet."""
    mask = instr.literals[0] if instr.op.traits & TEXTURE and instr.literals else 0
    if not mask & _OFFSETS:
        return None
    from shadir.ir.textures import decode  # Late, as few shaders have an offset.

    access = decode(instr)
    if access is None:
        return None
    offset = access.offset or access.gather_offsets
    if mask & spv.ImageOperands.Offset:
        # Only a gather may take one that is not constant.
        return None if access.gathers else offset
    return offset if isinstance(offset, Instr) else None


def is_from_hlsl(shader: Shader) -> bool:
    for declaration in shader.debug:
        if declaration.op.opcode == spv.Op.Source and not declaration.op.extended_set:
            return declaration.literals[:1] == (_HLSL,)
    return False


def is_nested_resource_array(variable: Variable) -> bool:
    """Whether it is an array of arrays of resources, which OpenGL allows and Vulkan does not."""
    type = variable.data_type
    if not isinstance(type, ArrayType) or type.element.kind != types.ARRAY_KIND:
        return False
    return decorations.has(variable.decorations, spv.Decoration.Binding)
