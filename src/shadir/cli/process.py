"""The whole life of a command's process."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from shadir.cli import console


def live(main: Callable[[list[str]], int]) -> NoReturn:
    # Imports make no garbage, and what is alive at the end goes with the process: the collector
    # would spend some milliseconds on each for nothing.
    gc.disable()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = main(sys.argv[1:])
    if not _flush() or status in (console.INTERRUPTED, console.PIPE_CLOSED):
        # A normal exit would wait for a pool's threads, and complain of what it cannot write.
        os._exit(status)
    gc.freeze()
    sys.exit(status)


def _flush() -> bool:
    try:
        sys.stderr.flush()
        sys.stdout.flush()
    except OSError:
        return False
    return True
