"""The user-defined inputs or outputs of a stage, split into *leaves*: scalars and vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from shadir.analysis.accesses import is_exposed
from shadir.analysis.stages import Stage, label
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, flags, types
from shadir.ir.decorations import Decoration
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site, has_fixed_locations, is_arrayed
from shadir.ir.types import StructType, Type, innermost
from shadir.ir.values import Variable

Deco = spv.Decoration
# Indices into a variable, below the one that picks a vertex.
Path = tuple[int, ...]

# Far more than any device has.
MAX_LOCATIONS: Final = 1024

# Only components that agree on these qualifiers can be merged, or share a location.
_QUALIFIERS: Final = (
    *(Deco.Flat, Deco.NoPerspective, Deco.Centroid, Deco.Patch, Deco.PerPrimitiveEXT),
    *(Deco.PerVertexKHR, Deco.ExplicitInterpAMD),
)
# Each part of a split variable inherits these.
_INHERITED: Final = (*_QUALIFIERS, Deco.RelaxedPrecision, Deco.UserSemantic, Deco.Stream)
# These say nothing that a new variable needs, so long as nothing is captured.
_DISPENSABLE: Final = (
    *(Deco.Location, Deco.Component, Deco.Offset, Deco.XfbBuffer, Deco.XfbStride),
    *(Deco.ColMajor, Deco.RowMajor, Deco.MatrixStride),
)
# With these, locations are counted or matched by other rules.
_OTHER_RULES: Final = (Deco.PerViewNV, Deco.PerTaskNV, Deco.PassthroughNV)


class VaryingSlot(NamedTuple):
    patch: bool
    location: int
    component: int

    def __str__(self) -> str:
        text = f"{'patch ' * self.patch}location {self.location}"
        return f"{text}, component {self.component}" if self.component else text


@dataclass(eq=False)
class Leaf:
    """A scalar or a vector in a varying."""

    varying: Varying
    path: Path
    name: str
    site: Site

    @property
    def type(self) -> Type:
        return self.site.type

    @property
    def slot(self) -> VaryingSlot:
        return VaryingSlot(self.has(Deco.Patch), self.site.location, self.site.component)

    @property
    def components(self) -> list[LeafComponent]:
        return [LeafComponent(self, index) for index in range(self.type.components)]

    @property
    def locations(self) -> range:
        return range(self.site.location, self.site.location + Slots().size(self.type))

    @property
    def inherited_decorations(self) -> tuple[Decoration, ...]:
        by_kind = {each.kind: each for each in self.site.decorations if each.kind in _INHERITED}
        return tuple(each for kind, each in by_kind.items() if kind != Deco.RelaxedPrecision)

    @property
    def is_relaxed(self) -> bool:
        return bool(self.varying.variable.flags & flags.RELAXED) or self.has(Deco.RelaxedPrecision)

    @property
    def qualifiers(self) -> tuple[object, ...]:
        return self.type.scalar, self.varying.vertices, *map(self.has, _QUALIFIERS)

    def has(self, kind: int) -> bool:
        return decorations.has(self.site.decorations, kind)


class LeafComponent(NamedTuple):
    """One component of a leaf."""

    leaf: Leaf
    number: int


@dataclass(eq=False)
class Varying:
    variable: Variable
    # Whether it has an element for each vertex, or for each primitive of a mesh.
    arrayed: bool
    # Whether something besides the neighbouring stage depends on it being as it is.
    fixed: bool = False
    leaves: list[Leaf] = field(default_factory=list)
    _below: dict[Path, list[Leaf]] = field(default_factory=dict)

    @property
    def vertices(self) -> object:
        """The length of the array of vertices, which may be a specialisation constant."""
        type = self.variable.data_type
        if not self.arrayed or not isinstance(type, types.ArrayType):
            return None
        return type.spec_length or type.length

    def add(self, leaf: Leaf) -> None:
        self.leaves.append(leaf)
        for depth in range(len(leaf.path) + 1):
            self._below.setdefault(leaf.path[:depth], []).append(leaf)

    def components_at(self, path: Path) -> list[LeafComponent]:
        """The components of a part, in order. The path may go on into a vector."""
        if path in self._below:
            return [component for leaf in self._below[path] for component in leaf.components]
        holders = self._below.get(path[:-1], [])
        return [LeafComponent(leaf, path[-1]) for leaf in holders if leaf.path == path[:-1]]


def varyings_of(stage: Stage, mode: int) -> list[Varying]:
    """Raises `UnsupportedError` if their locations cannot be worked out."""
    shader = stage.main.shader
    if any(each.literals[:1] == (mode,) for each in stage.entry.interface):
        raise UnsupportedError("it has untyped variables")
    if spv.Capability.GeometryShaderPassthroughNV in shader.capabilities:
        raise UnsupportedError("it passes its inputs through")
    return [
        _varying(stage, variable)
        for variable in shader.variables
        if variable.mode == mode
        and (variable in stage.entry.interface or stage.uses(variable))
        and not _is_built_in(variable)
    ]


def _top_decorations(variable: Variable) -> list[tuple[Decoration, ...]]:
    """The decorations of a variable, and then those of each member of its block."""
    block = innermost(variable.data_type)
    members = block.members if isinstance(block, StructType) else []
    return [variable.decorations, *(member.decorations for member in members)]


def _is_built_in(variable: Variable) -> bool:
    own, *members = [decorations.has(decos, Deco.BuiltIn) for decos in _top_decorations(variable)]
    return own or (bool(members) and all(members))


def _varying(stage: Stage, variable: Variable) -> Varying:
    for decos in _top_decorations(variable):
        for kind in (*_OTHER_RULES, Deco.BuiltIn):
            if decorations.has(decos, kind):
                raise UnsupportedError(f"{label(variable)} is decorated {name_of(Deco, kind)}")
    varying = Varying(variable, is_arrayed(variable, stage.model))
    site = Site.of(variable, varying.arrayed)
    is_open = site.type.kind == types.ARRAY_KIND and not site.type.length
    if is_open or not has_fixed_locations(variable) or site.type.leaves > MAX_LOCATIONS:
        raise UnsupportedError(f"{label(variable)} takes no fixed, small count of locations")
    name = variable.name or innermost(variable.data_type).name
    for leaf in _leaves(varying, (), name, site):
        if not leaf.has(Deco.Location) or leaf.type.scalar_kind == types.BOOL_KIND:
            raise UnsupportedError(f"{label(variable)} has no location, or no numeric type")
        varying.add(leaf)
    varying.fixed = _is_fixed(stage, varying)
    return varying


def _leaves(varying: Varying, path: Path, name: str, site: Site) -> Iterator[Leaf]:
    type, slots = site.type, Slots()
    if isinstance(type, StructType):
        for index, part in enumerate(site.members(slots)):
            inner = ".".join(filter(None, [name, type.members[index].name]))
            yield from _leaves(varying, (*path, index), inner, part)
    elif type.kind & types.AGGREGATE_KINDS:
        for index in range(type.length):
            inner = name and f"{name}[{index}]"
            yield from _leaves(varying, (*path, index), inner, site.element(index, slots))
    else:
        yield Leaf(varying, path, name, site)


def _is_fixed(stage: Stage, varying: Varying) -> bool:
    """Any decoration that is not known to be harmless counts.

    That includes `Invariant`, and `Sample`, which turns on sample-rate shading.
    """
    variable = varying.variable
    entries = stage.main.shader.entry_points
    if is_exposed(variable) or variable.initializer is not None:
        return True
    if any(variable in each.interface for each in entries if each is not stage.entry):
        return True
    decos = [each for leaf in varying.leaves for each in leaf.site.decorations]
    captures = decorations.has(stage.main.execution_modes, spv.ExecutionMode.Xfb)
    return any(
        each.kind not in _INHERITED + _DISPENSABLE
        or (each.kind == Deco.Offset and captures)
        or (each.kind == Deco.Stream and each.words != (0,))
        for each in decos
    )
