"""GLSL and HLSL through glslang, and SPIR-V assembly through spirv-as."""

from __future__ import annotations

import codecs
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Final

from shadir.errors import InputError, UsageError
from shadir.files import read_file, shown
from shadir.grammar import spv
from shadir.sources import languages
from shadir.sources.options import SourceOptions
from shadir.sources.tools import lines_of, refusal, run_tool, temporary_folder

_FUNCTION_END: Final = (1 << 16 | spv.Op.FunctionEnd).to_bytes(4, sys.byteorder)
# How it shows a byte outside ASCII on a first line, in GLSL and in HLSL.
_BOM_REFUSED: Final = re.compile(rb":1: '(?:\x80|<bad token>)' : unexpected token")


class ByteOrderMarkError(InputError):
    """glslang seems to have tripped over the byte-order mark of an included file."""


def assemble(text: bytes, options: SourceOptions) -> bytes:
    command = [_find(languages.ASSEMBLY), "-o", "-", "-"]
    if options.target_env is not None:
        command += ["--target-env", options.target_env.replace("spirv", "spv")]
    done = run_tool(command, text.removeprefix(codecs.BOM_UTF8), subprocess.PIPE)
    if done.returncode != 0:
        raise InputError(refusal("spirv-as", done.returncode, lines_of(done.stderr)))
    return done.stdout


def compile_source(
    path: str,
    language: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    root: str = os.curdir,
    read: list[str] | None = None,
) -> bytes:
    """Compile GLSL or HLSL. glslang reads the file itself, so as to find what it includes.

    Paths are relative to `root`. Those of the files that it reads are added to `read`.
    """
    if not os.path.isfile(os.path.join(root, path)):
        raise UsageError(f"{language} must be in a file; only SPIR-V can come through a pipe")
    stage = options.stage or languages.stage_of(path)
    if stage is None:
        raise UsageError("its name tells no stage; give --stage, or name it like a.frag.glsl")
    program = _find(language)
    with temporary_folder() as folder:
        output = os.path.join(folder, "module.spv")
        source = os.path.join(os.curdir, path) if path.startswith("-") else path
        command = [program, *_glslang_flags(language, stage, options), "-o", output, source]
        depfile = os.path.join(folder, "module.d")
        if read is not None:
            command += ["--depfile", depfile]
        done = run_tool(command, b"", subprocess.STDOUT, root)
        printed = lines_of(done.stdout)
        if done.returncode != 0:
            message = refusal("glslang", done.returncode, printed)
            if _BOM_REFUSED.search(done.stdout):
                raise ByteOrderMarkError(message)
            raise InputError(message)
        # glslang only warns of this, and writes a shader that does nothing.
        if any("Entry point not found" in line for line in printed):
            raise InputError(f"it has no function '{options.entry or 'main'}'; give --entry")
        for line in printed:
            warn(f"glslang: {line.removeprefix('WARNING: ')}")
        if read is not None:
            read += _prerequisites(os.fsdecode(_whole(depfile, b"\n")))
        return _whole(output, _FUNCTION_END)


def _whole(path: str, end: bytes) -> bytes:
    """A file that glslang wrote. It reports success even if the disk was full."""
    content = read_file(path) if os.path.exists(path) else b""
    if not content.endswith(end):
        folder = shown(os.path.dirname(path))
        raise UsageError(
            f"glslang could not write all of its output in {folder}; is the disk full?"
        )
    return content


def version_for(language: str) -> str:
    """What the programs that translate a language say of their versions."""
    if language == languages.OPENCL:
        from shadir.sources.opencl import find_compilers

        programs = list(find_compilers())
    else:
        programs = [_find(language)]
    printed = [run_tool([each, "--version"], b"", subprocess.STDOUT).stdout for each in programs]
    # clang and llvm-spirv also tell of the machine that they are on.
    lines = lines_of(b"".join(printed))
    return "\n".join(line for line in lines if re.search("(?i)version|SPIRV-Tools", line))


def _prerequisites(rule: str) -> list[str]:
    """The files after the target in a rule that glslang wrote."""
    words = re.findall(r"(?:\\.|[^ \\])+", rule.rstrip("\r\n"))[1:]
    return [re.sub(r"\\(.)|\$(\$)", r"\1\2", word) for word in words]


def _glslang_flags(language: str, stage: str, options: SourceOptions) -> list[str]:
    flags = ["--quiet", "-S", stage] + ["-g"] * options.lines
    target = options.target_env or ("vulkan1.2" if stage in languages.LATER_STAGES else "vulkan1.0")
    flags.append("-G" if target.startswith("opengl") else "-V")
    # spirv-as and spirv-val say vulkan1.1spv1.4 and opengl4.5.
    for part in re.split(r"(?<=.)(?=spv)", target):
        flags += ["--target-env", re.sub(r"^opengl.*", "opengl", part.replace("spv", "spirv"))]
    if language == languages.HLSL:
        flags += ["-D", "-e", options.entry or "main"]
    elif options.entry is not None:
        flags += ["-e", options.entry, "--source-entrypoint", "main"]
    flags += [f"-I{folder or os.curdir}" for folder in options.include_dirs]
    return flags + [f"-D{define}" for define in options.defines]


def _find(language: str) -> str:
    """The program that translates a language."""
    package, names = "glslang", ["glslang", "glslangValidator"]
    if language == languages.ASSEMBLY:
        package, names = "spirv-tools", ["spirv-as"]
    for name in names:
        if path := shutil.which(name):
            return path
    raise UsageError(f"{language} needs {names[0]}, which is not on PATH; install {package}")
