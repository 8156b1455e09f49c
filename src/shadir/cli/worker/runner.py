"""Runs one call after another, each as if it had a process of its own."""

from __future__ import annotations

import fcntl
import gc
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final

from shadir.cli.process import run_command
from shadir.cli.worker.effects import EffectWatch
from shadir.cli.worker.freshness import LoadedCode
from shadir.cli.worker.protocol import DESCRIPTOR_LIMIT, NO_RETURN, Call, send_greeting, send_number

# What a runner tells the supervisor.
IDLE: Final = b"i"
OUTDATED: Final = b"o"

_CHANNEL: Final = DESCRIPTOR_LIMIT
_CONNECTION: Final = DESCRIPTOR_LIMIT + 1
_LIFELINE: Final = DESCRIPTOR_LIMIT + 2
# These bound the memory that a runner keeps. Beside so much work a fork costs little.
_MOST_CALLS: Final = 2000
_LONG_CALL_SECONDS: Final = 0.5
# The packages whose cached answers may depend on files or the environment.
_OUTWARD_PACKAGES: Final = ("shadir.cli.glslc", "shadir.sources")


class Runner:
    """Made in the supervisor. Each forked process calls `serve` on its own copy."""

    def __init__(self, command: str, main: Callable[[list[str]], int], code: LoadedCode) -> None:
        self._command = command
        self._main = main
        self._code = code
        self._effects = EffectWatch()
        self._caches: list[Any] = []
        self._module_count = 0

    def serve(self, inherited: socket.socket) -> None:
        os.setpgid(0, 0)
        channel = _socket_at(inherited.detach(), _CHANNEL)
        os.closerange(0, _CHANNEL)
        os.closerange(_CONNECTION, os.sysconf("SC_OPEN_MAX"))
        sys.addaudithook(self._effects.audit)
        for _ in range(_MOST_CALLS):
            received = socket.recv_fds(channel, 1, 1)[1]
            if not received:
                return
            with _socket_at(received[0], _CONNECTION) as connection:
                send_greeting(connection, self._code.listing)
                try:
                    call = Call(connection)
                except ConnectionError:
                    channel.sendall(OUTDATED)
                    return
                if not self._answer(call, connection):
                    return
            channel.sendall(IDLE)

    def _answer(self, call: Call, connection: socket.socket) -> bool:
        """Run a call, and say whether this process is fit for another."""
        started = time.process_time()
        _die_with_launcher(call.lifeline)
        self._enter(call)
        with self._effects.watching(call.numbers, lambda: send_number(connection, NO_RETURN)):
            status = run_command(self._main, call.arguments)
        is_fit = status == 0 and time.process_time() - started < _LONG_CALL_SECONDS
        # Before the launcher exits: its caller may then expect every pipe and folder to be free.
        os.closerange(0, DESCRIPTOR_LIMIT)
        os.chdir("/")
        fcntl.fcntl(_LIFELINE, fcntl.F_SETFL, 0)
        os.close(_LIFELINE)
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
        _replace_environment(call.environment)
        sys.argv = [self._command, *call.arguments]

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


def _move(descriptor: int, number: int) -> None:
    if descriptor != number:
        os.dup2(descriptor, number, inheritable=False)
        os.close(descriptor)


def _socket_at(descriptor: int, number: int) -> socket.socket:
    _move(descriptor, number)
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, number)


def _die_with_launcher(lifeline: int) -> None:
    """Not by watching the connection, whose signal for the call's own bytes could come late."""
    _move(lifeline, _LIFELINE)
    if sys.platform == "linux":
        # A handler in Python would have to wait for compiled code to return.
        fcntl.fcntl(_LIFELINE, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: _die_if_launcher_has())
    fcntl.fcntl(_LIFELINE, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(_LIFELINE, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    _die_if_launcher_has()


def _die_if_launcher_has() -> None:
    with suppress(BlockingIOError):
        os.read(_LIFELINE, 1)
        os.killpg(0, signal.SIGKILL)


def _replace_environment(block: bytes) -> None:
    entries = (entry.partition(b"=") for entry in reversed(block.split(b"\0")))
    wanted = {name: value for name, equals, value in entries if name and equals}
    # Python sets this one itself in the C locale. Otherwise it is the same in all our calls.
    for name in os.environb.keys() - wanted.keys() - {b"LC_CTYPE"}:
        del os.environb[name]
    os.environb.update(wanted.items() - os.environb.items())
