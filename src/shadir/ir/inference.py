"""The types that the text, and a user's calls to the builder, leave out.

The printer omits a type only where these rules give it back. They are part of the stored format:
a rule may be added where there was no answer, but an answer may never change.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from shadir.ir import ops, types
from shadir.ir.op import ATOMIC, COMPONENTWISE, LOWERED, MIXED_WIDTHS, PASS_THROUGH, Op
from shadir.ir.types import BOOL, F32, I32, U32, VOID, PointerType, SampledImageType, Type
from shadir.ir.values import Value

# Ops whose literals are indices, written as bare numbers after this many operands.
INDEXED_OPS: Final = {
    ops.DEREF_MEMBER: 1,
    ops.ARRAY_LENGTH: 1,
    ops.EXTRACT: 1,
    ops.INSERT: 2,
    ops.SHUFFLE: 2,
}

_DEFAULTS: Final = {types.BOOL_KIND: BOOL, types.INT_KIND: I32, types.FLOAT_KIND: F32}

_GIVES_NOTHING: Final = ops.named(
    "store copy image_write atomic_store control_barrier memory_barrier emit_vertex end_primitive"
    " emit_stream_vertex end_stream_primitive set_mesh_outputs demote"
)
_GIVES_BOOL: Final = ops.named("any all is_helper group_elect group_all group_any group_all_equal")
_GIVES_FIRST: Final = ops.named(
    "deref_var ptr_as_array call mov insert_dynamic shl ushr sshr bit_count ldexp bitfield_insert"
    " bitfield_sextract bitfield_uextract modf_store frexp_store scale matrix_scale inverse cross"
    " normalize face_forward reflect refract dpdx dpdy fwidth dpdx_fine dpdy_fine fwidth_fine"
    " dpdx_coarse dpdy_coarse fwidth_coarse"
)
_GIVES_SECOND: Final = ops.named(
    "insert select group_broadcast group_broadcast_first group_shuffle group_shuffle_xor"
    " group_shuffle_up group_shuffle_down group_iadd group_fadd group_imul group_fmul group_smin"
    " group_umin group_fmin group_smax group_umax group_fmax group_iand group_ior group_ixor"
    " group_and group_or group_xor quad_broadcast quad_swap"
)
_GIVES_COMPONENT: Final = ops.named("extract_dynamic dot determinant length distance")
_GIVES_POINTEE: Final = ops.named("load interp_centroid interp_sample interp_offset")
_GIVES_TEXEL: Final = ops.named(
    "sample sample_lod sample_proj sample_proj_lod fetch gather image_read"
)
_TAKES_ALIKE: Final = ops.named(
    "dot distance cross face_forward reflect iadd_carry isub_borrow umul_extended smul_extended"
)
_TAKES_COMPONENT: Final = ops.named("scale matrix_scale insert_dynamic")
_TAKES_SCOPES: Final = ops.named("control_barrier memory_barrier")


def result_type(op: Op, operands: Sequence[Value], literals: tuple[int, ...]) -> Type | None:
    """The type of an instruction that states none, or None if it must state one."""
    if op.terminates or op.traits & (PASS_THROUGH | LOWERED) or op in _GIVES_NOTHING:
        return VOID
    if op in _GIVES_BOOL:
        return BOOL
    if not operands:
        return None
    first = operands[0].type
    if op in _GIVES_FIRST:
        return first
    if op.traits & COMPONENTWISE:
        return _componentwise_result(op, first)
    if op in _GIVES_SECOND:
        return operands[1].type if len(operands) > 1 else None
    if op in _GIVES_COMPONENT:
        return first.scalar
    if op is ops.EXTRACT:
        return _part(first, literals)
    if op is ops.SHUFFLE:
        return types.vector(first.scalar, len(literals)) if first.components and literals else None
    if isinstance(first, PointerType):
        return _result_through_pointer(op, first, literals)
    if first.kind & types.HANDLE_KINDS:
        return _result_of_handle(op, first)
    return _result_of_product(op, first, operands[-1].type)


def _componentwise_result(op: Op, first: Type) -> Type | None:
    if op.result_kind == types.BOOL_KIND:
        return types.vector(BOOL, first.components) if first.components else None
    return None if op.traits & MIXED_WIDTHS else first


def _result_through_pointer(op: Op, pointer: PointerType, literals: tuple[int, ...]) -> Type | None:
    if op in _GIVES_POINTEE or op.traits & ATOMIC:
        return pointer.pointee
    if op is ops.ARRAY_LENGTH:
        return U32
    if op in (ops.DEREF_MEMBER, ops.DEREF_ELEMENT, ops.DEREF_WILDCARD):
        part = _part(pointer.pointee, literals or (0,))
        return None if part is None else types.pointer(part, pointer.mode)
    return None


def _result_of_handle(op: Op, handle: Type) -> Type | None:
    image = handle.image if isinstance(handle, SampledImageType) else handle
    if not isinstance(image, types.ImageType):
        return None
    if op is ops.SAMPLED_IMAGE:
        return types.sampled_image(image)
    if op is ops.IMAGE_OF:
        return image
    return types.vector(image.texel, 4) if op in _GIVES_TEXEL and image.texel.components else None


def _result_of_product(op: Op, left: Type, right: Type) -> Type | None:
    if op is ops.MATRIX_TIMES_VECTOR and isinstance(left, types.MatrixType):
        return left.element
    if op is ops.VECTOR_TIMES_MATRIX and isinstance(right, types.MatrixType):
        return types.vector(right.scalar, right.length)
    if op is ops.MATRIX_TIMES_MATRIX and left.kind == right.kind == types.MATRIX_KIND:
        return types.matrix(left.element_type(0), right.length)
    return None


def _part(type: Type, path: tuple[int, ...]) -> Type | None:
    for index in path:
        if not type.kind & types.COMPOSITE_KINDS:
            return None
        if type.kind == types.STRUCT_KIND and not 0 <= index < type.length:
            return None
        type = type.element_type(index)
    return type


def operand_type(
    op: Op, index: int, known: Sequence[Type | None], literals: tuple[int, ...], result: Type | None
) -> Type | None:
    """The type that a bare constant takes as an operand, or None if only its own form decides.

    `known` has the types of the named operands and of the constants to the left. `result` is the
    result type if the text states it.
    """
    if op.traits & COMPONENTWISE:
        return _componentwise_operand(op, index, known, result)
    if op.traits & LOWERED:
        return U32 if index == 1 else None
    first = known[0]
    if op is ops.CONSTRUCT and result is not None:
        return _part(result, (index,))
    if op is ops.MOV or (op is ops.INSERT and index == 1):
        return result
    if op is ops.INSERT:
        whole = known[-1] or result
        return None if whole is None else _part(whole, literals)
    if op is ops.SELECT and index and len(known) == 3:
        return known[3 - index] or result
    if op in _TAKES_ALIKE:
        return _first_of(known[:3], types.SCALAR_KINDS)
    if op in _TAKES_COMPONENT and index == 1 and first is not None:
        return first.scalar
    if op in _TAKES_SCOPES or (op.name.startswith(("group_", "quad_")) and index == 0):
        return U32
    if isinstance(first, PointerType) and (op is ops.STORE or op.traits & ATOMIC):
        return first.pointee if _is_stored(op, index) else U32
    return None


def _is_stored(op: Op, index: int) -> bool:
    """Whether an operand is data for memory, and not a scope or memory semantics."""
    if op is ops.STORE:
        return index == 1
    return index >= (4 if op is ops.ATOMIC_COMPARE_EXCHANGE else 3)


def _componentwise_operand(
    op: Op, index: int, known: Sequence[Type | None], result: Type | None
) -> Type | None:
    if index >= len(op.operand_kinds):
        return None
    kind = op.operand_kinds[index]
    others = [*known[: len(op.operand_kinds)], result]
    alike = _first_of(others, kind)
    if alike is not None:
        return alike
    shape = _first_of(others, types.SCALAR_KINDS)
    return types.vector(_DEFAULTS[kind], 1 if shape is None else shape.components)


def _first_of(candidates: Sequence[Type | None], kinds: int) -> Type | None:
    for type in candidates:
        if type is not None and type.components and type.scalar_kind & kinds:
            return type
    return None
