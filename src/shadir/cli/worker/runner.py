"""Runs one call after another, each as if it had a process of its own."""

from __future__ import annotations

import fcntl
import gc
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, Final

from shadir.cli.process import run_command
from shadir.cli.worker.connections import LIFELINE, NONE_SPARE, OUTDATED, Connections, move
from shadir.cli.worker.effects import EffectWatch
from shadir.cli.worker.freshness import LoadedCode
from shadir.cli.worker.protocol import DESCRIPTOR_LIMIT, NO_RETURN, Call, send_greeting, send_number
from shadir.cli.worker.scoreboard import BUSY, IDLE, Scoreboard

# These bound the memory that a runner keeps. A new one must fill its caches again.
_MOST_CALLS: Final = 2000
_MOST_BYTES: Final = 256 << 20
# The packages whose cached answers may depend on files or the environment.
_OUTWARD_PACKAGES: Final = ("shadir.cli.glslc", "shadir.sources")


class Runner:
    """Made in the supervisor. Each forked process calls `serve` on its own copy."""

    def __init__(self, command: str, main: Callable[[list[str]], int], code: LoadedCode) -> None:
        self._command = command
        self._main = main
        self._code = code
        self._effects = EffectWatch()
        # As the last call sent it, unless something has changed it since.
        self._environment: bytes | None = None
        self._caches: list[Any] = []
        self._module_count = 0

    def serve(self, listener: int, channel: int, board: Scoreboard, slot: int) -> None:
        os.setpgid(0, 0)
        connections = Connections(listener, channel)
        sys.addaudithook(self._audit)
        for connection in islice(connections, _MOST_CALLS):
            board.set(slot, BUSY)
            send_greeting(connection, self._code.listing)
            # After a system call, so that of two runners that start together one sees the other.
            if board.find(IDLE) is None:
                connections.tell(NONE_SPARE)
            try:
                call = Call(connection)
            except ConnectionError:
                connections.tell(OUTDATED)
                return
            if not self._answer(call, connection):
                return
            board.note_activity()
            board.set(slot, IDLE)

    def _answer(self, call: Call, connection: socket.socket) -> bool:
        """Run a call, and say whether this process is fit for another."""
        _die_with_launcher(call.lifeline)
        self._enter(call)
        with self._effects.watching(call.numbers, lambda: send_number(connection, NO_RETURN)):
            status = run_command(self._main, call.arguments)
        is_fit = status == 0 and _peak_bytes() < _MOST_BYTES
        # Before the launcher exits: its caller may then expect every pipe and folder to be free.
        os.closerange(0, DESCRIPTOR_LIMIT)
        os.chdir("/")
        fcntl.fcntl(LIFELINE, fcntl.F_SETFL, 0)
        os.close(LIFELINE)
        send_number(connection, status)
        if not is_fit:
            return False
        self._forget()
        return bool(connection.recv(1))

    def _enter(self, call: Call) -> None:
        os.fchdir(call.folder)
        os.close(call.folder)
        os.umask(call.umask)
        # They arrived as 0, 1, 2 and so on, so from the top down none lands on another.
        for arrived, number in zip(call.descriptors[::-1], call.numbers[::-1], strict=True):
            if arrived != number:
                os.dup2(arrived, number)
                os.close(arrived)
        if call.environment != self._environment:
            _replace_environment(call.environment)
            self._environment = call.environment
        sys.argv = [self._command, *call.arguments]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv"):
            self._environment = None
        else:
            self._effects.audit(event, arguments)

    def _forget(self) -> None:
        if self._module_count != len(sys.modules):
            self._module_count = len(sys.modules)
            self._code.note_imports()
            self._caches = [
                value
                for name, module in sys.modules.items()
                if name.startswith(_OUTWARD_PACKAGES)
                for value in vars(module).values()
                if hasattr(value, "cache_clear") and value.__module__ == name
            ]
        for cache in self._caches:
            cache.cache_clear()
        if "tempfile" in sys.modules:
            vars(sys.modules["tempfile"])["tempdir"] = None
        # With the collector off, all that the call made is in the youngest generation.
        gc.collect(0)


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _die_with_launcher(lifeline: int) -> None:
    """Not by watching the connection, whose signal for the call's own bytes could come late."""
    move(lifeline, LIFELINE)
    if sys.platform == "linux":
        # A handler in Python would have to wait for compiled code to return.
        fcntl.fcntl(LIFELINE, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: _die_if_launcher_has())
    fcntl.fcntl(LIFELINE, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(LIFELINE, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    _die_if_launcher_has()


def _die_if_launcher_has() -> None:
    with suppress(BlockingIOError):
        os.read(LIFELINE, 1)
        os.killpg(0, signal.SIGKILL)


def _replace_environment(block: bytes) -> None:
    entries = (entry.partition(b"=") for entry in reversed(block.split(b"\0")))
    wanted = {name: value for name, equals, value in entries if name and equals}
    # Python sets this one itself in the C locale. Otherwise it is the same in all our calls.
    for name in os.environb.keys() - wanted.keys() - {b"LC_CTYPE"}:
        del os.environb[name]
    os.environb.update(wanted.items() - os.environb.items())
