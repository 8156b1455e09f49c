"""Packs a block that is given as a dict of members, by the module's own layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from shadir.analysis.resources import Resource, member_name
from shadir.errors import UsageError
from shadir.ir.types import PointerType, SequenceType, StructType, Type
from shadir.run.inputs import Array
from shadir.run.layout import PACKED, Layouts, Majorness, code_of, majorness_of, stored_dtype
from shadir.run.narrow_floats import NARROW_BY_CODE, is_narrow_dtype

ADDRESS_BYTES: Final = 8


@dataclass(frozen=True, eq=False)
class Pointer:
    """The device address of an array, for a member that holds one. The array changes in place."""

    array: Array


class PartialMembers(dict[str, Any]):
    """A struct, or with indices for keys a sequence, whose other parts are zero."""


@dataclass(eq=False)
class _PackedMember:
    """A member without structs in it: where its bytes go, and what the caller gave for it."""

    places: Array
    scalars: Array
    code: str
    given: object


def to_scalars(given: object, code: str, what: str) -> Array:
    """Numbers as they lie in memory."""
    narrow = NARROW_BY_CODE.get(code)
    if narrow is None:
        return convert(given, stored_dtype(code), what)
    return narrow.encode(convert(given, np.dtype(np.float64), what))


def convert(given: object, dtype: np.dtype[Any], what: str, copy: bool = True) -> Array:
    """Numbers as a type, refusing those that an integer type cannot hold."""
    try:
        numbers = np.asarray(given)
    except ValueError as error:
        raise UsageError(f"{what} takes a regular array of numbers") from error
    if numbers.dtype.kind not in "biuf" and not is_narrow_dtype(numbers.dtype):
        raise UsageError(f"{what} takes numbers, not {type(given).__name__}")
    with np.errstate(all="ignore"):
        converted = numbers.astype(dtype, copy=copy)
    if dtype.kind != "f" and not is_narrow_dtype(dtype) and (wrong := converted != numbers).any():
        raise UsageError(f"{what} is of type {dtype}, which cannot hold {numbers[wrong].flat[0]}")
    return converted


class PackedBlock:
    def __init__(self, resource: Resource, layouts: Layouts, members: Mapping[Any, object]) -> None:
        self._resource, self._layouts = resource, layouts
        self._leaves: list[_PackedMember] = []
        self._size = resource.size()
        # The addresses that the caller must fill in: an offset, an array, and any pointee type.
        self.pointers: list[tuple[int, Array, list[Type]]] = []
        self._place(layouts.expand(resource.type), PACKED, 0, members, "")
        self.contents = np.zeros(self._size, np.uint8)
        for leaf in self._leaves:
            self.contents[leaf.places] = leaf.scalars.view(np.uint8)

    def given_bytes(self) -> Array:
        """The offsets of the bytes that the members fill."""
        return np.concatenate([np.zeros(0, int), *(leaf.places for leaf in self._leaves)])

    def unpack(self, contents: Array) -> None:
        """Copy what the shader changed into those members that were given as NumPy arrays."""
        for leaf in self._leaves:
            now = contents[leaf.places]
            if isinstance(leaf.given, np.ndarray) and now.tobytes() != leaf.scalars.tobytes():
                values, label = now.view(leaf.scalars.dtype), self._resource.label
                if leaf.code in NARROW_BY_CODE:
                    values = NARROW_BY_CODE[leaf.code].decode(values)
                if values.dtype.kind == "f":
                    # An array of integers would silently drop the fractions.
                    values = convert(values, leaf.given.dtype, f"an array given for {label}")
                overwrite(leaf.given, values, label)

    def _name(self, path: str) -> str:
        label = self._resource.label
        return f"member '{path.lstrip('.')}' of {label}" if path else label

    def _place(
        self, type: Type, majorness: Majorness, start: int, given: object, path: str
    ) -> None:
        inner = type
        while isinstance(inner, SequenceType):
            inner = inner.element
        if isinstance(given, Pointer):
            if self._layouts.of(type).size != ADDRESS_BYTES:
                raise UsageError(f"{self._name(path)} cannot hold an address")
            pointees = [type.pointee] if isinstance(type, PointerType) else []
            self.pointers.append((start, given.array, pointees))
        elif isinstance(type, StructType):
            self._struct(type, start, given, path)
        elif isinstance(type, SequenceType) and (isinstance(inner, StructType) or _by_parts(given)):
            stride = self._layouts.of(type, majorness).stride
            for index, element in self._elements(type, given, path):
                at = start + index * stride
                self._place(type.element, majorness, at, element, f"{path}[{index}]")
            if not self._layouts.length(type) and isinstance(given, Sequence):
                self._size = start + len(given) * stride
        else:
            self._numbers(type, code_of(inner), majorness, start, given, path)

    def _struct(self, type: StructType, start: int, given: object, path: str) -> None:
        names = [member_name(type, index) for index in range(type.length)]
        if not isinstance(given, Mapping):
            raise UsageError(f"{self._name(path)} takes a dict of {', '.join(names)}")
        values = {str(key): value for key, value in given.items()}
        for key in values:
            if key not in names:
                raise UsageError(
                    f"{self._name(path)} has no member '{key}', only {', '.join(names)}"
                )
        offsets = self._layouts.of(type).members
        for name, member, offset in zip(names, type.members, offsets, strict=True):
            if name in values:
                at = start + offset
                self._place(member.type, majorness_of(member), at, values[name], f"{path}.{name}")
            elif not isinstance(given, PartialMembers):
                raise UsageError(f"nothing is given for {self._name(f'{path}.{name}')}")

    def _elements(self, type: Type, given: object, path: str) -> list[tuple[int, object]]:
        """What is given for a sequence, by index."""
        length = self._layouts.length(type)
        if not isinstance(given, PartialMembers):
            if not isinstance(given, Sequence) or length not in (0, len(given)):
                raise UsageError(f"{self._name(path)} takes a list of {length or 'its'} elements")
            return list(enumerate(given))
        if not length:
            raise UsageError(f"{self._name(path)} has no fixed length, so it is given whole")
        for key in given:
            if not key.isdecimal() or int(key) >= length:
                raise UsageError(f"{self._name(path)} has elements 0 to {length - 1}, not '{key}'")
        return [(int(key), element) for key, element in given.items()]

    def _numbers(
        self, type: Type, code: str, majorness: Majorness, start: int, given: object, path: str
    ) -> None:
        scalars = to_scalars(given, code, self._name(path)).ravel()
        layout = self._layouts.of(type, majorness)
        if isinstance(type, SequenceType) and not self._layouts.length(type):
            element = self._layouts.of(type.element, majorness)
            length = -(-len(scalars) // len(element.offsets))
            self._size = start + length * layout.stride
            layout = element.repeated(length, layout.stride)
        if len(scalars) != len(layout.offsets):
            wanted = len(layout.offsets)
            raise UsageError(f"{self._name(path)} takes {wanted} numbers, not {len(scalars)}")
        places = (start + layout.offsets[:, None] + np.arange(scalars.itemsize)).ravel()
        self._leaves.append(_PackedMember(places, scalars, code, given))


def _by_parts(given: object) -> bool:
    """Whether what is given for a sequence cannot be read as one array of numbers."""
    points = isinstance(given, list | tuple) and any(isinstance(each, Pointer) for each in given)
    return points or isinstance(given, PartialMembers)


def overwrite(target: Array, values: Array, label: str) -> None:
    if not target.flags.writeable:
        raise UsageError(f"the shader writes {label}, but what is given for it is read-only")
    target[...] = values.reshape(target.shape)
