"""IR to SPIR-V. The writer owns SPIR-V's quirks, so that passes need not know them."""

from shadir.errors import WriteError
from shadir.formats.spirv.writer.module import ModuleWriter
from shadir.grammar import spv
from shadir.ir.shader import Shader


def write_spirv(shader: Shader) -> bytes:
    """Write a little-endian module with dense ids, or raise `WriteError`."""
    for entry in shader.entry_points:
        if entry.function.params and entry.model != spv.ExecutionModel.Kernel:
            raise WriteError("in SPIR-V only a kernel's entry point has parameters; write IR text")
    try:
        return ModuleWriter(shader).write()
    except WriteError:
        # Few shaders hold lowered intrinsics, so the rest do not pay for a search.
        from shadir.formats.spirv.writer.lowered import intrinsics_in, without_intrinsics

        if not intrinsics_in(shader):
            raise
    return ModuleWriter(without_intrinsics(shader)).write()
