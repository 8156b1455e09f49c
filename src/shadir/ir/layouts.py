"""Layouts: where the parts of a type lie in memory. Everything that places data asks one.

A layout answers a type's size and alignment. Offsets and strides follow from those, unless it says
otherwise. A matrix lies as an array of its columns, or of its rows in a row-major member.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Final, Self

from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.opaque import as_bits
from shadir.ir.types import ArrayType, MatrixType, Member, StructType, Type, innermost

__all__ = [
    "CBuffer",
    "Declared",
    "Layout",
    "Natural",
    "OpenCL",
    "Scalar",
    "Slots",
    "Std140",
    "Std430",
    "named",
]

_VEC4_BYTES: Final = 16
_BOOL_BYTES: Final = 4
_POINTER_BYTES: Final = 8
_PLACEMENT_DECORATIONS: Final = (spv.Decoration.Offset, spv.Decoration.MatrixStride)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Layout:
    """The base of all layouts. An instance remembers the structs that it has placed.

    A subclass gives `size`, and may leave matrices, arrays and structs to this class. If it gives
    no `alignment`, that is 1.
    """

    name = "custom"
    # The bytes in one unit of size.
    unit = 1
    # Whether a struct's size rounds up to its alignment, and an array's to its stride.
    pads = True
    _spec_length: Callable[[ArrayType], int] | None = None

    def with_lengths(self, length: Callable[[ArrayType], int]) -> Self:
        """Say how long the arrays are that specialisation constants size. Call it before use."""
        self._spec_length = length
        return self

    def size(self, type: Type) -> int:
        """A runtime array counts as empty."""
        if isinstance(type, MatrixType):
            return self.size(_vectors(type, None))
        if isinstance(type, StructType):
            end = self._placed(type)[1]
            return round_up(end, self.alignment(type)) if self.pads else end
        if not isinstance(type, ArrayType):
            raise UsageError(f"the layout {self.name} gives no size to a scalar or a vector")
        length, stride = self.length(type), self.array_stride(type)
        if self.pads or not length:
            return length * stride
        return (length - 1) * stride + self._element_size(type)

    def alignment(self, type: Type) -> int:
        """An aggregate is aligned as the strictest of its parts."""
        if isinstance(type, MatrixType):
            return self.alignment(_vectors(type, None))
        if isinstance(type, ArrayType):
            return self.alignment(type.element)
        return self._placed(type)[2] if isinstance(type, StructType) else 1

    def offsets(self, struct: StructType) -> tuple[int, ...]:
        return self._placed(struct)[0]

    def place(self, struct: StructType, index: int, end: int) -> int:
        """The offset of a member, given where those before it end."""
        return round_up(end, self.alignment(stored_type(struct.members[index])))

    def array_stride(self, array: ArrayType) -> int:
        return round_up(self._element_size(array), self.alignment(array))

    def matrix_stride(self, matrix: MatrixType, member: Member | None = None) -> int:
        """From column to column, or from row to row if the member that holds it is row-major."""
        return self.array_stride(_vectors(matrix, member))

    def element_stride(self, type: Type, member: Member | None = None) -> int:
        """The bytes from one element, column or component to the next, in a part of a member."""
        matrix = innermost(member.type) if member is not None and is_row_major(member) else None
        if isinstance(matrix, MatrixType) and type.components:
            return self.matrix_stride(matrix, member) * self.unit
        if type.components or type is matrix:
            return self.component_size(type.scalar)
        stored = _as_stored(type, member)
        assert isinstance(stored, ArrayType)
        return self.array_stride(stored) * self.unit

    def component_size(self, scalar: Type) -> int:
        """In bytes, whatever the unit."""
        return self.size(scalar) if self.unit == 1 else _bytes_of(scalar)

    def length(self, array: ArrayType) -> int:
        if array.spec_length is None:
            return array.length
        if self._spec_length is None:
            raise UnsupportedError("the size of an array depends on a specialisation constant")
        return self._spec_length(array)

    def decorate(self, type: Type) -> Type:
        """The same type, with offsets and strides, in bytes, that state this layout."""
        return self._decorated(type, type, {})

    def _decorated(self, type: Type, stored: Type, done: dict[Type, Type]) -> Type:
        if isinstance(type, ArrayType) and isinstance(stored, ArrayType):
            element = self._decorated(type.element, stored.element, done)
            return _array_like(type, element, self.array_stride(stored) * self.unit)
        if isinstance(type, StructType) and type not in done:
            placed = zip(type.members, self.offsets(type), strict=True)
            members = [self._decorated_member(member, offset, done) for member, offset in placed]
            done[type] = StructType(type.name).define(members)
            done[type].decorations = type.decorations
        return done.get(type, type)

    def _decorated_member(self, member: Member, offset: int, done: dict[Type, Type]) -> Member:
        found = [each for each in member.decorations if each.kind not in _PLACEMENT_DECORATIONS]
        found.append(Decoration(spv.Decoration.Offset, (offset * self.unit,)))
        if isinstance(matrix := innermost(member.type), MatrixType):
            stride = self.matrix_stride(matrix, member) * self.unit
            found.append(Decoration(spv.Decoration.MatrixStride, (stride,)))
            is_column_major = decorations.has(member.decorations, spv.Decoration.ColMajor)
            if not is_row_major(member) and not is_column_major:
                found.append(Decoration(spv.Decoration.ColMajor))
        type = self._decorated(member.type, stored_type(member), done)
        return Member(type, member.name, tuple(found))

    @cached_property
    def _element_sizes(self) -> dict[Type, int]:
        return {}

    def _element_size(self, array: ArrayType) -> int:
        """Cached, as each level of a nest of arrays asks twice."""
        if array.element not in self._element_sizes:
            self._element_sizes[array.element] = self.size(array.element)
        return self._element_sizes[array.element]

    @cached_property
    def _structs(self) -> dict[StructType, tuple[tuple[int, ...], int, int]]:
        return {}

    def _placed(self, struct: StructType) -> tuple[tuple[int, ...], int, int]:
        """The members' offsets, where the last ends, and their strictest alignment."""
        if struct not in self._structs:
            offsets, end, alignment = [], 0, 1
            for index, member in enumerate(struct.members):
                stored = stored_type(member)
                offsets.append(self.place(struct, index, end))
                end = max(end, offsets[-1] + self.size(stored))
                alignment = max(alignment, self.alignment(stored))
            self._structs[struct] = tuple(offsets), end, alignment
        return self._structs[struct]


