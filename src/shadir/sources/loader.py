"""Loads a shader from a file's content. Its errors leave naming the file to the caller."""

from __future__ import annotations

import codecs
from collections.abc import Callable

from shadir.errors import InputError
from shadir.files import check_size
from shadir.formats.spirv.reader import read_spirv
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.sources import formats
from shadir.sources.options import SourceOptions

# For the languages that can include files. It takes a path, the language, options and `warn`.
Compiler = Callable[[str, str, SourceOptions, Callable[[str], object]], bytes]


def translate(
    path: str,
    content: bytes,
    options: SourceOptions,
    warn: Callable[[str], object],
    compiler: Compiler | None = None,
) -> bytes | str:
    """A file as one of the forms that shadir reads itself: SPIR-V, binary IR or IR text."""
    form = _translate(path, content, options, warn, compiler)
    language = formats.language_in(path, content, options.stage)
    options.refuse_unused(language)
    asked = (options.stage, options.entry, options.target_env) != (None, None, None)
    if asked and language not in formats.THROUGH_GLSLANG:
        from shadir.sources.conformance import check_conformance

        with compiling():
            spirv = form if isinstance(form, bytes) and formats.is_spirv(form) else None
            module = spirv or read_shader(form)
        check_conformance(module, language, options)
    return form


def _translate(
    path: str,
    content: bytes,
    options: SourceOptions,
    warn: Callable[[str], object],
    compiler: Compiler | None,
) -> bytes | str:
    if formats.is_spirv(content) or formats.is_binary_ir(content):
        return content
    if formats.is_arb(content):
        from shadir.sources.arb import compile_arb

        return compile_arb(content, options.stage)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is saved as UTF-16; save it as UTF-8")
    language = formats.language_in(path, content, options.stage)
    if language == formats.SPIRV:
        if path and content and b"\0" not in content and formats.language_of(path) is None:
            raise InputError(
                "it is not SPIR-V, and its name tells no other language;"
                " name it like a.frag or a.ps.hlsl, or give --stage for GLSL"
            )
        # The reader says what is wrong with it.
        return content
    if not content.removeprefix(codecs.BOM_UTF8).strip():
        raise InputError("the file is empty")
    if language == formats.IR_BINARY:
        raise InputError("this is not binary IR: it does not start with the magic number")
    if language == formats.IR_TEXT:
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line}: this is not UTF-8 text") from error

    if compiler is not None and language != formats.ASSEMBLY:
        return compiler(path, language, options, warn)
    if language == formats.OPENCL:
        from shadir.sources.opencl import compile_kernels

        return compile_kernels(path, language, options, warn)
    from shadir.sources import compilers

    if language == formats.ASSEMBLY:
        return compilers.assemble(content, options)
    return compilers.compile_as_saved(path, language, options, warn)


def read_shader(form: bytes | str) -> Shader:
    check_size(len(form))
    if isinstance(form, bytes):
        if formats.is_binary_ir(form):
            from shadir.formats.binary.reader import read_binary

            return read_binary(form)
        return read_spirv(form)

    from shadir.formats.text.parser import parse_shader

    return parse_shader(form)
