"""Tells a user how to reduce a shader that makes shadir fail."""

from __future__ import annotations

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from shadir.cli import console
from shadir.files import shown

IN_GENERAL = "`shadir reduce` can shrink the shader for a report"


def how_to_reduce(words: Sequence[str], arguments: Namespace) -> str:
    """For a command with one input: the command that shrinks it while the fault stays."""
    source = getattr(arguments, "input", None)
    if not isinstance(source, str) or source == "-" or words[0] == "reduce":
        return IN_GENERAL
    if sys.platform == "win32":  # The command is for a POSIX shell.
        return IN_GENERAL
    output = ArgumentParser(add_help=False, allow_abbrev=False)
    output.add_argument("-o", "--output")
    rest = ["{}" if word == source else word for word in output.parse_known_args(words[1:])[1]]
    test = ["shadir", words[0], *rest]
    if hasattr(arguments, "output"):
        test += ["-o", os.devnull]
    command = ["shadir", "reduce", "FILE" if os.path.isdir(source) else source]
    command += _source_flags(arguments)
    script = " ".join(word if word == "{}" else shlex.quote(word) for word in test)
    command += ["--test", f"{script}; test $? = {console.FAULT}"]
    return f"to shrink the shader for a report: {shown(shlex.join(command))}"


def _source_flags(arguments: Namespace) -> list[str]:
    given = vars(arguments)
    names = "stage", "entry", "target-env", "compiler"
    named = {name: given.get(name.replace("-", "_")) for name in names}
    flags = [f"--{name}={value}" for name, value in named.items() if value]
    flags += ["-g"] if given.get("debug_info") else []
    flags += [f"--shift={register}={shift}" for register, shift in given.get("shift") or []]
    flags += [f"--compiler-flags={each}" for each in given.get("compiler_flags") or []]
    flags += [f"-I{folder or os.curdir}" for folder in given.get("include_dirs") or []]
    return flags + [f"-D{define}" for define in given.get("defines") or []]
