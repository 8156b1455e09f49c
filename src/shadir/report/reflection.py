"""What a host must know to use a module. docs/reflection.md describes each field."""

from __future__ import annotations

import math
from collections.abc import Container
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Final

from shadir.analysis.interface import WORKGROUP_MODELS, execution_modes, local_size_of
from shadir.analysis.preshaders import EmbeddedPreshader, find_preshader
from shadir.analysis.resources import DESCRIPTOR_MODES, Resource, member_name, shape_of
from shadir.analysis.spec_constants import SpecEvaluator, default_bits, spec_id
from shadir.errors import UsageError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, types
from shadir.ir.layouts import Declared, Slots
from shadir.ir.limits import deep_recursion
from shadir.ir.locations import Site
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.types import Member, StructType, innermost
from shadir.ir.values import Constant, Value, Variable
from shadir.report.blocks import BlockReader, BlockReport
from shadir.report.usage import Referent, referents_in, referents_of

Deco = spv.Decoration
Mode = spv.StorageClass

_QUALIFIERS: Final = (
    *(Deco.Flat, Deco.NoPerspective, Deco.Centroid, Deco.Sample, Deco.Patch, Deco.Invariant),
    *(Deco.PerPrimitiveEXT, Deco.PerVertexKHR),
)
_WORKGROUP_SIZES: Final = (spv.ExecutionMode.LocalSize, spv.ExecutionMode.LocalSizeId)


@dataclass(frozen=True)
class StageVariable:
    """An input or output. A block of them has `members`, each with its own location or built-in."""

    name: str
    type: str
    shape: tuple[int, ...]
    location: int | None
    component: int
    index: int
    built_in: str | None
    qualifiers: tuple[str, ...]
    used: bool
    referenced: bool
    members: tuple[StageVariable, ...]


@dataclass(frozen=True)
class EntryPointReport:
    name: str
    stage: str
    workgroup_size: tuple[int, int, int] | None
    inputs: tuple[StageVariable, ...]
    outputs: tuple[StageVariable, ...]


@dataclass(frozen=True)
class ResourceReport:
    """A descriptor, an array of them, or a block that needs none. `used_by` names entry points."""

    name: str
    kind: str
    set: int | None
    binding: int | None
    type: str
    shape: tuple[int, ...]
    read_only: bool
    write_only: bool
    input_attachment: int | None
    used: bool
    used_by: tuple[str, ...]
    referenced: bool
    block: BlockReport | None


@dataclass(frozen=True)
class SpecConstantReport:
    name: str
    id: int
    type: str
    default: bool | int | float
    used: bool
    used_by: tuple[str, ...]


@dataclass(frozen=True)
class PreshaderInput:
    """A uniform buffer, or the push constants, which have no set and binding."""

    name: str
    set: int | None
    binding: int | None


@dataclass(frozen=True)
class PreshaderReport:
    """The block that a preshader fills, and the blocks that it reads."""

    set: int
    binding: int
    size: int
    inputs: tuple[PreshaderInput, ...]


@dataclass(frozen=True)
class Reflection:
    """`references` are the blocks that members of other blocks hold the addresses of."""

    entry_points: tuple[EntryPointReport, ...]
    bindings: tuple[ResourceReport, ...]
    push_constants: tuple[ResourceReport, ...]
    shader_records: tuple[ResourceReport, ...]
    references: tuple[BlockReport, ...]
    spec_constants: tuple[SpecConstantReport, ...]
    preshader: PreshaderReport | None = None

    def block(self, name: str) -> BlockReport:
        """A block, by its own name or that of its variable."""
        resources = (*self.bindings, *self.push_constants, *self.shader_records)
        named = [(each.name, each.block) for each in resources if each.block is not None]
        named += [(each.name, each) for each in self.references]
        found = [block for alias, block in named if name in (alias, block.name)]
        if not found or any(block != found[0] for block in found):
            names = ", ".join(repr(alias) for alias, _ in named) or "none"
            raise UsageError(f"the module has no single block named {name!r}; it has {names}")
        return found[0]

    def to_dict(self) -> dict[str, Any]:
        """As plain data that JSON can hold."""
        with deep_recursion():
            return {each.name: _plain(getattr(self, each.name)) for each in fields(self)}

    def __str__(self) -> str:
        from shadir.report.reflection_text import reflection_text

        with deep_recursion():
            return reflection_text(self)


