"""IR to SPIR-V. The writer owns SPIR-V's quirks, so that passes need not know them."""

from shadir.ir.shader import Shader
from shadir.spirv.writer.module import ModuleWriter


def write_spirv(shader: Shader) -> bytes:
    """Write a little-endian module with dense ids. Raises `WriteError` for what it cannot say."""
    return ModuleWriter(shader).write()
