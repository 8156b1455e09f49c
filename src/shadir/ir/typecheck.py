"""Whether an instruction has the operands, literals and types that its row's signature asks for.

The reader asks this of every instruction, so that passes can rely on it. So it is quick, and it
refuses nothing that is valid SPIR-V; it does not find all that is invalid.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.grammar import tables
from shadir.ir import ops, types
from shadir.ir.op import (
    COMPONENTWISE,
    CONVERTS,
    LOWERED,
    MIXED_WIDTHS,
    PASS_THROUGH,
    SIGNED,
    UNSIGNED_ONLY,
    Op,
)
from shadir.ir.shader import Function
from shadir.ir.signatures import Signature
from shadir.ir.types import ArrayType, PointerType, Type
from shadir.ir.values import HOLE, Value

UNDEFINED_COMPONENT: Final = 0xFFFFFFFF

_MISMATCH: Final = "its result type does not follow from its operands"


def type_error(instr: Value) -> str | None:
    """What is wrong with an instruction. Control flow and pass-through ops are not checked."""
    op = instr.op
    if op.traits & COMPONENTWISE:
        return _componentwise(instr)
    signature = op.signature
    if signature is None:
        return _intrinsic(instr) if op.traits & LOWERED else None
    return signature_error(signature, instr)


def takes_anything(op: Op, index: int) -> bool:
    """Whether an operand may be one that holds no data: a function, a type or a void result."""
    return bool(op.traits & PASS_THROUGH) or (index == 0 and (op is ops.CALL or op is ops.ABORT))


def is_void_call(value: Value) -> bool:
    """No operand may be one, since inlining leaves nothing in its place."""
    return value.op is ops.CALL and value.type is types.VOID


def _intrinsic(instr: Value) -> str | None:
    from shadir.ir import intrinsics  # Late, as `-O` meets none.

    error = intrinsics.form_error(instr)
    if error is None and (instr.op in intrinsics.MEMORY or instr.op in intrinsics.INDEXED):
        return type_error(intrinsics.as_access(instr))
    return error


def _unless(holds: bool, error: str) -> str | None:
    return None if holds else error


def _componentwise(instr: Value) -> str | None:
    op, result, operands = instr.op, instr.type, instr.operands
    kinds = op.operand_kinds
    if len(operands) != len(kinds) or instr.literals:
        return f"it takes {len(kinds)} operands and no literals"
    if not result.components or not result.scalar_kind & op.result_kind:
        return "its result is of the wrong kind"
    first = operands[0].type
    for index in range(len(operands)):
        type = operands[index].type
        if not type.scalar_kind & kinds[index]:
            return f"operand {index + 1} is of the wrong kind"
        if type is not result:
            if type.components != result.components:
                return f"operand {index + 1} does not have as many components as the result"
            if op.traits & UNSIGNED_ONLY:
                return f"operand {index + 1} is not of the result type"
        if type.width != first.width and not op.traits & MIXED_WIDTHS:
            return "its operands differ in width"
    if result.signed and op.traits & (UNSIGNED_ONLY | CONVERTS) and not op.traits & SIGNED:
        return "its result must be unsigned"
    if first.width == result.width:
        resizes = op.traits & CONVERTS and kinds[0] == op.result_kind
        return _unless(not resizes, "it does not change the width")
    if op.result_kind == types.BOOL_KIND or (op.traits & MIXED_WIDTHS and len(kinds) == 1):
        return None
    return "its result is not as wide as its first operand"


def signature_error(signature: Signature, instr: Value) -> str | None:
    patterns, operands, result = signature.operands, instr.operands, instr.type
    count = len(patterns)
    if len(operands) < count:
        return f"it takes {'at least ' if signature.tail else ''}{count} operands"
    if not signature.result.admits(result, result, result):
        return f"its result must be {signature.result.what}"
    for index in range(count):
        if not patterns[index].admits(operands[index].type, result, operands[0].type):
            return f"operand {index + 1} must be {patterns[index].what}"
    for index in range(count, len(operands)):
        if operands[index].type is types.VOID:
            return f"operand {index + 1} is a function, a type or void"
    if not _has_tail(signature, len(operands) - count, instr.literals):
        return "it has the wrong number of operands or literals"
    constraint = signature.constraint
    if not constraint:
        return None
    return _constraint_error(constraint, instr)


def _constraint_error(constraint: str, instr: Value) -> str | None:
    result, operands = instr.type, instr.operands
    match constraint:
        case "deref":
            return _deref(instr)
        case "extract":
            return _path(operands[0].type, instr.literals, result)
        case "construct":
            return _construct(instr)
        case "shuffle":
            return _shuffle(instr)
        case "insert":
            return _path(result, instr.literals, operands[0].type)
        case "call":
            return _call(instr)
        case "copy":
            return _copy(instr)
        case "array_length":
            return _array_length(instr)
        case "reduction":
            return _unless(operands[1].type is result, _MISMATCH)
    return _unless(_OF_TYPES[constraint](result, operands[0].type, operands[-1].type), _MISMATCH)


def _has_tail(signature: Signature, ids: int, literals: tuple[int, ...]) -> bool:
    """Whether the literals, and so many operands past the fixed ones, have a signature's tail."""
    tail = signature.tail
    if not literals:
        if ids == 0:
            return not signature.needs_literals
        return signature.takes_only_ids or (ids == 1 and tail == "?i")
    holes = 0
    for word in literals:
        if word == HOLE:
            holes += 1
    if ids != holes or literals[0] == HOLE:
        return False
    if signature.takes_only_words:
        return holes == 0 and (len(literals) == 1 or not signature.takes_one_word)
    if tail.startswith("li"):
        return holes == len(literals) - 1 and 1 <= holes <= tail.count("i")
    return _has_masks(tail.lstrip("?"), literals)


