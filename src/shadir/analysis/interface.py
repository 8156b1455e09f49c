"""What an entry point takes and gives, keyed so that neither ids nor names matter.

This is the model that the engines, the checker, reflection and the back ends share. Its parts are
`resources`, `ports` and `spec_constants`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.ports import PAYLOADS, Port, ports_of
from shadir.analysis.resources import UNBOUND_BLOCKS, Resource
from shadir.analysis.spec_constants import SpecEvaluator, default_bits, spec_id
from shadir.errors import InputError, UsageError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Declared, Layout, OpenCL
from shadir.ir.opaque import is_untyped_variable, stand_in
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import Type
from shadir.ir.values import Value, Variable

Mode = spv.StorageClass
Model = spv.ExecutionModel

MESH_MODELS: Final = (Model.MeshEXT, Model.MeshNV)
TASK_MODELS: Final = (Model.TaskEXT, Model.TaskNV)
WORKGROUP_MODELS: Final = (Model.GLCompute, Model.Kernel, *MESH_MODELS, *TASK_MODELS)

MAX_SCALARS: Final = 1 << 26

_RESOURCE_MODES: Final = (Mode.UniformConstant, Mode.Uniform, Mode.StorageBuffer, *UNBOUND_BLOCKS)


@dataclass(eq=False)
class SpecConstant:
    id: int
    name: str
    scalar: Type
    default: int  # Unsigned bits.


@dataclass(eq=False)
class Interface:
    entry: EntryPoint
    constants: SpecEvaluator
    # Where the members of its blocks lie, once specialised.
    layout: Layout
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
    # For each untyped global that has a data type, the variable that stands for it above.
    stand_ins: dict[Value, Variable] = field(default_factory=dict)

    @property
    def model(self) -> int:
        return self.entry.model

    def instructions(self) -> list[Instr]:
        """Those of all the functions that the entry point can reach."""
        return [instr for function in self.functions for instr in function.instructions()]

    def label_of(self, slot: tuple[int, int, int]) -> str:
        for resource in self.resources:
            if resource.key == slot[:2]:
                return resource.label + (f" [{slot[2]}]" if resource.shape else "")
        return f"physical memory, block {slot[1]}"


class _KernelLayout(OpenCL):
    """A bool has no size that a kernel can see, so it gets the one that it has in a shader."""

    def scalar_size(self, scalar: Type) -> int:
        return super().scalar_size(types.U32 if scalar is types.BOOL else scalar)


def check_count(scalars: int) -> None:
    if scalars > MAX_SCALARS:
        raise InputError(f"a type holds more than {MAX_SCALARS} scalars, too many to run")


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


def describe(
    shader: Shader,
    entry: EntryPoint,
    spec: Mapping[int, int] | None = None,
    calls: CallGraph | None = None,
) -> Interface:
    """The interface of an entry point, with specialisation constants set to these bits."""
    constants = SpecEvaluator(shader, spec)
    layout = (_KernelLayout() if shader.is_kernel else Declared()).with_lengths(constants.length)
    functions = (calls or CallGraph(shader)).reached_from([entry.function])
    stand_ins = _stand_ins(shader)
    declared = [*shader.variables, *stand_ins.values()]
    used = _used_variables(functions, stand_ins)
    modes = execution_modes(entry, constants)
    listed = {stand_ins.get(each, each) for each in entry.interface}
    variables = [each for each in declared if each in used or each in listed]
    size = local_size_of(shader, entry.model, modes, constants)
    interface = Interface(entry, constants, layout, functions, variables, modes, size)
    interface.stand_ins = stand_ins
    for variable in declared:
        if variable.mode in _RESOURCE_MODES:
            interface.resources.append(Resource.of(variable, layout, variable in used))
    for variable in variables:
        _add_ports(interface, variable, variable in used)
    interface.spec_constants = spec_constants_of(shader)
    return interface


def spec_constants_of(shader: Shader) -> dict[int, SpecConstant]:
    return {
        number: SpecConstant(number, value.name, value.type, default_bits(value))
        for value in shader.declarations
        if (number := spec_id(value)) is not None
    }


def execution_modes(entry: EntryPoint, constants: SpecEvaluator) -> dict[int, tuple[int, ...]]:
    return {
        mode.kind: mode.words + tuple(mode_operand(constants, each) for each in mode.ids)
        for mode in entry.function.execution_modes
    }


def mode_operand(constants: SpecEvaluator, value: Value) -> int:
    return value.type.width if value.op is ops.TYPE else constants.integer(value)


def _stand_ins(shader: Shader) -> dict[Value, Variable]:
    found: dict[Value, Variable] = {}
    if spv.Capability.UntypedPointersKHR in shader.capabilities:
        for value in shader.declarations:
            if is_untyped_variable(value) and value.operands:
                variable = found[value] = stand_in(value)
                if variable.initializer in found:
                    variable.initializer = found[variable.initializer]
    return found


def _used_variables(functions: list[Function], stand_ins: dict[Value, Variable]) -> set[Variable]:
    used = {
        operand if isinstance(operand, Variable) else stand_ins[operand]
        for function in functions
        for instr in function.instructions()
        for operand in instr.operands
        if isinstance(operand, Variable) or operand in stand_ins
    }
    return used | {each.initializer for each in used if isinstance(each.initializer, Variable)}


def local_size_of(
    shader: Shader, model: int, modes: dict[int, tuple[int, ...]], constants: SpecEvaluator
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
            size = constants.value(value)
            x, y, z = [constants.integer(constants.pool.element(size, n)) for n in range(3)]
    return x, y, z


def _add_ports(interface: Interface, variable: Variable, used: bool) -> None:
    mode, model = variable.mode, interface.model
    if mode == Mode.TaskPayloadWorkgroupEXT:
        sides = [interface.outputs if model in TASK_MODELS else interface.inputs]
    elif mode == Mode.HitAttributeKHR:
        sides = [interface.outputs if model == Model.IntersectionKHR else interface.inputs]
    elif mode in PAYLOADS:
        sides = [interface.inputs, interface.outputs]
    elif mode in (Mode.Input, Mode.Output):
        sides = [interface.inputs if mode == Mode.Input else interface.outputs]
    else:
        return
    check_count(variable.data_type.leaves)
    for port in ports_of(variable, used, interface.constants.length):
        for side in sides:
            if port.key not in side or used:
                side[port.key] = port