class Natural(Layout):
    """Each scalar is aligned to its size, and a vector as its components."""

    name = "natural"

    def size(self, type: Type) -> int:
        if _is_aggregate(type):
            return super().size(type)
        type = as_bits(type)
        return self.scalar_size(type.scalar) * max(type.components, 1)

    def alignment(self, type: Type) -> int:
        if _is_aggregate(type):
            return super().alignment(type)
        return self.scalar_size(as_bits(type).scalar)

    def scalar_size(self, scalar: Type) -> int:
        """Also of a pointer or a handle."""
        return _bytes_of(scalar)


class Scalar(Natural):
    """Vulkan's scalar block layout: a member may start in the padding of the one before."""

    name = "scalar"
    pads = False


class Std430(Natural):
    """A vector is aligned to its size, one of three components as one of four."""

    name = "std430"

    def alignment(self, type: Type) -> int:
        components = as_bits(type).components
        return super().alignment(type) * (4 if components == 3 else max(components, 1))


class Std140(Std430):
    """As `std430`, but arrays, matrices and structs are aligned to at least 16 bytes."""

    name = "std140"

    def alignment(self, type: Type) -> int:
        return max(super().alignment(type), _VEC4_BYTES if _is_aggregate(type) else 1)


class OpenCL(Std430):
    """C's rules. A vector of three is as large as one of four, and a struct may be packed."""

    name = "opencl"

    def __init__(self, pointer_size: int = _POINTER_BYTES) -> None:
        self.pointer_size = pointer_size

    def size(self, type: Type) -> int:
        return self.alignment(type) if as_bits(type).components else super().size(type)

    def alignment(self, type: Type) -> int:
        return 1 if _is_packed(type) else super().alignment(type)

    def place(self, struct: StructType, index: int, end: int) -> int:
        return end if _is_packed(struct) else super().place(struct, index, end)

    def scalar_size(self, scalar: Type) -> int:
        if scalar is types.BOOL:
            return 1
        return _bytes_of(scalar) if scalar.components else self.pointer_size


