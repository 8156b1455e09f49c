"""`shadir reflect`: what a host must know to use a shader."""

import argparse
import json

from shadir.cli.inputs import add_source_arguments, load_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="SPIR-V, IR text, GLSL, HLSL or assembly")
    parser.add_argument("--json", action="store_true", help="write JSON instead of a table")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    reflection = load_input(arguments.input, arguments).reflect()
    print(json.dumps(reflection.to_dict(), indent=2) if arguments.json else reflection)
    return 0
