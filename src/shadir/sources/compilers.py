"""Chooses the program that compiles a source: glslang, clang, or one that the user named."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable

from shadir.errors import InputError, UsageError
from shadir.files import read_file
from shadir.sources import glslang, languages
from shadir.sources.assembly import find_assembler
from shadir.sources.collisions import find_collisions
from shadir.sources.options import SourceOptions
from shadir.sources.tools import lines_of, run_tool


def compile_source(
    path: str,
    language: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    root: str = os.curdir,
    read: list[str] | None = None,
) -> bytes:
    """The compiler reads the file itself, so as to find what it includes.

    Paths are relative to `root`. Those of the files that it reads are added to `read`.
    """
    if not os.path.isfile(os.path.join(root, path)):
        raise UsageError(f"{language} must be in a file; only SPIR-V can come through a pipe")
    if options.compiler:
        from shadir.sources.commands import run_command

        module = run_command(path, options, warn, root, read)
    elif language == languages.OPENCL:
        from shadir.sources.opencl import compile_kernels

        return compile_kernels(path, options, warn, root, read)
    elif language == languages.GLSL and languages.is_shadertoy(
        content := read_file(os.path.join(root, path))
    ):
        from shadir.sources.shadertoy.compiler import compile_shadertoy

        module = compile_shadertoy(content, path, options, warn, root, read)
    else:
        module = glslang.compile_shader(path, language, options, warn, root, read)
    report_collisions(module, language, options, warn)
    return module


def report_collisions(
    module: bytes, language: str, options: SourceOptions, warn: Callable[[str], object]
) -> None:
    """An error where only our own numbering of registers is to blame, and else a warning."""
    # OpenGL numbers each kind of resource apart.
    if (options.target_env or "").startswith("opengl"):
        return
    is_ours = language == languages.HLSL and not (options.shifts or options.is_customised)
    for collision in find_collisions(module, by_register=language != languages.GLSL):
        if is_ours and not collision.is_heap:
            raise InputError(
                f"{collision}; move the classes of register apart, as with --shift t=16,s=32,u=48"
            )
        warn(str(collision))


def version_for(language: str) -> str:
    """What the programs that translate a language say of their versions."""
    if language == languages.OPENCL:
        from shadir.sources.opencl import find_compilers

        programs = list(find_compilers())
    else:
        programs = [find_assembler() if language == languages.ASSEMBLY else glslang.find(language)]
    printed = [run_tool([each, "--version"], b"", subprocess.STDOUT).stdout for each in programs]
    # clang and llvm-spirv also tell of the machine that they are on.
    lines = lines_of(b"".join(printed))
    return "\n".join(line for line in lines if re.search("(?i)version|SPIRV-Tools", line))
