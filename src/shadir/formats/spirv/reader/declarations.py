"""Constants, variables and the other values that a module declares."""

from __future__ import annotations

from shadir.formats.spirv.encodings import core_encoding
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.words import Operands
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.constants import is_known
from shadir.ir.native_int import i64
from shadir.ir.op import pass_through
from shadir.ir.placement import may_be_declared
from shadir.ir.types import PointerType
from shadir.ir.values import Declaration, Value, Variable, holds_data


def read_variable(scope: ModuleScope, at: i64) -> Variable:
    word = scope.words.all
    pointer = scope.type(at, word[at + 1])
    if not isinstance(pointer, PointerType) or pointer.mode != word[at + 3]:
        raise scope.words.error(at, "its type is not a pointer to its storage class")
    variable = Variable(pointer.pointee, pointer.mode)
    variable.type = pointer
    if scope.words.end(at) > at + 4:
        variable.initializer = initializer = scope.pinned(at, [word[at + 4]])[0]
        if initializer.type is not pointer.pointee or not holds_data(initializer):
            raise scope.words.error(at, "its initialiser has another type")
    scope.annotate(word[at + 2], variable)
    return variable


def read_declaration(scope: ModuleScope, opcode: i64, at: i64) -> None:
    """Read a constant, or else keep the instruction verbatim."""
    encoding = scope.words.encoding(at)
    if not may_be_declared(encoding.op) and opcode != spv.Op.Undef:
        raise scope.words.error(at, "it stands outside any function")
    if not encoding.has_result:
        raise scope.words.unsupported(at, "shadir does not read this outside a function")
    id = scope.words.all[at + encoding.head - 1]
    value = _constant(scope, opcode, at) if encoding.has_type else None
    annotation = scope.annotations.by_id.get(id)
    if value is None:
        value = declaration = read_verbatim(scope, opcode, at)
        if annotation is not None:
            annotation.apply(declaration)
        if declaration.decorations or not _has_no_effect(opcode):
            scope.shader.declarations.append(declaration)
    elif annotation is not None and decorations.has(annotation.decorations, spv.Decoration.BuiltIn):
        # Code may use the plain value, but the decorated one sets the workgroup size.
        declaration = read_verbatim(scope, opcode, at)
        annotation.apply(declaration)
        scope.shader.declarations.append(declaration)
    scope.define(at, id, value)


def _has_no_effect(opcode: i64) -> bool:
    constant = spv.Op.ConstantTrue <= opcode <= spv.Op.SpecConstantOp
    return constant or opcode == spv.Op.String or opcode == spv.Op.ConstantCompositeReplicateEXT


def _constant(scope: ModuleScope, opcode: i64, at: i64) -> Value | None:
    word, pool = scope.words.all, scope.shader.constants
    type = scope.type(at, word[at + 1])
    if opcode == spv.Op.Undef:
        return pool.undef(type)
    if opcode == spv.Op.ConstantNull:
        return pool.null(type)
    if type.kind == types.OPAQUE_KIND:
        return None
    if opcode == spv.Op.Constant:
        count = scope.words.end(at) - at - 3
        if not type.kind & (types.INT_KIND | types.FLOAT_KIND) or count != (type.width + 31) // 32:
            raise scope.words.error(at, "its value does not fit its type")
        return pool.scalar(type, literal_number(word, at + 3, type.width))
    if opcode == spv.Op.ConstantTrue or opcode == spv.Op.ConstantFalse:
        if type is not types.BOOL:
            raise scope.words.error(at, "its type is not bool")
        return pool.boolean(opcode == spv.Op.ConstantTrue)
    return _composite(scope, type, at) if opcode == spv.Op.ConstantComposite else None


def _composite(scope: ModuleScope, type: types.Type, at: i64) -> Value | None:
    word = scope.words.all
    elements = [scope.value(at, word[index]) for index in range(at + 3, scope.words.end(at))]
    if type.kind == types.ARRAY_KIND and not type.length:
        return None
    if not type.kind & types.COMPOSITE_KINDS or len(elements) != type.length:
        raise scope.words.error(at, "its elements do not match its type")
    for index, element in enumerate(elements):
        if element.type is not type.element_type(index):
            raise scope.words.error(at, "its elements do not match its type")
        if not is_known(element):
            return None
    return scope.shader.constants.composite(type, elements)


def literal_number(word: list[int], index: i64, width: int) -> int:
    """The unsigned bits of the literal at an index."""
    if width == 64:
        return word[index] | word[index + 1] << 32
    return word[index] if width == 32 else word[index] & ((1 << width) - 1)


def read_verbatim(scope: ModuleScope, opcode: i64, at: i64) -> Declaration:
    """An instruction as a declaration with a pass-through op."""
    words = scope.words
    encoding = words.encoding(at)
    if opcode == spv.Op.SpecConstantOp:
        split = _spec_op_operands(scope, at)
    else:
        split = words.split(at, at + encoding.head, encoding.letters, encoding.repeated)
    type = scope.type(at, words.all[at + 1]) if encoding.has_type else types.VOID
    operands = scope.pinned(at, split.ids)
    if opcode == spv.Op.ConstantComposite and any(_is_specialised(each) for each in operands):
        opcode = spv.Op.SpecConstantComposite  # llvm-spirv gets a table of addresses wrong.
    return Declaration(pass_through(opcode), type, operands, tuple(split.literals))


def _is_specialised(value: Value) -> bool:
    return spv.Op.SpecConstantTrue <= value.op.opcode <= spv.Op.SpecConstantOp


def _spec_op_operands(scope: ModuleScope, at: i64) -> Operands:
    inner = core_encoding(scope.words.all[at + 3])
    if inner is None:
        raise scope.words.unsupported(at, "its operation is not in the grammar")
    if scope.words.end(at) - at - 1 < inner.minimum:
        raise scope.words.error(at, "an operand is missing")
    return scope.words.split(at, at + 3, "l" + inner.letters, inner.repeated)
