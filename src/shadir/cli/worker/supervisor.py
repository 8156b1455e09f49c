"""Keeps one runner spare, and exits when there has been no call for a while."""

from __future__ import annotations

import gc
import os
import select
import socket
from contextlib import suppress
from typing import Final, NamedTuple

from shadir.cli.worker.connections import OUTDATED, turn_away
from shadir.cli.worker.runner import Runner
from shadir.cli.worker.scoreboard import BUSY, IDLE, VACANT, Scoreboard

_LISTENER: Final = 3
_IDLE_SECONDS: Final = 5.0
# The call that starts the worker must have time to connect.
_SHORTEST_IDLE_SECONDS: Final = 0.1
_LONGEST_IDLE_SECONDS: Final = 86_400.0


class _Child(NamedTuple):
    process: int
    channel: socket.socket
    slot: int


class Supervisor:
    def __init__(self, socket_path: str, runner: Runner) -> None:
        self._runner = runner
        self._path = socket_path
        self._socket_file = os.stat(socket_path)
        self._board = Scoreboard()
        self._events = select.poll()
        # By the descriptors of their channels.
        self._children: dict[int, _Child] = {}

    def serve(self) -> None:
        os.chdir("/")
        os.set_blocking(_LISTENER, False)
        # A runner's collections then leave the shared pages alone.
        gc.freeze()
        try:
            self._supervise(_idle_seconds())
        finally:
            self._shut_down()

    def _supervise(self, patience: float) -> None:
        left = patience
        while left > 0:
            if self._board.find(IDLE) is None and (slot := self._board.find(VACANT)) is not None:
                self._fork(slot)
            for descriptor, _ in self._events.poll(left * 1000):
                if self._hear(descriptor) == OUTDATED:
                    return
            left = patience - self._board.quiet_seconds()

    def _hear(self, descriptor: int) -> bytes:
        child, message = self._children[descriptor], b""
        with suppress(ConnectionError):
            message = child.channel.recv(1)
        if not message:
            self._events.unregister(descriptor)
            del self._children[descriptor]
            child.channel.close()
            os.waitpid(child.process, 0)
            if self._board.get(child.slot) == BUSY:
                self._board.note_activity()
            self._board.set(child.slot, VACANT)
        return message

    def _fork(self, slot: int) -> None:
        ours, theirs = socket.socketpair()
        self._board.set(slot, IDLE)
        process = os.fork()
        if process == 0:
            try:
                self._runner.serve(_LISTENER, theirs.detach(), self._board, slot)
            finally:
                os._exit(0)
        theirs.close()
        self._children[ours.fileno()] = _Child(process, ours, slot)
        self._events.register(ours, select.POLLIN)

    def _shut_down(self) -> None:
        """Busy runners finish their calls. A call that is still queued runs in its own process."""
        with suppress(OSError):
            if os.path.samestat(os.stat(self._path), self._socket_file):
                os.unlink(self._path)
        with socket.socket(fileno=_LISTENER) as listener:
            turn_away(listener)
        for child in self._children.values():
            child.channel.close()
        for child in self._children.values():
            os.waitpid(child.process, 0)


def _idle_seconds() -> float:
    try:
        seconds = float(os.environ.get("SHADIR_SERVER_IDLE", _IDLE_SECONDS))
    except ValueError:
        return _IDLE_SECONDS
    return min(_LONGEST_IDLE_SECONDS, max(_SHORTEST_IDLE_SECONDS, seconds))
