"""Reads the types, constants and declarations of a file."""

from __future__ import annotations

from typing import Final

from shadir.formats.binary import container as tags
from shadir.formats.binary.cursor import DECORATIONS, Cursor
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.debug import is_debug_set
from shadir.ir.limits import MAX_TYPE_DEPTH
from shadir.ir.op import pass_through
from shadir.ir.placement import may_be_declared
from shadir.ir.types import ArrayType, ImageType, Member, OpaqueType, StructType, Type
from shadir.ir.values import Declaration, TypeOperand, Value, Variable

LARGEST_OPCODE: Final = 0xFFFF
_IMAGE_WORDS: Final = 6


class NodeReader:
    def __init__(self, cursor: Cursor, pool: ConstantPool) -> None:
        self._cursor = cursor
        self._pool = pool
        # All are made at once, so that a pointer can come ahead of its struct.
        self._structs = [StructType() for _ in range(cursor.count())]
        self._structs_defined = 0
        self._detailed: list[Type | Declaration] = []

    def read_nodes(self) -> None:
        cursor = self._cursor
        for _ in range(cursor.count()):
            tag = cursor.number()
            if tag >= tags.SCALAR:
                cursor.values.append(self._value(tag))
                continue
            type = self._type(tag)
            if type.depth > MAX_TYPE_DEPTH:
                raise cursor.error(f"types nest deeper than the limit of {MAX_TYPE_DEPTH}")
            cursor.types.append(type)
        if self._structs_defined < len(self._structs):
            raise cursor.error("a struct is never defined")

    def read_details(self) -> None:
        cursor = self._cursor
        for node in self._detailed:
            if isinstance(node, Declaration):
                cursor.attributes(node)
                if node.op.extended_set:
                    node.operands = [self._described(node) for _ in range(cursor.count())]
                    cursor.check_arguments(node.op, len(node.operands), node.literals)
                continue
            node.name, node.decorations = cursor.string(), cursor.decorations(DECORATIONS)
            if isinstance(node, StructType):
                for member in node.members:
                    member.name = cursor.string()
                    member.decorations = cursor.decorations(DECORATIONS)

    def _described(self, declaration: Declaration) -> Value:
        value = self._cursor.optional()
        if value is not None:
            return value
        if not is_debug_set(declaration.op.extended_set):
            raise self._cursor.error("only debug information may name what is gone")
        return Variable(types.BOOL, spv.StorageClass.Private)  # Which no shader lists.

    def _type(self, tag: int) -> Type:
        cursor = self._cursor
        if tag == tags.POINTER:
            return types.pointer(cursor.type(), cursor.word(), cursor.word())
        if tag == tags.STRUCT_POINTER:
            return types.pointer(self._structs[cursor.number()], cursor.word(), cursor.word())
        if tag == tags.VECTOR or tag == tags.MATRIX:
            return self._sequence(tag, cursor.type(), cursor.number())
        if tag == tags.STRUCT:
            struct = self._structs[self._structs_defined]
            self._structs_defined += 1
            self._detailed.append(struct)
            return struct.define([Member(cursor.data_type()) for _ in range(cursor.count())])
        if tag == tags.IMAGE:
            texel, words = cursor.type(), cursor.words()
            if not _IMAGE_WORDS <= len(words) <= _IMAGE_WORDS + 1 or texel.depth:
                raise cursor.error("an image type needs a scalar and six or seven words")
            return types.image(texel, words)
        if tag == tags.SAMPLED_IMAGE:
            image = cursor.type()
            if not isinstance(image, ImageType):
                raise cursor.error("a sampled image is not of an image")
            return types.sampled_image(image)
        if tag == tags.OPAQUE:
            return self._opaque()
        if tag != tags.DECORATED_ARRAY:
            return self._array(tag)
        plain = self._array(cursor.number())
        own = ArrayType(plain.element, plain.length, plain.stride, plain.spec_length)
        self._detailed.append(own)
        return own

    def _sequence(self, tag: int, element: Type, length: int) -> Type:
        if tag == tags.VECTOR and element.components == 1 and 2 <= length <= types.MAX_COMPONENTS:
            return types.vector(element, length)
        if tag == tags.MATRIX and element.components > 1 and 2 <= length <= types.MAX_COLUMNS:
            return types.matrix(element, length)
        raise self._cursor.error("there is no such vector or matrix")

    def _array(self, tag: int) -> ArrayType:
        cursor = self._cursor
        if tag != tags.ARRAY and tag != tags.SPEC_ARRAY:
            raise cursor.error(f"there is no kind of type {tag}")
        element, stride = cursor.data_type(), cursor.word()
        if tag == tags.ARRAY:
            array = types.array(element, cursor.word(), stride)
        else:
            length = cursor.value()
            if not isinstance(length, Declaration) or length.type.kind != types.INT_KIND:
                raise cursor.error("the length of an array is not an integer declaration")
            cursor.may_be_cyclic = True
            array = self._pool.spec_array(element, length, stride)
        assert isinstance(array, ArrayType)
        return array

    def _opaque(self) -> Type:
        cursor = self._cursor
        opcode = cursor.number()
        if opcode > LARGEST_OPCODE or not pass_through(opcode).name.startswith("OpType"):
            raise cursor.error(f"opcode {opcode} declares no type")
        operands = [cursor.untracked(each) for each in cursor.value_list()]
        type = OpaqueType(opcode, operands, cursor.literals())
        cursor.check_arguments(pass_through(opcode), len(operands), type.literals)
        type.depth = 1 + max([operand.type.depth for operand in operands], default=0)
        cursor.may_be_cyclic = cursor.may_be_cyclic or len(operands) > 0
        self._detailed.append(type)
        return type

    def _value(self, tag: int) -> Value:
        cursor, pool = self._cursor, self._pool
        if tag == tags.SCALAR:
            type, bits = cursor.type(), cursor.number()
            if type.components != 1 or bits >> type.width:
                raise cursor.error("a constant does not fit its type")
            return pool.scalar(type, bits)
        if tag == tags.COMPOSITE:
            return self._composite(cursor.type(), cursor.value_list())
        if tag == tags.DECLARATION:
            return self._declaration(cursor.type())
        if tag == tags.NULL:
            return pool.null(cursor.data_type())
        if tag == tags.UNDEF:
            return pool.undef(cursor.type())
        if tag == tags.TYPE_OPERAND:
            return TypeOperand(cursor.type())
        raise cursor.error(f"there is no kind of value {tag}")

    def _composite(self, type: Type, elements: list[Value]) -> Value:
        fits = len(elements) == type.length > 0
        for index, element in enumerate(elements):
            fits = fits and is_known(element) and element.type is type.element_type(index)
        if not fits:
            raise self._cursor.error("the elements of a constant do not match its type")
        return self._pool.composite(type, elements)

    def _declaration(self, type: Type) -> Value:
        cursor = self._cursor
        declaration = Declaration(cursor.op(), type, [], cursor.literals())
        op = declaration.op
        if not may_be_declared(op):
            raise cursor.error(f"{op.name} cannot stand outside a function")
        if not op.extended_set:
            declaration.operands = [cursor.pinned(each) for each in cursor.value_list()]
            cursor.check_arguments(op, len(declaration.operands), declaration.literals)
        self._detailed.append(declaration)
        return declaration
