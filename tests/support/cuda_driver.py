"""A stand-in for NVIDIA's driver library, which the real Python bindings load and call.

Its device memory is host memory, and it runs the host build of a kernel. It takes the number and
the sizes of a kernel's parameters from the PTX, as the driver does, so it checks the engine's
packing against the code. Misuse, such as a call with no current context, gets the driver's status.
"""

import ctypes
import re
import subprocess
import traceback
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p

import numpy as np

from shadir.codegen.gpu.compiler import compile_kernel
from shadir.run.native.thread_engine import HostKernel
from support import judges

SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 0, 1, 2, 100
INVALID_CONTEXT, INVALID_PTX, NOT_FOUND, ILLEGAL_ADDRESS, UNKNOWN = 201, 218, 500, 700, 999
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _DEVICE_ORDINAL = 75, 76, 9
_ALIGNMENT, _GUARD = 256, 0xCD

# The bindings find every other function through this one.
_LIBRARY = """
void *(*look_up)(const char *);
int cuGetProcAddress_v2(const char *name, void **found, int version, long long flags, int *status) {
    *found = look_up(name);
    return 0;
}
"""


def _exported(*parameters, needs_context=True):
    def mark(method):
        method.signature = ctypes.CFUNCTYPE(c_int, *parameters), needs_context
        return method

    return mark


