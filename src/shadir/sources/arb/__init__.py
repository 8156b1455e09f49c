"""ARB vertex and fragment programs: `!!ARBvp1.0` and `!!ARBfp1.0`."""

from shadir.formats.spirv.writer import write_spirv
from shadir.sources.arb.parser import parse_program
from shadir.sources.arb.translator import Translator


def compile_arb(data: bytes, stage: str | None = None) -> bytes:
    """A program as SPIR-V for Vulkan 1.0. A stage, if given, must be that of its header."""
    # Only comments may hold anything but ASCII, and in whatever encoding.
    program = parse_program(data.decode("utf-8-sig", "replace"), stage)
    return write_spirv(Translator(program).translate())
