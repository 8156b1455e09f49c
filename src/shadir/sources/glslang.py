"""GLSL and HLSL through glslang."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable
from typing import Final

from shadir.errors import InputError, UsageError
from shadir.files import read_file, shown
from shadir.grammar import spv
from shadir.sources import languages
from shadir.sources.options import SourceOptions
from shadir.sources.tools import find_program, lines_of, refusal, run_tool, temporary_folder

INCLUDE_EXTENSION: Final = "#extension GL_GOOGLE_include_directive : enable"

# The module records the extension, so only a source that may need it is given it.
_NAMES_A_FILE: Final = re.compile(rb'#[^\n#]*(?:\binclude\b|\bline\b[^\n#]*")')
_NO_PREAMBLE_FLAG: Final = f"-P{INCLUDE_EXTENSION}: unrecognized".encode()
_FUNCTION_END: Final = (1 << 16 | spv.Op.FunctionEnd).to_bytes(4, sys.byteorder)
# How it shows a byte outside ASCII on a first line, in GLSL and in HLSL.
_BOM_REFUSED: Final = re.compile(rb":1: '(?:\x80|<bad token>)' : unexpected token")
# What it calls the resources in each class of HLSL's registers.
_REGISTER_KINDS: Final = {"b": "cbuffer", "s": "sampler", "t": "texture", "u": "uav"}


class ByteOrderMarkError(InputError):
    """glslang seems to have tripped over the byte-order mark of an included file."""


def find(language: str) -> str:
    return find_program(language, "glslang", "glslang", "glslangValidator")


def run(
    language: str, arguments: list[str], stderr: int, root: str, with_includes: bool
) -> subprocess.CompletedProcess[bytes]:
    """`with_includes` enables `#include` in a source that does not do so itself."""
    program = find(language)
    if not with_includes:
        return run_tool([program, *arguments], b"", stderr, root)
    done = run_tool([program, *arguments, f"-P{INCLUDE_EXTENSION}"], b"", stderr, root)
    if done.returncode != 0 and _NO_PREAMBLE_FLAG in (done.stderr or done.stdout):
        # Before version 12.1. There a carriage return lets the text of `-U` hold another line.
        return run_tool([program, *arguments, f"-Ushadir_\r{INCLUDE_EXTENSION}"], b"", stderr, root)
    return done


def compile_shader(
    path: str,
    language: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    root: str,
    read: list[str] | None,
) -> bytes:
    """As `compilers.compile_source`."""
    flags = _flags(language, options.stage_for(path), options)
    text = read_file(os.path.join(root, path)) if language == languages.GLSL else b""
    with temporary_folder() as folder:
        output, depfile = os.path.join(folder, "module.spv"), os.path.join(folder, "module.d")
        flags += [*options.compiler_flags, "-o", output]
        if read is not None:
            flags += ["--depfile", depfile]
        source = os.path.join(os.curdir, path) if path.startswith("-") else path
        done = run(
            language, [*flags, source], subprocess.STDOUT, root, bool(_NAMES_A_FILE.search(text))
        )
        printed = lines_of(done.stdout)
        # glslang may only warn of this, and write a shader that does nothing.
        if any("Entry point not found" in line for line in printed):
            raise InputError(f"it has no function '{options.entry or 'main'}'; give --entry")
        if done.returncode != 0:
            message = refusal("glslang", done.returncode, printed)
            if _BOM_REFUSED.search(done.stdout):
                raise ByteOrderMarkError(message)
            raise InputError(message)
        for line in printed:
            warn(f"glslang: {line.removeprefix('WARNING: ')}")
        if read is not None:
            read += _prerequisites(os.fsdecode(read_rule(depfile)))
        return read_module(output)


def read_module(path: str) -> bytes:
    return _whole(path, _FUNCTION_END)


def read_rule(path: str) -> bytes:
    return _whole(path, b"\n")


def target_flags(target: str) -> list[str]:
    flags = ["-G" if target.startswith("opengl") else "-V"]
    # spirv-as and spirv-val say vulkan1.1spv1.4 and opengl4.5.
    for part in re.split(r"(?<=.)(?=spv)", target):
        flags += ["--target-env", re.sub(r"^opengl.*", "opengl", part.replace("spv", "spirv"))]
    return flags


def _whole(path: str, end: bytes) -> bytes:
    """A file that glslang wrote. It reports success even if the disk was full."""
    content = read_file(path) if os.path.exists(path) else b""
    if not content.endswith(end):
        folder = shown(os.path.dirname(path))
        raise UsageError(
            f"glslang could not write all of its output in {folder}; is the disk full?"
        )
    return content


def _prerequisites(rule: str) -> list[str]:
    """The files after the target in a rule that glslang wrote."""
    words = re.findall(r"(?:\\.|[^ \\])+", rule.rstrip("\r\n"))[1:]
    return [re.sub(r"\\(.)|\$(\$)", r"\1\2", word) for word in words]


def _flags(language: str, stage: str, options: SourceOptions) -> list[str]:
    flags = ["--quiet", "-S", stage, *target_flags(options.target_for(stage))]
    flags += ["-gVS"] if options.debug_info else ["-g"] * options.lines
    if language == languages.HLSL:
        # HLSL lets a resource go without a register, and glslang would bind all such at 0.
        flags += ["-D", "-e", options.entry or "main", "--auto-map-bindings", "--hlsl-iomap"]
        for register, shift in options.shifts.items():
            flags += [f"--shift-{_REGISTER_KINDS[register]}-binding", str(shift)]
    elif options.entry is not None:
        flags += ["-e", options.entry, "--source-entrypoint", "main"]
    return flags + options.preprocessor_flags()
