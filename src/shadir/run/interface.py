"""What an entry point takes and gives, keyed so that neither ids nor names matter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, Final

import numpy as np

from shadir.analysis.call_graph import CallGraph
from shadir.errors import UsageError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.textures import image_of
from shadir.ir.types import ArrayType, ImageType, SequenceType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.run.inputs import PUSH_CONSTANTS, SHADER_RECORD, Array, Slot
from shadir.run.interpreter.constants import Constants
from shadir.run.layout import Layout, Layouts, code_of, majorness_of
from shadir.run.opencl.constants import KernelConstants

Mode = spv.StorageClass
Model = spv.ExecutionModel

MESH_MODELS: Final = (Model.MeshEXT, Model.MeshNV)
TASK_MODELS: Final = (Model.TaskEXT, Model.TaskNV)
WORKGROUP_MODELS: Final = (Model.GLCompute, Model.Kernel, *MESH_MODELS, *TASK_MODELS)

SUBGROUP_SIZES: Final = (1, 2, 4, 8, 16, 32, 64, 128)
MAX_GROUP_SIZE: Final = 1 << 16

_UNBOUND_BLOCKS: Final = {
    Mode.PushConstant: PUSH_CONSTANTS,
    Mode.ShaderRecordBufferKHR: SHADER_RECORD,
}
_RESOURCE_MODES: Final = (Mode.UniformConstant, Mode.Uniform, Mode.StorageBuffer, *_UNBOUND_BLOCKS)
_PAYLOADS: Final = {
    Mode.TaskPayloadWorkgroupEXT: "task payload",
    Mode.IncomingRayPayloadKHR: "ray payload",
    Mode.IncomingCallableDataKHR: "callable data",
    Mode.HitAttributeKHR: "hit attribute",
}
_HANDLE_KINDS: Final = {
    types.IMAGE_KIND: "image",
    types.SAMPLER_KIND: "sampler",
    types.SAMPLED_IMAGE_KIND: "sampled image",
}


@dataclass(eq=False)
class Resource:
    """One variable behind a descriptor, or a block of push constants. Several may share a key.

    `kind` is "uniform buffer", "storage buffer", "push constants", "shader record", "image",
    "sampler", "sampled image" or "opaque". `count` is None unless it is an array of descriptors,
    and 0 if that has no fixed length; `type` is then that of one element.
    """

    key: tuple[int, int]
    kind: str
    name: str
    type: Type
    count: int | None
    used: bool
    variable: Variable
    layout: Layout
    # For a block that ends in a runtime array: its offset, its stride and one element.
    tail: tuple[int, int, Layout] | None

    @property
    def is_block(self) -> bool:
        return self.type.kind == types.STRUCT_KIND

    @property
    def image(self) -> ImageType | None:
        return image_of(self.type)

    @property
    def label(self) -> str:
        name = f" '{self.name}'" if self.name else ""
        place = f" (set {self.key[0]}, binding {self.key[1]})" if self.key[0] >= 0 else ""
        return self.kind + name + place

    def size(self, elements: int = 0) -> int:
        """A block's bytes, with so many elements in its runtime array."""
        return self.tail[0] + self.tail[1] * elements if self.tail else self.layout.size

    def scalars(self, elements: int = 0) -> tuple[Array, Array]:
        """The byte offset and the code (see `layout`) of each scalar of a block."""
        if self.tail is None:
            return self.layout.offsets, self.layout.codes
        start, stride, element = self.tail
        rest = element.repeated(elements, stride)
        offsets = np.concatenate([self.layout.offsets, rest.offsets + start])
        return offsets, np.concatenate([self.layout.codes, rest.codes])


@dataclass(eq=False)
class Port:
    """An input or output of a stage: a variable, or a member of one, whose scalars have one type.

    `key` is a built-in's name, or as "location 2", "location 2 component 1", "location 0 index 1",
    "patch location 3" and "ray payload.0". `shape` lists array lengths, columns and components.
    """

    key: str
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    builtin: int | None
    used: bool
    # Those of the variable, then those of the members on the way here.
    decorations: tuple[Decoration, ...]
    variable: Variable
    # Which of the variable's scalars it holds.
    positions: Array


@dataclass(eq=False)
class SpecConstant:
    id: int
    name: str
    dtype: np.dtype[Any]
    default: int  # Unsigned bits.


@dataclass(eq=False)
class Interface:
    entry: EntryPoint
    constants: Constants
    # The functions and the global variables that the entry point can reach.
    functions: list[Function]
    variables: list[Variable]
    # Execution modes, with the values of those that take ids.
    modes: dict[int, tuple[int, ...]]
    # Invocations to a workgroup, a patch or a geometry shader's primitive; otherwise ones.
    local_size: tuple[int, int, int]
    resources: list[Resource] = field(default_factory=list)
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    spec_constants: dict[int, SpecConstant] = field(default_factory=dict)

    @property
    def model(self) -> int:
        return self.entry.model

    @property
    def layouts(self) -> Layouts:
        return self.constants.layouts

    def label_of(self, slot: Slot) -> str:
        for resource in self.resources:
            if resource.key == slot[:2]:
                return resource.label + ("" if resource.count is None else f" [{slot[2]}]")
        return f"physical memory, block {slot[1]}"


