"""Types, constants, variables and their annotations, each written when first asked for."""

from __future__ import annotations

from typing import Final

from shadir.errors import WriteError
from shadir.formats.spirv.encodings import FLAG_OF_DECORATION
from shadir.formats.spirv.writer.sections import NO_ID, Sections, interleave, number_words, put
from shadir.grammar import spv, tables
from shadir.ir import flags, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.limits import MAX_DEFINITION_DEPTH, MAX_TYPE_DEPTH
from shadir.ir.shader import Function, Shader
from shadir.ir.strings import with_string
from shadir.ir.types import (
    ArrayType,
    ImageType,
    OpaqueType,
    PointerType,
    SampledImageType,
    SequenceType,
    StructType,
    Type,
)
from shadir.ir.values import Constant, Declaration, Value, Variable

_NARROW_STORAGE: Final = frozenset(
    [
        spv.Capability.StorageBuffer8BitAccess,
        spv.Capability.StorageBuffer16BitAccess,
        spv.Capability.UniformAndStorageBuffer8BitAccess,
        spv.Capability.UniformAndStorageBuffer16BitAccess,
    ]
)
_WRITTEN_FLAGS: Final = flags.HAS_FAST_MATH | sum(FLAG_OF_DECORATION.values())
_STRING_DECORATIONS: Final = frozenset(
    [kind for kind, shape in tables.PARAMETERS["D"].items() if shape and not shape.strip("s")]
)
_LARGEST_INDEX: Final = 0x7FFFFFFF


