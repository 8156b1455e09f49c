"""Compiles an entry point for a GPU: to PTX for NVIDIA, and to an HSA code object for AMD."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from shadir.codegen.gpu import amd, nvidia
from shadir.codegen.gpu.abi import KernelABI
from shadir.codegen.gpu.kernel import emit_kernel
from shadir.codegen.llvm.isolation import compile_isolated
from shadir.driver import faults_as_errors
from shadir.errors import UnsupportedError, UsageError
from shadir.ir.shader import EntryPoint
from shadir.passes.backend.native import Host

TARGETS: Final = (*nvidia.PROCESSORS, *amd.PROCESSORS)


@dataclass(frozen=True)
class CompiledKernel:
    """`usage` counts registers and spills. For PTX it is empty, since the driver allocates them."""

    target: str
    code: bytes
    assembly: str
    llvm: str
    abi: KernelABI
    usage: dict[str, int]


def compile_kernel(
    entry: EntryPoint,
    target: str,
    host: Host | None = None,
    *,
    checked: bool = True,
    link: bool = True,
) -> CompiledKernel:
    """Without `link`, the code for an AMD GPU is a relocatable object, and needs no linker."""
    if target not in TARGETS:
        raise UsageError(f"there is no target {target!r}; choose from {', '.join(TARGETS)}")
    with faults_as_errors():
        if target in nvidia.PROCESSORS:
            return _for_nvidia(entry, target, host or Host(), checked)
        return _for_amd(entry, target, host or Host(), checked, link)


def _for_nvidia(entry: EntryPoint, name: str, host: Host, checked: bool) -> CompiledKernel:
    text, abi = emit_kernel(entry, host, nvidia.NvidiaTarget(name), checked)
    llvm, ptx, _ = compile_isolated(
        text, nvidia.TRIPLE, name, nvidia.FEATURES, (), with_object=False
    )
    if "\n.extern .func" in ptx:
        raise UnsupportedError(f"cannot compile for {name}: LLVM's code would call a library")
    return CompiledKernel(name, ptx.encode(), ptx, llvm, abi, {})


def _for_amd(entry: EntryPoint, name: str, host: Host, checked: bool, link: bool) -> CompiledKernel:
    text, abi = emit_kernel(entry, host, amd.AmdTarget(name), checked)
    linker = amd.find_linker() if link else None
    llvm, assembly, code = compile_isolated(
        text + amd.MODULE_FLAGS, amd.TRIPLE, name, amd.FEATURES, amd.OPTIONS, with_object=True
    )
    code = code if linker is None else amd.link_code_object(code, linker)
    return CompiledKernel(name, code, assembly, llvm, abi, amd.usage_of(assembly))
