"""Type inference from a row's signature: the types that the text and a user's builder leave out.

The printer omits a type only where these rules give it back. They are part of the stored format:
a rule may be added where there was no answer, but an answer may never change.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from shadir.ir import ops, signatures, types
from shadir.ir.op import COMPONENTWISE, CONVERTS, LOWERED, PASS_THROUGH, Op
from shadir.ir.signatures import Signature
from shadir.ir.types import BOOL, F32, I32, U32, VOID, PointerType, SampledImageType, Type
from shadir.ir.values import Value

# Ops whose literals are indices, written as bare numbers after this many operands.
INDEXED_OPS: Final = {
    op: len(op.signature.operands)
    for op in ops.ALL
    if op.signature is not None and op.signature.takes_only_words
}

_DEFAULTS: Final = {types.BOOL_KIND: BOOL, types.INT_KIND: I32, types.FLOAT_KIND: F32}
_ONLY_TYPES: Final = {types.VOID_KIND: VOID, types.BOOL_KIND: BOOL}


def result_type(op: Op, operands: Sequence[Value], literals: tuple[int, ...]) -> Type | None:
    """The type of an instruction that states none, or None if it must state one."""
    signature = op.signature
    if signature is None:
        return VOID if op.terminates or op.traits & (PASS_THROUGH | LOWERED) else None
    if signature.result.kinds in _ONLY_TYPES or not operands:
        return _ONLY_TYPES.get(signature.result.kinds)
    first = operands[0].type
    if op.result_kind == types.BOOL_KIND:
        return types.vector(BOOL, first.components) if first.components else None
    if op.traits & COMPONENTWISE:
        return None if op.traits & CONVERTS else first
    for index in range(min(len(signature.operands), len(operands))):
        pattern, operand = signature.operands[index], operands[index]
        if pattern.relation == signatures.IS_RESULT:
            return operand.type
        if pattern.relation == signatures.HAS_RESULT_AS_COMPONENT:
            return operand.type.scalar
        if pattern.relation == signatures.POINTS_TO_RESULT:
            return operand.type.pointee if isinstance(operand.type, PointerType) else None
    if first.kind & types.HANDLE_KINDS and not signature.constraint:
        return _result_of_handle(signature, first)
    return _result_by_constraint(op, signature.constraint, operands, literals)


def _result_by_constraint(
    op: Op, constraint: str, operands: Sequence[Value], literals: tuple[int, ...]
) -> Type | None:
    first, last = operands[0].type, operands[-1].type
    match constraint:
        case "call":
            return first
        case "reduction" if len(operands) > 1:
            return operands[1].type
        case "extract":
            return _part(first, literals)
        case "shuffle" if first.components and literals:
            return types.vector(first.scalar, len(literals))
        case "array_length":
            return U32
        case "deref" if op is ops.DEREF_VAR or op is ops.DEREF_PTR_AS_ARRAY:
            return first
        case "deref" if isinstance(first, PointerType):
            part = _part(first.pointee, literals or (0,))
            return None if part is None else types.pointer(part, first.mode)
        case "product" if isinstance(first, types.MatrixType):
            is_matrix = last.kind == types.MATRIX_KIND
            return types.matrix(first.element, last.length) if is_matrix else first.element
        case "product" if isinstance(last, types.MatrixType):
            return types.vector(last.scalar, last.length)
    return None


def _result_of_handle(signature: Signature, handle: Type) -> Type | None:
    image = handle.image if isinstance(handle, SampledImageType) else handle
    if not isinstance(image, types.ImageType):
        return None
    if signature.result is signatures.TEXEL:
        return types.vector(image.texel, 4) if image.texel.components else None
    if signature.result.kinds == types.SAMPLED_IMAGE_KIND:
        return types.sampled_image(image)
    return image if signature.result.kinds == types.IMAGE_KIND else None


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
    if op is ops.CONSTRUCT and result is not None:
        return _part(result, (index,))
    if op is ops.MOV or (op is ops.INSERT and index == 1):
        return result
    if op is ops.INSERT:
        whole = known[-1] or result
        return None if whole is None else _part(whole, literals)
    if op is ops.SELECT and index and len(known) == 3:
        return known[3 - index] or result
    return None if op.signature is None else _operand_by_pattern(op, op.signature, index, known)


def _operand_by_pattern(
    op: Op, signature: Signature, index: int, known: Sequence[Type | None]
) -> Type | None:
    patterns, first = signature.operands, known[0]
    if index >= len(patterns):
        return U32 if op is ops.STORE else None  # A scope among its memory operands.
    relations = [each.relation for each in patterns]
    if relations[1:2] == [signatures.IS_FIRST] or set(relations) == {signatures.IS_RESULT}:
        return _first_of(known, types.SCALAR_KINDS)
    if relations[index] == signatures.IS_COMPONENT_OF_RESULT and first is not None:
        return first.scalar
    if relations[index] == signatures.IS_POINTEE_OF_FIRST and isinstance(first, PointerType):
        return first.pointee
    return U32 if patterns[index] is signatures.SCOPE else None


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
