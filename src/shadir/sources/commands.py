"""Runs a compiler that the user named, such as DXC or slangc. No shell sees its words."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from copy import copy
from typing import Final

from shadir.errors import InputError, UsageError
from shadir.files import read_file, shown
from shadir.formats.registry import SPIRV, format_by_magic
from shadir.sources.conformance import check_conformance
from shadir.sources.options import PLACEHOLDER, SourceOptions
from shadir.sources.scratch_paths import without_folder
from shadir.sources.tools import lines_of, refusal, run_tool, temporary_folder

# Stands for included files that are not known. There is no such file, so a build tool that is
# told of it makes the target every time.
UNKNOWN_INPUTS: Final = "shadir-always-out-of-date"

# How the names of HLSL's profiles start. Ray tracing has only libraries.
_PROFILES: Final = {
    "vert": "vs",
    "tesc": "hs",
    "tese": "ds",
    "geom": "gs",
    "frag": "ps",
    "comp": "cs",
    "task": "as",
    "mesh": "ms",
}


def find_compiler(options: SourceOptions, root: str) -> str:
    """A name is looked for on PATH, and a path from `root`."""
    name = options.compiler[0]
    program = shutil.which(os.path.join(root, name) if os.path.dirname(name) else name)
    if program is None:
        raise UsageError(f"the compiler {shown(name)} is not found, or may not be run")
    return program


def run_command(
    path: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    root: str,
    read: list[str] | None,
) -> bytes:
    """As `compilers.compile_source`."""
    name = shown(os.path.basename(options.compiler[0]))
    with temporary_folder() as folder:
        output, depfile = os.path.join(folder, "module.spv"), os.path.join(folder, "module.d")
        files = {"output": output, "depfile": depfile}
        words = [
            PLACEHOLDER.sub(lambda found: files.get(found[1]) or _fill(found[1], path, options), w)
            for w in options.compiler[1:]
        ]
        words += options.preprocessor_flags() + options.compiler_flags
        to_file = options.asks_for("output")
        errors = subprocess.STDOUT if to_file else subprocess.PIPE
        done = run_tool([find_compiler(options, root), *words], b"", errors, root)
        printed = lines_of(done.stdout if to_file else done.stderr)
        if done.returncode != 0:
            raise InputError(refusal(name, done.returncode, printed))
        module = _written(output) if to_file else done.stdout
        if format_by_magic(module) != SPIRV:
            place = "{output}" if to_file else "its standard output"
            raise InputError("\n  ".join([f"{name} wrote no SPIR-V to {place}", *printed]))
        if read is not None:
            read += _prerequisites(os.fsdecode(_written(depfile)), root)
    if printed:  # As one, since we cannot tell where its messages end.
        warn(f"{name}: " + "\n  ".join(printed))
    _check_obeyed(module, options)
    return without_folder(module, folder)


def _fill(placeholder: str, path: str, options: SourceOptions) -> str:
    match placeholder:
        case "input":
            return os.path.join(os.curdir, path) if path.startswith(("-", "@")) else path
        case "entry":
            return options.entry or "main"
        case "target":
            return options.target_for(options.stage_of(path))
        case "stage":
            return options.stage_for(path)
        case _:
            return _PROFILES.get(options.stage_for(path), "lib")


def _written(path: str) -> bytes:
    return read_file(path) if os.path.exists(path) else b""


def _prerequisites(rules: str, root: str) -> list[str]:
    """What a depfile lists. If it is missing, or names a file that is not there, it is no guide."""
    paths = []
    for rule in re.sub(r"\\\r?\n", " ", rules).splitlines():
        listed = re.split(r":(?:\s|$)", rule, maxsplit=1)[1:]
        for word in re.findall(r"(?:\\ |\S)+", "".join(listed)):
            paths.append(re.sub(r"\\([ #:\\])|\$(\$)", r"\1\2", word))
    is_sound = paths and all(os.path.isfile(os.path.join(root, path)) for path in paths)
    return paths if is_sound else [UNKNOWN_INPUTS]


def _check_obeyed(module: bytes, options: SourceOptions) -> None:
    """What the command was not told, its output must fit all the same."""
    untold = copy(options)
    untold.languages = []
    if options.asks_for("entry"):
        untold.entry = None
    if options.asks_for("stage") or options.asks_for("profile"):
        untold.stage = None
    if (untold.stage, untold.entry, untold.target_env) != (None, None, None):
        check_conformance(module, "the compiler's output", untold)
