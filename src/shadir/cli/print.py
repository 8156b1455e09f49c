"""`shadir print`: a shader as IR text."""

import argparse
import sys

from shadir.cli.inputs import add_source_arguments, load_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="SPIR-V, IR text, GLSL, HLSL or assembly")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    # IR text is UTF-8 whatever the locale, so that a redirected copy parses back.
    sys.stdout.buffer.write(str(load_input(arguments.input, arguments)).encode())
    return 0
