"""Keeps Ctrl-C from aborting the compiled build.

Python looks for signals while it multiplies or divides long integers, and mypyc takes any exception
from those for a lack of memory. So during a compile, the `KeyboardInterrupt` waits for the next
call or return in interpreted code. A second Ctrl-C does not wait.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import FrameType
from typing import NoReturn

# It is loaded already, where `signal` would add a millisecond to every start.
_signal = import_module("_signal")


def take_over() -> bool:
    """Say whether it did. A handler of the program's own stays."""
    if _signal.getsignal(_signal.SIGINT) is not _signal.default_int_handler:
        return False
    try:
        _signal.signal(_signal.SIGINT, _on_interrupt)
    except ValueError:  # This is not the main thread, so no handler runs in it.
        return False
    return True


def hand_back() -> None:
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)


def _on_interrupt(number: int, frame: FrameType | None) -> None:
    module = "" if frame is None else frame.f_globals.get("__name__", "")
    # Any other may be waiting, for a process or a pipe, and would wait on.
    if not module.startswith("shadir.") or module == "shadir.files" or sys.getprofile() is _raise:
        _interrupt()
    sys.setprofile(_raise)


def _raise(frame: FrameType, event: str, argument: object) -> None:
    if frame.f_globals is not globals():
        _interrupt()


def _interrupt() -> NoReturn:
    if sys.getprofile() is _raise:
        sys.setprofile(None)
    hand_back()
    raise KeyboardInterrupt