class CBuffer(Natural):
    """Direct3D's constant buffers: aggregates start a row of 16 bytes, and no vector spans two."""

    name = "d3d-cbuffer"
    pads = False

    def alignment(self, type: Type) -> int:
        return _VEC4_BYTES if _is_aggregate(type) else super().alignment(type)

    def place(self, struct: StructType, index: int, end: int) -> int:
        offset = super().place(struct, index, end)
        spans = offset % _VEC4_BYTES + self.size(stored_type(struct.members[index])) > _VEC4_BYTES
        return round_up(offset, _VEC4_BYTES) if spans else offset


class Slots(Layout):
    """Counts the locations of a stage's interface, each of which holds four 32-bit components."""

    name = "slots"
    unit = _VEC4_BYTES

    def size(self, type: Type) -> int:
        if _is_aggregate(type):
            return super().size(type)
        type = as_bits(type)
        return -(-_bytes_of(type.scalar) * max(type.components, 1) // _VEC4_BYTES)


class Declared(Scalar):
    """The module's own offsets and strides. What has none lies as under `scalar`."""

    name = "module"

    def offsets(self, struct: StructType) -> tuple[int, ...]:
        return self._stated_offsets(struct) or super().offsets(struct)

    def place(self, struct: StructType, index: int, end: int) -> int:
        stated = self._stated_offsets(struct)
        return stated[index] if stated else super().place(struct, index, end)

    def array_stride(self, array: ArrayType) -> int:
        return array.stride or super().array_stride(array)

    @cached_property
    def _stated(self) -> dict[StructType, tuple[int, ...]]:
        return {}

    def _stated_offsets(self, struct: StructType) -> tuple[int, ...]:
        # On a stage's outputs, `Offset` speaks of transform feedback, and only some may have it.
        if struct not in self._stated:
            found = [decorations.find(m.decorations, spv.Decoration.Offset) for m in struct.members]
            offsets = [each.words[0] for each in found if each is not None]
            self._stated[struct] = tuple(offsets) if len(offsets) == len(found) else ()
        return self._stated[struct]


BUILT_IN: Final[dict[str, type[Layout]]] = {
    each.name: each for each in (Std140, Std430, Scalar, OpenCL, CBuffer, Natural, Slots, Declared)
}


def named(layout: str | Layout) -> Layout:
    """The built-in layout of a name. A layout stands for itself."""
    if isinstance(layout, Layout):
        return layout
    if layout not in BUILT_IN:
        raise UsageError(f"there is no layout '{layout}'; choose from {', '.join(BUILT_IN)}")
    return BUILT_IN[layout]()


def is_row_major(member: Member | None) -> bool:
    return member is not None and decorations.has(member.decorations, spv.Decoration.RowMajor)


def stored_type(member: Member) -> Type:
    """A member's type, with its matrices as the arrays of vectors that lie in memory."""
    return _as_stored(member.type, member)


def _as_stored(type: Type, member: Member | None) -> Type:
    if isinstance(type, MatrixType):
        return _vectors(type, member)
    if isinstance(type, ArrayType) and isinstance(innermost(type), MatrixType):
        return _array_like(type, _as_stored(type.element, member), type.stride)
    return type


def _vectors(matrix: MatrixType, member: Member | None) -> ArrayType:
    vector, count = matrix.element, matrix.length
    if is_row_major(member):
        vector, count = types.vector(matrix.scalar, count), vector.components
    stride = member and decorations.number(member.decorations, spv.Decoration.MatrixStride)
    array = types.array(vector, count, stride or 0)
    assert isinstance(array, ArrayType)
    return array


def _array_like(array: ArrayType, element: Type, stride: int) -> Type:
    if array.spec_length is not None:
        return ArrayType(element, 0, stride, array.spec_length)
    return types.array(element, array.length, stride)


def _is_aggregate(type: Type) -> bool:
    return bool(type.kind & types.AGGREGATE_KINDS)


def _is_packed(type: Type) -> bool:
    return decorations.has(type.decorations, spv.Decoration.CPacked)


def _bytes_of(scalar: Type) -> int:
    if scalar is types.BOOL:
        return _BOOL_BYTES
    # A sampled image is two handles.
    return scalar.width // 8 or _POINTER_BYTES * (1 + (scalar.kind == types.SAMPLED_IMAGE_KIND))
