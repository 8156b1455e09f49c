"""Make legal what HLSL compilers leave for an optimiser to clear up.

HLSL keeps images, samplers and buffers in variables, structs, arguments and results, and Vulkan
allows next to none of that. It also passes any pointer to a function, computes texel offsets that
must be constants, interpolates copies of inputs, and enters a critical section many times. This
pass only sees whether a shader does any of it, mostly from its declarations. Few do, so the work
itself is in `compat.legalization`, which is imported late.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.control import Param, joins_of
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import TEXTURE
from shadir.ir.shader import Function, Shader
from shadir.ir.textures import decode
from shadir.ir.types import ArrayType, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import MODULE_SCOPE, Pass

_HLSL: Final = 5  # As `OpSource` numbers it.
_OFFSETS: Final = (
    spv.ImageOperands.Offset | spv.ImageOperands.ConstOffset | spv.ImageOperands.ConstOffsets
)
_INTERLOCKS: Final = frozenset(
    [
        spv.Capability.FragmentShaderPixelInterlockEXT,
        spv.Capability.FragmentShaderSampleInterlockEXT,
        spv.Capability.FragmentShaderShadingRateInterlockEXT,
    ]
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


def legalize(shader: Shader) -> bool:
    shader.is_legalized = True
    if shader.is_kernel or shader.has_bindless_handles or not _needs_it(shader):
        return False
    from shadir.passes.legalize.resource_tracing import make_legal

    return make_legal(shader)


def _needs_it(shader: Shader) -> bool:
    from_hlsl = is_from_hlsl(shader)
    for variable in shader.variables:
        if variable.mode == spv.StorageClass.Private and holds_resource(shader, variable.data_type):
            return True
        if from_hlsl and is_grid(variable):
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
    access = decode(instr) if mask & _OFFSETS else None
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


def _joins_resources(function: Function) -> bool:
    """As a compiler's own legalisation may leave them. Later passes reuse the analysis."""
    for construct in DOMINANCE.of(function).constructs:
        for join in joins_of(construct):
            for param in join.params:
                if holds_resource(function.shader, param.type):
                    return True
    return False


def is_grid(variable: Variable) -> bool:
    """Whether it is an array of arrays of resources, which OpenGL allows and Vulkan does not."""
    type = variable.data_type
    if not isinstance(type, ArrayType) or type.element.kind != types.ARRAY_KIND:
        return False
    return decorations.has(variable.decorations, spv.Decoration.Binding)


def _has_illegal_operand(instr: Value) -> bool:
    if not is_interpolation(instr):
        return illegal_offset(instr) is not None
    return pointer_type(instr.operands[0]).mode != spv.StorageClass.Input


LEGALIZE: Final = Pass(
    "legalize",
    MODULE_SCOPE,
    legalize,
    "Take images, samplers and buffers out of the variables and calls where HLSL keeps them",
    settles=True,
)
