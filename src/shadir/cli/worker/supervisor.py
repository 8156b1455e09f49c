"""Accepts connections, gives each to a runner, and exits when it has been idle for a while."""

from __future__ import annotations

import gc
import os
import select
import socket
from contextlib import suppress
from typing import Final

from shadir.cli.worker.protocol import peer_user
from shadir.cli.worker.runner import IDLE, OUTDATED, Runner

_LISTENER: Final = 3
_IDLE_SECONDS: Final = 5.0
_LONGEST_IDLE_SECONDS: Final = 86_400.0


class Supervisor:
    def __init__(self, socket_path: str, runner: Runner) -> None:
        self._runner = runner
        self._path = socket_path
        self._socket_file = os.stat(socket_path)
        self._listener = socket.socket(fileno=_LISTENER)
        self._events = select.poll()
        self._events.register(_LISTENER, select.POLLIN)
        # For the descriptor of each runner's channel, the channel and the runner's process.
        self._channels: dict[int, socket.socket] = {}
        self._processes: dict[int, int] = {}
        # The last is used first, as its memory is likeliest to be in the processor's cache.
        self._idle: list[int] = []

    def serve(self) -> None:
        os.chdir("/")
        # A runner's collections then leave the shared pages alone.
        gc.freeze()
        try:
            self._dispatch(_idle_seconds() * 1000)
        finally:
            self._shut_down()

    def _dispatch(self, patience: float) -> None:
        while True:
            is_busy = len(self._idle) < len(self._channels)
            # The call that started us may connect a moment late.
            wait = None if is_busy else patience if self._channels else max(patience, 100)
            ready = [descriptor for descriptor, _ in self._events.poll(wait)]
            # Runners first: one that has just finished saves a fork.
            if not ready or not all(self._hear(each) for each in ready if each != _LISTENER):
                return
            if _LISTENER in ready:
                with suppress(ConnectionError), self._listener.accept()[0] as connection:
                    if peer_user(connection) == os.geteuid():
                        runner = self._idle.pop() if self._idle else self._fork()
                        socket.send_fds(self._channels[runner], [b"."], [connection.fileno()])

    def _hear(self, runner: int) -> bool:
        """Take a runner's message, and say whether to go on."""
        try:
            message = self._channels[runner].recv(1)
        except ConnectionError:
            message = b""
        if message == IDLE:
            self._idle.append(runner)
        elif not message:
            self._events.unregister(runner)
            self._channels.pop(runner).close()
            os.waitpid(self._processes.pop(runner), 0)
            if runner in self._idle:
                self._idle.remove(runner)
        return message != OUTDATED

    def _fork(self) -> int:
        ours, theirs = socket.socketpair()
        process = os.fork()
        if process == 0:
            try:
                self._runner.serve(theirs)
            finally:
                os._exit(0)
        theirs.close()
        runner = ours.fileno()
        self._channels[runner], self._processes[runner] = ours, process
        self._events.register(runner, select.POLLIN)
        return runner

    def _shut_down(self) -> None:
        """Busy runners finish their calls. A call that is still queued runs in its own process."""
        with suppress(OSError):
            if os.path.samestat(os.stat(self._path), self._socket_file):
                os.unlink(self._path)
        self._listener.close()
        for channel in self._channels.values():
            channel.close()
        for process in self._processes.values():
            os.waitpid(process, 0)


def _idle_seconds() -> float:
    try:
        seconds = float(os.environ.get("SHADIR_SERVER_IDLE", _IDLE_SECONDS))
    except ValueError:
        return _IDLE_SECONDS
    return min(seconds, _LONGEST_IDLE_SECONDS) if seconds >= 0 else _IDLE_SECONDS
