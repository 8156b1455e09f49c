"""Alias analysis: which derefs may name the same memory, and who else may change it.

SPIR-V lets a compiler assume that two buffers do not alias unless both are `Aliased`. GLSL promises
the opposite unless one is `restrict`, and its compilers decorate neither. We follow GLSL: a host
may bind one buffer twice, at any offsets, also as two elements of one descriptor array.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.control import Param
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path, pointer_type, variable_of
from shadir.ir.limits import MAX_TYPE_DEPTH
from shadir.ir.shader import Shader
from shadir.ir.types import ARRAY_KIND, STRUCT_KIND, PointerType, StructType, Type, innermost
from shadir.ir.values import Constant, Value, Variable

# What `compare` answers. The last two bits are the two directions of containment.
DISJOINT: Final = 0
MAY_ALIAS: Final = 1
CONTAINS: Final = MAY_ALIAS | 2
CONTAINED: Final = MAY_ALIAS | 4
EQUAL: Final = CONTAINS | CONTAINED

# The bits of `qualifiers`.
VOLATILE: Final = 1 << 0
COHERENT: Final = 1 << 1

# Only casts and pointer arithmetic make a longer one. Its qualifiers are then assumed.
_MAX_CHAIN: Final = 2 * MAX_TYPE_DEPTH

# The `space` of all memory that a host binds or passes by address.
DEVICE_MEMORY: Final = spv.StorageClass.StorageBuffer

_DEVICE_MODES: Final = frozenset(
    [
        spv.StorageClass.Uniform,
        spv.StorageClass.StorageBuffer,
        spv.StorageClass.PhysicalStorageBuffer,
        spv.StorageClass.CrossWorkgroup,
        spv.StorageClass.Image,
        spv.StorageClass.AtomicCounter,
        spv.StorageClass.DeviceOnlyALTERA,
        spv.StorageClass.HostOnlyALTERA,
    ]
)

# Inputs that change when an invocation is demoted, reports a hit, or is moved by a ray call.
_CHANGING_BUILT_INS: Final = frozenset(
    [
        spv.BuiltIn.HelperInvocation,
        spv.BuiltIn.RayTmaxKHR,
        spv.BuiltIn.HitTNV,
        spv.BuiltIn.SMIDNV,
        spv.BuiltIn.WarpIDNV,
        spv.BuiltIn.CoreIDARM,
        spv.BuiltIn.WarpIDARM,
    ]
)

TESSELLATION_MODELS: Final = frozenset(
    [spv.ExecutionModel.TessellationControl, spv.ExecutionModel.TessellationEvaluation]
)

_MODELS_SHARING_OUTPUTS: Final = frozenset(
    [
        spv.ExecutionModel.TessellationControl,
        spv.ExecutionModel.MeshEXT,
        spv.ExecutionModel.MeshNV,
        spv.ExecutionModel.TaskNV,
    ]
)


def compare(a: Path, b: Path) -> int:
    """As NIR's `nir_compare_derefs`: `EQUAL`, `CONTAINS`, `CONTAINED`, `DISJOINT` or `MAY_ALIAS`.

    One index value counts as one element, so containment holds only while no index is computed anew
    between the two accesses. `DISJOINT` holds always.
    """
    if a.root is not b.root and (a.variable is None or a.variable is not b.variable):
        return MAY_ALIAS if _roots_may_alias(a, b) else DISJOINT
    a_length, b_length = len(a.steps), len(b.steps)
    relation = EQUAL if a_length == b_length else CONTAINS if a_length < b_length else CONTAINED
    for level in range(min(a_length, b_length)):
        step = _compare_steps(a.steps[level], b.steps[level])
        if step != EQUAL and _indexes_descriptors(a.steps[level]):
            return MAY_ALIAS
        if step == DISJOINT:
            return DISJOINT
        relation &= step
    return relation


def covers(a: Path, b: Path) -> bool:
    """Whether an access to `a` is sure to reach all that one to `b` does."""
    relation = compare(a, b)
    return relation == EQUAL or (relation == CONTAINS and not is_bounds_checked(a.mode))


def _compare_steps(a: Value, b: Value) -> int:
    if a.op is ops.DEREF_MEMBER:
        return EQUAL if a.literals[0] == b.literals[0] else DISJOINT
    if a.op is ops.DEREF_WILDCARD:
        return EQUAL if b.op is ops.DEREF_WILDCARD else CONTAINS
    if b.op is ops.DEREF_WILDCARD:
        return CONTAINED
    a_index, b_index = a.operands[1], b.operands[1]
    if a_index is b_index:
        return EQUAL
    if isinstance(a_index, Constant) and isinstance(b_index, Constant):
        return EQUAL if a_index.signed == b_index.signed else DISJOINT
    return MAY_ALIAS


def _indexes_descriptors(step: Value) -> bool:
    """Whether a step indexes an array of storage buffer descriptors."""
    if step.op is ops.DEREF_MEMBER:
        return False
    pointer = pointer_type(step)
    if pointer.mode == spv.StorageClass.StorageBuffer:
        return is_block(pointer.pointee, spv.Decoration.Block)
    return is_block(pointer.pointee, spv.Decoration.BufferBlock)


def is_block(type: Type, kind: int) -> bool:
    return decorations.has(innermost(type).decorations, kind)


def _roots_may_alias(a: Path, b: Path) -> bool:
    if a.mode == spv.StorageClass.Generic or b.mode == spv.StorageClass.Generic:
        return True
    shared_space = space(a.mode)
    if shared_space != space(b.mode):
        return False
    a_variable, b_variable = a.variable, b.variable
    if a_variable is None or b_variable is None:
        # A pointer may have been made from the very variable, so `Restrict` says nothing here.
        return not (_is_argument_and_local(a, b) or _is_argument_and_local(b, a))
    if shared_space == DEVICE_MEMORY:
        return _may_be_bound_twice(a, a_variable) and _may_be_bound_twice(b, b_variable)
    return is_overlaid(a_variable) and is_overlaid(b_variable)


def _is_argument_and_local(argument: Path, local: Path) -> bool:
    """Shaders do not recurse, so a caller cannot point to its callee's variables."""
    if local.variable is None or local.mode != spv.StorageClass.Function:
        return False
    root = argument.root
    return isinstance(root, Param) and root.join is None


