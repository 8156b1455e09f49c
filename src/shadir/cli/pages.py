"""What the commands that write an HTML page share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

from shadir.cli.inputs import named
from shadir.errors import UsageError
from shadir.files import OutputKind, is_same_file, shown


def add_page_argument(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="PAGE", type=named, required=True, help="an HTML file, or -")


def write_page(
    kind: OutputKind, shader: str, output: str, render: Callable[[], tuple[int, bytes]]
) -> int:
    """`render` gives the exit status and the page. A wrong `output` is refused before it runs."""
    if is_same_file(shader, output):
        raise UsageError(f"{shown(output)}: the page would replace the shader")
    if output != "-":
        kind.check(output)
    status, page = render()
    if output == "-":
        sys.stdout.buffer.write(page)
    else:
        kind.write(output, page)
    return status
