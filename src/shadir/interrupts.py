"""Turns the signals that stop a program into a `KeyboardInterrupt`, at a point where that is safe.

Python looks for signals while it multiplies or divides long integers, and mypyc takes any exception
from those for a lack of memory. So during a compile, the `KeyboardInterrupt` waits for the next
call or return in interpreted code. A second Ctrl-C does not wait.

SIGTERM and SIGHUP are caught only in a command's own process, and only while it has something to
clean up. At other times they end it at once, which no handler could do in compiled code.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from types import FrameType
from typing import NoReturn

# It is loaded already, where `signal` would add a millisecond to every start.
_signal = import_module("_signal")

# Those of our modules that may be waiting in a system call, as may any module that is not ours.
_WAITING = ("shadir.files", "shadir.batch.cluster")

# The signals that `cleaning_up` catches, and the first of them that came.
_terminating: list[int] = []
_received = 0
# While signals are `held`, those that have come.
_held: list[int] | None = None


def take_over() -> bool:
    """Handle Ctrl-C, and say whether it did. A handler of the program's own stays."""
    if _signal.getsignal(_signal.SIGINT) is not _signal.default_int_handler:
        return False
    try:
        _signal.signal(_signal.SIGINT, _on_interrupt)
    except ValueError:  # This is not the main thread, so no handler runs in it.
        return False
    return True


def hand_back() -> None:
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)


def claim_termination() -> None:
    """For a command, and never the library. A signal that is ignored, as under nohup, stays so."""
    if sys.platform != "win32":
        numbers = (_signal.SIGTERM, _signal.SIGHUP)
        _terminating[:] = [each for each in numbers if _signal.getsignal(each) == _signal.SIG_DFL]


def release_termination() -> None:
    """For a forked worker, whose parent cleans up after it."""
    _handle_termination(_signal.SIG_DFL)
    _terminating.clear()


def claims_termination() -> bool:
    return bool(_terminating)


def end_if_terminated() -> None:
    """Die of the signal that was caught, so that the parent process sees the cause."""
    if _received:
        _handle_termination(_signal.SIG_DFL)
        os.kill(os.getpid(), _received)


class cleaning_up:
    """A context in which SIGTERM and SIGHUP unwind the stack, if the process has claimed them."""

    def __enter__(self) -> None:
        self._is_outermost = (
            claims_termination()
            and _signal.getsignal(_terminating[0]) == _signal.SIG_DFL
            and _handle_termination(_on_termination)
        )

    def __exit__(self, *_: object) -> None:
        if self._is_outermost:
            _handle_termination(_signal.SIG_DFL)


class held:
    """A context that no signal cuts short, as between starting a process and taking charge of it.

    To block the signals would not do, since the process would start with them blocked.
    """

    def __enter__(self) -> None:
        import threading  # Late: whoever starts a process has loaded it.

        global _held
        self._has_interrupts = take_over()
        # Only the main thread runs handlers, and has anything to hold.
        self._holds = threading.current_thread() is threading.main_thread()
        if self._holds:
            _held = []

    def __exit__(self, *_: object) -> None:
        global _held
        if self._has_interrupts:
            hand_back()
        if self._holds:
            came, _held = _held, None
            if came:
                _interrupt()


def _handle_termination(handler: object) -> bool:
    try:
        for number in _terminating:
            _signal.signal(number, handler)
    except ValueError:  # This is not the main thread.
        return False
    return True


def _on_termination(number: int, frame: FrameType | None) -> None:
    global _received
    # `timeout` and a closing terminal each send two. The second must not cut the clean-up short.
    if not _received:
        _received = number
        _on_interrupt(number, frame)


def _on_interrupt(number: int, frame: FrameType | None) -> None:
    if _held is not None:
        _held.append(number)
        return
    module = "" if frame is None else frame.f_globals.get("__name__", "")
    # One that is waiting, for a process or a pipe, would wait on.
    if not module.startswith("shadir.") or module in _WAITING or sys.getprofile() is _raise:
        _interrupt()
    sys.setprofile(_raise)


def _raise(frame: FrameType, event: str, argument: object) -> None:
    if frame.f_globals is not globals():
        _interrupt()


def _interrupt() -> NoReturn:
    if sys.getprofile() is _raise:
        sys.setprofile(None)
    if _signal.getsignal(_signal.SIGINT) is _on_interrupt:
        hand_back()
    raise KeyboardInterrupt