def reflect(shader: Shader) -> Reflection:
    return _Reflector(shader).reflection()


class _Reflector:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._constants = SpecEvaluator(shader)
        self._layout = Declared().with_lengths(self._constants.length)
        self._slots = Slots().with_lengths(self._constants.length)
        self._reader = BlockReader(self._layout)
        self._referenced = referents_of(shader)
        self._referenced_by_any = set[Referent]().union(*self._referenced.values())
        self._preshader = find_preshader(shader)
        if self._preshader is not None:
            self._referenced_by_any |= referents_in(self._preshader.function)
        # To Vulkan, an entry point statically uses all that its interface lists as well.
        self._used = {
            entry: referents.union(entry.interface) for entry, referents in self._referenced.items()
        }
        self._users: dict[Referent, list[str]] = {}
        for entry, referents in self._used.items():
            for referent in referents:
                self._users.setdefault(referent, []).append(entry.name)
        self._order = {variable: index for index, variable in enumerate(shader.variables)}

    def reflection(self) -> Reflection:
        bindings = self._resources(*DESCRIPTOR_MODES)
        return Reflection(
            entry_points=tuple(map(self._entry_point, self._shader.entry_points)),
            bindings=tuple(sorted(bindings, key=lambda each: (each.set or 0, each.binding or 0))),
            push_constants=self._resources(Mode.PushConstant),
            shader_records=self._resources(Mode.ShaderRecordBufferKHR),
            references=self._references(),
            spec_constants=tuple(sorted(self._spec_constants(), key=lambda each: each.id)),
            preshader=_preshader_report(self._preshader) if self._preshader else None,
        )

    def _entry_point(self, entry: EntryPoint) -> EntryPointReport:
        constants, size = self._constants, None
        modes = execution_modes(entry, constants)
        # A kernel may leave its size to the host.
        is_sized = entry.model != spv.ExecutionModel.Kernel or modes.keys() & _WORKGROUP_SIZES
        if entry.model in WORKGROUP_MODELS and is_sized:
            size = local_size_of(self._shader, entry.model, modes, constants)
        stage = name_of(spv.ExecutionModel, entry.model)
        inputs, outputs = (self._stage_variables(entry, mode) for mode in (Mode.Input, Mode.Output))
        return EntryPointReport(entry.name, stage, size, inputs, outputs)

    def _stage_variables(self, entry: EntryPoint, mode: int) -> tuple[StageVariable, ...]:
        referenced, found = self._referenced[entry], []
        # An interface may list variables that passes have since removed.
        present = [e for e in self._used[entry] if isinstance(e, Variable) and e in self._order]
        for variable in sorted(present, key=self._order.__getitem__):
            if variable.mode == mode:
                site, members = Site.of(variable, arrayed=False), _members_in(referenced, variable)
                told = self._stage_variable(variable.name, site, variable in referenced, members)
                found.append(replace(told, used=True))
        return tuple(sorted(found, key=_place))

    def _stage_variable(
        self, name: str, site: Site, used: bool, used_members: set[int] | None
    ) -> StageVariable:
        element, members = innermost(site.type), []
        if isinstance(element, StructType):
            self._reader.count(element)
            # The members of an array of structs are told as those of its first element.
            parts = Site(element, site.location, decorations=site.decorations).members(self._slots)
            for index, part in enumerate(parts):
                is_used = used and (used_members is None or index in used_members)
                label = member_name(element, index)
                members.append(self._stage_variable(label, part, is_used, None))
        is_located = site.built_in is None and decorations.has(site.decorations, Deco.Location)
        return StageVariable(
            name=name,
            type=self._reader.type_name(element),
            shape=shape_of(site.type, self._layout),
            location=site.location if is_located else None,
            component=site.component,
            index=decorations.number(site.decorations, Deco.Index) or 0,
            built_in=None if site.built_in is None else name_of(spv.BuiltIn, site.built_in),
            qualifiers=tuple(
                name_of(Deco, kind)
                for kind in _QUALIFIERS
                if decorations.has(site.decorations, kind)
            ),
            used=used,
            referenced=used,
            members=tuple(members),
        )

    def _resources(self, *modes: int) -> tuple[ResourceReport, ...]:
        found = [each for each in self._shader.variables if each.mode in modes]
        # A kernel's constant memory, and a heap of descriptors, share a mode with handles.
        found = [each for each in found if not decorations.has(each.decorations, Deco.BuiltIn)]
        return () if self._shader.is_kernel else tuple(map(self._resource, found))

    def _resource(self, variable: Variable) -> ResourceReport:
        resource = Resource.of(variable, self._layout)
        element, decos, block = resource.type, variable.decorations, None
        users = self._users.get(variable, [])
        if isinstance(element, StructType):
            block = self._reader.block(element, _members_in(self._referenced_by_any, variable))
        return ResourceReport(
            name=resource.name,
            kind=resource.kind,
            set=decorations.number(decos, Deco.DescriptorSet),
            binding=decorations.number(decos, Deco.Binding),
            type=self._reader.type_name(element),
            shape=resource.shape,
            read_only=_is_all(variable, Deco.NonWritable),
            write_only=_is_all(variable, Deco.NonReadable),
            input_attachment=decorations.number(decos, Deco.InputAttachmentIndex),
            used=bool(users),
            used_by=tuple(users),
            referenced=variable in self._referenced_by_any,
            block=block,
        )

    def _references(self) -> tuple[BlockReport, ...]:
        """Describing one may bring more to light. Any pointer may lead to any of their members."""
        found: dict[StructType, BlockReport] = {}
        while len(found) < len(self._reader.pointees):
            for struct in list(self._reader.pointees)[len(found) :]:
                found[struct] = self._reader.block(struct, range(struct.length))
        return tuple(found.values())

    def _spec_constants(self) -> list[SpecConstantReport]:
        found = []
        for value in self._shader.declarations:
            if (number := spec_id(value)) is not None:
                users = tuple(self._users.get(value, []))
                type, default = self._reader.type_name(value.type), self._default_of(value)
                found.append(
                    SpecConstantReport(value.name, number, type, default, bool(users), users)
                )
        return found

    def _default_of(self, value: Value) -> bool | int | float:
        constant = Constant(value.type, default_bits(value), [], False)
        if value.type is types.BOOL:
            return bool(constant.bits)
        if value.type.kind == types.FLOAT_KIND:
            return constant.real
        return constant.signed if value.type.signed else constant.bits


