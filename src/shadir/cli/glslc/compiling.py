"""Does to one input what a glslc command line asks: glslang compiles it, and shadir optimises."""

from __future__ import annotations

import codecs

from shadir.cli.glslc import outputs
from shadir.cli.glslc.arguments import CommandLine, InputFile, read_input
from shadir.cli.glslc.diagnostics import Diagnostics
from shadir.cli.glslc.translation import Refused, Translation
from shadir.errors import Error, InputError
from shadir.sources.assembly import assemble
from shadir.sources.languages import ASSEMBLY, HLSL


def compile_input(source: InputFile, line: CommandLine, diagnostics: Diagnostics) -> bool:
    """Write the outputs of one input, and say whether that succeeded."""
    content = _read(source)
    if source.language == ASSEMBLY:
        # glslc passes over it where there is nothing to assemble.
        if line.makes_module:
            outputs.write_all(_assemble(source, content), source, [], line)
        return True
    translation = Translation(source, content, line, diagnostics)
    try:
        product = translation.preprocess() if line.only_preprocesses else translation.compile()
    except Refused:
        return False
    if not line.only_preprocesses and (line.level != "-O0" or source.language == HLSL):
        from shadir.cli.glslc.optimizing import finish

        product = finish(product, source, line, diagnostics)
    outputs.write_all(product, source, translation.headers, line)
    return True


def _read(source: InputFile) -> bytes:
    content = read_input(source.path)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"'{source.name}': it is saved as UTF-16; save it as UTF-8")
    # glslang would stop reading there, and say nothing.
    if b"\0" in content:
        raise InputError(f"'{source.name}': file not recognized: it is not text")
    return content


def _assemble(source: InputFile, content: bytes) -> bytes:
    try:
        # Whatever the target, as glslc does it. spirv-as refuses a file of no bytes.
        return assemble(content + b"\n", "vulkan1.0")
    except Error as error:
        raise type(error)(f"'{source.name}': {error}") from error
