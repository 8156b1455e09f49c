"""Fits the arguments of a call to one signature, and puts results back together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shadir.analysis.resources import member_name
from shadir.errors import UsageError
from shadir.ir.types import StructType, Type
from shadir.run.blocks import convert
from shadir.run.functions.signatures import FunctionSignature, ValueField, is_field, parts_of
from shadir.run.inputs import Array
from shadir.run.layout import host_dtype


class GivenField(NamedTuple):
    """`numbers` have the field's scalar type. Their axes are the `batch`, and then the field's."""

    field: ValueField
    given: object
    numbers: Array
    batch: tuple[int, ...]


class FittedCall:
    """Making one raises a `UsageError` that names the first argument that does not fit."""

    def __init__(
        self, signature: FunctionSignature, args: Sequence[object], named: Mapping[str, object]
    ) -> None:
        if signature.obstacle:
            raise UsageError(signature.obstacle)
        self.signature = signature
        self.fields: list[GivenField] = []
        # Textures and samplers, in order.
        self.handles: list[object] = []
        # What the batches of all the fields broadcast to.
        self.shape: tuple[int, ...] = ()
        by_name = self._by_name(args, named)
        for parameter in signature.taken:
            if parameter.is_handle:
                self.handles.append(by_name[parameter.name])
            else:
                self._split(parameter.type, parameter.name, by_name[parameter.name])

    def _by_name(self, args: Sequence[object], named: Mapping[str, object]) -> dict[str, object]:
        names = [each.name for each in self.signature.taken]
        returned = [each.name for each in self.signature.parameters if each.name not in names]
        hint = f"; '{returned[0]}' is an out parameter, so it is returned" if returned else ""
        if len(args) > len(names):
            count = f"{len(names)} argument{'s' * (len(names) != 1)}"
            raise UsageError(f"it takes {count}, not {len(args)}{hint}")
        by_name = dict(zip(names, args, strict=False))
        for name in named:
            if name in by_name:
                raise UsageError(f"the argument '{name}' is given twice")
            if name not in names:
                raise UsageError(f"it takes no argument '{name}'{hint * (name in returned)}")
        by_name.update(named)
        for name in names:
            if name not in by_name:
                raise UsageError(f"nothing is given for the argument '{name}'")
        return by_name

    def _split(self, type: Type, path: str, given: object) -> None:
        if is_field(type):
            self._add(ValueField(path, type), given)
            return
        what = f"the argument '{path}'"
        if isinstance(type, StructType):
            parts = _members(type, given, what)
        elif isinstance(given, np.ndarray) and given.shape[-1:] == (type.length,):
            parts = [given[..., index] for index in range(type.length)]
        elif isinstance(given, list | tuple) and len(given) == type.length:
            parts = list(given)
        else:
            raise UsageError(f"{what} takes a list of {type.length} elements")
        for (part_path, part_type), part in zip(parts_of(type, path), parts, strict=True):
            self._split(part_type, part_path, part)

    def _add(self, field: ValueField, given: object) -> None:
        what, own = f"the argument '{field.path}'", field.shape
        if np.ma.is_masked(given):
            raise UsageError(f"{what} has masked elements")
        numbers = convert(given, host_dtype(field.scalar), what, copy=False)
        batch = numbers.shape[: max(numbers.ndim - len(own), 0)]
        if numbers.shape != batch + own:
            wanted = ", ".join(map(str, own))
            raise UsageError(
                f"{what} is of type {self.signature.spell(field.type)},"
                f" so it takes the shape (..., {wanted}), not {numbers.shape}"
            )
        try:
            self.shape = np.broadcast_shapes(self.shape, batch)
        except ValueError:
            raise UsageError(
                f"{what} has values in the shape {batch}, which does not broadcast with"
                f" {self.shape}, that of the arguments before it"
            ) from None
        self.fields.append(GivenField(field, given, numbers, batch))


def _members(type: StructType, given: object, what: str) -> list[object]:
    names = [member_name(type, index) for index in range(type.length)]
    if isinstance(given, np.ndarray | np.void) and given.dtype.names:
        given = {name: given[name] for name in given.dtype.names}
    if not isinstance(given, Mapping):
        raise UsageError(f"{what} takes a dict of {', '.join(names)}")
    for key in given:
        if key not in names:
            raise UsageError(f"{what} has no member {key!r}, only {', '.join(names)}")
    for name in names:
        if name not in given:
            raise UsageError(f"nothing is given for the member '{name}' of {what}")
    return [given[name] for name in names]


def assemble(type: Type, fields: Iterator[object]) -> object:
    """A value from its fields: a struct is a dict, and an array of structs a list."""
    if is_field(type):
        return next(fields)
    parts = [assemble(type.element_type(index), fields) for index in range(type.length)]
    if isinstance(type, StructType):
        return {member_name(type, index): part for index, part in enumerate(parts)}
    return parts
