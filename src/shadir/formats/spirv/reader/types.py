"""Type declarations."""

from __future__ import annotations

from typing import Final

from shadir.formats.spirv.reader.annotations import Annotation
from shadir.formats.spirv.reader.scope import FunctionType, ModuleScope
from shadir.grammar import names, spv
from shadir.ir import decorations, ops, types
from shadir.ir.limits import MAX_TYPE_DEPTH
from shadir.ir.native_int import i64
from shadir.ir.op import pass_through
from shadir.ir.types import ArrayType, ImageType, Member, OpaqueType, StructType, Type
from shadir.ir.values import Constant, Declaration

TYPE_OPCODES: Final = frozenset(
    [opcode for opcode, name in names(spv.Op).items() if name.startswith("Type")]
)
_LONGEST_ARRAY: Final = 0xFFFFFFFF
_NO_ANNOTATION: Final = Annotation()


class TypeReader:
    def __init__(self, scope: ModuleScope) -> None:
        self.scope = scope
        self.words = scope.words
        self.word = scope.words.all
        self._opaque_types: dict[tuple[object, ...], Type] = {}
        self._long_lengths: dict[Constant, Declaration] = {}
        self._forward_structs: dict[int, StructType] = {}
        self._forward: set[int] = set()
        self._lookahead: dict[int, int] = {}

    def read(self, opcode: i64, at: i64) -> None:
        if opcode == spv.Op.TypeForwardPointer:
            self._forward_pointer(at)
            return
        if not self.words.encoding(at).has_result:
            raise self.words.unsupported(at, "shadir does not read this instruction")
        id = self.word[at + 1]
        if opcode == spv.Op.TypeFunction:
            result = self.scope.type(at, self.word[at + 2])
            params = [self._data_type(at, each) for each in self.word[at + 3 : self.words.end(at)]]
            self.scope.function_types[id] = FunctionType(result, params)
            return
        if self.scope.values.has(id) or (self.scope.types.has(id) and id not in self._forward):
            raise self.scope.redefined(at, id)
        annotation = self.scope.annotations.by_id.get(id) or _NO_ANNOTATION
        type = self._modelled(opcode, at, annotation) or self._opaque(opcode, at, annotation)
        if type.depth > MAX_TYPE_DEPTH:
            raise self.words.error(at, f"types nest deeper than the limit of {MAX_TYPE_DEPTH}")
        self.scope.types.put(id, type)

    def _modelled(self, opcode: i64, at: i64, annotation: Annotation) -> Type | None:
        word = self.word
        if opcode == spv.Op.TypePointer:
            return self._pointer(at, self.scope.type(at, word[at + 3]))
        if opcode == spv.Op.TypeVector:
            return self._vector(at)
        if opcode == spv.Op.TypeInt or opcode == spv.Op.TypeFloat:
            return self._number(opcode, at)
        if opcode == spv.Op.TypeStruct:
            return self._struct(at, annotation)
        if opcode == spv.Op.TypeArray or opcode == spv.Op.TypeRuntimeArray:
            return self._array(at, annotation)
        if opcode == spv.Op.TypeMatrix:
            return self._matrix(at)
        if opcode == spv.Op.TypeImage:
            texel = self.scope.type(at, word[at + 2])
            return types.image(texel, tuple(word[at + 3 : self.words.end(at)]))
        if opcode == spv.Op.TypeSampledImage:
            image = self.scope.type(at, word[at + 2])
            if not isinstance(image, ImageType):
                raise self.words.error(at, f"%{word[at + 2]} is not an image type")
            return types.sampled_image(image)
        if opcode == spv.Op.TypeVoid:
            return types.VOID
        if opcode == spv.Op.TypeBool:
            return types.BOOL
        return types.SAMPLER if opcode == spv.Op.TypeSampler else None

    def _number(self, opcode: i64, at: i64) -> Type | None:
        width = self.word[at + 2]
        if opcode == spv.Op.TypeInt and width in types.INT_WIDTHS:
            if self.word[at + 3] > 1:
                raise self.words.error(at, "its signedness is neither 0 nor 1")
            type = types.integer(width, self.word[at + 3] == 1)
            capability = spv.Capability.Int8 if width == 8 else spv.Capability.Int16
        elif opcode == spv.Op.TypeFloat and width in types.FLOAT_WIDTHS:
            if self.words.end(at) > at + 3:
                return None  # Not an IEEE encoding.
            type, capability = types.floating(width), spv.Capability.Float16
        else:
            return None
        if width < 32 and capability not in self.scope.shader.capabilities:
            self.scope.unmodelled.add(type)
            self.scope.storage_only.add(type)
        return type

    def _vector(self, at: i64) -> Type | None:
        element, length = self.scope.type(at, self.word[at + 2]), self.word[at + 3]
        if not element.kind & types.SCALAR_KINDS or not 2 <= length <= types.MAX_COMPONENTS:
            return None
        return self._inherit_unmodelled(types.vector(element, length), element)

    def _matrix(self, at: i64) -> Type | None:
        column, length = self.scope.type(at, self.word[at + 2]), self.word[at + 3]
        if column.kind == types.OPAQUE_KIND:
            return None
        if column.kind != types.VECTOR_KIND or not 2 <= length <= types.MAX_COLUMNS:
            raise self.words.error(at, "a matrix needs two to four vectors")
        return self._inherit_unmodelled(types.matrix(column, length), column)

    def _array(self, at: i64, annotation: Annotation) -> Type:
        element = self._data_type(at, self.word[at + 2])
        stride = decorations.number(annotation.decorations, spv.Decoration.ArrayStride) or 0
        length = self.scope.value(at, self.word[at + 3]) if self.words.end(at) > at + 3 else None
        if (
            isinstance(length, Constant)
            and length.type.kind == types.INT_KIND
            and length.bits > _LONGEST_ARRAY
        ):
            length = self._long_length(length)
        if length is None:
            type = types.array(element, 0, stride)
        elif isinstance(length, Declaration):
            self.scope.may_be_cyclic = True
            type = self.scope.shader.constants.spec_array(element, length, stride)
        elif isinstance(length, Constant) and length.type.kind == types.INT_KIND and length.bits:
            type = types.array(element, length.bits, stride)
        else:
            raise self.words.error(at, "its length is not a positive integer constant")
        others = decorations.without(annotation.decorations, spv.Decoration.ArrayStride)
        if others and isinstance(type, ArrayType):
            type = ArrayType(element, type.length, stride, type.spec_length)
            type.decorations = others
        return self._inherit_unmodelled(type, element)

    def _long_length(self, length: Constant) -> Declaration:
        """A length over 32 bits is hidden from passes, as a specialised one is."""
        words = (length.bits & _LONGEST_ARRAY, length.bits >> 32)
        held = Declaration(pass_through(spv.Op.Constant), length.type, [], words)
        return self._long_lengths.setdefault(length, held)

    def _struct(self, at: i64, annotation: Annotation) -> Type:
        struct = self._forward_structs.pop(self.word[at + 1], None) or StructType()
        struct.name, struct.decorations = annotation.name, annotation.decorations
        members: list[Member] = []
        for index in range(at + 2, self.words.end(at)):
            member = Member(self._data_type(at, self.word[index]))
            if annotation.members is not None:
                described = annotation.members.get(len(members), _NO_ANNOTATION)
                member.name, member.decorations = described.name, described.decorations
            members.append(member)
            self._inherit_unmodelled(struct, member.type)
        return struct.define(members)

    def _pointer(self, at: i64, pointee: Type) -> Type:
        annotation = self.scope.annotations.by_id.get(self.word[at + 1]) or _NO_ANNOTATION
        stride = decorations.number(annotation.decorations, spv.Decoration.ArrayStride) or 0
        if len(annotation.decorations) > (1 if stride else 0):
            raise self.words.unsupported(at, "the pointer type has a decoration beside its stride")
        return types.pointer(pointee, self.word[at + 2], stride)

    def _forward_pointer(self, at: i64) -> None:
        """Make the pointer now, to a struct that is still empty."""
        if not self._lookahead:
            self._look_ahead(at)
        id = self.word[at + 1]
        definition = self._lookahead.get(id)
        if definition is None or self.word[definition] & 0xFFFF != spv.Op.TypePointer:
            raise self.words.error(at, f"%{id} is never defined as a pointer")
        pointee_id = self.word[definition + 3]
        pointee = self.scope.types.get(pointee_id) or self._forward_structs.get(pointee_id)
        if pointee is None:
            if self.word[self._lookahead.get(pointee_id, at)] & 0xFFFF != spv.Op.TypeStruct:
                raise self.words.unsupported(at, "it does not point to a struct")
            pointee = self._forward_structs[pointee_id] = StructType()
        self._forward.add(id)
        self.scope.types.put(id, self._pointer(definition, pointee))

    def _look_ahead(self, at: i64) -> None:
        while at < len(self.word) and self.word[at] & 0xFFFF != spv.Op.Function:
            end = self.words.checked_end(at)
            if self.word[at] & 0xFFFF in (spv.Op.TypePointer, spv.Op.TypeStruct):
                self._lookahead[self.word[at + 1]] = at
            at = end

    def _opaque(self, opcode: i64, at: i64, annotation: Annotation) -> Type:
        encoding = self.words.encoding(at)
        split = self.words.split(at, at + 2, encoding.letters, encoding.repeated)
        type = OpaqueType(opcode, self.scope.pinned(at, split.ids), tuple(split.literals))
        if not annotation.decorations:
            # Equal constants have become one, and SPIR-V allows no two types that are alike.
            parts = [each.type if each.op is ops.TYPE else each for each in type.operands]
            first = self._opaque_types.setdefault((opcode, type.literals, *parts), type)
            if first is not type:
                return first
        type.name, type.decorations = annotation.name, annotation.decorations
        type.depth = 1 + max([operand.type.depth for operand in type.operands], default=0)
        self.scope.unmodelled.add(type)
        for operand in type.operands:
            self.scope.may_be_cyclic = True
            self._inherit_unmodelled(type, operand.type)
        return type

    def _inherit_unmodelled(self, type: Type, part: Type) -> Type:
        if self.scope.unmodelled and part in self.scope.unmodelled:
            self.scope.unmodelled.add(type)
            if part in self.scope.storage_only:
                self.scope.storage_only.add(type)
        return type

    def _data_type(self, at: i64, id: i64) -> Type:
        type = self.scope.type(at, id)
        if type is types.VOID:
            raise self.words.error(at, "void cannot be part of a type")
        return type
