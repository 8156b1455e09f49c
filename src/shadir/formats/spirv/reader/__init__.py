"""SPIR-V to IR."""

from shadir.formats.spirv.reader.module import ModuleReader
from shadir.formats.spirv.reader.words import Words
from shadir.ir.shader import Shader


def read_spirv(data: bytes) -> Shader:
    """Read a module in either byte order.

    Raises `InputError` for one that is malformed, and `UnsupportedError` for one that may be valid
    but that we do not support.
    """
    return ModuleReader(Words(data)).read()
