"""GLSL and HLSL through glslang."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from shadir.errors import InputError, UsageError
from shadir.files import read_file, shown
from shadir.grammar import spv
from shadir.sources import languages
from shadir.sources.collisions import shares_a_binding
from shadir.sources.options import SourceOptions
from shadir.sources.scratch_paths import without_folder
from shadir.sources.tools import find_program, lines_of, refusal, run_tool, temporary_folder

INCLUDE_EXTENSION: Final = "#extension GL_GOOGLE_include_directive : enable"
# Only white space and comments may come before it.
VERSION: Final = re.compile(
    rb"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+(#[ \t]*version[ \t]+(\d{1,9})[ \t]*(\w*))", re.DOTALL
)
# Flags that let a source lack `#version`, and that accept loose uniforms and missing bindings.
LATEST_GLSL: Final = ("--glsl-version", "460")
OPENGL_HABITS: Final = ("-R", "--auto-map-bindings", "--auto-map-locations")
HIGH_PRECISION: Final = "precision highp float; precision highp int;"

_NAMES_A_FILE: Final = re.compile(rb'#[^\n#]*(?:\binclude\b|\bline\b[^\n#]*")')
_NO_PREAMBLE_FLAG: Final = f"-P{INCLUDE_EXTENSION}: unrecognized".encode()
_FUNCTION_END: Final = (1 << 16 | spv.Op.FunctionEnd).to_bytes(4, sys.byteorder)
# How it shows a byte outside ASCII on a first line, in GLSL and in HLSL.
_BOM_REFUSED: Final = re.compile(rb":1: '(?:\x80|<bad token>)' : unexpected token")
# What it calls the resources in each class of HLSL's registers.
_REGISTER_KINDS: Final = {"b": "cbuffer", "s": "sampler", "t": "texture", "u": "uav"}
_AUTOMATIC_BINDINGS: Final = ("--auto-map-bindings", "--hlsl-iomap")
_VALIDATION_FAILED: Final = b"error: SPIRV-Tools Validation Errors"


class _Output(NamedTuple):
    module: bytes
    messages: list[str]
    invalidity: str
    read: list[str]


class ByteOrderMarkError(InputError):
    """glslang seems to have tripped over the byte-order mark of an included file."""


def find(language: str) -> str:
    return find_program(language, "glslang", "glslang", "glslangValidator")


def may_name_a_file(text: bytes) -> bool:
    """A module records the extension for `#include`, so only a source that may need it gets it."""
    return _NAMES_A_FILE.search(text) is not None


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
    attempt = partial(_attempt, path, language, options, root, read is not None)
    output = attempt(flags)
    if language == languages.HLSL:
        # HLSL lets a resource go without a register, and glslang binds all such at 0.
        if not options.shifts and shares_a_binding(output.module):
            flags += _AUTOMATIC_BINDINGS
            output = attempt(flags)
        # Under -Od it allows what legalising can mend, and we can mend more than glslang does.
        if output.invalidity and (cause := attempt([*flags, "-Od"]).invalidity):
            raise InputError(cause)
    for line in output.messages:
        # If we asked for code that is not legalised, the user need not hear of it.
        if not ("-Od" in options.own_flags and "transform to legalize" in line):
            warn(f"glslang: {line.removeprefix('WARNING: ')}")
    if read is not None:
        read += output.read
    return output.module


def _attempt(
    path: str, language: str, options: SourceOptions, root: str, with_rule: bool, flags: list[str]
) -> _Output:
    text = read_file(os.path.join(root, path)) if language == languages.GLSL else b""
    with temporary_folder() as folder:
        output, depfile = os.path.join(folder, "module.spv"), os.path.join(folder, "module.d")
        source = os.path.join(os.curdir, path) if path.startswith("-") else path
        words = [*flags, *options.compiler_flags, "-o", output]
        words += ["--depfile", depfile] if with_rule else []
        done = run(language, [*words, source], subprocess.STDOUT, root, may_name_a_file(text))
        messages, invalidity = split_validation(done.stdout)
        printed = lines_of(messages)
        # glslang may only warn of this, and write a shader that does nothing.
        if any("Entry point not found" in line for line in printed):
            raise InputError(f"it has no function '{options.entry or 'main'}'; give --entry")
        if done.returncode != 0:
            message = refusal("glslang", done.returncode, printed)
            if _BOM_REFUSED.search(messages):
                raise ByteOrderMarkError(message)
            raise InputError(message)
        read = _prerequisites(os.fsdecode(read_rule(depfile))) if with_rule else []
        return _Output(without_folder(read_module(output), folder), printed, invalidity, read)


def split_validation(printed: bytes) -> tuple[bytes, str]:
    """Its other messages, and a message for what `--spirv-val` found, which fails no run."""
    messages, _, found = printed.partition(_VALIDATION_FAILED)
    cause = found.decode(errors="replace").strip().removeprefix("error: ")
    # Which layouts are valid is for the device to say.
    is_invalid = cause and "layout rules" not in cause
    return messages, f"glslang compiles it to invalid SPIR-V: {cause}" if is_invalid else ""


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
        flags += ["-D", "-e", options.entry or "main", "--spirv-val"]
        flags += _AUTOMATIC_BINDINGS if options.shifts else ()
        for register, shift in options.shifts.items():
            flags += [f"--shift-{_REGISTER_KINDS[register]}-binding", str(shift)]
    elif options.entry is not None:
        flags += ["-e", options.entry, "--source-entrypoint", "main"]
    return flags + options.own_flags + options.preprocessor_flags()