def _has_masks(letters: str, literals: tuple[int, ...]) -> bool:
    """Whether literals are masks, each followed by what its bits ask for."""
    at = 0
    for letter in letters:
        if at == len(literals):
            break
        if letter not in tables.PARAMETERS or literals[at] == HOLE:
            return False
        mask = literals[at]
        at += 1
        while mask:
            bit = mask & -mask
            mask -= bit
            for parameter in tables.PARAMETERS[letter].get(bit, ""):
                if at == len(literals) or (literals[at] == HOLE) != (parameter == "i"):
                    return False
                at += 1
    return at == len(literals)


def _pointee(pointer: Type) -> Type:
    assert isinstance(pointer, PointerType)
    return pointer.pointee


def _deref(instr: Value) -> str | None:
    op, result, parent = instr.op, instr.type, instr.operands[0].type
    assert isinstance(result, PointerType) and isinstance(parent, PointerType)
    if result.mode != parent.mode:
        return "its mode is not that of its parent"
    part = whole = parent.pointee
    if op is ops.DEREF_VAR:
        if instr.operands[0].op is not ops.VARIABLE:
            return "its operand is not a variable"
    elif op is ops.DEREF_MEMBER:
        if whole.kind != types.STRUCT_KIND or instr.literals[0] >= whole.length:
            return "its parent has no such member"
        part = whole.element_type(instr.literals[0])
    elif op is not ops.DEREF_PTR_AS_ARRAY:
        if whole.kind == types.OPAQUE_KIND:
            return None
        if not isinstance(whole, types.SequenceType):
            return "its parent has no elements"
        part = whole.element
    return _unless(result.pointee is part, "it does not point to the type of what it names")


def _path(whole: Type, path: tuple[int, ...], part: Type) -> str | None:
    for index in path:
        if not whole.kind & types.COMPOSITE_KINDS:
            return "it indexes something that has no parts"
        if index >= whole.length and (whole.length or whole.kind != types.ARRAY_KIND):
            return f"index {index} is out of range"
        whole = whole.element_type(index)
    return _unless(whole is part, "the part is not of the type that the indices name")


def _construct(instr: Value) -> str | None:
    type, parts = instr.type, instr.operands
    if type.kind == types.VECTOR_KIND:
        count, scalar = 0, type.scalar
        for part in parts:
            if not part.type.components or part.type.scalar is not scalar:
                return "a part is not made of the result's component type"
            count += part.type.components
        if len(parts) < 2:
            return "a vector is made of at least two parts"
        return _unless(count == type.components, "its parts do not add up to the result")
    if not type.kind & types.AGGREGATE_KINDS:
        return "its result must be a composite"
    if len(parts) != type.length and not (isinstance(type, ArrayType) and type.spec_length):
        return f"it takes {type.length} parts"
    for index in range(len(parts)):
        if parts[index].type is not type.element_type(index):
            return f"part {index + 1} is of the wrong type"
    return None