def names_of(ports: Mapping[str, Port]) -> dict[str, str]:
    return {key: port.name for key, port in ports.items()}


def unbindable(interface: Interface) -> str:
    """Why a host cannot give an entry point all that it uses, if so. Only OpenGL has these."""
    for variable in interface.variables:
        if variable.mode == Mode.AtomicCounter and variable.use_count:
            return "atomic counters cannot be bound; the pass lower-atomics makes buffers of them"
    for resource in () if interface.entry.function.shader.is_kernel else interface.resources:
        if resource.used and resource.variable.mode == Mode.UniformConstant and resource.type.plain:
            return f"the uniform '{resource.name}' is in no block, so it cannot be bound"
    return ""


def check_sizes(interface: Interface, subgroup_size: int) -> None:
    if subgroup_size not in SUBGROUP_SIZES:
        raise UsageError(f"a subgroup size is a power of two up to 128, not {subgroup_size}")
    if not 0 < prod(interface.local_size) <= MAX_GROUP_SIZE:
        size = interface.local_size
        raise UsageError(f"a workgroup has 1 to {MAX_GROUP_SIZE} invocations, not {size}")


def find_entry(shader: Shader, name: str | None) -> EntryPoint:
    found = [entry for entry in shader.entry_points if name in (None, entry.name)]
    if len(found) == 1:
        return found[0]
    if not shader.entry_points:
        raise UsageError("the module has no entry point")
    names = ", ".join(repr(entry.name) for entry in shader.entry_points)
    if name is None:
        raise UsageError(f"the module has several entry points; choose one of {names}")
    raise UsageError(f"the module has no single entry point named {name!r}; it has {names}")


def describe(shader: Shader, entry: EntryPoint, spec: Mapping[int, int] | None = None) -> Interface:
    """The interface of an entry point, with specialisation constants set to these bits."""
    constants = (KernelConstants if shader.is_kernel else Constants)(spec or {})
    functions = CallGraph(shader).reached_from([entry.function])
    used = _used_variables(functions)
    modes = execution_modes(entry, constants)
    listed = set(entry.interface)
    variables = [each for each in shader.variables if each in used or each in listed]
    size = local_size_of(shader, entry.model, modes, constants)
    interface = Interface(entry, constants, functions, variables, modes, size)
    for variable in shader.variables:
        if variable.mode in _RESOURCE_MODES:
            interface.resources.append(_resource(variable, variable in used, constants.layouts))
    for variable in variables:
        _add_ports(interface, variable, variable in used)
    for value in shader.declarations:
        number = decorations.number(value.decorations, spv.Decoration.SpecId)
        if number is not None:
            dtype = np.dtype(code_of(value.type))
            default = Constants.default_bits(value)
            interface.spec_constants[number] = SpecConstant(number, value.name, dtype, default)
    return interface


def execution_modes(entry: EntryPoint, constants: Constants) -> dict[int, tuple[int, ...]]:
    return {
        mode.kind: mode.words + tuple(_mode_operand(constants, each) for each in mode.ids)
        for mode in entry.function.execution_modes
    }


def _mode_operand(constants: Constants, value: Value) -> int:
    return value.type.width if value.op is ops.TYPE else constants.integer(value)


def _used_variables(functions: list[Function]) -> set[Variable]:
    used = {
        operand
        for function in functions
        for instr in function.instructions()
        for operand in instr.operands
        if isinstance(operand, Variable)
    }
    return used | {each.initializer for each in used if isinstance(each.initializer, Variable)}


def local_size_of(
    shader: Shader, model: int, modes: dict[int, tuple[int, ...]], constants: Constants
) -> tuple[int, int, int]:
    if model == Model.TessellationControl:
        return modes.get(spv.ExecutionMode.OutputVertices, (1,))[0], 1, 1
    if model == Model.Geometry:
        return modes.get(spv.ExecutionMode.Invocations, (1,))[0], 1, 1
    if model not in WORKGROUP_MODELS:
        return 1, 1, 1
    x, y, z = modes.get(spv.ExecutionMode.LocalSizeId) or modes.get(
        spv.ExecutionMode.LocalSize, (1, 1, 1)
    )
    for value in shader.declarations:
        builtin = decorations.number(value.decorations, spv.Decoration.BuiltIn)
        if builtin == spv.BuiltIn.WorkgroupSize:
            x, y, z = constants.value(value).data[:, 0].tolist()
    return x, y, z


