"""Types. They are interned, so compare them with `is`.

Get types from the functions at the end of this file. Only structs and opaque types are nominal:
each one made is a new type. Offsets, strides and majorness belong to the type.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from shadir.grammar import name_of, spv
from shadir.ir.decorations import NO_DECORATIONS, Decoration
from shadir.ir.native_int import i64

if TYPE_CHECKING:
    from shadir.ir.values import Value

# Kinds are bits, so that an op's row can accept several.
VOID_KIND: Final = 1 << 0
BOOL_KIND: Final = 1 << 1
INT_KIND: Final = 1 << 2
FLOAT_KIND: Final = 1 << 3
VECTOR_KIND: Final = 1 << 4
MATRIX_KIND: Final = 1 << 5
ARRAY_KIND: Final = 1 << 6
STRUCT_KIND: Final = 1 << 7
POINTER_KIND: Final = 1 << 8
IMAGE_KIND: Final = 1 << 9
SAMPLER_KIND: Final = 1 << 10
SAMPLED_IMAGE_KIND: Final = 1 << 11
OPAQUE_KIND: Final = 1 << 12

SCALAR_KINDS: Final = BOOL_KIND | INT_KIND | FLOAT_KIND
AGGREGATE_KINDS: Final = MATRIX_KIND | ARRAY_KIND | STRUCT_KIND
COMPOSITE_KINDS: Final = VECTOR_KIND | AGGREGATE_KINDS
HANDLE_KINDS: Final = IMAGE_KIND | SAMPLER_KIND | SAMPLED_IMAGE_KIND

_KIND_NAMES: Final = {
    VOID_KIND: "void",
    BOOL_KIND: "bool",
    STRUCT_KIND: "struct",
    IMAGE_KIND: "image",
    SAMPLER_KIND: "sampler",
    SAMPLED_IMAGE_KIND: "sampled_image",
    OPAQUE_KIND: "opaque",
}


class Type:
    """What passes ask of any type stands here, so that they seldom need to downcast."""

    def __init__(self, kind: int) -> None:
        self.kind: i64 = kind
        self.name = ""
        self.decorations = NO_DECORATIONS
        # For scalars, vectors and matrices: the kind, bits and signedness of one component.
        self.scalar_kind: i64 = 0
        self.width = 0
        self.signed = False
        # 1 for a scalar, the length of a vector, otherwise 0.
        self.components = 0
        # Components, columns, elements or members; 0 if there are none or the count is not fixed.
        self.length = 0
        # Plain data may go through a phi, be selected and left undefined. Handles, logical
        # pointers, runtime arrays and opaque types are not plain, nor is what holds one.
        self.plain = True
        # How many vectors, scalars and other unsplittable parts it holds.
        self.leaves = 1
        self.depth = 0
        self._derived: dict[int, Type] = {}

    def __repr__(self) -> str:
        """An outline for whoever debugs a pass. Only the text form spells a type in full."""
        if self.kind == INT_KIND or self.kind == FLOAT_KIND:
            return f"{'f' if self.kind == FLOAT_KIND else 'i' if self.signed else 'u'}{self.width}"
        if self.kind == VECTOR_KIND or self.kind == MATRIX_KIND:
            return f"{self.element_type(0)!r}x{self.length}"
        if self.kind == ARRAY_KIND:
            return f"array<{self.element_type(0)!r}, {self.length or '?'}>"
        if isinstance(self, PointerType):
            return f"ptr<{name_of(spv.StorageClass, self.mode)}, {self.pointee!r}>"
        return f"{_KIND_NAMES[self.kind]} {self.name}".rstrip()

    @property
    def scalar(self) -> Type:
        """The component type of a vector or matrix; any other type is its own."""
        return self

    def element_type(self, index: int) -> Type:
        raise TypeError("not a composite type")


class ScalarType(Type):
    def __init__(self, kind: int, width: int, signed: bool) -> None:
        super().__init__(kind)
        self.scalar_kind = kind
        self.width = width
        self.signed = signed
        self.components = 1


class SequenceType(Type):
    """A vector, matrix or array: elements of one type."""

    def __init__(self, kind: int, element: Type, length: int) -> None:
        super().__init__(kind)
        self.element = element
        self.length = length
        self.plain = element.plain
        self.depth = element.depth + 1

    def element_type(self, index: int) -> Type:
        return self.element


class VectorType(SequenceType):
    def __init__(self, element: Type, length: int) -> None:
        super().__init__(VECTOR_KIND, element, length)
        self.scalar_kind = element.scalar_kind
        self.width = element.width
        self.signed = element.signed
        self.components = length

    @property
    def scalar(self) -> Type:
        return self.element


class MatrixType(SequenceType):
    """A sequence of columns. Its stride and majorness decorate the struct member that holds it."""

    def __init__(self, column: Type, length: int) -> None:
        super().__init__(MATRIX_KIND, column, length)
        self.scalar_kind = column.scalar_kind
        self.width = column.width
        self.leaves = length

    @property
    def scalar(self) -> Type:
        return self.element.scalar


class ArrayType(SequenceType):
    """`length` is 0 for a runtime array, and for one sized by the value `spec_length`."""

    def __init__(self, element: Type, length: int, stride: int, spec_length: Value | None) -> None:
        super().__init__(ARRAY_KIND, element, length)
        self.stride = stride
        self.spec_length = spec_length
        self.leaves = length * element.leaves if length else 1
        self.plain = element.plain and (length > 0 or spec_length is not None)


class Member:
    def __init__(
        self, type: Type, name: str = "", decorations: tuple[Decoration, ...] = NO_DECORATIONS
    ) -> None:
        self.type = type
        self.name = name
        self.decorations = decorations


class StructType(Type):
    """Made empty and then defined, so that a member can point to the struct itself."""

    def __init__(self, name: str = "") -> None:
        super().__init__(STRUCT_KIND)
        self.name = name
        self.members: list[Member] = []
        self._without_layout: Type | None = None

    def define(self, members: list[Member]) -> StructType:
        self.members = members
        self.length = len(members)
        self.leaves = 0
        for member in members:
            self.plain = self.plain and member.type.plain
            self.leaves += member.type.leaves
            self.depth = max(self.depth, member.type.depth + 1)
        return self

    def element_type(self, index: int) -> Type:
        return self.members[index].type


class PointerType(Type):
    """The type of a deref. `mode` is a `spv.StorageClass`; `stride` serves pointer arithmetic."""

    def __init__(self, pointee: Type, mode: int, stride: int) -> None:
        super().__init__(POINTER_KIND)
        self.pointee = pointee
        self.mode = mode
        self.stride = stride
        self.plain = mode == spv.StorageClass.PhysicalStorageBuffer
        self.depth = 1 if self.plain and pointee.kind == STRUCT_KIND else pointee.depth + 1


class ImageType(Type):
    """`words` are the literals of `OpTypeImage`, which the other fields name."""

    def __init__(self, texel: Type, words: tuple[int, ...]) -> None:
        super().__init__(IMAGE_KIND)
        self.plain = False
        self.texel = texel
        self.words = words
        self.dim = words[0]
        self.arrayed = words[2] == 1
        self.multisampled = words[3] == 1
        self.storage = words[4] != 1
        self.format = words[5]


class SampledImageType(Type):
    def __init__(self, image: ImageType) -> None:
        super().__init__(SAMPLED_IMAGE_KIND)
        self.plain = False
        self.image = image


class OpaqueType(Type):
    """A type that we do not model, held as its instruction (see `Value.literals`)."""

    def __init__(self, opcode: int, operands: list[Value], literals: tuple[int, ...]) -> None:
        super().__init__(OPAQUE_KIND)
        self.plain = False
        self.opcode = opcode
        self.operands = operands
        self.literals = literals


def _without_data(kind: int) -> Type:
    type = Type(kind)
    type.plain = False
    return type


VOID: Final = _without_data(VOID_KIND)
SAMPLER: Final = _without_data(SAMPLER_KIND)
BOOL: Final[Type] = ScalarType(BOOL_KIND, 1, False)

INT_WIDTHS: Final = (8, 16, 32, 64)
FLOAT_WIDTHS: Final = (16, 32, 64)
MAX_COMPONENTS: Final = 16
MAX_COLUMNS: Final = 4
_UNSIGNED: Final[dict[int, Type]] = {w: ScalarType(INT_KIND, w, False) for w in INT_WIDTHS}
_SIGNED: Final[dict[int, Type]] = {w: ScalarType(INT_KIND, w, True) for w in INT_WIDTHS}
_FLOATS: Final[dict[int, Type]] = {w: ScalarType(FLOAT_KIND, w, False) for w in FLOAT_WIDTHS}
_IMAGES: Final[dict[tuple[Type, tuple[int, ...]], ImageType]] = {}

U32: Final = _UNSIGNED[32]
I32: Final = _SIGNED[32]
F32: Final = _FLOATS[32]


def integer(width: int, signed: bool) -> Type:
    return _SIGNED[width] if signed else _UNSIGNED[width]


def floating(width: int) -> Type:
    return _FLOATS[width]


# A derived type is cached on the type that it is made from, and so lives no longer than that.
# The key packs its parameters into one integer, with one of these tags in the low bits.
_VECTOR_TAG: Final = 0
_MATRIX_TAG: Final = 1
_ARRAY_TAG: Final = 2
_POINTER_TAG: Final = 3
_SAMPLED_TAG: Final = 4


def _intern(base: Type, key: int, derived: Type) -> Type:
    return base._derived.setdefault(key, derived)


def vector(element: Type, length: int) -> Type:
    """A vector type; for length 1, the scalar itself."""
    if length == 1:
        return element
    key = length << 3 | _VECTOR_TAG
    return element._derived.get(key) or _intern(element, key, VectorType(element, length))


def matrix(column: Type, length: int) -> Type:
    key = length << 3 | _MATRIX_TAG
    return column._derived.get(key) or _intern(column, key, MatrixType(column, length))


def array(element: Type, length: int, stride: int = 0) -> Type:
    """An array of fixed length; for length 0, a runtime array."""
    key = (length << 32 | stride) << 3 | _ARRAY_TAG
    known = element._derived.get(key)
    return known or _intern(element, key, ArrayType(element, length, stride, None))


def pointer(pointee: Type, mode: int, stride: int = 0) -> Type:
    key = (stride << 32 | mode) << 3 | _POINTER_TAG
    known = pointee._derived.get(key)
    return known or _intern(pointee, key, PointerType(pointee, mode, stride))


def image(texel: Type, words: tuple[int, ...]) -> ImageType:
    return _IMAGES.setdefault((texel, words), ImageType(texel, words))


def sampled_image(base: ImageType) -> Type:
    return base._derived.get(_SAMPLED_TAG) or _intern(base, _SAMPLED_TAG, SampledImageType(base))


def innermost(type: Type) -> Type:
    """What an array of arrays holds in the end; any other type is its own."""
    while isinstance(type, ArrayType):
        type = type.element
    return type


def scalar_paths(type: Type) -> list[tuple[int, ...]]:
    """The way to each scalar of a type, in order."""
    if type.components == 1:
        return [()]
    return [(n, *path) for n in range(type.length) for path in scalar_paths(type.element_type(n))]


def type_at(type: Type, path: tuple[int, ...]) -> Type:
    """The type of the part that a path of constant indices names."""
    for index in path:
        type = type.element_type(index)
    return type


_LAYOUT_DECORATIONS: Final = frozenset(
    [
        spv.Decoration.Offset,
        spv.Decoration.MatrixStride,
        spv.Decoration.RowMajor,
        spv.Decoration.ColMajor,
        spv.Decoration.Block,
        spv.Decoration.BufferBlock,
    ]
)


def without_layout(type: Type) -> Type:
    """The same type with no offsets or strides, as local variables need."""
    if isinstance(type, ArrayType):
        element = without_layout(type.element)
        if type.spec_length is None:
            return array(element, type.length)
        unchanged = element is type.element and not type.stride
        return type if unchanged else ArrayType(element, 0, 0, type.spec_length)
    if not isinstance(type, StructType):
        return type
    if type._without_layout is None:
        members = [Member(without_layout(member.type), member.name) for member in type.members]
        laid_out = any(
            bare.type is not member.type
            or any(decoration.kind in _LAYOUT_DECORATIONS for decoration in member.decorations)
            for bare, member in zip(members, type.members, strict=True)
        )
        type._without_layout = StructType(type.name).define(members) if laid_out else type
    return type._without_layout


def same_shape(a: Type, b: Type) -> bool:
    """Whether two types differ in nothing but layout and names."""
    return a is b or _same_shape(a, b, set())


def _same_shape(a: Type, b: Type, compared: set[tuple[Type, Type]]) -> bool:
    """A pair of structs is compared once, as the ways to reach it can double at each level."""
    if a is b:
        return True
    if isinstance(a, ArrayType) and isinstance(b, ArrayType):
        same_length = a.length == b.length and a.spec_length is b.spec_length
        return same_length and _same_shape(a.element, b.element, compared)
    if not isinstance(a, StructType) or not isinstance(b, StructType) or a.length != b.length:
        return False
    if (a, b) in compared:
        return True
    compared.add((a, b))
    return all(_same_shape(a.element_type(i), b.element_type(i), compared) for i in range(a.length))
