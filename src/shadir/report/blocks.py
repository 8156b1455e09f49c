"""The layout of a block as a host sees it: members, offsets, strides, and a NumPy dtype."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

import numpy as np

from shadir.analysis.resources import member_name, shape_of
from shadir.errors import InputError, UsageError
from shadir.formats.text.spelling import Speller
from shadir.ir import layouts
from shadir.ir.limits import deep_recursion
from shadir.ir.opaque import as_bits
from shadir.ir.types import ArrayType, MatrixType, PointerType, StructType, Type, innermost
from shadir.run.layout import code_of

# Structs that each hold the one before twice would otherwise fill any memory.
MAX_MEMBERS: Final = 100_000
# The one field of an element that has padding after it.
PADDED_FIELD: Final = "value"
# A boolean in memory is a word, and a pointer a device address.
_STORED_CODES: Final = {"?": "I", "P": "Q"}

Dtype = np.dtype[Any]


@dataclass(frozen=True)
class MemberReport:
    """`type` is that of one element, if `shape` lists array lengths. A run-time length is 0.

    `offset` counts from the struct that holds it. `used` says whether code can reach it, or the
    member of the block that it is part of.
    """

    name: str
    type: str
    shape: tuple[int, ...]
    offset: int
    size: int
    array_strides: tuple[int, ...]
    matrix_stride: int | None
    row_major: bool
    used: bool
    members: tuple[MemberReport, ...]
    # The code of an element's scalars, or none for a struct, and their shape as they are stored.
    _code: str = field(repr=False, compare=False)
    _extent: tuple[int, ...] = field(repr=False, compare=False)

    # Structs nest too deeply for the usual ways, which take several frames for each.

    def __reduce__(self) -> tuple[object, ...]:
        return MemberReport, tuple(vars(self).values())

    def __deepcopy__(self, memo: object) -> MemberReport:
        return self


@dataclass(frozen=True)
class BlockReport:
    """`size` is in bytes, with a run-time array empty."""

    name: str
    size: int
    members: tuple[MemberReport, ...]

    @property
    def dtype(self) -> Dtype:
        """A structured dtype with the block's offsets, in which a run-time array is empty."""
        return self.dtype_for(0)

    def dtype_for(self, length: int) -> Dtype:
        """The dtype with so many elements in the run-time array that ends the block."""
        try:
            with deep_recursion():
                return _struct_dtype(self.members, length)
        except (ValueError, OverflowError) as error:
            raise UsageError(f"NumPy has no dtype for the block {self.name!r}: {error}") from error


class BlockReader:
    """Describes the blocks of one shader. `pointees` gathers the structs that members point to."""

    def __init__(self, layout: layouts.Layout) -> None:
        self.pointees: dict[StructType, None] = {}
        self._layout = layout
        self._speller = Speller()
        self._count = 0

    def type_name(self, type: Type) -> str:
        """As IR text spells it."""
        return self._speller.type_name(type)

    def block(self, struct: StructType, used: Collection[int]) -> BlockReport:
        members = self._members(struct, used)
        return BlockReport(struct.name, _end_of(members), members)

    def count(self, struct: StructType) -> None:
        """Charge a struct's members to the limit."""
        self._count += struct.length
        if self._count > MAX_MEMBERS:
            raise InputError(f"its interface has more than {MAX_MEMBERS:,} members to list")

    def _members(self, struct: StructType, used: Collection[int]) -> tuple[MemberReport, ...]:
        self.count(struct)
        return tuple(self._member(struct, index, index in used) for index in range(struct.length))

    def _member(self, struct: StructType, index: int, used: bool) -> MemberReport:
        layout, member = self._layout, struct.members[index]
        element, stored = innermost(member.type), layouts.stored_type(member)
        inner: tuple[MemberReport, ...] = ()
        if isinstance(element, StructType):
            inner = self._members(element, range(element.length) if used else ())
        elif isinstance(element, PointerType) and isinstance(element.pointee, StructType):
            self.pointees[element.pointee] = None
        # A matrix is stored as one more array, of its columns or rows.
        strides = [layout.array_stride(array) for array in _arrays(stored)]
        if isinstance(stored, ArrayType):
            size = layout.length(stored) * strides[0]
        else:
            size = _end_of(inner) if inner else layout.size(stored)
        is_matrix = isinstance(element, MatrixType)
        matrix_stride = strides.pop() if is_matrix else None
        row_major = is_matrix and layouts.is_row_major(member)
        return MemberReport(
            name=member_name(struct, index),
            type=self.type_name(element),
            shape=shape_of(member.type, layout),
            offset=layout.offsets(struct)[index],
            size=size,
            array_strides=tuple(strides),
            matrix_stride=matrix_stride,
            row_major=row_major,
            used=used,
            members=inner,
            _code="" if isinstance(element, StructType) else code_of(as_bits(element)),
            _extent=_extent_of(as_bits(element), row_major),
        )


def _arrays(type: Type) -> list[ArrayType]:
    """An array and the arrays inside it, outermost first."""
    found = []
    while isinstance(type, ArrayType):
        found.append(type)
        type = type.element
    return found


def _extent_of(element: Type, row_major: bool) -> tuple[int, ...]:
    if isinstance(element, MatrixType):
        columns, rows = element.length, element.element.length
        return (rows, columns) if row_major else (columns, rows)
    return (element.components,) if element.components > 1 else ()


def _end_of(members: Sequence[MemberReport]) -> int:
    return max((member.offset + member.size for member in members), default=0)


def _struct_dtype(members: Sequence[MemberReport], open_length: int, stride: int = 0) -> Dtype:
    names: dict[str, None] = {}
    for index, member in enumerate(members):
        names[f"{member.name}.{index}" if member.name in names else member.name] = None
    formats = [_member_dtype(member, open_length) for member in members]
    offsets = [member.offset for member in members]
    ends = [offset + dtype.itemsize for offset, dtype in zip(offsets, formats, strict=True)]
    size = max([stride, *ends])
    return np.dtype({"names": [*names], "formats": formats, "offsets": offsets, "itemsize": size})


def _member_dtype(member: MemberReport, open_length: int) -> Dtype:
    code, extent, strides = member._code, member._extent, member.array_strides
    if code:
        dtype = np.dtype(("<" + _STORED_CODES.get(code, code), extent[-1:]))
    else:
        dtype = _struct_dtype(member.members, open_length, strides[-1] if strides else 0)
    if member.matrix_stride is not None:
        dtype = _repeated(dtype, extent[0], member.matrix_stride)
    for length, stride in zip(reversed(member.shape), reversed(strides), strict=True):
        dtype = _repeated(dtype, length or open_length, stride)
    return dtype


def _repeated(element: Dtype, length: int, stride: int) -> Dtype:
    """NumPy's subarrays have no stride, so an element that needs padding becomes a struct."""
    if stride != element.itemsize:
        element = np.dtype({"names": [PADDED_FIELD], "formats": [element], "itemsize": stride})
    return np.dtype((element.base, (length, *element.shape)))