def _may_be_bound_twice(path: Path, variable: Variable) -> bool:
    if decorations.has(variable.decorations, spv.Decoration.Restrict) or _is_constant(variable):
        return False
    for step in path.steps:
        if step.op is ops.DEREF_MEMBER:
            return not decorations.has(_member_decorations(step), spv.Decoration.Restrict)
    return True


def is_overlaid(variable: Variable) -> bool:
    """Whether a variable aliases others of its mode, as all workgroup blocks do."""
    is_workgroup = variable.mode == spv.StorageClass.Workgroup
    if is_workgroup and is_block(variable.data_type, spv.Decoration.Block):
        return True
    return decorations.has(variable.decorations, spv.Decoration.Aliased)


def space(mode: int) -> int:
    """One number for the modes whose memory may overlap. `Generic` overlaps every space."""
    return DEVICE_MEMORY if mode in _DEVICE_MODES else mode


def is_shared(shader: Shader, mode: int) -> bool:
    """Whether other invocations, or other shaders, may see memory of a mode while one runs."""
    if mode == spv.StorageClass.Function or mode == spv.StorageClass.Private:
        return False
    if mode != spv.StorageClass.Output or not shader.entry_points:
        return True
    return any(entry.model in _MODELS_SHARING_OUTPUTS for entry in shader.entry_points)


def is_read_only(deref: Value) -> bool:
    """Whether every load of a deref gives an invocation the same value."""
    variable = variable_of(deref)
    if variable is None:
        mode = pointer_type(deref).mode
        if mode != spv.StorageClass.UniformConstant and mode != spv.StorageClass.PushConstant:
            return False
    elif not _is_constant(variable):
        return False
    # Whatever else qualifies coherent memory, another invocation may write it.
    return not qualifiers(deref)


def is_bounds_checked(mode: int) -> bool:
    """Whether memory lies in a range that the host chooses, which may end inside any composite.

    Under robust access, the parts inside that range must be read and written when they are accessed
    alone. An access that straddles its end may be dropped whole, and so cannot stand for them.
    """
    return mode == spv.StorageClass.Uniform or mode == spv.StorageClass.StorageBuffer


