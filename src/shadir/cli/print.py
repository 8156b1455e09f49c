"""`shadir print`: a shader as IR text, or as what the native engine makes of it."""

import argparse
import sys

from shadir.cli.inputs import add_source_arguments, counts, load_input
from shadir.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="SPIR-V, IR text, GLSL, HLSL or assembly")
    native = parser.add_argument_group("what the native engine makes of it")
    form = native.add_mutually_exclusive_group()
    form.add_argument("--llvm", action="store_true", help="LLVM's IR")
    form.add_argument("--asm", action="store_true", help="assembly")
    native.add_argument(
        "--machine", help="aarch64, x86-64-v2, x86-64-v3 or x86-64-v4 (default: this one)"
    )
    native.add_argument("--vector-bits", type=int, choices=(128, 256, 512))
    native.add_argument("--local-size", type=counts, metavar="X[,Y,Z]", help="of an OpenCL kernel")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    is_native = arguments.llvm or arguments.asm
    if not is_native and (arguments.machine or arguments.vector_bits or arguments.local_size):
        raise UsageError("--machine, --vector-bits and --local-size go with --llvm or --asm")
    module = load_input(arguments.input, arguments, entry_selects=is_native)
    if is_native:
        from shadir.codegen.cpu.listing import listing

        options = arguments.machine, arguments.vector_bits, arguments.local_size
        text = listing(module.ir, arguments.entry, *options, assembly=arguments.asm)
    else:
        text = str(module)
    # IR text is UTF-8 whatever the locale, so that a redirected copy parses back.
    sys.stdout.buffer.write(text.encode())
    return 0