def _preshader_report(preshader: EmbeddedPreshader) -> PreshaderReport:
    inputs = [
        PreshaderInput(each.name, *(each.key if each.set >= 0 else (None, None)))
        for each in preshader.inputs
    ]
    return PreshaderReport(*preshader.place, preshader.size, tuple(inputs))


def _block_members(variable: Variable) -> list[Member]:
    element = innermost(variable.data_type)
    return element.members if isinstance(element, StructType) else []


def _members_in(used: Container[Referent], variable: Variable) -> set[int]:
    return {index for index in range(len(_block_members(variable))) if (variable, index) in used}


def _place(variable: StageVariable) -> tuple[float, int, int]:
    """By location, with built-ins last."""
    location = (variable.members[0] if variable.members else variable).location
    return math.inf if location is None else location, variable.component, variable.index


def _is_all(variable: Variable, kind: int) -> bool:
    """Whether a decoration stands on a variable, or on every member of its block."""
    members = _block_members(variable)
    on_members = bool(members) and all(decorations.has(each.decorations, kind) for each in members)
    return on_members or decorations.has(variable.decorations, kind)


def _plain(value: object) -> object:
    if is_dataclass(value):
        shown = [each.name for each in fields(value) if each.repr]
        return {name: _plain(getattr(value, name)) for name in shown}
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    # JSON has no infinity and no NaN.
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
