"""`shadir compile`: a compute shader or a kernel as PTX, or as a code object for an AMD GPU."""

from __future__ import annotations

import argparse
import json
import os
import sys
from typing import TYPE_CHECKING, Final

from shadir.cli.inputs import (
    add_source_arguments,
    counts,
    load_input,
    named,
    positive,
    source_options,
)
from shadir.cli.recipes import add_specialization_arguments, specialization_of
from shadir.errors import Error, UnsupportedError, UsageError
from shadir.files import OutputKind, is_same_file, shown

if TYPE_CHECKING:
    from shadir.codegen.gpu.request import KernelRequest

_STREAM: Final = "-"
_EM_AMDGPU: Final = (224).to_bytes(2, "little")

_PTX: Final = OutputKind("PTX", ".ptx", is_own=lambda start: b"by LLVM NVPTX" in start[:64])
_CODE_OBJECT: Final = OutputKind(
    "a code object",
    ".hsaco",
    ".co",
    is_own=lambda start: start.startswith(b"\x7fELF") and start[18:20] == _EM_AMDGPU,
)
_ASSEMBLY: Final = OutputKind(
    "assembly", ".s", is_own=lambda start: b".amdgcn_target" in start[:64]
)
_LLVM: Final = OutputKind("LLVM IR", ".ll", is_own=lambda start: start.startswith(b"; ModuleID"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="SPIR-V, IR text, GLSL, HLSL, OpenCL C or assembly")
    add("--target", required=True, help="sm_75 to sm_90, gfx1030, gfx1100 or gfx1201")
    add("-o", "--output", metavar="OUT", type=named, help="a file, or - (the default for text)")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--asm", action="store_true", help="write assembly instead of a code object")
    form("--llvm", action="store_true", help="write LLVM's IR instead")
    add("--json", action="store_true", help="print its arguments, sizes and registers")
    add("--no-bounds-checks", action="store_true", help="trust every index and pointer")
    add_specialization_arguments(parser)

    add = parser.add_argument_group("for an OpenCL kernel").add_argument
    add("--local-size", type=counts, metavar="X[,Y,Z]", help="the work-items of a group")
    add("--local", type=_local, metavar="ARG=BYTES", action="append", help="a local array's size")
    add_source_arguments(parser)


def _local(word: str) -> tuple[int | str, int]:
    key, equals, size = word.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"expected ARG=BYTES, not {word!r}")
    return int(key) if key.isdecimal() else key, positive(size)


def run(arguments: argparse.Namespace) -> int:
    from shadir.codegen.gpu.request import KernelRequest, describe_kernel

    request = KernelRequest(
        arguments.target,
        arguments.entry,
        specialization_of(arguments, lenient=False),
        arguments.local_size,
        arguments.local or [],
        not arguments.no_bounds_checks,
    )
    kind = _kind_of_output(arguments)
    output = _output(arguments, kind)
    module = load_input(arguments.input, arguments, lines=True, entry_selects=True)
    try:
        kernel = request.compile(module.ir, link=output is not None and kind is _CODE_OBJECT)
        described = describe_kernel(kernel) if arguments.json else None
    except Error as error:
        if isinstance(error, UnsupportedError):
            error.args = _refusal_with_line(request, arguments) or error.args
        if not str(error).startswith(place := f"{shown(arguments.input)}:"):
            error.args = (f"{place} {error}",)
        raise
    texts = {_LLVM: kernel.llvm, _ASSEMBLY: kernel.assembly}
    data = texts[kind].encode() if kind in texts else kernel.code
    if output == _STREAM:
        sys.stdout.buffer.write(data)
    elif output is not None:
        kind.write(output, data)
    if described is not None:
        print(json.dumps(described, indent=2))
    return 0


def _refusal_with_line(request: KernelRequest, arguments: argparse.Namespace) -> tuple[str, ...]:
    """OpenCL C is compiled with lines only now, since they take other flags. Empty if in vain."""
    from shadir.api import load_file
    from shadir.sources.languages import OPENCL, language_of
    from shadir.sources.opencl import with_line_tables

    path = arguments.input
    if language_of(path) != OPENCL or arguments.compiler:
        return ()
    options = with_line_tables(source_options(arguments))
    options.entry_selects = True
    try:
        request.compile(load_file(path, options, []).ir, link=False)
    except Error as error:
        if isinstance(error, UnsupportedError):
            # clang names the file by its absolute path.
            return (str(error).replace(os.path.abspath(path), shown(path), 1),)
    return ()


def _kind_of_output(arguments: argparse.Namespace) -> OutputKind:
    if arguments.llvm:
        return _LLVM
    if arguments.target.startswith("sm_"):
        return _PTX
    return _ASSEMBLY if arguments.asm else _CODE_OBJECT


def _output(arguments: argparse.Namespace, kind: OutputKind) -> str | None:
    """Where the code goes, if anywhere. A place that will not do is refused before any work."""
    output: str | None = arguments.output or (_STREAM if arguments.asm or arguments.llvm else None)
    if output is None:
        if not arguments.json:
            raise UsageError("give -o OUT, or one of --asm, --llvm and --json")
    elif output == _STREAM:
        if arguments.json:
            raise UsageError("--json takes standard output, so the code needs -o and a file")
        if kind is _CODE_OBJECT and sys.stdout.isatty():
            raise UsageError("a code object is not for a terminal; redirect it, or use --asm")
    elif is_same_file(arguments.input, output):
        raise UsageError(f"{shown(output)}: {kind.name} would replace the shader")
    elif output.lower().endswith(".json"):
        raise UsageError(f"{shown(output)}: OUT gets {kind.name}; --json goes to standard output")
    else:
        kind.check(output)
    return output
