"""Compiles a compute shader to PTX once, and launches it on the buffers of each call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.codegen.gpu.abi import BUFFER_ALIGNMENT, SUBGROUP_SIZE
from shadir.codegen.gpu.compiler import compile_kernel
from shadir.codegen.gpu.nvidia import PROCESSORS
from shadir.errors import UnsupportedError, UsageError
from shadir.passes.backend.native import Host
from shadir.run.cuda.device import CudaDevice, LoadedKernel, Session
from shadir.run.gpu_arrays import GpuArray
from shadir.run.graphics_engine import GraphicsEngine, has_graphics
from shadir.run.inputs import HEAP_SET, Array, Inputs, Slot
from shadir.run.launch import pack_arguments
from shadir.run.observations import Observations, ObservedBuffer

_MAX_GROUPS: Final = ((1 << 31) - 1, 0xFFFF, 0xFFFF)
# But for the first pages, where a null pointer leads.
_ALL_MEMORY: Final = (1 << 16, 1 << 63)
_NOTHING: Final = np.zeros(0, bool)


def load_engine(
    device: CudaDevice, interface: Interface, host: Host
) -> Callable[[Inputs], Observations]:
    if host.subgroup_size != SUBGROUP_SIZE:
        raise UsageError(f"the cuda engine has subgroups of {SUBGROUP_SIZE} lanes only")
    build = partial(CudaEngine, device)
    if has_graphics(interface):
        return GraphicsEngine(interface, host, build).run
    return build(interface, host).run


def target_for(device: CudaDevice) -> str:
    """The newest that the device runs. Its driver compiles the PTX of any older GPU."""
    by_capability = {int(name.removeprefix("sm_")): name for name in PROCESSORS}
    fitting = [each for each in by_capability if each <= device.capability]
    if not fitting:
        has, oldest = device.capability / 10, min(by_capability) / 10
        raise UnsupportedError(f"{device.name} has compute capability {has}, below {oldest}")
    return by_capability[max(fitting)]


class CudaEngine:
    """Code for a kernel's global offset is made when one is given."""

    def __init__(self, device: CudaDevice, interface: Interface, host: Host) -> None:
        self._device, self._entry, self._host = device, interface.entry, host
        self._loaded: dict[bool, LoadedKernel] = {}
        self._load(False)

    def _load(self, with_offset: bool) -> LoadedKernel:
        if with_offset not in self._loaded:
            host = replace(self._host, global_offset=with_offset)
            compiled = compile_kernel(self._entry, target_for(self._device), host)
            self._loaded[with_offset] = LoadedKernel(self._device, compiled.code, compiled.abi)
        return self._loaded[with_offset]

    def run(self, inputs: Inputs) -> Observations:
        """Host buffers change only once the kernel has ended without a fault."""
        for slot, array in inputs.gpu_buffers.items():
            if slot[:2] == PUSH_CONSTANTS:
                raise UsageError(f"{array.label} cannot take a GPU array")
        if not prod(inputs.groups):
            return Observations()
        for axis, count, most in zip("xyz", inputs.groups, _MAX_GROUPS, strict=True):
            if count > most:
                raise UnsupportedError(f"CUDA runs at most {most:,} workgroups along {axis}")
        kernel = self._load(bool(np.any(inputs.stage.get("GlobalOffset", 0))))
        # Packing only measures a buffer, and leaves the rest to `place`.
        buffers: dict[Slot, Any] = {**inputs.buffers, **inputs.gpu_buffers}
        with self._device.session() as session:
            memory = _Placement(self._device, session)
            # Plain addresses, such as a tensor's `data_ptr()`, come without bounds.
            heap = [] if inputs.pointers else [_ALL_MEMORY]
            inputs = replace(inputs, buffers=buffers)
            arguments = pack_arguments(kernel.abi, inputs, memory.place, heap)
            # Neither an array nor an address need say which stream is still computing it.
            session.wait()
            session.launch(kernel, inputs.groups, arguments)
            session.wait()
            return Observations(memory.download())


class _Placement:
    """Finds or makes the device memory for each buffer of one launch."""

    def __init__(self, device: CudaDevice, session: Session) -> None:
        self._device, self._session = device, session
        self._written: dict[Slot, tuple[Array, int]] = {}

    def place(self, data: Array | GpuArray, slot: Slot | None, written: bool) -> int:
        if isinstance(data, GpuArray):
            return self._borrow(data, written, slot is not None and slot[0] == HEAP_SET)
        address = self._session.upload(data)
        if written and slot is not None:
            self._written[slot] = data, address
        return address

    def _borrow(self, array: GpuArray, written: bool, in_heap: bool) -> int:
        if not len(array):
            # Its address may be null.
            return self._session.upload(np.zeros(0, np.uint8))
        what, ordinal = f"the GPU array for {array.label}", self._device.ordinal
        if written and array.is_read_only:
            raise UsageError(f"{what} is read-only, but the shader may write it")
        if array.address % BUFFER_ALIGNMENT and not in_heap:
            raise UsageError(f"{what} must start at a multiple of {BUFFER_ALIGNMENT} bytes")
        if self._session.ordinal_of(array.address) != ordinal:
            raise UsageError(f"{what} is not in the memory of GPU {ordinal}, which runs the shader")
        if array.stream is not None:
            self._session.wait_for_stream(array.stream)
        return array.address

    def download(self) -> dict[Slot, ObservedBuffer]:
        """In place, where that can be."""
        observed = {}
        for slot, (given, address) in self._written.items():
            final = given if given.flags.writeable else np.empty_like(given)
            self._session.download(address, final)
            observed[slot] = ObservedBuffer(final, _NOTHING, _NOTHING)
        return observed
