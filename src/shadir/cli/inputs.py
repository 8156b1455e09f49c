"""The flags of every command that reads a shader, and the reading itself."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from shadir.cli import console
from shadir.files import read_stream, shown
from shadir.sources.formats import STAGES
from shadir.sources.options import SourceOptions

if TYPE_CHECKING:
    from shadir.api import Module


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for GLSL, HLSL, OpenCL C and assembly")
    group.add_argument(
        "--stage", choices=STAGES, metavar="STAGE", help=f"one of {', '.join(STAGES)}"
    )
    group.add_argument("--entry", metavar="NAME", help="the entry point (default: main)")
    group.add_argument("--target-env", metavar="ENV", help="such as vulkan1.3 or spv1.4")
    group.add_argument(
        "-I", dest="include_dirs", action="append", metavar="DIR", help="where #include looks"
    )
    group.add_argument(
        "-D", dest="defines", action="append", metavar="NAME[=VALUE]", help="define a macro"
    )


def source_options(arguments: argparse.Namespace) -> SourceOptions:
    folders, defines = arguments.include_dirs or [], arguments.defines or []
    return SourceOptions(arguments.stage, arguments.entry, arguments.target_env, folders, defines)


def load_input(path: str, arguments: argparse.Namespace, lines: bool = False) -> Module:
    """The module in a file, or for `-` the SPIR-V on standard input."""
    from shadir.api import load, load_file

    if path == "-":
        return load(read_stream(sys.stdin.buffer))
    remarks: list[str] = []
    options = source_options(arguments)
    options.lines = lines
    module = load_file(path, options, remarks)
    for remark in remarks:
        console.warning(f"{shown(path)}: {remark}")
    return module


def positive(word: str) -> int:
    """An argparse type, for counts such as `-j`."""
    if not (word.isascii() and word.isdigit() and int(word) > 0):
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {word!r}")
    return int(word)


def counts(word: str) -> list[int]:
    """An argparse type, for the like of `4,2` or `640x480`."""
    return [positive(part) for part in word.replace("x", ",").split(",")]