class Globals:
    def __init__(self, shader: Shader, sections: Sections) -> None:
        self.shader = shader
        self.sections = sections
        self.value_ids: dict[Value, int] = {}
        self._type_ids: dict[Type, int] = {}
        self._function_types: dict[tuple[int, ...], int] = {}
        self._indices: dict[int, int] = {}
        self._open_structs: list[StructType] = []
        self._forward_pointers: list[PointerType] = []
        listed = [*shader.debug, *shader.declarations]
        self.extended: dict[Value, None] = {each: None for each in listed if each.op.extended_set}
        # The functions and extended instructions that stand further on in the module.
        self.unplaced: set[Value] = set()
        # How many definitions wait for the current one.
        self._depth = 0

    def type_id(self, type: Type) -> int:
        id = self._type_ids.get(type)
        if id is None:
            self._descend()
            id = self._write_type(type)
            self._depth -= 1
            if self._forward_pointers and not self._open_structs:
                self._define_forward_pointers()
        return id

    def function_type_id(self, function: Function) -> int:
        parts = [self.type_id(function.type)]
        parts.extend([self.type_id(param.type) for param in function.params])
        return self._signature_id(parts)

    def _signature_id(self, parts: list[int]) -> int:
        id = self._function_types.get(tuple(parts))
        if id is None:
            id = self._function_types[tuple(parts)] = self._declare(spv.Op.TypeFunction, parts)
        return id

    def value_id(self, value: Value) -> int:
        id = self.value_ids.get(value)
        if id is None:
            self._descend()
            id = self.value_ids[value] = self._write_value(value)
            self._depth -= 1
        return id

    def _descend(self) -> None:
        """The readers see to this, except for a cycle that leads through a pointer to a struct."""
        self._depth += 1
        if self._depth > 2 * MAX_DEFINITION_DEPTH:
            raise WriteError("a definition goes round in a circle")

    def index_id(self, index: int) -> int:
        """A constant whose signedness does not matter, such as the number of a member."""
        id = self._indices.get(index)
        if id is None:
            id = self._indices[index] = self.value_id(
                self.shader.constants.scalar(types.U32, index)
            )
        return id

    def operand_id(self, value: Value) -> int:
        """As `value_id`, for code: a small integer may later serve as an index too."""
        id = self.value_id(value)
        if isinstance(value, Constant) and is_index(value):
            self._indices.setdefault(value.bits, id)
        return id

    def extended_opcode(self, instr: Value) -> int:
        """A non-semantic instruction needs another opcode to name what is not yet defined."""
        if not instr.op.is_non_semantic or self.unplaced.isdisjoint(instr.operands):
            return spv.Op.ExtInst
        self.sections.has_forward_references = True
        return spv.Op.ExtInstWithForwardRefsKHR

    def annotate(self, id: int, value: Value) -> None:
        if value.name:
            put(self.sections.names, spv.Op.Name, with_string([id], value.name))
        if value.flags & _WRITTEN_FLAGS:
            self.decorate_flags(id, value.flags)
        for decoration in value.decorations:
            self._decorate(id, -1, decoration)

    def decorate_flags(self, id: int, bits: int) -> None:
        for kind, flag in FLAG_OF_DECORATION.items():
            if bits & flag:
                put(self.sections.decorations, spv.Op.Decorate, [id, kind])
        if bits & flags.HAS_FAST_MATH:
            mode = (bits & flags.FAST_MATH) >> flags.FAST_MATH_SHIFT
            words = [id, spv.Decoration.FPFastMathMode, mode]
            put(self.sections.decorations, spv.Op.Decorate, words)

    def _decorate(self, id: int, member: int, decoration: Decoration) -> None:
        words = [id, decoration.kind] if member < 0 else [id, member, decoration.kind]
        words.extend(decoration.words)
        if decoration.ids:
            opcode = spv.Op.DecorateId if member < 0 else spv.Op.MemberDecorateIdEXT
            words.extend([self.value_id(value) for value in decoration.ids])
        elif decoration.kind in _STRING_DECORATIONS:
            opcode = spv.Op.DecorateString if member < 0 else spv.Op.MemberDecorateString
        else:
            opcode = spv.Op.Decorate if member < 0 else spv.Op.MemberDecorate
        put(self.sections.decorations, opcode, words)

    def _declare(self, opcode: int, words: list[int]) -> int:
        id = self.sections.new_id()
        put(self.sections.globals, opcode, [id, *words])
        return id

    def _write_type(self, type: Type) -> int:
        self._write_decoration_operands(type.decorations)
        if isinstance(type, PointerType):
            return self._write_pointer(type)
        if isinstance(type, StructType):
            return self._write_struct(type)
        opcode, words = self._type_words(type)
        if opcode == spv.Op.TypeFunction:
            return self._type_ids.setdefault(type, self._signature_id(words))
        # Writing its parts may have written it, through a forward pointer.
        id = self._type_ids.get(type)
        if id is None:
            id = self._type_ids[type] = self._declare(opcode, words)
            self._annotate_type(id, type, type.stride if isinstance(type, ArrayType) else 0)
        return id

    def _write_decoration_operands(self, decorations: tuple[Decoration, ...]) -> None:
        """An id that decorates something must be defined ahead of it."""
        for decoration in decorations:
            for value in decoration.ids:
                self.value_id(value)

    def _type_words(self, type: Type) -> tuple[int, list[int]]:
        kind = type.kind
        if isinstance(type, ArrayType):
            element = self.type_id(type.element)
            if type.spec_length is not None:
                return spv.Op.TypeArray, [element, self.value_id(type.spec_length)]
            if type.length:
                return spv.Op.TypeArray, [element, self.index_id(type.length)]
            return spv.Op.TypeRuntimeArray, [element]
        if isinstance(type, SequenceType):
            opcode = spv.Op.TypeVector if kind == types.VECTOR_KIND else spv.Op.TypeMatrix
            return opcode, [self.type_id(type.element), type.length]
        if kind == types.FLOAT_KIND:
            return spv.Op.TypeFloat, [type.width]
        if kind == types.INT_KIND:
            return spv.Op.TypeInt, [type.width, int(type.signed)]
        if isinstance(type, ImageType):
            return spv.Op.TypeImage, [self.type_id(type.texel), *type.words]
        if isinstance(type, SampledImageType):
            return spv.Op.TypeSampledImage, [self.type_id(type.image)]
        if isinstance(type, OpaqueType):
            ids = [self.value_id(operand) for operand in type.operands]
            return type.opcode, interleave(ids, type.literals)
        if type is types.SAMPLER:
            return spv.Op.TypeSampler, []
        return spv.Op.TypeBool if type is types.BOOL else spv.Op.TypeVoid, []

    def _write_struct(self, struct: StructType) -> int:
        self._open_structs.append(struct)
        members = [self.type_id(member.type) for member in struct.members]
        for member in struct.members:
            self._write_decoration_operands(member.decorations)
        self._open_structs.pop()
        id = self._type_ids[struct] = self._declare(spv.Op.TypeStruct, members)
        self._annotate_type(id, struct, 0)
        for index, member in enumerate(struct.members):
            if member.name:
                put(self.sections.names, spv.Op.MemberName, with_string([id, index], member.name))
            for decoration in member.decorations:
                self._decorate(id, index, decoration)
        return id

    def _write_pointer(self, pointer: PointerType) -> int:
        if self._must_be_forward(pointer):
            id = self.sections.new_id()
            put(self.sections.globals, spv.Op.TypeForwardPointer, [id, pointer.mode])
            self._forward_pointers.append(pointer)
        else:
            pointee = self.type_id(pointer.pointee)
            if pointer in self._type_ids:
                return self._type_ids[pointer]
            id = self._declare(spv.Op.TypePointer, [pointer.mode, pointee])
        self._type_ids[pointer] = id
        self._annotate_type(id, pointer, pointer.stride)
        return id

    def _must_be_forward(self, pointer: PointerType) -> bool:
        """Following pointers from struct to struct could be cyclic, or very deep."""
        pointee = pointer.pointee
        if pointee.kind != types.STRUCT_KIND:
            return False
        if pointer.plain and not _NARROW_STORAGE.isdisjoint(self.shader.capabilities):
            # Or spirv-val looks through it, and takes it for a type that can only be stored.
            return True
        if not self._open_structs or pointee in self._type_ids:
            return False
        is_far = self._depth + pointee.depth > MAX_TYPE_DEPTH
        return pointer.plain or is_far or pointee in self._open_structs

    def _define_forward_pointers(self) -> None:
        self._open_structs.append(StructType())  # Keeps this from being entered again.
        while self._forward_pointers:
            pointer = self._forward_pointers.pop()
            words = [self._type_ids[pointer], pointer.mode, self.type_id(pointer.pointee)]
            put(self.sections.globals, spv.Op.TypePointer, words)
        self._open_structs.pop()

    def _annotate_type(self, id: int, type: Type, stride: int) -> None:
        if type.name:
            put(self.sections.names, spv.Op.Name, with_string([id], type.name))
        if stride:
            put(
                self.sections.decorations, spv.Op.Decorate, [id, spv.Decoration.ArrayStride, stride]
            )
        for decoration in type.decorations:
            self._decorate(id, -1, decoration)

    def _write_value(self, value: Value) -> int:
        if isinstance(value, Constant):
            return self._write_constant(value)
        if isinstance(value, Variable):
            return self._write_variable(value)
        if value.op is ops.UNDEF:
            return self._define(spv.Op.Undef, value.type, [])
        if value.op is ops.TYPE:
            return self.type_id(value.type)
        if value.op.extended_set and value not in self.extended:
            raise WriteError(f"{value.op.name} is used, but the shader does not list it")
        if value.op is ops.FUNCTION or value.op.extended_set:
            return self.sections.new_id()  # Written in its own turn.
        if isinstance(value, Declaration):
            return self._write_declaration(value)
        raise WriteError(f"`{value.op.name}` is used outside its function")

    def _define(self, opcode: int, type: Type, words: list[int]) -> int:
        type_id = self.type_id(type)
        id = self.sections.new_id()
        put(self.sections.globals, opcode, [type_id, id, *words])
        return id

    def _write_constant(self, constant: Constant) -> int:
        type = constant.type
        if type is types.BOOL:
            return self._define(
                spv.Op.ConstantTrue if constant.bits else spv.Op.ConstantFalse, type, []
            )
        if type.components == 1:
            words = number_words(constant.bits, type.width, type.signed)
            return self._define(spv.Op.Constant, type, words)
        if constant.is_null:
            return self._define(spv.Op.ConstantNull, type, [])
        elements = [self.operand_id(element) for element in constant.operands]
        return self._define(spv.Op.ConstantComposite, type, elements)

    def _write_variable(self, variable: Variable) -> int:
        self._write_decoration_operands(variable.decorations)
        words = [variable.mode]
        if variable.initializer is not None:
            words.append(self._initializer_id(variable.initializer, variable.mode))
        self.type_id(variable.type)
        loc = variable.loc
        if loc is not None and loc.file is not None:
            put(self.sections.globals, spv.Op.Line, [self.value_id(loc.file), loc.line, loc.column])
        id = self._define(spv.Op.Variable, variable.type, words)
        if loc is not None and loc.file is not None:
            put(self.sections.globals, spv.Op.NoLine, [])
        self.annotate(id, variable)
        return id

    def _initializer_id(self, value: Value, mode: int) -> int:
        """Vulkan lets workgroup memory start at `OpConstantNull`, but not at a plain zero."""
        is_zero = isinstance(value, Constant) and value.is_null and value.type.components == 1
        if is_zero and mode == spv.StorageClass.Workgroup:
            return self._define(spv.Op.ConstantNull, value.type, [])
        return self.value_id(value)

    def _write_declaration(self, root: Declaration) -> int:
        # Specialisation constants form chains of any length, so this cannot recurse.
        stack, id = [root], NO_ID
        while stack:
            top = stack[-1]
            waiting = [
                operand
                for operand in top.operands
                if isinstance(operand, Declaration) and operand not in self.value_ids
            ]
            if waiting:
                stack.extend(reversed(waiting))
            elif stack.pop() not in self.value_ids:
                id = self.value_ids[top] = self._write_verbatim(top)
        return id

    def _write_verbatim(self, declaration: Declaration) -> int:
        opcode = declaration.op.opcode
        shape = tables.INSTRUCTIONS.get(opcode, "TR")
        if "R" not in shape:
            raise WriteError(f"{declaration.op.name} stands where a value must")
        self._write_decoration_operands(declaration.decorations)
        ids = [self.value_id(operand) for operand in declaration.operands]
        words = interleave(ids, declaration.literals)
        if "T" in shape:
            id = self._define(opcode, declaration.type, words)
        else:
            id = self.sections.new_id()
            put(self.sections.section_of(opcode), opcode, [id, *words])
        self.annotate(id, declaration)
        return id


def is_index(constant: Constant) -> bool:
    """Whether it is a 32-bit integer that means the same signed and unsigned."""
    type = constant.type
    return (type is types.I32 or type is types.U32) and constant.bits <= _LARGEST_INDEX
