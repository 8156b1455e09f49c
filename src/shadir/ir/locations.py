"""Where the parts of a stage's inputs and outputs lie: their locations and components."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final

from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.decorations import Decoration
from shadir.ir.layouts import Layout, Slots
from shadir.ir.shader import EntryPoint
from shadir.ir.types import AGGREGATE_KINDS, ArrayType, StructType, Type, innermost
from shadir.ir.values import Variable

Model = spv.ExecutionModel
BuiltIn = spv.BuiltIn

COMPONENTS: Final = 4
# The built-in inputs that the stage before wrote. All others are system values.
_VARYING: Final = (BuiltIn.Position, BuiltIn.PointSize, BuiltIn.ClipDistance, BuiltIn.CullDistance)
# Not arrays of vertices, whatever the stage.
_WHOLE: Final = (BuiltIn.TessLevelOuter, BuiltIn.TessLevelInner, BuiltIn.PrimitiveCountNV)
_NOT_INTERPOLATED: Final = (
    spv.Decoration.Flat,
    spv.Decoration.PerVertexKHR,
    spv.Decoration.PerPrimitiveEXT,
)
_ARRAYED: Final = {
    spv.StorageClass.Input: (
        Model.TessellationControl,
        Model.TessellationEvaluation,
        Model.Geometry,
    ),
    spv.StorageClass.Output: (Model.TessellationControl, Model.MeshEXT, Model.MeshNV),
}


@dataclass(frozen=True)
class Site:
    """A part of an input or output. `decorations` are those of all that holds it.

    Its location is `start + shift`: a member's `Location` sets the first, and arrays add the other.
    """

    type: Type
    start: int = 0
    shift: int = 0
    component: int = 0
    built_in: int | None = None
    decorations: tuple[Decoration, ...] = ()

    @staticmethod
    def of(variable: Variable, arrayed: bool) -> Site:
        """The whole of a variable, or one vertex of it."""
        type = variable.data_type.element_type(0) if arrayed else variable.data_type
        return Site(type)._decorated(variable.decorations)

    @property
    def location(self) -> int:
        return self.start + self.shift

    @property
    def is_flat(self) -> bool:
        """Whether a fragment shader gets it without interpolation."""
        return any(each.kind in _NOT_INTERPOLATED for each in self.decorations)

    def members(self, slots: Layout) -> list[Site]:
        assert isinstance(self.type, StructType)
        found, start = [], self.start
        for member in self.type.members:
            found.append(
                replace(self, type=member.type, start=start)._decorated(member.decorations)
            )
            start = found[-1].start + slots.size(member.type)
        return found

    def element(self, index: int, slots: Layout) -> Site:
        """An element, column or component."""
        part = self.type.element_type(0)
        if not self.type.components:
            return replace(self, type=part, shift=self.shift + index * slots.size(part))
        more, component = divmod(
            self.component + index * (2 if part.width == 64 else 1), COMPONENTS
        )
        return replace(self, type=part, shift=self.shift + more, component=component)

    def leaves(
        self, slots: Layout, length: Callable[[Type], int] | None = None
    ) -> Iterator[tuple[tuple[int, ...], Site]]:
        """Its scalars and vectors in order, each with the indices that lead to it."""
        if not self.type.kind & AGGREGATE_KINDS:
            yield (), self
            return
        members = self.members(slots) if isinstance(self.type, StructType) else []
        for index in range(self.type.length if length is None else length(self.type)):
            part = members[index] if members else self.element(index, slots)
            yield from (((index, *path), leaf) for path, leaf in part.leaves(slots, length))

    def scalars(self, length: Callable[[Type], int]) -> Iterator[tuple[Site, int]]:
        """Each scalar in order, with how many components its vector has from there on."""
        for _, leaf in self.leaves(Slots(), length):
            count = leaf.type.components
            for index in range(count):
                yield leaf.element(index, Slots()) if count > 1 else leaf, count - index

    def _decorated(self, decos: tuple[Decoration, ...]) -> Site:
        site = replace(self, decorations=self.decorations + decos)
        if (built_in := decorations.number(decos, spv.Decoration.BuiltIn)) is not None:
            return replace(site, built_in=built_in, start=0)
        if (location := decorations.number(decos, spv.Decoration.Location)) is not None:
            site = replace(site, start=location)
        return replace(site, component=decorations.number(decos, spv.Decoration.Component) or 0)


def block_decorations(variable: Variable) -> tuple[Decoration, ...]:
    """Those of a variable, and of each member of its block."""
    block = innermost(variable.data_type)
    members = block.members if isinstance(block, StructType) else []
    return (*variable.decorations, *(each for member in members for each in member.decorations))


def system_value(variable: Variable) -> int | None:
    """The built-in that a variable holds, if that is an input which no stage wrote."""
    built_in = decorations.number(variable.decorations, spv.Decoration.BuiltIn)
    return None if variable.mode != spv.StorageClass.Input or built_in in _VARYING else built_in


def is_arrayed(variable: Variable, model: int) -> bool:
    """Whether a variable has an element for each vertex, or for each primitive of a mesh."""
    type, decos = variable.data_type, variable.decorations
    if not isinstance(type, ArrayType) or system_value(variable) is not None:
        return False
    if decorations.has(decos, spv.Decoration.PerVertexKHR):
        return True
    is_patch = decorations.has(block_decorations(variable), spv.Decoration.Patch)
    if is_patch or decorations.number(decos, spv.Decoration.BuiltIn) in _WHOLE:
        return False
    return model in _ARRAYED.get(variable.mode, ())


def models_of(variable: Variable, entries: Sequence[EntryPoint]) -> set[int]:
    """The stages that list a variable."""
    listing = [entry for entry in entries if variable in entry.interface]
    return {entry.model for entry in listing or entries}


def has_fixed_locations(variable: Variable) -> bool:
    """Whether it is plain data in which only the outermost array, if any, has an open length."""
    type = variable.data_type
    try:
        Slots().size(type.element if isinstance(type, ArrayType) else type)
    except UnsupportedError:
        return False
    return type.plain