def binding_of(variable: Variable) -> tuple[int, int]:
    return _UNBOUND_BLOCKS.get(variable.mode) or (
        decorations.number(variable.decorations, spv.Decoration.DescriptorSet) or 0,
        decorations.number(variable.decorations, spv.Decoration.Binding) or 0,
    )


def _resource(variable: Variable, used: bool, layouts: Layouts) -> Resource:
    type, count = variable.data_type, None
    while isinstance(type, ArrayType):
        type, count = type.element, layouts.length(type) * (1 if count is None else count)
    layout, tail = layouts.of(type), None
    if isinstance(type, StructType) and type.members:
        last = type.members[-1]
        if isinstance(last.type, ArrayType) and not layouts.length(last.type):
            stride = layouts.of(last.type, majorness_of(last)).stride
            tail = layout.members[-1], stride, layouts.of(last.type.element, majorness_of(last))
    kind = _kind_of(variable.mode, type)
    name = variable.name or type.name
    return Resource(binding_of(variable), kind, name, type, count, used, variable, layout, tail)


def _kind_of(mode: int, type: Type) -> str:
    if mode == Mode.UniformConstant:
        return _HANDLE_KINDS.get(type.kind, "opaque")
    if mode in _UNBOUND_BLOCKS:
        return "push constants" if mode == Mode.PushConstant else "shader record"
    if mode == Mode.StorageBuffer or decorations.has(type.decorations, spv.Decoration.BufferBlock):
        return "storage buffer"
    return "uniform buffer"


def _add_ports(interface: Interface, variable: Variable, used: bool) -> None:
    mode, model = variable.mode, interface.model
    if mode == Mode.TaskPayloadWorkgroupEXT:
        sides = [interface.outputs if model in TASK_MODELS else interface.inputs]
    elif mode == Mode.HitAttributeKHR:
        sides = [interface.outputs if model == Model.IntersectionKHR else interface.inputs]
    elif mode in _PAYLOADS:
        sides = [interface.inputs, interface.outputs]
    elif mode in (Mode.Input, Mode.Output):
        sides = [interface.inputs if mode == Mode.Input else interface.outputs]
    else:
        return
    for port in _Splitter(variable, used, interface.layouts).ports():
        for side in sides:
            if port.key not in side or used:
                side[port.key] = port


class _Splitter:
    """Takes a variable apart into ports, counting locations as it goes."""

    def __init__(self, variable: Variable, used: bool, layouts: Layouts) -> None:
        self._variable, self._used, self._layouts = variable, used, layouts
        self._location = 0

    def ports(self) -> Iterator[Port]:
        variable = self._variable
        positions = np.arange(self._layouts.count(variable.data_type))
        self._move_to(variable.decorations)
        return self._split(variable.data_type, positions, variable.name, "", variable.decorations)

    def _move_to(self, marks: tuple[Decoration, ...]) -> None:
        location = decorations.number(marks, spv.Decoration.Location)
        self._location = self._location if location is None else location

    def _split(
        self, type: Type, positions: Array, name: str, path: str, marks: tuple[Decoration, ...]
    ) -> Iterator[Port]:
        """`positions` has an axis for each enclosing array, then one over the type's scalars."""
        locations = 1
        while isinstance(type, SequenceType):
            length = self._layouts.length(type)
            positions = positions.reshape(*positions.shape[:-1], length, -1 if length else 0)
            wide = type.width == 64 and length > 2
            locations *= 1 + wide if type.kind == types.VECTOR_KIND else length
            type = type.element
        if not isinstance(type, StructType):
            builtin = decorations.number(marks, spv.Decoration.BuiltIn)
            dtype = np.dtype(code_of(type).replace("P", "Q"))
            key, shape = self._key(builtin, path, marks), positions.shape[:-1]
            variable, flat = self._variable, positions.ravel()
            yield Port(key, name, dtype, shape, builtin, self._used, marks, variable, flat)
            self._location += locations
            return
        start = 0
        for index, member in enumerate(type.members):
            end = start + self._layouts.count(member.type)
            self._move_to(member.decorations)
            inner = f"{name}.{member.name}" if name else member.name
            yield from self._split(
                member.type,
                positions[..., start:end],
                inner,
                f"{path}.{index}",
                marks + member.decorations,
            )
            start = end

    def _key(self, builtin: int | None, path: str, marks: tuple[Decoration, ...]) -> str:
        if builtin is not None:
            return name_of(spv.BuiltIn, builtin)
        if self._variable.mode in _PAYLOADS:
            return _PAYLOADS[self._variable.mode] + path
        key = f"location {self._location}"
        if component := decorations.number(marks, spv.Decoration.Component):
            key += f" component {component}"
        if index := decorations.number(marks, spv.Decoration.Index):
            key += f" index {index}"
        return f"patch {key}" if decorations.has(marks, spv.Decoration.Patch) else key
