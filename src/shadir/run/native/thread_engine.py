"""Runs the per-thread code of the GPU back ends on this processor, to test it without a GPU."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.codegen.cpu.target import find_target
from shadir.codegen.gpu import host
from shadir.codegen.gpu.abi import BUFFER_ALIGNMENT
from shadir.codegen.gpu.kernel import emit_kernel
from shadir.driver import faults_as_errors
from shadir.errors import InternalError
from shadir.ir.shader import EntryPoint
from shadir.passes.backend.native import Host
from shadir.run.graphics_engine import GraphicsEngine, has_graphics
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.launch import pack_arguments
from shadir.run.native.engine import NativeSettings, aligned_zeros
from shadir.run.native.jit import JitFunction
from shadir.run.native.workers import run_all
from shadir.run.observations import TIMED_OUT, Fault, Observations, ObservedBuffer
from shadir.run.preconditions import check_sizes

_SIGNATURE: Final = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_NOTHING: Final = np.zeros(0, bool)


class HostKernel:
    """A kernel for the host runtime, which is launched as a GPU's driver would launch it."""

    def __init__(self, entry: EntryPoint, given: Host, checked: bool = True) -> None:
        with faults_as_errors():
            text, self.abi = emit_kernel(entry, given, host.HostTarget(), checked)
            text += host.runtime(self.abi)
            self._code = JitFunction(text, find_target(), host.DISPATCH, whole_pipeline=True)
        # The code has one copy of its shared memory.
        self._lock = threading.Lock()

    def launch(self, arguments: bytes, groups: Sequence[int], timeout: float | None = None) -> None:
        """Workgroups run one after another. The arguments hold addresses in this process."""
        if not prod(groups):
            return
        packed, control = aligned_zeros(len(arguments)), np.array([*groups, 0], np.uint32)
        packed[:] = np.frombuffer(arguments, np.uint8)
        results = []

        def work() -> None:
            with self._lock:
                dispatch = _SIGNATURE(self._code.address)
                results.append(dispatch(packed.ctypes.data, control.ctypes.data))

        if not run_all([work], lambda: control.put(host.STOP_WORD, 1), timeout):
            raise Fault(TIMED_OUT)
        if results == [host.DIVERGED]:
            raise InternalError("the threads of a subgroup came to different subgroup operations")


class ThreadEngine:
    """Code for a kernel's global offset is made when one is given."""

    def __init__(self, interface: Interface, settings: NativeSettings) -> None:
        check_sizes(interface, settings.host.subgroup_size)
        self._entry, self._settings = interface.entry, settings
        self._compiled: dict[bool, HostKernel] = {}
        self._compile(False)

    def _compile(self, with_offset: bool) -> HostKernel:
        if with_offset not in self._compiled:
            given = replace(self._settings.host, global_offset=with_offset)
            self._compiled[with_offset] = HostKernel(self._entry, given, given.checked)
        return self._compiled[with_offset]

    def run(self, inputs: Inputs) -> Observations:
        kernel = self._compile(bool(np.any(inputs.stage.get("GlobalOffset", 0))))
        seen, alive = Observations(), []

        def place(array: Array, slot: Slot | None, written: bool) -> int:
            if array.ctypes.data % BUFFER_ALIGNMENT or (written and not array.flags.writeable):
                original, array = array, aligned_zeros(len(array))
                array[:] = original
            alive.append(array)
            if written and slot is not None:
                seen.buffers[slot] = ObservedBuffer(array, _NOTHING, _NOTHING)
            return int(array.ctypes.data)

        arguments = pack_arguments(kernel.abi, inputs, place)
        kernel.launch(arguments, inputs.groups, self._settings.timeout)
        return seen


def load_thread_engine(
    interface: Interface, spec: dict[int, int], subgroup_size: int, timeout: float | None
) -> Callable[[Inputs], Observations]:
    settings = NativeSettings(
        find_target(), 1, Host(subgroup_size=subgroup_size, spec=spec), timeout
    )
    if has_graphics(interface):
        return GraphicsEngine(interface, settings.host, settings.builder(ThreadEngine)).run
    return ThreadEngine(interface, settings).run
