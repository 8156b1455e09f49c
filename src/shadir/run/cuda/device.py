"""An NVIDIA GPU, through CUDA's driver API. No other module of the package calls the bindings."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Final

from shadir.codegen.gpu.abi import KernelABI
from shadir.errors import Error, UsageError
from shadir.extras import needing
from shadir.run.inputs import Array
from shadir.run.observations import Fault

with needing("cuda", "the cuda engine"):
    from cuda.bindings import driver

_SUCCESS: Final = driver.CUresult.CUDA_SUCCESS
_DEFAULT_STREAM: Final = 0


def call(function: Callable[..., Any], *arguments: object, failure: type[Error] = Error) -> Any:
    """Each function of the bindings returns a status, followed by its result if it has one."""
    status, *results = function(*arguments)
    if status != _SUCCESS:
        raise failure(f"the CUDA driver's {function.__name__} failed with {status.name}")
    return results[0] if results else None


def current_device() -> CudaDevice:
    """The GPU that this thread is using already, as PyTorch or CuPy chose it, or else the first."""
    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError) as error:
        raise UsageError("the cuda engine needs NVIDIA's driver, which is not installed") from error
    if status != _SUCCESS:
        raise UsageError(f"the cuda engine finds no usable GPU: {status.name}")
    is_chosen = int(call(driver.cuCtxGetCurrent)) != 0
    return _device(int(call(driver.cuCtxGetDevice)) if is_chosen else 0)


@cache
def _device(ordinal: int) -> CudaDevice:
    return CudaDevice(ordinal)


class CudaDevice:
    """It works in the GPU's primary context, which other libraries share, and never releases it."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal, handle = ordinal, call(driver.cuDeviceGet, ordinal)
        major, minor = (
            call(driver.cuDeviceGetAttribute, attribute, handle)
            for attribute in (
                driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        self.capability: int = 10 * major + minor
        self.name: str = call(driver.cuDeviceGetName, 256, handle).partition(b"\0")[0].decode()
        self.context = call(driver.cuDevicePrimaryCtxRetain, handle)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Make the context current. On leaving, memory is freed and the thread's own is back."""
        call(driver.cuCtxPushCurrent, self.context)
        with ExitStack() as clean_up:
            # Statuses are ignored: after a fault every call repeats the error that is on its way.
            clean_up.callback(driver.cuCtxPopCurrent)
            yield Session(clean_up)


class LoadedKernel:
    """PTX that the driver has compiled. It is unloaded with this object."""

    def __init__(self, device: CudaDevice, ptx: bytes, abi: KernelABI) -> None:
        self.abi = abi
        with device.session():
            module = call(driver.cuModuleLoadData, ptx + b"\0")
            weakref.finalize(self, _unload, device.context, module).atexit = False
            self.function = call(driver.cuModuleGetFunction, module, abi.name.encode())


def _unload(context: object, module: object) -> None:
    if driver.cuCtxPushCurrent(context) == (_SUCCESS,):
        driver.cuModuleUnload(module)
        driver.cuCtxPopCurrent()


class Session:
    """What can be done while a device's context is current."""

    def __init__(self, clean_up: ExitStack) -> None:
        self._clean_up = clean_up

    def upload(self, data: Array) -> int:
        """The address of a copy of some bytes, which lasts as long as the session."""
        # The driver refuses to allocate nothing.
        address = call(driver.cuMemAlloc, max(len(data), 1))
        self._clean_up.callback(driver.cuMemFree, address)
        if len(data):
            call(driver.cuMemcpyHtoD, address, data.ctypes.data, len(data))
        return int(address)

    def download(self, address: int, into: Array) -> None:
        if len(into):
            call(driver.cuMemcpyDtoH, into.ctypes.data, address, len(into))

    def ordinal_of(self, address: int) -> int | None:
        """The GPU whose memory holds an address, if any does."""
        attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        status, ordinal = driver.cuPointerGetAttribute(attribute, address)
        return int(ordinal) if status == _SUCCESS else None

    def wait(self) -> None:
        """Until all streams of the context are idle. This is where a kernel's fault shows."""
        call(driver.cuCtxSynchronize, failure=Fault)

    def wait_for_stream(self, stream: int) -> None:
        call(driver.cuStreamSynchronize, stream, failure=Fault)

    def launch(
        self,
        kernel: LoadedKernel,
        groups: Sequence[int],
        arguments: bytes,
        stream: int = _DEFAULT_STREAM,
    ) -> None:
        """Start a kernel on its packed arguments, without waiting for it."""
        packed, abi = ctypes.create_string_buffer(arguments), kernel.abi
        pointers = (ctypes.c_void_p * len(abi.arguments))(
            *(ctypes.addressof(packed) + each.offset for each in abi.arguments)
        )
        block, dynamic_shared_bytes, extra = (abi.threads, 1, 1), 0, 0
        shape = *groups, *block, dynamic_shared_bytes
        parameters = ctypes.addressof(pointers) if abi.arguments else 0
        call(driver.cuLaunchKernel, kernel.function, *shape, stream, parameters, extra)
