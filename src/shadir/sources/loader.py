"""Loads a shader from a file's content. Its errors leave naming the file to the caller."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable
from contextlib import suppress

from shadir.errors import InputError
from shadir.files import read_file
from shadir.formats.registry import FORMATS, SPIRV, format_by_magic, read_shader
from shadir.ir.limits import compiling
from shadir.sources import languages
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
    language = languages.language_in(path, content, options.assumed_language)
    form = _translate(path, content, language, options, warn, compiler)
    options.refuse_unused(language)
    asked = (options.stage, options.entry, options.target_env) != (None, None, None)
    is_told = languages.PREPROCESSED if options.compiler else languages.THROUGH_GLSLANG
    if asked and language not in is_told:
        from shadir.sources.conformance import check_conformance

        with compiling():
            spirv = form if isinstance(form, bytes) and format_by_magic(form) == SPIRV else None
            module = spirv or read_shader(form)
        check_conformance(module, language, options)
    return form


def _translate(
    path: str,
    content: bytes,
    language: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    compiler: Compiler | None,
) -> bytes | str:
    if format_by_magic(content):
        return content
    if language == languages.ARB:
        from shadir.sources.arb import compile_arb

        return compile_arb(content, options.stage)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is saved as UTF-16; save it as UTF-8")
    if language == SPIRV:
        if path and content and b"\0" not in content and languages.language_of(path) is None:
            raise InputError(
                "it is not SPIR-V, and its name tells no other language;"
                " name it like a.frag or a.ps.hlsl, or give --stage for GLSL, or --compiler"
            )
        # The reader says what is wrong with it.
        return content
    if not content.removeprefix(codecs.BOM_UTF8).strip():
        raise InputError("the file is empty")
    if language in FORMATS:
        if not FORMATS[language].reader:
            raise InputError(f"shadir writes {language}, but does not read it")
        if not FORMATS[language].is_text:
            raise InputError(f"this is not {language}: it does not start with the magic number")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line}: this is not UTF-8 text") from error

    if language == languages.ASSEMBLY:
        from shadir.sources.assembly import assemble

        return assemble(content, options.target_env)
    return (compiler or compile_as_saved)(path, language, options, warn)


def compile_as_saved(
    path: str, language: str, options: SourceOptions, warn: Callable[[str], object]
) -> bytes:
    """As `compile_source`. It uses a copy if glslang could not cope with the included files."""
    from shadir.sources import compilers, glslang

    by_glslang = language in languages.THROUGH_GLSLANG and not options.compiler
    text = read_file(path) if by_glslang and os.path.isfile(path) else b""
    if not glslang.may_name_a_file(text):
        return compilers.compile_source(path, language, options, warn)
    from shadir.sources.snapshot import SnapshotCollector

    snapshot = SnapshotCollector("").take_text(path, text, options)
    if not snapshot.broken_cycles:
        with suppress(glslang.ByteOrderMarkError):
            return compilers.compile_source(path, language, options, warn)
    return snapshot.compile_copy([], language, options, warn)
