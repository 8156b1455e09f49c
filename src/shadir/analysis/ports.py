"""Ports: the inputs and outputs of a stage, taken apart until each has one type of scalar."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

from shadir.grammar import name_of, spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site
from shadir.ir.types import SequenceType, StructType, Type
from shadir.ir.values import Variable

PAYLOADS: Final = {
    spv.StorageClass.TaskPayloadWorkgroupEXT: "task payload",
    spv.StorageClass.IncomingRayPayloadKHR: "ray payload",
    spv.StorageClass.IncomingCallableDataKHR: "callable data",
    spv.StorageClass.HitAttributeKHR: "hit attribute",
}

# The length of an array, matrix or vector, and the scalars from one element to the next.
Axis = tuple[int, int]


@dataclass(eq=False)
class Port:
    """A variable, or a member of one. A member in an array of structs spans the whole array.

    `key` is a built-in's name, or as "location 2", "location 2 component 1", "location 0 index 1",
    "patch location 3" and "ray payload.0". `shape` lists array lengths, columns and components.
    """

    key: str
    name: str
    scalar: Type
    shape: tuple[int, ...]
    builtin: int | None
    used: bool
    # Those of the variable, then those of the members on the way here.
    decorations: tuple[Decoration, ...]
    variable: Variable
    # Counted in the variable's scalars.
    start: int
    strides: tuple[int, ...]

    @property
    def is_float(self) -> bool:
        return self.scalar.kind == types.FLOAT_KIND

    @cached_property
    def positions(self) -> list[int]:
        """Which of the variable's scalars it holds."""
        found = [self.start]
        for length, stride in zip(self.shape, self.strides, strict=True):
            found = [start + index * stride for start in found for index in range(length)]
        return found


def ports_of(variable: Variable, used: bool, length: Callable[[Type], int]) -> Iterator[Port]:
    slots = Slots().with_lengths(length)

    def count(type: Type) -> int:
        if isinstance(type, StructType):
            return sum(count(member.type) for member in type.members)
        return length(type) * count(type.element) if isinstance(type, SequenceType) else 1

    def split(site: Site, name: str, path: str, start: int, axes: list[Axis]) -> Iterator[Port]:
        type = site.type
        while isinstance(type, SequenceType):
            axes = [*axes, (length(type), count(type.element))]
            type = type.element_type(0)
        if not isinstance(type, StructType):
            key = _key(site, PAYLOADS.get(variable.mode), path)
            shape, strides = tuple(n for n, _ in axes), tuple(step for _, step in axes)
            builtin, decos = site.built_in, site.decorations
            yield Port(key, name, type, shape, builtin, used, decos, variable, start, strides)
            return
        for index, part in enumerate(replace(site, type=type).members(slots)):
            inner = f"{name}.{type.members[index].name}" if name else type.members[index].name
            yield from split(part, inner, f"{path}.{index}", start, axes)
            start += count(part.type)

    return split(Site.of(variable, arrayed=False), variable.name, "", 0, [])


def _key(site: Site, payload: str | None, path: str) -> str:
    if site.built_in is not None:
        return name_of(spv.BuiltIn, site.built_in)
    if payload is not None:
        return payload + path
    key = f"location {site.location}"
    if site.component:
        key += f" component {site.component}"
    if index := decorations.number(site.decorations, spv.Decoration.Index):
        key += f" index {index}"
    return f"patch {key}" if decorations.has(site.decorations, spv.Decoration.Patch) else key


def names_of(ports: Mapping[str, Port]) -> dict[str, str]:
    return {key: port.name for key, port in ports.items()}


def is_interpolated(port: Port) -> bool:
    """Whether, in a draw, an input gets its values from the pixel's place on the screen."""
    return port.builtin is None and port.is_float and len(port.shape) < 2
