"""Runs `shadir-opt`. As with spirv-opt, any failure gives the exit status 1."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Final, NoReturn

import shadir
from shadir.cli import console
from shadir.cli.process import run_process
from shadir.cli.spirv_opt.arguments import STREAM, Request
from shadir.errors import Error, InternalError, UsageError, as_error
from shadir.files import read_file, read_stream, shown
from shadir.formats.registry import FORMATS, SPIRV, format_by_magic

_FAILED: Final = 1


def start() -> NoReturn:
    run_process(main)


def main(words: Sequence[str]) -> int:
    try:
        _run(Request(words))
        sys.stdout.flush()
    except Exception as error:
        failure = as_error(error)
        _report("error", str(failure))
        if isinstance(failure, InternalError):
            from shadir.cli.bug_report import IN_GENERAL

            _report("note", IN_GENERAL)
        return _FAILED
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return console.INTERRUPTED
    return 0


def _run(request: Request) -> None:
    if "--version" in request.options:
        print(f"shadir-opt {shadir.__version__}")
    elif "--help" in request.options or "-h" in request.options:
        from shadir.cli.spirv_opt.manual import help_text

        print(help_text())
    elif request.output is None:
        raise UsageError("-o is required; see `shadir-opt --help`")
    elif request.output == STREAM:
        sys.stdout.buffer.write(_convert(request))
    else:
        FORMATS[SPIRV].output.write(request.output, _convert(request))


def _convert(request: Request) -> bytes:
    from shadir.cli.spirv_opt.optimizing import optimize

    for flag in dict.fromkeys(flag for flag, _ in request.actions if flag.warns):
        _report("warning", f"{flag.name} has no effect: {flag.note}")
    path = STREAM if request.input is None else request.input
    name = "standard input" if path == STREAM else shown(path)
    try:
        data = read_stream(sys.stdin.buffer) if path == STREAM else read_file(path)
        if format_by_magic(data) is None:
            from shadir.cli.spirv_opt.hex_listing import decoded

            data = decoded(data)
        return optimize(data, request, lambda remark: _report("warning", f"{name}: {remark}"))
    except Error as error:
        raise type(error)(f"{name}: {error}") from error


def _report(severity: str, message: str) -> None:
    print(f"shadir-opt: {severity}: {message}", file=sys.stderr)
