"""Chooses the engine that runs a shader, and loads it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Final

from shadir.analysis.interface import WORKGROUP_MODELS, Interface
from shadir.errors import UnsupportedError, UsageError
from shadir.run.debug.printf import formats_of
from shadir.run.debug.session import DebugSession, DeferredRun
from shadir.run.inputs import DEFAULT_SUBGROUP_SIZE, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import DefaultLimit, Options
from shadir.run.observations import Observations
from shadir.run.preconditions import check_subgroup_size
from shadir.run.screen import with_fragments, with_screen_inputs

ENGINES: Final = ("interpreter", "native", "auto", "vulkan", "gpu-host", "cuda")
VECTOR_BITS: Final = (128, 256, 512)
MAX_THREADS: Final = 4096
# About a month, which every platform's clocks can wait for.
MAX_TIMEOUT: Final = 3_000_000
_OBEYED_BY: Final = {
    "max_steps": ("interpreter", "auto"),
    "timeout": ("interpreter", "native", "auto", "gpu-host"),
    "threads": ("native", "auto"),
    "vector_bits": ("native", "auto"),
}
# These come with the launch of a kernel, and native code reads them.
_LAUNCH_INPUTS: Final = ("WorkDim", "GlobalOffset")

Engine = Callable[[Inputs], Observations]


@dataclass(frozen=True)
class EngineOptions:
    """The options of `prepare` on how to run. An engine refuses those that it cannot obey."""

    engine: str
    subgroup_size: int | None
    robust: bool
    max_steps: int | None
    timeout: float | None
    threads: int | None
    vector_bits: int | None
    diagnose: bool = False
    debug: bool = False

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise UsageError(f"there is no engine {self.engine!r}, only {', '.join(ENGINES)}")
        _check("max_steps", self.max_steps, Integral, sys.maxsize)
        _check("threads", self.threads, Integral, MAX_THREADS)
        check_timeout(self.timeout)
        if self.vector_bits not in (None, *VECTOR_BITS):
            raise UsageError(f"vectors have 128, 256 or 512 bits, not {self.vector_bits!r}")
        if self.debug and self.engine != "interpreter":
            raise UsageError(f"only the interpreter can be debugged, not the {self.engine} engine")
        check_subgroup_size(self.lanes)
        for name, engines in _OBEYED_BY.items():
            is_given = not isinstance(getattr(self, name), DefaultLimit | None)
            if is_given and self.engine not in engines:
                others = " or ".join(engines)
                raise UsageError(f"the {self.engine} engine takes no {name}; that is for {others}")

    @property
    def lanes(self) -> int:
        return DEFAULT_SUBGROUP_SIZE if self.subgroup_size is None else self.subgroup_size

    def check_for_kernels(self) -> None:
        """A kernel's engine is loaded only at its first launch."""
        if self.engine == "vulkan":
            raise UsageError("Vulkan does not run OpenCL kernels")
        if self.engine in ("native", "gpu-host"):
            import shadir.codegen.cpu.target  # noqa: F401
        if self.engine == "cuda":
            from shadir.run.cuda.device import current_device

            current_device()

    def load(self, interpreter: Interpreter, spec: dict[int, int]) -> Engine:
        if self.engine == "cuda":
            return self._cuda(interpreter.interface(spec), spec)
        return partial(_on_host_memory, self._load_for_host_memory(interpreter, spec), self.engine)

    def _load_for_host_memory(self, interpreter: Interpreter, spec: dict[int, int]) -> Engine:
        interface = interpreter.interface(spec)
        if self.engine == "vulkan":
            from shadir.run.vulkan import load_engine

            run = load_engine(interface, spec, self.subgroup_size, self.robust)
            return partial(_with_own_built_ins, run, "vulkan", interface)
        if self.engine == "native":
            return self._native(interface, spec)
        if self.engine == "gpu-host":
            from shadir.run.native.thread_engine import load_thread_engine

            run = load_thread_engine(interface, spec, self.lanes, self.timeout)
            return partial(_with_own_built_ins, run, "gpu-host", interface)
        steps = sys.maxsize if self.max_steps is None else self.max_steps
        options = Options(robust=self.robust, max_steps=steps, timeout=self.timeout)
        start = partial(DebugSession, interpreter, options, formats_of(interface))
        if self.debug:
            return lambda given: DeferredRun(session=start(with_screen_inputs(interface, given)))
        interpret = partial(
            with_fragments, lambda given: start(given).run(self.diagnose), interface
        )
        if self.engine == "interpreter":
            return interpret
        try:
            return partial(_first_that_can, self._native(interface, spec), interpret)
        except (UnsupportedError, UsageError):
            return interpret

    def _cuda(self, interface: Interface, spec: dict[int, int]) -> Engine:
        from shadir.run.cuda.device import current_device

        # First, so that a missing extra or driver is reported before anything else.
        device = current_device()
        from shadir.passes.backend.native import Host
        from shadir.run.cuda.engine import load_engine

        run = load_engine(device, interface, Host(subgroup_size=self.lanes, spec=spec))
        return partial(_with_own_built_ins, run, "cuda", interface)

    def _native(self, interface: Interface, spec: dict[int, int]) -> Engine:
        from shadir.codegen.cpu.target import find_target
        from shadir.passes.backend.native import Host
        from shadir.run.graphics_engine import GraphicsEngine, has_graphics
        from shadir.run.native.engine import NativeEngine, NativeSettings
        from shadir.run.native.workers import available_threads

        target, threads = find_target(None, self.vector_bits), self.threads or available_threads()
        settings = NativeSettings(
            target, threads, Host(subgroup_size=self.lanes, spec=spec), self.timeout
        )
        if has_graphics(interface):
            run = GraphicsEngine(interface, settings.host, settings.builder(NativeEngine)).run
        else:
            run = NativeEngine(interface, settings).run
        return partial(_with_own_built_ins, run, "native", interface)


def check_timeout(seconds: float | None) -> None:
    _check("timeout", seconds, Real, MAX_TIMEOUT)


def _check(name: str, given: object, kind: type, most: int) -> None:
    if given is not None and not (isinstance(given, kind) and 0 < given <= most):  # type: ignore[operator]
        whole = "whole " * (kind is Integral)
        raise UsageError(
            f"{name} is None, or a {whole}number above 0 and up to {most:,}, not {given!r}"
        )


def _on_host_memory(run: Engine, name: str, inputs: Inputs) -> Observations:
    for array in inputs.gpu_buffers.values():
        raise UsageError(f"{array.label} is given a GPU array, which the {name} engine cannot use")
    return run(inputs)


def _with_own_built_ins(
    run: Engine, name: str, interface: Interface, inputs: Inputs
) -> Observations:
    """Only the interpreter can be told another place for an invocation than its own."""
    for key in inputs.stage:
        is_computed = interface.model in WORKGROUP_MODELS or key.startswith("Subgroup")
        if is_computed and key in interface.inputs and key not in _LAUNCH_INPUTS:
            raise UnsupportedError(f"the {name} engine takes no input for {key}")
    return run(inputs)


def _first_that_can(native: Engine, interpret: Engine, inputs: Inputs) -> Observations:
    """The native engine refuses before it has changed anything."""
    try:
        return native(inputs)
    except UnsupportedError:
        return interpret(inputs)
