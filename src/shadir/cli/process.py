"""Starts and ends a command's process: streams, signals, the collector and the exit status."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Literal, NoReturn, TextIO

from shadir import interrupts
from shadir.cli import console


def run_process(main: Callable[[list[str]], int]) -> NoReturn:
    # Imports make no garbage, and what is alive at the end goes with the process: the collector
    # would spend some milliseconds on each for nothing.
    gc.disable()
    status = run_command(main, sys.argv[1:])
    if not _flush() or status in (console.INTERRUPTED, console.PIPE_CLOSED):
        # A normal exit would wait for a pool's threads, and complain of what it cannot write.
        os._exit(status)
    gc.freeze()
    sys.exit(status)


def run_command(main: Callable[[list[str]], int], words: list[str]) -> int:
    """The part that the resident worker repeats for each call."""
    _prepare_streams()
    interrupts.claim_termination()
    try:
        status = main(words)
    except KeyboardInterrupt:  # A second one, while the first was being reported.
        status = console.INTERRUPTED
    except OSError as error:  # Standard error itself has failed, so nothing can be said.
        status = console.PIPE_CLOSED if isinstance(error, BrokenPipeError) else console.BAD_INPUT
    interrupts.end_if_terminated()
    return status


def _prepare_streams() -> None:
    """One that was closed from the start is `None`. Messages may then be lost, but not output."""
    sys.stdin = sys.stdin or _null_stream(os.O_RDONLY, "r")
    sys.stdout = sys.stdout or _null_stream(os.O_RDONLY, "w")
    sys.stderr = sys.stderr or _null_stream(os.O_WRONLY, "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _null_stream(access: int, mode: Literal["r", "w"]) -> TextIO:
    return open(os.open(os.devnull, access), mode, encoding="utf-8")


def _flush() -> bool:
    try:
        sys.stderr.flush()
        sys.stdout.flush()
    except OSError:
        return False
    return True