class Driver:
    """There can be one to a process, as the bindings keep what they have looked up."""

    def __init__(self, folder):
        path = folder / "libcuda.so.1"
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-x", "c", "-", "-o", path]
        subprocess.run([judges.require("cc"), *flags], input=_LIBRARY.encode(), check=True)
        self._library = ctypes.CDLL(str(path))
        methods = {name: getattr(self, name) for name in dir(self) if name.startswith("cu")}
        self._functions = {name.encode(): self._wrap(each) for name, each in methods.items()}
        self._look_up = ctypes.CFUNCTYPE(c_void_p, c_char_p)(self._address_of)
        c_void_p.in_dll(self._library, "look_up").value = ctypes.cast(self._look_up, c_void_p).value
        self.modules, self._handles = {}, iter(range(1, 1 << 30))
        self._host_builds, self.last_image = {}, None
        self.reset()

    def watch_compiler(self, monkeypatch):
        """Have the host build made beside each piece of PTX."""

        def compile_both(entry, target, host):
            compiled = compile_kernel(entry, target, host)
            self._host_builds[compiled.code] = HostKernel(entry, host)
            return compiled

        monkeypatch.setattr("shadir.run.cuda.engine.compile_kernel", compile_both)

    def reset(self):
        self.capabilities = [(8, 6), (12, 0), (7, 0)]
        # A context is the number of its device, plus one.
        self.contexts, self.allocations, self.calls, self.streams = [], {}, [], []
        # Statuses by the names of the functions that are to fail.
        self.failures = {}

    def _address_of(self, name):
        return ctypes.cast(self._functions.get(name), c_void_p).value

    def _wrap(self, method):
        prototype, needs_context = method.signature

        def call(*arguments):
            self.calls.append(method.__name__)
            if needs_context and not self.contexts:
                return INVALID_CONTEXT
            try:
                return self.failures.get(method.__name__) or method(*arguments) or SUCCESS
            except Exception:
                traceback.print_exc()
                return UNKNOWN

        return prototype(call)

    def allocate(self, size, device=0):
        """Bytes of device memory, between guards."""
        whole = np.full(size + 3 * _ALIGNMENT, _GUARD, np.uint8)
        memory = whole[_ALIGNMENT + -whole.ctypes.data % _ALIGNMENT :][:size]
        self.allocations[memory.ctypes.data] = memory, device
        return memory

    def _owner(self, address, size):
        for start, (memory, device) in self.allocations.items():
            if start <= address and address + size <= start + len(memory):
                return device
        return None

    @_exported(c_uint, needs_context=False)
    def cuInit(self, flags):
        assert flags == 0

    @_exported(POINTER(c_int), c_int, needs_context=False)
    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal

    @_exported(POINTER(c_int), c_int, c_int, needs_context=False)
    def cuDeviceGetAttribute(self, value, attribute, device):
        value[0] = self.capabilities[device][
            [_CAPABILITY_MAJOR, _CAPABILITY_MINOR].index(attribute)
        ]

    @_exported(c_void_p, c_int, c_int, needs_context=False)
    def cuDeviceGetName(self, name, length, device):
        ctypes.memmove(name, b"Stand-in".ljust(length, b"\0"), length)

    @_exported(POINTER(c_void_p), c_int, needs_context=False)
    def cuDevicePrimaryCtxRetain(self, context, device):
        context[0] = device + 1

    @_exported(POINTER(c_void_p), needs_context=False)
    def cuCtxGetCurrent(self, context):
        context[0] = self.contexts[-1] if self.contexts else None

    @_exported(POINTER(c_int))
    def cuCtxGetDevice(self, device):
        device[0] = self.contexts[-1] - 1

    @_exported(c_void_p, needs_context=False)
    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)

    @_exported(POINTER(c_void_p))
    def cuCtxPopCurrent(self, context):
        context[0] = self.contexts.pop()

    @_exported()
    def cuCtxSynchronize(self):
        pass

    @_exported(c_void_p)
    def cuStreamSynchronize(self, stream):
        self.streams.append(stream)

    @_exported(POINTER(c_void_p), c_char_p)
    def cuModuleLoadData(self, module, image):
        target = divmod(int(re.search(rb"\.target sm_(\d+)", image)[1]), 10)
        if target > self.capabilities[self.contexts[-1] - 1]:
            return INVALID_PTX
        module[0] = handle = next(self._handles)
        self.modules[handle] = self.last_image = image
        return SUCCESS

    @_exported(c_void_p)
    def cuModuleUnload(self, module):
        del self.modules[module]

    @_exported(POINTER(c_void_p), c_void_p, c_char_p)
    def cuModuleGetFunction(self, function, module, name):
        if b".entry %s(" % name not in self.modules[module]:
            return NOT_FOUND
        function[0] = module
        return SUCCESS

    @_exported(POINTER(c_void_p), c_size_t)
    def cuMemAlloc(self, address, size):
        if not size:
            return INVALID_VALUE
        address[0] = self.allocate(size, self.contexts[-1] - 1).ctypes.data
        return SUCCESS

    @_exported(c_void_p)
    def cuMemFree(self, address):
        memory, _ = self.allocations.pop(address)
        start = address - memory.base.ctypes.data
        assert (np.delete(memory.base, slice(start, start + len(memory))) == _GUARD).all()

    @_exported(c_void_p, c_void_p, c_size_t)
    def cuMemcpyHtoD(self, target, source, size):
        if self._owner(target, size) is None:
            return INVALID_VALUE
        ctypes.memmove(target, source, size)
        return SUCCESS

    @_exported(c_void_p, c_void_p, c_size_t)
    def cuMemcpyDtoH(self, target, source, size):
        if self._owner(source, size) is None:
            return INVALID_VALUE
        ctypes.memmove(target, source, size)
        return SUCCESS

    @_exported(POINTER(c_int), c_int, c_void_p)
    def cuPointerGetAttribute(self, value, attribute, address):
        assert attribute == _DEVICE_ORDINAL
        if (device := self._owner(address, 1)) is None:
            return INVALID_VALUE
        value[0] = device
        return SUCCESS

    @_exported(c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p)
    def cuLaunchKernel(self, function, x, y, z, threads, rows, layers, shared, _, pointers, extra):
        ptx = self.modules[function]
        required = int(re.search(rb"\.(?:req|max)ntid (\d+)", ptx)[1])
        if 0 in (x, y, z) or max(y, z) > 0xFFFF or (threads, rows, layers) != (required, 1, 1):
            return INVALID_VALUE
        assert (shared, extra) == (0, None)
        packed = b""
        for index, (size, alignment) in enumerate(parameters_of(ptx)):
            packed += bytes(-len(packed) % alignment) + ctypes.string_at(pointers[index], size)
        self._host_builds[ptx].launch(packed, (x, y, z))
        return SUCCESS


def parameters_of(ptx):
    """The size and alignment of each."""
    listed = re.search(rb"\.entry \w+\(([^)]*)\)", ptx)[1]
    pattern = rb"\.param (?:\.align (\d+) )?\.[a-z](\d+)[^,\[]*(?:\[(\d+)\])?"
    return [
        (int(bits) // 8 * int(count or 1), int(alignment or int(bits) // 8))
        for alignment, bits, count in re.findall(pattern, listed)
    ]


class DeviceArray:
    """An array in the stand-in's memory, as CuPy would describe it. `values` is a view of it."""

    def __init__(self, driver, values, device=0, **changes):
        self.values = driver.allocate(values.nbytes, device).view(values.dtype)
        self.values[:] = values
        self.__cuda_array_interface__ = self.values.__array_interface__ | changes
