"""`shadir reduce`: shrink a shader while a command still succeeds on it."""

from __future__ import annotations

import argparse
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from shadir.cli import console
from shadir.cli.inputs import add_source_arguments, load_input, named, positive
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.files import is_same_file, shown, write_file
from shadir.formats.registry import FORMATS, IR_TEXT, format_for_output, write_shader
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.sources import languages
from shadir.sources.tools import lines_of, start_process, temporary_folder
from shadir.verify.reduce.delta_debugging import reduce_shader

_PLACEHOLDER = "{}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="SPIR-V, IR text, GLSL, HLSL or assembly")
    add(
        "--test",
        metavar="COMMAND",
        required=True,
        help=f"a shell command; the file's path replaces {_PLACEHOLDER}, or else goes at the end",
    )
    add("-o", "--output", metavar="OUT", type=named, help="a file (default: IN.reduced.spv)")
    add(
        "--timeout",
        metavar="SECONDS",
        type=positive,
        default=60,
        help="a test that takes longer has failed (default: 60)",
    )
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    source = arguments.input
    if not arguments.test.strip():
        raise UsageError("--test needs a command")
    if source == "-" and not arguments.output:
        raise UsageError("standard input has no name, so give -o OUT")
    if arguments.output == "-":
        raise UsageError("OUT is written again at each success, so it must be a file")
    shader = load_input(source, arguments).ir
    target = arguments.output or _default_output(source)
    if is_same_file(source, target):
        raise UsageError(f"{shown(source)} would be replaced by a part of it; choose another OUT")
    FORMATS[format_for_output(target)].output.check(target)
    with temporary_folder() as folder:
        test = _Test(arguments.test, Path(folder), target, arguments.timeout)
        with compiling(), faults_as_errors():
            if not test.is_interesting(shader):
                failure = f"{shown(source)}: the test {test.outcome} on the original"
                raise UsageError("\n  ".join([failure, *test.last_errors()]))
            reduced = reduce_shader(shader, test.is_interesting)
    before, after = len(shader.instructions()), len(reduced.instructions())
    summary = f"{console.count(before, 'instruction')} down to {after:,}"
    print(f"{shown(target)}: {summary}, in {console.count(test.runs, 'test')}", file=sys.stderr)
    return 0


def _default_output(source: str) -> str:
    extension = ".sir" if languages.language_of(source) == IR_TEXT else ".spv"
    return f"{source.removesuffix(extension)}.reduced{extension}"


class _Test:
    """The interestingness test. It saves each shader that passes, so Ctrl-C loses nothing."""

    def __init__(self, command: str, folder: Path, target: str, timeout: int) -> None:
        self._format = format_for_output(target)
        self._path = folder / f"case{FORMATS[self._format].suffix}"
        self._command = _with_path(command, str(self._path))
        self._target, self._timeout = target, timeout
        self._log = folder / "errors"
        self.runs = 0
        self.outcome = ""

    def is_interesting(self, shader: Shader) -> bool:
        data = write_shader(shader, self._format)
        write_file(str(self._path), data)
        self.runs += 1
        status = self._run()
        self.outcome = "ran out of time" if status is None else f"failed with status {status}"
        if status == 0:
            write_file(self._target, data)
        return status == 0

    def last_errors(self) -> list[str]:
        """The end of what the last run wrote to standard error."""
        return [shown(line) for line in lines_of(self._log.read_bytes())[-3:]]

    def _run(self) -> int | None:
        quiet = subprocess.DEVNULL
        # In a session of its own, so that all that it starts can be ended with it.
        with self._log.open("wb") as log, ExitStack() as stack:
            streams = {"stdin": quiet, "stdout": quiet, "stderr": log}
            process = start_process(
                stack, self._command, True, shell=True, start_new_session=True, **streams
            )
            try:
                return process.wait(self._timeout)
            except subprocess.TimeoutExpired:
                return None


def _with_path(command: str, path: str) -> str:
    if _PLACEHOLDER not in command:
        command = f"{command.rstrip()} {_PLACEHOLDER}"
    # cmd.exe knows only double quotes, which no path on Windows holds.
    quoted = f'"{path}"' if sys.platform == "win32" else shlex.quote(path)
    # The user's own quotes would undo ours, or make them part of the path.
    return quoted.join(re.split(r'"\{\}"|\{\}', command))
