"""SPIR-V to IR."""

from shadir.ir.shader import Shader
from shadir.spirv.reader.module import ModuleReader
from shadir.spirv.reader.words import Words


def read_spirv(data: bytes) -> Shader:
    """Read a module in either byte order.

    Raises `InputError` for one that is malformed, and `UnsupportedError` for one that may be valid
    but that we cannot take apart.
    """
    return ModuleReader(Words(data)).read()
