"""Where the scalars of a type lie in memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final
from weakref import WeakKeyDictionary

import numpy as np

from shadir.analysis.interface import Interface, check_count
from shadir.analysis.resources import Resource
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.layouts import Layout
from shadir.ir.types import ArrayType, MatrixType, Member, SequenceType, StructType, Type, innermost
from shadir.run.inputs import DEFAULT_SUBGROUP_SIZE, Array
from shadir.run.narrow_floats import NARROW_BY_CODE, narrow_float_of
from shadir.run.opaque_values import OpaqueValues

# The member that holds a matrix, and so gives it its stride and majorness.
Majorness = Member | None
PACKED: Final[Majorness] = None

# A scalar's code is its letter in `struct` and NumPy. A boolean takes four bytes, and `P` stands
# for a pointer or a handle, which takes eight. Narrow floats have codes of their own.
_FLOAT_CODES: Final = {16: "e", 32: "f", 64: "d"}
_SIGNED_CODES: Final = {8: "b", 16: "h", 32: "i", 64: "q"}
FLOAT_CODES: Final = "efd"


def code_of(type: Type) -> str:
    """The code of a scalar, or of the components of a vector or matrix."""
    if type.scalar_kind == types.FLOAT_KIND:
        return _FLOAT_CODES[type.width]
    if type.scalar_kind == types.INT_KIND:
        return _SIGNED_CODES[type.width] if type.signed else _SIGNED_CODES[type.width].upper()
    if (narrow := narrow_float_of(type)) is not None:
        return narrow.code
    return "?" if type.scalar_kind == types.BOOL_KIND else "P"


def stored_dtype(code: str) -> np.dtype[Any]:
    """The dtype of a scalar in memory. That of a narrow float holds its bits."""
    narrow = NARROW_BY_CODE.get(code)
    return np.dtype({"P": "Q", "?": "I"}.get(code, code)) if narrow is None else narrow.dtype


def host_dtype(scalar: Type) -> np.dtype[Any]:
    """The dtype in which a host gives or gets a scalar."""
    return (
        np.dtype(bool) if scalar.scalar_kind == types.BOOL_KIND else stored_dtype(code_of(scalar))
    )


def size_of(code: str) -> int:
    return stored_dtype(code).itemsize


def majorness_of(member: Member) -> Majorness:
    return member if isinstance(innermost(member.type), MatrixType) else PACKED


@dataclass(eq=False)
class ScalarRun:
    """The scalars of a layout that have one code. `offsets` is a column."""

    code: str
    size: int
    positions: Array
    offsets: Array


@dataclass(eq=False)
class FlatLayout:
    """The byte offset and code of each scalar, in declared order. Runtime arrays count as empty.

    `stride` parts the elements of a sequence, and `members` has the offsets of a struct's.
    """

    offsets: Array
    codes: Array
    size: int
    alignment: int
    stride: int = 0
    members: tuple[int, ...] = ()
    # Whether a scalar may stand at any byte, as in a kernel's packed struct.
    may_be_unaligned: bool = False

    @property
    def padded_size(self) -> int:
        return -(-self.size // self.alignment) * self.alignment

    @cached_property
    def runs(self) -> list[ScalarRun]:
        """Its scalars, sorted by code."""
        runs = []
        for code in sorted(set(self.codes.tolist())):
            positions = np.flatnonzero(self.codes == code)
            runs.append(ScalarRun(code, size_of(code), positions, self.offsets[positions, None]))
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

    def repeated(self, count: int, stride: int) -> FlatLayout:
        check_count(count * len(self.offsets))
        offsets = (np.arange(count)[:, None] * stride + self.offsets).ravel()
        size = (count - 1) * stride + self.size if count else 0
        return FlatLayout(offsets, np.tile(self.codes, count), size, self.alignment, stride)


def scalar_layout(code: str) -> FlatLayout:
    return FlatLayout(np.zeros(1, np.int64), np.array([code]), size_of(code), size_of(code))


class Layouts:
    """The layouts of one specialisation of a shader. What has no explicit layout is packed."""

    def __init__(
        self, rules: Layout, is_kernel: bool = False, opaque: OpaqueValues | None = None
    ) -> None:
        self._rules, self._is_kernel, self._opaque = rules, is_kernel, opaque
        self._known: dict[tuple[Type, Majorness], FlatLayout] = {}

    def expand(self, type: Type) -> Type:
        """With arrays for its cooperative matrices and the like; see `opaque_values`."""
        return type if self._opaque is None else self._opaque.expand(type)

    def length(self, type: Type) -> int:
        """The number of elements; 0 for a runtime array."""
        type = self.expand(type)
        return self._rules.length(type) if isinstance(type, ArrayType) else type.length

    def count(self, type: Type) -> int:
        """The number of scalars."""
        return type.components or len(self.of(type).offsets)

    def position(self, type: Type, path: tuple[int, ...]) -> int:
        """How many scalars come before the part that a path names."""
        position, type = 0, self.expand(type)
        for index in path:
            if isinstance(type, StructType):
                position += sum(self.count(member.type) for member in type.members[:index])
            else:
                position += index * self.count(type.element_type(0))
            type = type.element_type(index)
        return position

    def of(self, type: Type, majorness: Majorness = PACKED) -> FlatLayout:
        layout = self._known.get((type, majorness))
        if layout is None:
            layout = self._known[type, majorness] = self._lay_out(type, majorness)
            if self._is_kernel:
                layout.alignment, layout.may_be_unaligned = self._rules.alignment(type), True
        return layout

    def scalars(self, block: Resource, elements: int = 0) -> tuple[Array, Array]:
        """The offset and code of each scalar, with so many elements in the runtime array."""
        fixed = self.of(block.type)
        if block.tail is None or not isinstance(block.type, StructType):
            return fixed.offsets, fixed.codes
        (start, stride), last = block.tail, block.type.members[-1]
        rest = self.of(last.type.element_type(0), majorness_of(last)).repeated(elements, stride)
        offsets = np.concatenate([fixed.offsets, rest.offsets + start])
        return offsets, np.concatenate([fixed.codes, rest.codes])

    def _lay_out(self, type: Type, majorness: Majorness) -> FlatLayout:
        type = self.expand(type)
        check_count(type.leaves)
        if isinstance(type, StructType):
            return self._struct(type)
        if isinstance(type, SequenceType):
            element = self.of(type.element, majorness)
            return element.repeated(self.length(type), self._rules.element_stride(type, majorness))
        scalar = scalar_layout(code_of(type))
        # A sampled image is two handles.
        return scalar.repeated(2, scalar.size) if type.kind == types.SAMPLED_IMAGE_KIND else scalar

    def _struct(self, type: StructType) -> FlatLayout:
        offsets, codes = [np.zeros(0, np.int64)], [np.zeros(0, "U1")]
        rules, starts = self._rules, self._rules.offsets(type)
        for member, start in zip(type.members, starts, strict=True):
            layout = self.of(member.type, majorness_of(member))
            offsets.append(layout.offsets + start)
            codes.append(layout.codes)
        size, alignment = rules.size(type), rules.alignment(type)
        return FlatLayout(
            np.concatenate(offsets), np.concatenate(codes), size, alignment, 0, starts
        )


_LAYOUTS: Final[WeakKeyDictionary[Interface, dict[int, Layouts]]] = WeakKeyDictionary()


def layouts_of(interface: Interface, subgroup_size: int = DEFAULT_SUBGROUP_SIZE) -> Layouts:
    """Raises `InputError` if a resource, an input or an output is too large to run.

    Only cooperative matrices depend on the subgroup size. Without them, all sizes give one object.
    """
    shader, known = interface.entry.function.shader, _LAYOUTS.setdefault(interface, {})
    has_matrices = spv.Capability.CooperativeMatrixKHR in shader.capabilities
    size = subgroup_size if has_matrices else DEFAULT_SUBGROUP_SIZE
    if size not in known:
        opaque, rules = OpaqueValues(interface, size), interface.layout
        if has_matrices:
            rules = type(rules)().with_lengths(opaque.length)
        layouts = Layouts(rules, shader.is_kernel, opaque)
        for resource in interface.resources:
            layouts.of(resource.type)
        for port in (*interface.inputs.values(), *interface.outputs.values()):
            layouts.of(port.variable.data_type)
        known[size] = layouts
    return known[size]
