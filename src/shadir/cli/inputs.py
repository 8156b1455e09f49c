"""The flags of every command that reads a shader, and the reading itself."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shadir.cli import console
from shadir.errors import InputError
from shadir.files import read_stream, shown
from shadir.sources.languages import STAGES, language_of_file
from shadir.sources.options import SourceOptions, words_of

if TYPE_CHECKING:
    from shadir.api import Module
    from shadir.batch.discovery import FolderScan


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
    group.add_argument(
        "-g", dest="debug_info", action="store_true", help="source-level debug information"
    )
    group.add_argument(
        "--shift",
        action="extend",
        type=_shifts,
        metavar="CLASS=N",
        help="add to the numbers of HLSL's registers, as in t=16,s=32,u=48",
    )
    group.add_argument(
        "--compiler",
        metavar="COMMAND",
        help="another compiler, as in 'dxc ... {input} -Fo {output}'",
    )
    group.add_argument(
        "--compiler-flags",
        action="append",
        metavar="FLAGS",
        help="more flags for the compiler, as in --compiler-flags --invert-y",
    )


def source_options(arguments: argparse.Namespace, paths: Sequence[str] = ()) -> SourceOptions:
    """`paths` are all the files that the options are for, if there are several."""
    options = SourceOptions(
        arguments.stage,
        arguments.entry,
        arguments.target_env,
        arguments.include_dirs or [],
        arguments.defines or [],
        debug_info=arguments.debug_info,
        shifts=dict(arguments.shift or []),
        compiler=arguments.compiler,
        compiler_flags=[word for each in arguments.compiler_flags or [] for word in words_of(each)],
    )
    return options.shared_by(language_of_file(path, options.assumed_language) for path in paths)


def load_input(
    path: str, arguments: argparse.Namespace, lines: bool = False, entry_selects: bool = False
) -> Module:
    """The one input of a command. The keywords are those of `SourceOptions`."""
    options = source_options(arguments)
    options.lines, options.entry_selects = lines, entry_selects
    return load_with(path, options)


def load_with(path: str, options: SourceOptions) -> Module:
    """The module in a file, or for `-` the SPIR-V on standard input."""
    from shadir.api import load_bytes, load_file

    if path == "-":
        return load_bytes(read_stream(sys.stdin.buffer), options)
    remarks: list[str] = []
    module = load_file(path, options, remarks)
    for remark in remarks:
        console.warning(f"{shown(path)}: {remark}")
    return module


def scan_whole_folder(folder: str, options: SourceOptions, other: str | None) -> FolderScan:
    """The shaders of a folder, for a report that would mislead if it left any out.

    The `other` side of a comparison may lie inside it, as the output of `shadir opt` often does.
    """
    from shadir.batch.discovery import FolderScan, is_inside

    is_part = other is not None and not is_inside(folder, other)
    found = FolderScan(folder, options, other if is_part else None)
    for warning in found.warnings:
        console.warning(warning)
    messages = [f"{shown(path)}: {error}" for path, error in found.problems]
    for message in messages[:-1]:
        console.error(message)
    if messages:
        raise InputError(messages[-1])
    return found


def _shifts(word: str) -> list[tuple[str, int]]:
    parts = [part.strip().partition("=") for part in word.split(",")]
    if not all(number.isascii() and number.isdigit() for _, _, number in parts):
        raise argparse.ArgumentTypeError(f"expected the like of t=16,s=32, not {word!r}")
    return [(register, int(number)) for register, _, number in parts]


def named(word: str) -> str:
    """An argparse type. An unset shell variable must not pass for the default."""
    if not word:
        raise argparse.ArgumentTypeError("it is empty")
    return word


def positive(word: str) -> int:
    """An argparse type, for counts such as `-j`."""
    if not (word.isascii() and word.isdigit() and int(word) > 0):
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {word!r}")
    return int(word)


def name_and_value(word: str) -> tuple[str, str]:
    """An argparse type, for `NAME=VALUE`."""
    name, equals, value = word.partition("=")
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {word!r}")
    return name, value


def counts(word: str) -> list[int]:
    """An argparse type, for the like of `4,2` or `640x480`."""
    return [positive(part) for part in word.replace("x", ",").split(",")]
