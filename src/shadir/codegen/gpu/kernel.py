"""From an entry point to the LLVM IR of a kernel, in which one thread runs one invocation."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from shadir.analysis.interface import Interface, describe
from shadir.codegen.gpu import abi
from shadir.codegen.gpu.abi import SUBGROUP_SIZE, KernelABI
from shadir.codegen.gpu.arguments import MemoryRegion
from shadir.codegen.gpu.atomics import is_global_fence
from shadir.codegen.gpu.flow import emit_body
from shadir.codegen.gpu.storage import BOUND_MODES, ThreadStorage
from shadir.codegen.gpu.target import ThreadTarget
from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.gpu.writer import StackSlot, ThreadWriter, zero
from shadir.codegen.llvm.types import I32, I64, scalar_type
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import name_of, spv
from shadir.ir.control import Param
from shadir.ir.limits import compiling
from shadir.ir.shader import EntryPoint, Function
from shadir.passes.backend.entry_point import CANNOT_RUN, clone_entry_point
from shadir.passes.backend.graphics.buffers import free_set
from shadir.passes.backend.grid import Grid
from shadir.passes.backend.kernel_arguments import lower_kernel_arguments
from shadir.passes.backend.native import Host, lower

Model = spv.ExecutionModel

MAX_THREADS: Final = 1024
# LLVM must not turn code into calls of a C library.
_ATTRIBUTES: Final = ' convergent nounwind "no-builtins"'


def emit_kernel(
    entry: EntryPoint, host: Host, target: ThreadTarget, checked: bool
) -> tuple[str, KernelABI]:
    """LLVM's text, and how to launch it. The shader of the entry point stays as it is."""
    if host.subgroup_size != SUBGROUP_SIZE:
        raise UsageError(f"a subgroup of {target.name} has {SUBGROUP_SIZE} lanes")
    try:
        with compiling():
            entry = _as_compute_shader(entry, host)
            interface = describe(entry.function.shader, entry, host.spec)
            function = lower(entry, replace(host, per_thread=True, checked=checked))
            writer = _KernelWriter(function, target, interface, checked)
            return writer.write(abi.symbol_of(entry.name))
    except UnsupportedError as error:
        place, _, what = str(error).rpartition(CANNOT_RUN)
        raise UnsupportedError(f"{place}cannot compile for {target.name}: {what}") from error


def _as_compute_shader(entry: EntryPoint, host: Host) -> EntryPoint:
    if entry.model == Model.Kernel:
        shader = clone_entry_point(entry)
        lower_kernel_arguments(shader, host.local_size)
        return shader.entry_points[0]
    # An engine may draw by a compute shader, but has then said where the fragments come from.
    if entry.model != Model.GLCompute and host.fragments is None:
        raise UnsupportedError(f"{name_of(Model, entry.model)} shaders")
    if entry.function.params:
        raise UnsupportedError("the parameters of an entry point that is no kernel")
    return entry


class _KernelWriter:
    def __init__(
        self, function: Function, target: ThreadTarget, interface: Interface, checked: bool
    ) -> None:
        self._function, self._target, self._grid = function, target, Grid(function)
        self._threads = self._grid.vectors * self._grid.lanes
        if self._threads > MAX_THREADS:
            count = self._grid.invocations
            raise UnsupportedError(f"a workgroup of {count:,} invocations; {MAX_THREADS:,} fit")
        self._code = code = ThreadWriter(target.stack_space)
        target.begin(code)
        used = [r for r in interface.resources if r.used and r.variable.mode in BOUND_MODES]
        self._storage = ThreadStorage(code, target, function, used)
        self._v = ThreadEmitter(code, target, self._storage, function, checked, free_set(interface))

    def write(self, name: str) -> tuple[str, KernelABI]:
        v, code, grid, storage = self._v, self._code, self._grid, self._storage
        v.has_global_fences = any(map(is_global_fence, self._function.instructions()))
        v.held[grid.position] = [v.thread]
        for axis, param in enumerate(grid.place):
            v.held[param] = [self._target.group_id(code, axis)]
        self._pass(abi.GROUPS, grid.groups)
        self._pass(abi.GLOBAL_OFFSET, grid.offset)
        self._pass(abi.DIMENSIONS, [grid.dimensions])
        for region in storage.zeroed:
            self._clear(region)
        if storage.zeroed:
            self._target.workgroup_barrier(code, shared_only=True)
        with code.scope():
            emit_body(v, self._function, "end")
        code.start("end")
        self._target.end(code)
        described = KernelABI(
            name,
            tuple(grid.size),
            self._threads,
            SUBGROUP_SIZE,
            storage.shared_bytes,
            v.checked,
            storage.arguments.described(),
            storage.arguments.size,
        )
        signature = self._target.signature(described, storage.arguments.parameters)
        return code.text(signature + _ATTRIBUTES), described

    def _pass(self, kind: str, params: list[Param]) -> None:
        """Make one argument of some parameters of the grid, if any is used."""
        if any(param.use_count for param in params):
            code, type = self._code, scalar_type(params[0].type)
            size = len(params) * type.size
            start = self._storage.arguments.add_bytes(kind, "", size, type.size).start
            for index, param in enumerate(params):
                at = code.at(start, index * type.size)
                self._v.held[param] = [code.read(type, f"load {type}, {{0}}", at)]

    def _clear(self, region: MemoryRegion) -> None:
        """The threads take its words in turn."""
        code, offset = self._code, StackSlot(self._code, I64)
        header, after = code.new_label("clear"), code.new_label("cleared")
        offset.put(code.resize(code.binary("mul", self._v.thread, I32.size), I64))
        code.jump(header)
        code.start(header)
        with code.scope():
            at = offset.get()
            code.proceed_if(code.compare("ult", at, region.size), after)
            code.do("store {0}, {1}", zero(I32), code.at(region.start, at))
            offset.put(code.binary("add", at, self._threads * I32.size))
            code.jump(header)
        code.start(after)
