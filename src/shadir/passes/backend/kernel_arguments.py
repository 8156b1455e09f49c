"""Kernel argument lowering: turn an OpenCL kernel into a compute shader, which any engine can run.

It is related to LLVM's `AMDGPULowerKernelArguments`. A new entry point fetches the arguments and
calls the kernel. Argument `n` stands at binding `n` under its own name: a pointer as a storage
buffer, and a value as a uniform buffer. A pointer to local memory gets a shared variable, of 4,096
bytes unless a host gives its size.

`local-size` is as `64` or `8|8`. Without it a workgroup has the size that the kernel requires, or
else one invocation.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.control import Param
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.op import pass_through
from shadir.ir.opencl import copy_arguments_by_value
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import Member, PointerType, StructType, Type
from shadir.ir.values import Declaration, Value, Variable
from shadir.passes.backend.entry_point import clone_entry_point, only_entry
from shadir.passes.manager.registry import PASSES

Mode = spv.StorageClass

# The kinds of argument.
BUFFER: Final = "buffer"
LOCAL: Final = "local"
VALUE: Final = "value"

_DEFAULT_LOCAL_BYTES: Final = 4096
_SIZES: Final = (
    spv.BuiltIn.GlobalSize,
    spv.BuiltIn.NumWorkgroups,
    spv.BuiltIn.WorkgroupSize,
    spv.BuiltIn.EnqueuedWorkgroupSize,
)


@dataclass(frozen=True)
class Launch:
    """What the code depends on. Arguments go by position."""

    local_size: tuple[int, ...] | None = None
    local_bytes: tuple[tuple[int, int], ...] = ()
    nulls: tuple[int, ...] = ()


class Argument:
    """`type` is that of the value, or of what a buffer or local memory holds."""

    def __init__(self, param: Param) -> None:
        self.position, self.name, type = param.index, param.name, param.type
        self.label = f"argument {param.index}" + (f" ('{param.name}')" if param.name else "")
        self.type: Type = type.pointee if isinstance(type, PointerType) else type
        if isinstance(type, PointerType) and type.mode != Mode.Function:
            self.kind = LOCAL if type.mode == Mode.Workgroup else BUFFER
        elif type.kind & (types.HANDLE_KINDS | types.OPAQUE_KIND):
            raise UnsupportedError(f"{self.label} is an image or the like, which cannot be bound")
        else:
            self.kind = VALUE


def as_compute_shader(entry: EntryPoint, launch: Launch) -> Shader:
    """A new shader with one entry point. The original stays as it is."""
    with compiling():
        made = clone_entry_point(entry)
        _lower(made, launch)
    return made


@PASSES.module_pass(
    "lower-kernel-arguments",
    "Turn a kernel into a compute shader that finds its arguments in buffers",
    options={"local_size": ""},
)
def lower_kernel_arguments(shader: Shader, local_size: str) -> bool:
    if only_entry(shader).model != spv.ExecutionModel.Kernel:
        return False
    if not re.fullmatch(r"([1-9][0-9]{0,8}(\|[1-9][0-9]{0,8}){0,2})?", local_size):
        raise UsageError(f"the local size is one to 3 whole numbers above 0, not '{local_size}'")
    _lower(shader, Launch((*map(int, local_size.split("|")), 1, 1)[:3] if local_size else None))
    return True


def _lower(shader: Shader, launch: Launch) -> None:
    if shader.addressing_model != spv.AddressingModel.Physical64:
        raise UnsupportedError("only kernels with 64-bit addresses can be run")
    entry = only_entry(shader)
    kernel, main = entry.function, shader.add_function(entry.name)
    main.execution_modes = _modes(kernel, launch)
    builder = Builder(main)
    builder.call(kernel, *[_fetch(builder, param, launch) for param in kernel.params])
    builder.return_()
    for function in CallGraph(shader).reached_from([main]):
        _make_explicit(function)
    for variable in shader.variables:
        if variable.mode == Mode.UniformConstant:
            _make_global(shader, variable)
    # Any of these may be named by another's initialiser.
    listed: list[Value] = [each for each in shader.variables if each.mode == Mode.CrossWorkgroup]
    shader.entry_points = [EntryPoint(spv.ExecutionModel.GLCompute, main, entry.name, listed)]


def _make_global(shader: Shader, variable: Variable) -> None:
    """A `constant` variable is no resource, and one copy serves all. Pointers keep their type."""
    pointer = variable.type
    variable.retype(variable.data_type, Mode.CrossWorkgroup)
    for deref in variable.users():
        builder = Builder.before(deref)
        deref.replace_with(builder.emit(ops.DEREF_CAST, pointer, [builder.deref(variable)]))
    for other in shader.variables:
        if other.initializer is variable:
            cast = pass_through(spv.Op.SpecConstantOp)
            other.initializer = Declaration(cast, pointer, [variable], (spv.Op.Bitcast,))


def _modes(kernel: Function, launch: Launch) -> tuple[Decoration, ...]:
    modes, size = kernel.execution_modes, launch.local_size
    required = decorations.find(modes, spv.ExecutionMode.LocalSize)
    if size is None:
        return modes
    if required is not None and required.words != size:
        raise UsageError(f"the kernel requires a local size of {required.words}, not {size}")
    return (*modes, Decoration(spv.ExecutionMode.LocalSize, size))


def _make_explicit(function: Function) -> None:
    builder = Builder(function)
    for instr in function.instructions():
        if instr.op is ops.CALL:
            copy_arguments_by_value(builder, instr)
        elif instr.op is ops.EXTRACT_DYNAMIC and instr.operands[0].op is ops.LOAD:
            _allow_any_dimension(builder, instr)


def _allow_any_dimension(builder: Builder, extract: Instr) -> None:
    """Past the third dimension OpenCL C gives sizes of 1 and ids of 0. llvm-spirv forgets that."""
    vector, index = extract.operands
    variable = variable_of(vector.operands[0])
    own = () if variable is None else variable.decorations
    built_in = decorations.number(own, spv.Decoration.BuiltIn)
    if built_in is not None:
        known = builder.move_before(extract).ult(index, vector.type.components)
        within = builder.extract_dynamic(vector, index)
        extract.replace_with(builder.select(known, within, int(built_in in _SIZES)))


def _fetch(builder: Builder, param: Param, launch: Launch) -> Value:
    argument, shader = Argument(param), builder.function.shader
    if argument.position in launch.nulls:
        return builder.constants.null(param.type)
    if argument.kind == LOCAL:
        size = dict(launch.local_bytes).get(argument.position, _DEFAULT_LOCAL_BYTES)
        memory = types.array(types.integer(8, False), size)
        variable = shader.add_variable(memory, Mode.Workgroup, argument.name)
        return builder.emit(ops.DEREF_CAST, param.type, [builder.deref(variable)])
    is_buffer = argument.kind == BUFFER
    content = types.array(argument.type, 0) if is_buffer else argument.type
    block = StructType().define([Member(content, argument.name)])
    block.decorations = (Decoration(spv.Decoration.Block),)
    mode = Mode.StorageBuffer if is_buffer else Mode.Uniform
    deref = builder.member(builder.variable(mode, block, argument.name, Binding=param.index), 0)
    if isinstance(param.type, PointerType):
        return builder.emit(ops.DEREF_CAST, param.type, [deref])
    return builder.load(deref)
