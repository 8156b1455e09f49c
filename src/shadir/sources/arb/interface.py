"""The variables through which a translated program meets its host, each made on first use."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.types import F32, Member, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.sources.arb.arithmetic import VEC4, first, vec4
from shadir.sources.arb.bindings import LOCATIONS, state_slots
from shadir.sources.arb.program import POSITION_INVARIANT, ArbProgram
from shadir.sources.arb.textures import ALL_TARGETS

Mode = spv.StorageClass

_PARAMETER_SET: Final = 0
_TEXTURE_SET: Final = 1
_STATE_BINDING: Final = 0
_VERTEX_BANKS: Final = {"env": 1, "local": 2}
_FRAGMENT_BANKS: Final = {"env": 3, "local": 4}
_VECTOR_BYTES: Final = 16

_BUILT_INS: Final = {
    "fragment.position": spv.BuiltIn.FragCoord,
    "result.position": spv.BuiltIn.Position,
    "result.pointsize": spv.BuiltIn.PointSize,
    "result.depth": spv.BuiltIn.FragDepth,
}
# Results of which one component counts.
SCALAR_RESULTS: Final = {"result.fogcoord": 0, "result.pointsize": 0, "result.depth": 2}


class HostInterface:
    def __init__(self, program: ArbProgram) -> None:
        self._program = program
        self._shader = Shader()
        self._shader.require(spv.Capability.Shader)
        self._main = self._shader.add_function("main")
        model = spv.ExecutionModel.Vertex if program.is_vertex else spv.ExecutionModel.Fragment
        self._entry = EntryPoint(model, self._main, "main", [])
        self._shader.entry_points.append(self._entry)
        if not program.is_vertex:
            self._main.execution_modes = (Decoration(spv.ExecutionMode.OriginUpperLeft),)
        self.builder = Builder(self._main)
        self._resources: dict[tuple[int, int], Variable] = {}
        self._inputs: dict[int | None, Variable] = {}
        self._state_type = StructType("State")
        self._state_members: dict[str, int] = {}
        self._state_derefs: list[Value] = []

    def attribute(self, name: str) -> Value:
        b, location = self.builder, LOCATIONS.get(name)
        if location not in self._inputs:
            type = F32 if name == "fragment.fogcoord" else VEC4
            self._inputs[location] = self._port(name, type, Mode.Input)
        value = b.load(self._inputs[location])
        if name == "vertex.normal":
            return vec4(b, first(b, value, 3), 1)
        if name.endswith(".fogcoord"):
            return vec4(b, b.extract(value, 0) if value.type is VEC4 else value, 0, 0, 1)
        return value

    def write_result(self, name: str, value: Value) -> None:
        if name in SCALAR_RESULTS:
            value = self.builder.extract(value, SCALAR_RESULTS[name])
        variable = self._port(name, value.type, Mode.Output)
        self.builder.store(variable, value)
        if name == "result.depth":
            self._main.execution_modes += (Decoration(spv.ExecutionMode.DepthReplacing),)
        if name == "result.position" and POSITION_INVARIANT in self._program.options:
            variable.decorations += (Decoration(spv.Decoration.Invariant),)

    def bank(self, name: str) -> Value:
        """The deref of the array `program.env` or `program.local`."""
        binding = (_VERTEX_BANKS if self._program.is_vertex else _FRAGMENT_BANKS)[name]
        array = types.array(VEC4, self._program.bank_sizes[name], _VECTOR_BYTES)
        block = StructType(name.title()).define([_member(array, "values", 0)])
        return self.builder.member(self._block(binding, block, name), 0)

    def state(self, name: str) -> Value:
        """The block declares only what the program reads, each vector at its fixed offset."""
        if name not in self._state_members:
            self._state_members[name] = len(self._state_members)
            member = _member(VEC4, name.removeprefix("state."), state_slots()[name])
            self._state_type.define([*self._state_type.members, member])
        block = self._block(_STATE_BINDING, self._state_type, "state")
        self._state_derefs.append(self.builder.member(block, self._state_members[name]))
        return self.builder.load(self._state_derefs[-1])

    def texture(self, unit: int) -> Value:
        target = ALL_TARGETS[self._program.targets[unit]]
        if target.dim == spv.Dim.Dim1D:
            self._shader.require(spv.Capability.Sampled1D)
        if target.is_rectangle:
            self._shader.require(spv.Capability.ImageQuery)
        type = types.sampled_image(target.image)
        deref = self._resource((_TEXTURE_SET, unit), type, Mode.UniformConstant, f"texture{unit}")
        return self.builder.load(deref)

    def finish(self) -> Shader:
        self.builder.return_()
        self._sort_state()
        return self._shader

    def _sort_state(self) -> None:
        """Put the members in the order of their offsets, as other shading languages need."""
        members, indices = self._state_type.members, self._state_members
        order = [indices[name] for name in sorted(indices, key=state_slots().__getitem__)]
        self._state_type.define([members[old] for old in order])
        new_index = {old: new for new, old in enumerate(order)}
        for deref in self._state_derefs:
            deref.literals = (new_index[deref.literals[0]],)

    def _port(self, name: str, type: Type, mode: int) -> Variable:
        variable = self._shader.add_variable(type, mode, name)
        if name in _BUILT_INS:
            variable.decorations = (Decoration(spv.Decoration.BuiltIn, (_BUILT_INS[name],)),)
        else:
            variable.decorations = (Decoration(spv.Decoration.Location, (LOCATIONS[name],)),)
        self._entry.interface.append(variable)
        return variable

    def _block(self, binding: int, type: StructType, name: str) -> Value:
        type.decorations = (Decoration(spv.Decoration.Block),)
        return self._resource((_PARAMETER_SET, binding), type, Mode.Uniform, name)

    def _resource(self, place: tuple[int, int], type: Type, mode: int, name: str) -> Value:
        if place not in self._resources:
            variable = self._resources[place] = self._shader.add_variable(type, mode, name)
            variable.decorations = (
                Decoration(spv.Decoration.DescriptorSet, place[:1]),
                Decoration(spv.Decoration.Binding, place[1:]),
            )
        return self.builder.deref(self._resources[place])


def _member(type: Type, name: str, slot: int) -> Member:
    return Member(type, name, (Decoration(spv.Decoration.Offset, (slot * _VECTOR_BYTES,)),))
