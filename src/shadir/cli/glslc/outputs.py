"""The names and the forms of glslc's outputs: modules, listings and rules for Make."""

from __future__ import annotations

import os
import sys
from array import array
from typing import Final

from shadir.cli.glslc.arguments import STREAM, CommandLine, InputFile
from shadir.errors import UsageError
from shadir.files import is_same_file, shown, write_file
from shadir.formats.registry import FORMATS, SPIRV
from shadir.sources.assembly import disassemble
from shadir.sources.make_rules import escaped

# glslc keeps only these in the name of an output.
_KEPT_EXTENSIONS: Final = ("vert", "tesc", "tese", "geom", "frag", "comp")


def refuse_shared_outputs(line: CommandLine) -> None:
    """glslc would let the last of two such inputs win, in silence."""
    if line.only_preprocesses:
        return
    sources: dict[str, str] = {}
    for source in line.inputs:
        name = _default_name(source, line)
        other = sources.setdefault(name, source.path)
        if other != source.path:
            raise UsageError(
                f"'{other}' and '{source.path}' would both be written to '{name}';"
                " compile each by itself, with -o"
            )


def write_all(product: bytes, source: InputFile, headers: list[str], line: CommandLine) -> None:
    """`product` is a module, or preprocessed text if that is all that `line` asks for."""
    own_name = _default_name(source, line)
    if line.only_preprocesses:
        path, target = line.output or STREAM, own_name
    else:
        # Without -c the module is `a.spv`, and yet the rule is for the name that -c would give.
        target = line.output or own_name
        path = target if line.output or line.modes else "a.spv"
        product = _formatted(product, line)
    if path != STREAM and line.makes_module and line.format in (None, "bin"):
        FORMATS[SPIRV].output.check(path)
    inputs = [each.path for each in line.inputs] + headers
    rule = _rule(target, [source.name, *headers], line) if line.dependencies else b""
    if line.depfile or line.dependencies == "-MD":
        _write(line.depfile or f"{target}.d", rule, inputs)
    _write(path, rule if line.dependencies == "-M" else product, inputs)


def _default_name(source: InputFile, line: CommandLine) -> str:
    """In the current folder."""
    name = os.path.basename(source.path)
    if source.extension not in _KEPT_EXTENSIONS:
        name = name.removesuffix(f".{source.extension}")
    return name + (".spvasm" if "-S" in line.modes and not line.only_preprocesses else ".spv")


def _formatted(module: bytes, line: CommandLine) -> bytes:
    if "-S" in line.modes:
        return disassemble(module)
    if line.format in (None, "bin"):
        return module
    words = [f"0x{word:08x}" for word in array("I", module)]
    numbers = ",\n".join(",".join(words[at : at + 4]) for at in range(0, len(words), 4))
    return (f"{{{numbers}}}\n" if line.format == "c" else f"{numbers}\n").encode()


def _rule(target: str, prerequisites: list[str], line: CommandLine) -> bytes:
    """A build that works with glslc and Ninja may lie in a folder whose name has `=`."""
    head = line.rule_target or escaped(target, allow_equals=True)
    names = " ".join(escaped(each, allow_equals=True) for each in prerequisites)
    return os.fsencode(f"{head}: {names}\n")


def _write(path: str, data: bytes, inputs: list[str]) -> None:
    if path == STREAM:
        sys.stdout.buffer.write(data)
    elif os.path.isfile(path) and any(is_same_file(path, each) for each in inputs):
        raise UsageError(f"{shown(path)} is an input, and is not written over")
    else:
        try:
            write_file(path, data)
        except UsageError as error:
            cause = str(error).removeprefix(f"cannot write {shown(path)}: ")
            raise UsageError(f"cannot open output file: '{path}': {cause}") from error
