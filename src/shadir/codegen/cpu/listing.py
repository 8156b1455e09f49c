"""The code that the native engine makes of a shader, as text."""

from __future__ import annotations

from shadir.analysis.interface import describe, find_entry
from shadir.codegen.cpu.target import find_target
from shadir.codegen.llvm.target import as_assembly, as_llvm
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.shader import Shader
from shadir.passes.backend.kernel_arguments import Launch, as_compute_shader
from shadir.run.inputs import DEFAULT_SUBGROUP_SIZE
from shadir.run.native.engine import Settings, translate
from shadir.run.native.graphics_engine import GraphicsEngine, has_graphics
from shadir.run.program import whole_counts


def listing(
    shader: Shader,
    entry: str | None,
    machine: str | None,
    vector_bits: int | None,
    local_size: list[int] | None,
    assembly: bool,
) -> str:
    """For several threads, and with specialisation constants at their defaults."""
    settings = Settings(find_target(machine, vector_bits), 2, DEFAULT_SUBGROUP_SIZE)
    chosen = find_entry(shader, entry)
    if chosen.model == spv.ExecutionModel.Kernel:
        size = None if local_size is None else tuple(whole_counts(local_size, "the local size", 3))
        shader = as_compute_shader(shader, chosen, Launch(size))
        chosen = shader.entry_points[0]
    elif local_size is not None:
        raise UsageError("only a kernel takes a local size")
    interface = describe(shader, chosen)
    if has_graphics(interface):
        graphics = GraphicsEngine(interface, {}, settings)
        interface, settings = graphics.example(), graphics.settings
    text = translate(interface, {}, settings).text
    with faults_as_errors():
        return (as_assembly if assembly else as_llvm)(text, settings.target)
