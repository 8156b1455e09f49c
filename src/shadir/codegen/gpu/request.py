"""What `shadir compile` and `Module.compile` share: their options, and the report on a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, Final

from shadir.analysis.interface import find_entry
from shadir.codegen.gpu.compiler import TARGETS, CompiledKernel, compile_kernel
from shadir.codegen.gpu.ptxas import find_ptxas, resource_usage
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.limits import compiling
from shadir.ir.shader import EntryPoint, Shader
from shadir.passes.backend.kernel_arguments import LOCAL, Argument, Launch, as_compute_shader
from shadir.passes.specialize.specialization import Specialization

REPORT_VERSION: Final = 1


@dataclass(frozen=True)
class KernelRequest:
    """`local_bytes` sizes an OpenCL kernel's `local` arguments, each given by position or name."""

    target: str
    entry: str | None
    specialization: Specialization | None
    local_size: Sequence[int] | None
    local_bytes: Sequence[tuple[int | str, int]]
    bounds_checks: bool

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise UsageError(f"there is no target {self.target!r}, only {', '.join(TARGETS)}")

    def compile(self, shader: Shader, link: bool = True) -> CompiledKernel:
        """The shader is specialised in place."""
        with compiling(), faults_as_errors():
            if self.specialization is not None:
                self.specialization.apply(shader)
            entry = find_entry(shader, self.entry)
            if entry.model == spv.ExecutionModel.Kernel:
                launch = Launch(self._local_size(entry), self._local_bytes(entry))
                entry = as_compute_shader(entry, launch).entry_points[0]
            elif self.local_size is not None or self.local_bytes:
                raise UsageError("only an OpenCL kernel takes a local size or local memory")
            return compile_kernel(entry, self.target, checked=self.bounds_checks, link=link)

    def _local_size(self, entry: EntryPoint) -> tuple[int, ...] | None:
        """The code is for one size, so a default would fix one that the user never chose."""
        if self.local_size is not None:
            if not (0 < len(self.local_size) <= 3 and all(map(_is_count, self.local_size))):
                given = list(self.local_size)
                raise UsageError(f"the local size is one to 3 whole numbers above 0, not {given}")
            return (*map(int, self.local_size), 1, 1)[:3]
        if decorations.find(entry.function.execution_modes, spv.ExecutionMode.LocalSize) is None:
            raise UsageError(f"give a local size, as the kernel '{entry.name}' requires none")
        return None

    def _local_bytes(self, entry: EntryPoint) -> tuple[tuple[int, int], ...]:
        wanted = [each for each in map(Argument, entry.function.params) if each.kind == LOCAL]
        sizes: dict[int, int] = {}
        for key, size in self.local_bytes:
            argument = next((each for each in wanted if key in (each.position, each.name)), None)
            if argument is None:
                raise UsageError(f"the kernel has no local argument {key!r}")
            if argument.position in sizes or not _is_count(size):
                raise UsageError(f"{argument.label} takes one size, in bytes and above 0")
            sizes[argument.position] = int(size)
        for argument in wanted:
            if argument.position not in sizes:
                raise UsageError(f"{argument.label} is local memory; give its size in bytes")
        return tuple(sizes.items())


def _is_count(given: object) -> bool:
    return isinstance(given, Integral) and 0 < int(given) < 1 << 31


def describe_kernel(kernel: CompiledKernel) -> dict[str, Any]:
    """As plain data. For PTX, `usage` comes from ptxas, and is None without it."""
    usage: dict[str, int] | None = kernel.usage
    if kernel.target.startswith("sm_"):
        ptxas = find_ptxas()
        usage = None if ptxas is None else resource_usage(ptxas, kernel.code, kernel.target)
    return {
        "version": REPORT_VERSION,
        "target": kernel.target,
        **asdict(kernel.abi),
        "usage": usage,
    }