def _is_constant(variable: Variable) -> bool:
    mode = variable.mode
    if mode == spv.StorageClass.Input:
        built_in = decorations.number(variable.decorations, spv.Decoration.BuiltIn)
        return built_in is None or built_in not in _CHANGING_BUILT_INS
    if mode == spv.StorageClass.Uniform:
        if not is_block(variable.data_type, spv.Decoration.BufferBlock):
            return True
    elif mode != spv.StorageClass.StorageBuffer:
        return (
            mode == spv.StorageClass.UniformConstant
            or mode == spv.StorageClass.PushConstant
            or mode == spv.StorageClass.ShaderRecordBufferKHR
        )
    # `NonWritable` alone only says that writes come through another binding, if at all.
    own = variable.decorations
    return decorations.has(own, spv.Decoration.NonWritable) and decorations.has(
        own, spv.Decoration.Restrict
    )


def indexes_freely(shader: Shader, deref: Value) -> bool:
    """Whether a deref names data, rather than descriptors, push constants or a stage's interface.

    To index those by a variable may need a feature or a uniform index, or cost the driver a copy.
    """
    pointer = pointer_type(deref)
    if pointer.mode == spv.StorageClass.Input:
        # These stages read arrays of vertices from memory.
        if not all(entry.model in TESSELLATION_MODELS for entry in shader.entry_points):
            return False
    elif pointer.mode == spv.StorageClass.Output or pointer.mode == spv.StorageClass.PushConstant:
        return False
    return pointer.pointee.plain and not holds_blocks(pointer.pointee)


def needs_uniform_index(deref: Value) -> bool:
    """Whether the invocations that access a deref together must agree on a variable index in it.

    Control flow may be what makes them agree, so such an access cannot leave its branch or loop.
    """
    mode = pointer_type(deref).mode
    is_buffer = is_bounds_checked(mode)
    any_array = mode == spv.StorageClass.UniformConstant or mode == spv.StorageClass.PushConstant
    while (is_buffer or any_array) and deref.op.is_deref and not deref.flags & flags.NON_UNIFORM:
        is_dynamic = deref.op is ops.DEREF_ELEMENT and deref.operands[1].tracked
        if is_dynamic and (any_array or holds_blocks(pointer_type(deref).pointee)):
            return True
        deref = deref.operands[0]
    return False


def holds_blocks(type: Type) -> bool:
    """Whether a type is an interface block, or an array of them."""
    return is_block(type, spv.Decoration.Block) or is_block(type, spv.Decoration.BufferBlock)


def is_volatile(deref: Value) -> bool:
    """Whether an access to a deref may be volatile by a decoration, and so must stay."""
    return bool(qualifiers(deref) & VOLATILE)


def qualifiers(deref: Value) -> int:
    """`VOLATILE` and `COHERENT`, from the variable and from members on or under the path."""
    pointer = pointer_type(deref)
    if pointer.mode == spv.StorageClass.UniformConstant:
        return 0  # An image's decorations speak of its texels, not of its handle.
    found = 0
    if pointer.pointee.kind & (STRUCT_KIND | ARRAY_KIND):
        found = _qualifiers_under(pointer.pointee, set())
    length = 0
    while deref.op.is_deref:
        length += 1
        if length > _MAX_CHAIN:
            return VOLATILE | COHERENT
        if deref.op is ops.DEREF_MEMBER:
            found |= qualifiers_in(_member_decorations(deref))
        deref = deref.operands[0]
    if deref.op is not ops.VARIABLE and _hides_declaration(deref.type):
        return VOLATILE | COHERENT
    return found | qualifiers_in(deref.decorations)


def _hides_declaration(root: Type) -> bool:
    """Whether a pointer of unknown origin may lead to a variable that has qualifiers."""
    if not isinstance(root, PointerType):
        return False
    return (
        root.mode == spv.StorageClass.StorageBuffer
        or root.mode == spv.StorageClass.Uniform
        or root.mode == spv.StorageClass.Workgroup
        or root.mode == spv.StorageClass.Input
    )


def _qualifiers_under(type: Type, seen: set[Type]) -> int:
    type = innermost(type)
    found = 0
    if isinstance(type, StructType) and type not in seen:
        seen.add(type)
        for member in type.members:
            found |= qualifiers_in(member.decorations) | _qualifiers_under(member.type, seen)
    return found


def qualifiers_in(listed: tuple[Decoration, ...]) -> int:
    found = 0
    for decoration in listed:
        if decoration.kind == spv.Decoration.Volatile:
            found |= VOLATILE
        elif decoration.kind == spv.Decoration.Coherent:
            found |= COHERENT
    return found


def _member_decorations(step: Value) -> tuple[Decoration, ...]:
    struct = pointer_type(step.operands[0]).pointee
    assert isinstance(struct, StructType)
    return struct.members[step.literals[0]].decorations
