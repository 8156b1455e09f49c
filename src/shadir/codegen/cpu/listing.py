"""The code that the native engine makes of a shader, as text."""

from __future__ import annotations

from shadir.analysis.interface import find_entry
from shadir.codegen.cpu.target import find_target
from shadir.codegen.cpu.worker import compile_worker
from shadir.codegen.llvm.target import as_assembly, as_llvm
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.shader import Shader
from shadir.passes.backend.native import Host


def listing(
    shader: Shader,
    entry: str | None,
    machine: str | None,
    vector_bits: int | None,
    local_size: list[int] | None,
    assembly: bool,
) -> str:
    """For several threads, and with the defaults of `lower-native` for all that a host gives."""
    target, chosen = find_target(machine, vector_bits), find_entry(shader, entry)
    if local_size is not None and chosen.model != spv.ExecutionModel.Kernel:
        raise UsageError("only a kernel takes a local size")
    host = Host(local_size="|".join(map(str, local_size or ())))
    with faults_as_errors():
        text = compile_worker(chosen, host, target, threaded=True).text
        return (as_assembly if assembly else as_llvm)(text, target)
