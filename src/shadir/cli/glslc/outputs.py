"""The names and the forms of glslc's outputs: modules, listings and rules for Make."""

from __future__ import annotations

import os
import re
import sys
from array import array

from shadir.cli.glslc.arguments import STREAM, CommandLine, InputFile
from shadir.errors import UsageError
from shadir.files import is_same_file, shown, write_file
from shadir.formats.registry import FORMATS, SPIRV
from shadir.sources.assembly import disassemble
from shadir.sources.languages import STAGES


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
    inputs = [each.path for each in line.inputs] + headers
    prerequisites = " ".join(map(_escaped, [source.name, *headers]))
    rule = os.fsencode(f"{line.rule_target or _escaped(target)}: {prerequisites}\n")
    if line.dependencies == "-M":
        path, product = line.depfile or path, rule
    elif line.dependencies == "-MD":
        _write(line.depfile or f"{target}.d", rule, inputs)
    if path != STREAM and line.format in (None, "bin") and not line.modes & {"-S", "-E"}:
        FORMATS[SPIRV].output.check(path)
    _write(path, product, inputs)


def _default_name(source: InputFile, line: CommandLine) -> str:
    """In the current folder. An extension that tells a stage is kept."""
    name = os.path.basename(source.path)
    if source.extension not in STAGES:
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


def _escaped(path: str) -> str:
    """glslc escapes nothing, so Make and Ninja misread its rules for such names."""
    return re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$")


def _write(path: str, data: bytes, inputs: list[str]) -> None:
    if path == STREAM:
        sys.stdout.buffer.write(data)
    elif os.path.isfile(path) and any(is_same_file(path, each) for each in inputs):
        raise UsageError(f"{shown(path)} is an input, and is not written over")
    else:
        write_file(path, data)
