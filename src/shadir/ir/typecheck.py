"""Whether an instruction has the operands, literals and types that its op asks for.

The reader asks this of every instruction, so that passes can rely on it. So it is quick, and it
refuses nothing that is valid SPIR-V; it does not find all that is invalid.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import tables
from shadir.ir import ops, types
from shadir.ir.op import COMPONENTWISE, LOWERED, MIXED_WIDTHS, PASS_THROUGH, UNSIGNED_ONLY, Op
from shadir.ir.shader import Function
from shadir.ir.signatures import SIGNATURES, Signature
from shadir.ir.types import ArrayType, PointerType, Type
from shadir.ir.values import HOLE, Value

UNDEFINED_COMPONENT: Final = 0xFFFFFFFF

_MISMATCH: Final = "its result type does not follow from its operands"
_BAD_TAIL: Final = "it has the wrong number of operands or literals"


def type_error(instr: Value) -> str | None:
    """What is wrong with an instruction. Control flow and pass-through ops are not checked."""
    op = instr.op
    if op.traits & COMPONENTWISE:
        return _componentwise(instr)
    signature = SIGNATURES[op.number]
    if signature is None:
        return _intrinsic(instr) if op.traits & LOWERED else None
    error = _against(signature, instr)
    if error is not None or op is ops.LOAD:
        return error
    if op.is_deref:
        return _deref(instr)
    if op is ops.STORE or op is ops.ATOMIC_STORE:
        stored = instr.operands[1 if op is ops.STORE else 3].type
        return _unless(_pointee(instr) is stored, "the value is not of the type pointed to")
    if op is ops.EXTRACT:
        return _path(instr.operands[0].type, instr.literals, instr.type)
    if op is ops.CONSTRUCT:
        return _construct(instr)
    if op is ops.SHUFFLE:
        return _shuffle(instr)
    if op is ops.INSERT:
        return _path(instr.type, instr.literals, instr.operands[0].type)
    if op is ops.CALL:
        return _call(instr)
    return _unless(not instr.operands or _fits_together(instr), _MISMATCH)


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
    if result.signed and (op.traits & UNSIGNED_ONLY or op is ops.F2U or op is ops.U2U):
        return "its result must be unsigned"
    if first.width == result.width:
        converts = op is ops.U2U or op is ops.S2S or op is ops.F2F
        return _unless(not converts, "it does not change the width")
    if op.result_kind == types.BOOL_KIND or (op.traits & MIXED_WIDTHS and len(kinds) == 1):
        return None
    return "its result is not as wide as its first operand"


def _against(signature: Signature, instr: Value) -> str | None:
    slots, operands, result = signature.operands, instr.operands, instr.type
    count = len(slots)
    if len(operands) < count:
        return f"it takes {'at least ' if signature.tail else ''}{count} operands"
    if not signature.result.admits(result, result):
        return f"its result must be {signature.result.what}"
    for index in range(count):
        if not slots[index].admits(operands[index].type, result):
            return f"operand {index + 1} must be {slots[index].what}"
    for index in range(count, len(operands)):
        if operands[index].type is types.VOID:
            return f"operand {index + 1} is a function, a type or void"
    return _unless(_has_tail(signature, len(operands) - count, instr.literals), _BAD_TAIL)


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


def _pointee(instr: Value, index: int = 0) -> Type:
    pointer = instr.operands[index].type
    assert isinstance(pointer, PointerType)
    return pointer.pointee


def _deref(instr: Value) -> str | None:
    op, result, parent = instr.op, instr.type, instr.operands[0].type
    assert isinstance(result, PointerType) and isinstance(parent, PointerType)
    if op is ops.DEREF_CAST:
        return None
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
    for lane in instr.literals:
        if lane >= first.components + second.components and lane != UNDEFINED_COMPONENT:
            return f"lane {lane} is out of range"
    return _unless(len(instr.literals) == result.components, "it needs one lane a component")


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


def _fits_together(instr: Value) -> bool:
    """The rules that tie the types of one op together, where a signature cannot."""
    op, result = instr.op, instr.type
    first, last = instr.operands[0].type, instr.operands[-1].type
    if op is ops.SELECT:
        return first.components == 1 or first.components == result.components
    if op is ops.DOT or op is ops.DISTANCE:
        return first is last
    if op is ops.BITCAST:
        return _may_bitcast(first, result)
    if op is ops.COPY:
        return types.same_shape(_pointee(instr), _pointee(instr, 1))
    if op is ops.RELAYOUT:
        return types.same_shape(first, result)
    if op is ops.ARRAY_LENGTH:
        return _ends_in_runtime_array(_pointee(instr), instr.literals[0])
    if op is ops.TEXEL_POINTER:
        return _pointee(instr).kind == types.IMAGE_KIND
    if op is ops.FREXP_STORE:
        return _is_exponent(_pointee(instr, 1), result)
    if op is ops.GROUP_BALLOT_COUNT:
        return last.components == 4 and last.scalar_kind == types.INT_KIND
    if ops.GROUP_IADD.number <= op.number <= ops.GROUP_XOR.number:
        return instr.operands[1].type is result
    if result.kind == types.STRUCT_KIND:
        return _pair_fits(instr, first, last)
    return _matrices_fit(instr, first, last)


def _may_bitcast(source: Type, result: Type) -> bool:
    if source.kind == types.POINTER_KIND or result.kind == types.POINTER_KIND:
        other = result if source.kind == types.POINTER_KIND else source
        return other.kind == types.POINTER_KIND or other.scalar_kind == types.INT_KIND
    if source.scalar_kind == types.BOOL_KIND or result.scalar_kind == types.BOOL_KIND:
        return False
    return 0 < source.width * source.components == result.width * result.components


def _ends_in_runtime_array(struct: Type, index: int) -> bool:
    if struct.kind != types.STRUCT_KIND or index != struct.length - 1:
        return False
    member = struct.element_type(index)
    return isinstance(member, ArrayType) and not member.length and member.spec_length is None


def _is_exponent(exponent: Type, number: Type) -> bool:
    return exponent.scalar_kind == types.INT_KIND and exponent.components == number.components


def _pair_fits(instr: Value, first: Type, last: Type) -> bool:
    """For the ops that give two results as a struct."""
    pair = instr.type
    if instr.op is ops.MOV:
        return True
    if pair.length != 2 or pair.element_type(0) is not first or first is not last:
        return False
    second = pair.element_type(1)
    return _is_exponent(second, first) if instr.op is ops.FREXP else second is first


def _matrices_fit(instr: Value, left: Type, right: Type) -> bool:
    op, result = instr.op, instr.type
    if op is ops.MATRIX_TIMES_VECTOR:
        return _column(left) is result and _is_row(right, left)
    if op is ops.VECTOR_TIMES_MATRIX:
        return _column(right) is left and _is_row(result, right)
    if op is ops.MATRIX_TIMES_MATRIX:
        same_columns = _column(result) is _column(left)
        return same_columns and result.length == right.length and _is_row(_column(right), left)
    if op is ops.OUTER_PRODUCT:
        return _column(result) is left and _is_row(right, result)
    if op is ops.TRANSPOSE:
        return _is_row(_column(result), left) and _is_row(_column(left), result)
    if op is ops.DETERMINANT or op is ops.INVERSE:
        return _is_row(_column(left), left)
    return True


def _column(matrix: Type) -> Type:
    return matrix.element_type(0)


def _is_row(vector: Type, matrix: Type) -> bool:
    return vector.components == matrix.length and vector.scalar is matrix.scalar