def _shuffle(instr: Value) -> str | None:
    result, first, second = instr.type, instr.operands[0].type, instr.operands[1].type
    scalar = result.scalar
    if first.scalar is not scalar or second.scalar is not scalar:
        return "its operands are not made of the result's component type"
    for index in instr.literals:
        if index >= first.components + second.components and index != UNDEFINED_COMPONENT:
            return f"component {index} is out of range"
    return _unless(len(instr.literals) == result.components, "it needs one index a component")


def _call(instr: Value) -> str | None:
    callee = instr.operands[0]
    if not isinstance(callee, Function):
        return "it does not call a function"
    if len(instr.operands) - 1 != len(callee.params):
        return f"the function takes {len(callee.params)} arguments"
    for index, param in enumerate(callee.params):
        if instr.operands[index + 1].type is not param.type:
            return f"argument {index + 1} is not of its parameter's type"
    return _unless(instr.type is callee.type, "its result is not of the function's return type")


def _may_bitcast(source: Type, result: Type) -> bool:
    if source.kind == types.POINTER_KIND or result.kind == types.POINTER_KIND:
        other = result if source.kind == types.POINTER_KIND else source
        return other.kind == types.POINTER_KIND or other.scalar_kind == types.INT_KIND
    if source.scalar_kind == types.BOOL_KIND or result.scalar_kind == types.BOOL_KIND:
        return False
    return 0 < source.width * source.components == result.width * result.components


def _copy(instr: Value) -> str | None:
    target, source = _pointee(instr.operands[0].type), _pointee(instr.operands[1].type)
    return _unless(types.same_shape(target, source), _MISMATCH)


def _array_length(instr: Value) -> str | None:
    struct, index = _pointee(instr.operands[0].type), instr.literals[0]
    if struct.kind != types.STRUCT_KIND or index != struct.length - 1:
        return _MISMATCH
    member = struct.element_type(index)
    is_runtime = isinstance(member, ArrayType) and not member.length and member.spec_length is None
    return _unless(is_runtime, _MISMATCH)


def _is_exponent(exponent: Type, number: Type) -> bool:
    return exponent.scalar_kind == types.INT_KIND and exponent.components == number.components


def _starts_pair(pair: Type, first: Type) -> bool:
    return pair.length == 2 and pair.element_type(0) is first


def _is_product(result: Type, left: Type, right: Type) -> bool:
    if right.kind == types.VECTOR_KIND:
        return _column(left) is result and _is_row(right, left)
    if left.kind == types.VECTOR_KIND:
        return _column(right) is left and _is_row(result, right)
    return result.length == right.length and _is_product(_column(result), left, _column(right))


def _column(matrix: Type) -> Type:
    return matrix.element_type(0)


def _is_row(vector: Type, matrix: Type) -> bool:
    return vector.components == matrix.length and vector.scalar is matrix.scalar


# The other constraints relate the types of the result, the first operand and the last.
_OF_TYPES: Final[dict[str, Callable[[Type, Type, Type], bool]]] = {
    "select": lambda result, a, b: a.components == 1 or a.components == result.components,
    "bitcast": lambda result, a, b: _may_bitcast(a, result),
    "same_shape": lambda result, a, b: types.same_shape(a, result),
    "texel_pointer": lambda result, a, b: _pointee(a).kind == types.IMAGE_KIND,
    "ballot": lambda result, a, b: b.components == 4 and b.scalar_kind == types.INT_KIND,
    "pair": lambda pair, a, b: _starts_pair(pair, a) and pair.element_type(1) is a,
    "exponent_pair": lambda p, a, b: _starts_pair(p, a) and _is_exponent(p.element_type(1), a),
    "exponent_pointer": lambda result, a, b: _is_exponent(_pointee(b), result),
    "product": _is_product,
    "outer_product": lambda result, a, b: _column(result) is a and _is_row(b, result),
    "transpose": lambda result, a, b: _is_row(_column(result), a) and _is_row(_column(a), result),
    "square": lambda result, a, b: _is_row(_column(a), a),
}
