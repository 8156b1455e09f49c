"""The user-defined inputs or outputs of a stage, split into *leaves*: scalars and vectors."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final, NamedTuple

from shadir.analysis.accesses import is_exposed
from shadir.analysis.stages import Stage, label
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, numbers, spv
from shadir.ir import decorations, flags, types
from shadir.ir.decorations import Decoration
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site, block_decorations, has_fixed_locations, is_arrayed
from shadir.ir.types import StructType, Type, innermost
from shadir.ir.values import Variable

# Indices into a variable, below the one that picks a vertex.
Indices = tuple[int, ...]

# Far more than any device has.
MAX_LOCATIONS: Final = 1024


def _kinds(names: str) -> tuple[int, ...]:
    return tuple(numbers(spv.Decoration)[name] for name in names.split())


# Only components that agree on these qualifiers can be merged, or share a location.
_QUALIFIERS: Final = _kinds(
    "Flat NoPerspective Centroid Patch PerPrimitiveEXT PerVertexKHR ExplicitInterpAMD"
)
# Each part of a split variable inherits these.
_INHERITED: Final = _QUALIFIERS + _kinds("UserSemantic Stream")
# A new variable needs none of these, so long as nothing is captured. Precision becomes a flag.
_DISPENSABLE: Final = _kinds(
    "Location Component Offset XfbBuffer XfbStride ColMajor RowMajor MatrixStride RelaxedPrecision"
)
# With these, locations are counted or matched by other rules.
_OTHER_RULES: Final = _kinds("PerViewNV PerTaskNV PassthroughNV BuiltIn")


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
    path: Indices
    name: str
    site: Site

    @property
    def type(self) -> Type:
        return self.site.type

    @property
    def slot(self) -> VaryingSlot:
        return VaryingSlot(self.has(spv.Decoration.Patch), self.site.location, self.site.component)

    @property
    def components(self) -> list[LeafComponent]:
        return [LeafComponent(self, index) for index in range(self.type.components)]

    @property
    def locations(self) -> range:
        return range(self.site.location, self.site.location + Slots().size(self.type))

    @property
    def inherited_decorations(self) -> tuple[Decoration, ...]:
        by_kind = {each.kind: each for each in self.site.decorations if each.kind in _INHERITED}
        return tuple(by_kind.values())

    @property
    def is_relaxed(self) -> bool:
        is_whole_relaxed = bool(self.varying.variable.flags & flags.RELAXED)
        return is_whole_relaxed or self.has(spv.Decoration.RelaxedPrecision)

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
    _below: dict[Indices, list[Leaf]] = field(default_factory=dict)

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

    def components_at(self, path: Indices) -> list[LeafComponent]:
        """The components of a part, in order. The path may go on into a vector."""
        if path in self._below:
            return [component for leaf in self._below[path] for component in leaf.components]
        holders = self._below.get(path[:-1], [])
        return [LeafComponent(leaf, path[-1]) for leaf in holders if leaf.path == path[:-1]]


def varyings_of(stage: Stage, mode: int) -> list[Varying]:
    """Raises `UnsupportedError` if their locations cannot be worked out."""
    if any(each.literals[:1] == (mode,) for each in stage.entry.interface):
        raise UnsupportedError("it has untyped variables")
    if spv.Capability.GeometryShaderPassthroughNV in stage.main.shader.capabilities:
        raise UnsupportedError("it passes its inputs through")
    return [_varying(stage, each) for each in stage.variables(mode) if not _is_built_in(each)]


def _is_built_in(variable: Variable) -> bool:
    block = innermost(variable.data_type)
    members = block.members if isinstance(block, StructType) else []
    said = [decorations.has(each.decorations, spv.Decoration.BuiltIn) for each in members]
    own = decorations.has(variable.decorations, spv.Decoration.BuiltIn)
    return own or (bool(said) and all(said))


def _varying(stage: Stage, variable: Variable) -> Varying:
    for kind in _OTHER_RULES:
        if decorations.has(block_decorations(variable), kind):
            name = name_of(spv.Decoration, kind)
            raise UnsupportedError(f"{label(variable)} is decorated {name}")
    varying = Varying(variable, is_arrayed(variable, stage.model))
    site = Site.of(variable, varying.arrayed)
    is_open = site.type.kind == types.ARRAY_KIND and not site.type.length
    if is_open or not has_fixed_locations(variable) or site.type.leaves > MAX_LOCATIONS:
        raise UnsupportedError(f"{label(variable)} takes no fixed, small count of locations")
    for path, part in site.leaves(Slots()):
        leaf = Leaf(varying, path, _name(variable, site.type, path), part)
        if not leaf.has(spv.Decoration.Location) or leaf.type.scalar_kind == types.BOOL_KIND:
            raise UnsupportedError(f"{label(variable)} has no location, or no numeric type")
        varying.add(leaf)
    varying.fixed = _is_fixed(stage, varying)
    return varying


def _name(variable: Variable, type: Type, path: Indices) -> str:
    name = variable.name or innermost(type).name
    for index in path:
        if isinstance(type, StructType):
            name = ".".join(filter(None, [name, type.members[index].name]))
        else:
            name = name and f"{name}[{index}]"
        type = type.element_type(index)
    return name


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
        or (each.kind == spv.Decoration.Offset and captures)
        or (each.kind == spv.Decoration.Stream and each.words != (0,))
        for each in decos
    )
