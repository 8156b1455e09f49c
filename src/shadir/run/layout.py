"""Where the scalars of a type lie in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from shadir.errors import InputError
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.types import ArrayType, MatrixType, Member, SequenceType, StructType, Type
from shadir.ir.values import Value
from shadir.run.inputs import Array

# The stride of a matrix and whether it is row-major, which come from the member that holds it.
Majorness = tuple[int, bool]
PACKED: Final[Majorness] = (0, False)

MAX_SCALARS: Final = 1 << 26

# A scalar's code is its letter in `struct` and NumPy. A boolean takes four bytes, and `P` stands
# for a pointer or a handle, which takes eight.
_FLOAT_CODES: Final = {16: "e", 32: "f", 64: "d"}
_SIGNED_CODES: Final = {8: "b", 16: "h", 32: "i", 64: "q"}
FLOAT_CODES: Final = "efd"


def code_of(type: Type) -> str:
    """The code of a scalar, or of the components of a vector or matrix."""
    if type.scalar_kind == types.FLOAT_KIND:
        return _FLOAT_CODES[type.width]
    if type.scalar_kind == types.INT_KIND:
        return _SIGNED_CODES[type.width] if type.signed else _SIGNED_CODES[type.width].upper()
    return "?" if type.scalar_kind == types.BOOL_KIND else "P"


def size_of(code: str) -> int:
    return 4 if code == "?" else 8 if code == "P" else np.dtype(code).itemsize


def majorness_of(member: Member) -> Majorness:
    stride = decorations.number(member.decorations, spv.Decoration.MatrixStride) or 0
    return stride, decorations.has(member.decorations, spv.Decoration.RowMajor)


@dataclass(eq=False)
class Run:
    """The scalars of a layout that have one code. `offsets` is a column."""

    code: str
    size: int
    positions: Array
    offsets: Array


@dataclass(eq=False)
class Layout:
    """The byte offset and code of each scalar, in declared order. Runtime arrays count as empty.

    `stride` parts the elements of a sequence, and `members` has the offsets of a struct's.
    """

    offsets: Array
    codes: Array
    size: int
    alignment: int
    stride: int = 0
    members: tuple[int, ...] = ()

    @cached_property
    def runs(self) -> list[Run]:
        """Its scalars, sorted by code."""
        runs = []
        for code in sorted(set(self.codes.tolist())):
            positions = np.flatnonzero(self.codes == code)
            runs.append(Run(code, size_of(code), positions, self.offsets[positions, None]))
        return runs

    @cached_property
    def widest(self) -> int:
        return max((run.size for run in self.runs), default=4)

    @cached_property
    def narrowest(self) -> int:
        return min((run.size for run in self.runs), default=4)

    @cached_property
    def dense(self) -> bool:
        """Whether it is a row of scalars of one size, with no gaps."""
        row = range(0, len(self.offsets) * self.widest, self.widest)
        return self.narrowest == self.widest and self.offsets.tolist() == list(row)

    def repeated(self, count: int, stride: int) -> Layout:
        if count * len(self.offsets) > MAX_SCALARS:
            raise InputError(f"a type holds more than {MAX_SCALARS} scalars, too many to run")
        offsets = (np.arange(count)[:, None] * stride + self.offsets).ravel()
        size = (count - 1) * stride + self.size if count else 0
        return Layout(offsets, np.tile(self.codes, count), size, self.alignment, stride)


def scalar_layout(code: str) -> Layout:
    return Layout(np.zeros(1, np.int64), np.array([code]), size_of(code), size_of(code))


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Layouts:
    """The layouts of one specialisation of a shader. What has no explicit layout is packed."""

    def __init__(self, evaluate: Callable[[Value], int]) -> None:
        self._evaluate = evaluate
        self._known: dict[tuple[Type, Majorness], Layout] = {}

    def length(self, type: Type) -> int:
        """The number of elements; 0 for a runtime array."""
        if isinstance(type, ArrayType) and type.spec_length is not None:
            length = self._evaluate(type.spec_length)
            if length < 1:
                raise InputError(f"specialisation gives an array the length {length}")
            return length
        return type.length

    def count(self, type: Type) -> int:
        """The number of scalars."""
        return type.components or len(self.of(type).offsets)

    def position(self, type: Type, path: tuple[int, ...]) -> int:
        """How many scalars come before the part that a path names."""
        position = 0
        for index in path:
            if isinstance(type, StructType):
                position += sum(self.count(member.type) for member in type.members[:index])
            else:
                position += index * self.count(type.element_type(0))
            type = type.element_type(index)
        return position

    def of(self, type: Type, majorness: Majorness = PACKED) -> Layout:
        layout = self._known.get((type, majorness))
        if layout is None:
            layout = self._known[type, majorness] = self._lay_out(type, majorness)
        return layout

    def _lay_out(self, type: Type, majorness: Majorness) -> Layout:
        if isinstance(type, StructType):
            return self._struct(type)
        if isinstance(type, SequenceType):
            element = self.of(type.element, majorness)
            stride = _stated_stride(type, majorness) or _round_up(element.size, element.alignment)
            return element.repeated(self.length(type), stride)
        scalar = scalar_layout(code_of(type))
        # A sampled image is two handles.
        return scalar.repeated(2, scalar.size) if type.kind == types.SAMPLED_IMAGE_KIND else scalar

    def _struct(self, type: StructType) -> Layout:
        offsets, codes = [np.zeros(0, np.int64)], [np.zeros(0, "U1")]
        starts, end, alignment = [], 0, 1
        # On a stage's outputs, `Offset` speaks of transform feedback, and only some may have it.
        placed = all(decorations.has(m.decorations, spv.Decoration.Offset) for m in type.members)
        for member in type.members:
            layout = self.of(member.type, majorness_of(member))
            start = decorations.number(member.decorations, spv.Decoration.Offset)
            if start is None or not placed:
                start = _round_up(end, layout.alignment)
            starts.append(start)
            offsets.append(layout.offsets + start)
            codes.append(layout.codes)
            end, alignment = max(end, start + layout.size), max(alignment, layout.alignment)
        return Layout(
            np.concatenate(offsets), np.concatenate(codes), end, alignment, 0, tuple(starts)
        )


def _stated_stride(type: SequenceType, majorness: Majorness) -> int:
    if isinstance(type, ArrayType):
        return type.stride
    stride, row_major = majorness
    if isinstance(type, MatrixType):
        return type.width // 8 if row_major else stride
    return stride if row_major else 0
