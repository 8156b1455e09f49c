"""Runs `shadir-glslc`. As with glslc, any failure gives the exit status 1."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Final, NoReturn

from shadir.cli import console
from shadir.cli.glslc.arguments import CommandLine
from shadir.cli.glslc.compiling import compile_input
from shadir.cli.glslc.diagnostics import Diagnostics, report
from shadir.cli.glslc.outputs import refuse_shared_outputs
from shadir.cli.process import run_process
from shadir.errors import Error, InternalError, as_error

_FAILED: Final = 1


def start() -> NoReturn:
    run_process(main)


def main(words: Sequence[str]) -> int:
    try:
        succeeded = _run(CommandLine(words))
        sys.stdout.flush()
    except Exception as error:
        _report_failure(as_error(error))
        return _FAILED
    except KeyboardInterrupt:
        report("error", "interrupted")
        return console.INTERRUPTED
    return 0 if succeeded else _FAILED


def _run(line: CommandLine) -> bool:
    if line.question is not None:
        from shadir.cli.glslc.manual import answer

        print(answer(line.question))
        return True
    refuse_shared_outputs(line)
    diagnostics = Diagnostics(line.warnings_are_errors, line.hides_warnings)
    succeeded = True
    for source in line.inputs:
        try:
            succeeded &= compile_input(source, line, diagnostics)
        except Error as error:
            _report_failure(error)
            succeeded = False
    diagnostics.summarize()
    return succeeded


def _report_failure(failure: Error) -> None:
    report("error", str(failure))
    if isinstance(failure, InternalError):
        from shadir.cli.bug_report import IN_GENERAL

        report("note", IN_GENERAL)
