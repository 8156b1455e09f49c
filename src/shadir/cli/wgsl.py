"""The flags that choose WGSL as the output, which `opt` and `build` share."""

from __future__ import annotations

import argparse

from shadir.errors import UsageError
from shadir.formats.registry import FORMAT_WORDS, WGSL


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for WebGPU").add_argument
    add("--format", choices=FORMAT_WORDS, help="what to write, where no file name tells")
    add("--wgsl", metavar="OPTION=VALUE", action="append", help="such as flip-y=false")


def chosen_format(arguments: argparse.Namespace) -> str | None:
    return None if arguments.format is None else FORMAT_WORDS[arguments.format]


def wgsl_options(arguments: argparse.Namespace, format: str) -> dict[str, object]:
    if format == WGSL and arguments.header:
        raise UsageError("--header holds SPIR-V, and cannot go with WGSL")
    if not arguments.wgsl:
        return {}
    if format != WGSL:
        raise UsageError("--wgsl sets an option of the WGSL writer, and no WGSL is written")
    from shadir.passes.legalize.wgsl.options import checked_options
    from shadir.passes.specialize.specialization import from_words

    return checked_options(dict(from_words("--wgsl", arguments.wgsl)))
