"""Source lines for a shader that was compiled without them, so that its SPIR-V stays as it is."""

from __future__ import annotations

from shadir.formats.spirv.reader import read_spirv
from shadir.ir.debug import Location
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.sources.loader import Compiler
from shadir.sources.options import SourceOptions


def find_lines(
    shader: Shader, path: str, language: str, options: SourceOptions, compiler: Compiler
) -> dict[Instr, Location]:
    """Compile the file again with lines, and pair the instructions of the two."""
    with compiling():
        with_lines = read_spirv(
            compiler(path, language, options.with_lines(), lambda warning: None)
        )
        ours, theirs = shader.instructions(), with_lines.instructions()
    if [instr.op for instr in ours] != [instr.op for instr in theirs]:
        return {}
    return {instr: other.loc for instr, other in zip(ours, theirs, strict=True) if other.loc}
