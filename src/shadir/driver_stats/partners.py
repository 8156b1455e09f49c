"""Partner stages, which complete a graphics pipeline around the one stage that is measured.

A driver optimises across stages: it deletes an output that nothing reads, and folds an input that
is constant, or equal to another. So a consumer reads every output, and a producer gives each
component of each input a value of its own, which differs from vertex to vertex.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Final

from shadir.analysis.interface import Interface
from shadir.errors import UnsupportedError
from shadir.formats.spirv.writer import write_spirv
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site, block_decorations, is_arrayed, system_value
from shadir.ir.shader import VERSION_1_4, EntryPoint, Shader
from shadir.ir.types import ArrayType, Member, StructType, Type
from shadir.ir.values import Value, Variable

Model = spv.ExecutionModel
Mode = spv.ExecutionMode
Capability = spv.Capability
Deco = spv.Decoration
BuiltIn = spv.BuiltIn
INPUT: Final = spv.StorageClass.Input
OUTPUT: Final = spv.StorageClass.Output

Modes = dict[int, tuple[int, ...]]

_USUAL_PATCH_VERTICES: Final = 3
_MOST_PATCH_VERTICES: Final = 32
# The two tessellation stages share these. One of each group must be stated, by either stage.
_TESSELLATION_CHOICES: Final = (
    (Mode.Triangles, Mode.Quads, Mode.Isolines),
    (Mode.SpacingEqual, Mode.SpacingFractionalEven, Mode.SpacingFractionalOdd),
    (Mode.VertexOrderCw, Mode.VertexOrderCcw),
)
_EMPTY_MESH: Final[Modes] = {
    Mode.LocalSize: (1, 1, 1),
    Mode.OutputTrianglesEXT: (),
    Mode.OutputVertices: (3,),
    Mode.OutputPrimitivesEXT: (1,),
}
# What says where a variable lies, and so is the same in both stages.
_PLACING: Final = (
    *(Deco.Location, Deco.Component, Deco.BuiltIn, Deco.Block, Deco.Patch, Deco.PerPrimitiveEXT),
)
_STAGE_CAPABILITIES: Final = {
    Model.TessellationControl: Capability.Tessellation,
    Model.TessellationEvaluation: Capability.Tessellation,
}
# Those that a variable of a stage's interface may need.
_INTERFACE_CAPABILITIES: Final = (
    *(Capability.Float64, Capability.Int64, Capability.Float16, Capability.Int16),
    *(Capability.StorageInputOutput16, Capability.ClipDistance, Capability.CullDistance),
    *(Capability.Tessellation, Capability.TessellationPointSize, Capability.MeshShadingEXT),
)
_SCRAMBLER: Final = 0x9E3779B1


@dataclass(frozen=True)
class StageModule:
    model: int
    spirv: bytes
    entry: str = "main"


def partners_of(measured: Interface) -> list[StageModule]:
    """The other stages of the smallest pipeline that holds an entry point."""

    def partner(model: int, modes: Modes | None = None) -> _Partner:
        return _Partner(measured, model, modes or {})

    def fragment() -> _Partner:
        return partner(Model.Fragment, {Mode.OriginUpperLeft: ()})

    match measured.model:
        case Model.GLCompute:
            found = []
        case Model.Vertex | Model.MeshEXT:
            found = [fragment().consume()]
        case Model.Fragment if _reads_per_primitive(measured):
            found = [partner(Model.MeshEXT, _EMPTY_MESH).produce()]
        case Model.Fragment:
            found = [partner(Model.Vertex).produce()]
        case Model.Geometry:
            found = [partner(Model.Vertex).produce(), fragment().consume()]
        case Model.TessellationControl:
            evaluation = partner(Model.TessellationEvaluation, _tessellation_modes(measured))
            found = [partner(Model.Vertex).produce(), evaluation.consume(), fragment()]
        case Model.TessellationEvaluation:
            control = partner(Model.TessellationControl, _tessellation_modes(measured))
            found = [partner(Model.Vertex), control.produce(), fragment().consume()]
        case Model.TaskEXT:
            found = [partner(Model.MeshEXT, _EMPTY_MESH), fragment()]
        case other:
            stage = name_of(Model, other)
            raise UnsupportedError(f"no pipeline can be built around the stage {stage}")
    return [each.to_stage() for each in found]


def patch_vertices(measured: Interface) -> int:
    """Those that the measured stage takes. HLSL declares them, GLSL the most there can be."""
    inputs = [v for v in measured.variables if v.mode == INPUT and is_arrayed(v, measured.model)]
    declared = max((each.data_type.length for each in inputs), default=0)
    if 0 < declared < _MOST_PATCH_VERTICES:
        return declared
    return _output_vertices(measured, _USUAL_PATCH_VERTICES)


def _output_vertices(measured: Interface, default: int) -> int:
    return measured.modes.get(Mode.OutputVertices, (default,))[0]


def _tessellation_modes(measured: Interface) -> Modes:
    modes: Modes = {Mode.OutputVertices: (_output_vertices(measured, patch_vertices(measured)),)}
    for group in _TESSELLATION_CHOICES:
        modes[next((mode for mode in group if mode in measured.modes), group[0])] = ()
    return modes


def _reads_per_primitive(measured: Interface) -> bool:
    inputs = measured.inputs.values()
    return any(decorations.has(port.decorations, Deco.PerPrimitiveEXT) for port in inputs)


def _placing(given: tuple[Decoration, ...]) -> tuple[Decoration, ...]:
    return tuple(each for each in given if each.kind in _PLACING)


class _Partner:
    """An empty stage, until `produce` or `consume` fills it."""

    def __init__(self, measured: Interface, model: int, modes: Modes) -> None:
        self._measured, self._model = measured, model
        source, shader = measured.entry.function.shader, Shader()
        shader.capabilities = [Capability.Shader]
        shader.capabilities += [c for c in source.capabilities if c in _INTERFACE_CAPABILITIES]
        if model in _STAGE_CAPABILITIES:
            shader.require(_STAGE_CAPABILITIES[model])
        if Capability.MeshShadingEXT in shader.capabilities:
            shader.extensions.append("SPV_EXT_mesh_shader")
        shader.version = VERSION_1_4
        main = shader.add_function("main")
        main.execution_modes = tuple(Decoration(mode, words) for mode, words in modes.items())
        shader.entry_points.append(EntryPoint(model, main, "main", []))
        self._b = Builder.before(Builder(main).return_())

    def to_stage(self) -> StageModule:
        return StageModule(self._model, write_spirv(self._b.shader))

    def produce(self) -> _Partner:
        """Write all that the measured stage can read, and what the fixed stages need."""
        b, model = self._b, self._model
        if model == Model.MeshEXT:
            b.set_mesh_outputs(b.constant(types.U32, 3), b.constant(types.U32, 1))
            vertex = b.built_in("LocalInvocationIndex", types.U32)
            seed: Value = b.extract(b.built_in("WorkgroupId", types.vector(types.U32, 3)), 0)
        else:
            name = "VertexIndex" if model == Model.Vertex else "InvocationId"
            vertex = seed = b.built_in(name, types.U32)
        self._declare_fixed_outputs()
        for variable in self._measured_variables(INPUT):
            if system_value(variable) is None:
                self._mirror(variable, OUTPUT)
        outputs = [each for each in b.shader.variables if each.mode == OUTPUT]
        for deref, site in [each for output in outputs for each in self._leaves(output, vertex)]:
            parts = []
            for _ in range(site.type.components):
                seed = b.imul(b.ixor(seed, b.ushr(seed, 15)), _SCRAMBLER)
                parts.append(seed)
            bits = (
                b.construct(*parts, type=types.vector(types.U32, len(parts)))
                if len(parts) > 1
                else seed
            )
            b.store(deref, self._converted(bits, site.type))
        return self

    def consume(self) -> _Partner:
        """Add up all that the measured stage writes, into one output."""
        b = self._b
        total: Value = b.constant(types.F32, 0.0)
        for variable in self._measured_variables(OUTPUT):
            # The fixed stages ahead of a fragment shader keep the built-ins alive.
            is_built_in = decorations.has(block_decorations(variable), Deco.BuiltIn)
            if is_built_in and self._model == Model.Fragment:
                continue
            mirror = self._mirror(variable, INPUT)
            for deref, site in self._leaves(mirror, b.constant(types.U32, 0)):
                count = site.type.components
                value = self._converted(b.load(deref), types.vector(types.F32, count))
                for index in range(count):
                    total = b.fadd(total, b.extract(value, index) if count > 1 else value)
        place = {"Location": 0} if self._model == Model.Fragment else {"BuiltIn": BuiltIn.Position}
        result = b.construct(*[total] * 4, type=types.vector(types.F32, 4))
        b.store(b.variable(OUTPUT, result.type, "", **place), result)
        return self

    def _declare_fixed_outputs(self) -> None:
        """Those that the rasteriser or the tessellator reads, unless they are mirrored anyway."""
        position = types.vector(types.F32, 4)
        wanted: dict[int, Type] = {}
        if self._model == Model.TessellationControl:
            wanted[BuiltIn.TessLevelOuter] = types.array(types.F32, 4)
            wanted[BuiltIn.TessLevelInner] = types.array(types.F32, 2)
        elif self._measured.model == Model.Fragment:
            is_mesh = self._model == Model.MeshEXT
            wanted[BuiltIn.Position] = types.array(position, 3) if is_mesh else position
        for built_in, type in wanted.items():
            is_patch = built_in != BuiltIn.Position
            self._b.variable(OUTPUT, type, BuiltIn=built_in, Patch=is_patch)

    def _measured_variables(self, mode: int) -> list[Variable]:
        return [each for each in self._measured.variables if each.mode == mode]

    def _mirror(self, variable: Variable, mode: int) -> Variable:
        """The variable of this stage that matches one of the measured stage's."""
        type = self._copied(Site.of(variable, is_arrayed(variable, self._measured.model)).type)
        all_decorations = block_decorations(variable)
        if self._model == Model.MeshEXT:
            is_per_primitive = decorations.has(all_decorations, Deco.PerPrimitiveEXT)
            type = types.array(type, 1 if is_per_primitive else 3)
        elif self._model in _STAGE_CAPABILITIES and not decorations.has(
            all_decorations, Deco.Patch
        ):
            (written,) = _tessellation_modes(self._measured)[Mode.OutputVertices]
            vertices = _MOST_PATCH_VERTICES if mode == INPUT else written
            type = types.array(type, vertices)
        mirror = self._b.shader.add_variable(type, mode)
        mirror.decorations = _placing(variable.decorations)
        scalars = {site.type.scalar for _, site in Site(type).leaves(Slots())}
        if self._model == Model.Fragment and not scalars <= {types.F32, types.floating(16)}:
            mirror.decorations += (Decoration(Deco.Flat),)
        return mirror

    def _copied(self, type: Type) -> Type:
        """With its lengths fixed, since specialisation constants belong to one module."""
        if isinstance(type, ArrayType):
            return types.array(self._copied(type.element), self._measured.constants.length(type))
        if not isinstance(type, StructType):
            return type
        members = [Member(self._copied(m.type), "", _placing(m.decorations)) for m in type.members]
        copy = StructType().define(members)
        copy.decorations = _placing(type.decorations)
        return copy

    def _leaves(self, variable: Variable, vertex: Value) -> Iterator[tuple[Value, Site]]:
        """A deref of each scalar and vector, for one vertex."""
        b, arrayed = self._b, is_arrayed(variable, self._model)
        root: Value = b.element(variable, vertex) if arrayed else b.deref(variable)
        for path, site in Site.of(variable, arrayed).leaves(Slots()):
            if site.built_in is None or self._is_used(site.built_in):
                yield reduce(b.child, path, root), site

    def _is_used(self, built_in: int) -> bool:
        """A block declares all built-ins, but each may be touched only with its capability."""
        capabilities = self._b.shader.capabilities
        if built_in == BuiltIn.PointSize:
            return self._model == Model.Vertex or Capability.TessellationPointSize in capabilities
        if built_in == BuiltIn.ClipDistance:
            return Capability.ClipDistance in capabilities
        return built_in != BuiltIn.CullDistance or Capability.CullDistance in capabilities

    def _converted(self, value: Value, type: Type) -> Value:
        """By changes of width and a bitcast, which a type that can only be stored allows too."""

        def resized(value: Value, width: int) -> Value:
            old = value.type
            if old.scalar_kind == types.FLOAT_KIND:
                op, scalar = ops.F2F, types.floating(width)
            else:
                op, scalar = ops.S2S, types.integer(width, old.scalar.signed)
            return self._b.convert(op, value, types.vector(scalar, old.components))

        is_float = type.scalar_kind == types.FLOAT_KIND
        word = types.F32 if is_float else types.integer(32, type.scalar.signed)
        cast = self._b.convert(ops.BITCAST, resized(value, 32), types.vector(word, type.components))
        return resized(cast, type.width)
