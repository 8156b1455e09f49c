"""A runner's own sockets: the listener that all share, and its channel to the supervisor.

They have numbers above any of a caller's, whose descriptors keep their numbers in the job.
"""

from __future__ import annotations

import os
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Final

from shadir.cli.worker.protocol import DESCRIPTOR_LIMIT, peer_user

# What a runner tells the supervisor.
NONE_SPARE: Final = b"n"
OUTDATED: Final = b"o"

_CHANNEL, _LISTENER, _EVENTS, _CONNECTION, LIFELINE = range(DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT + 5)
# The runner that was woken for a call may be killed before it accepts it.
_RECHECK_SECONDS: Final = 0.25


class Connections:
    """Making it closes every other descriptor."""

    def __init__(self, listener: int, channel: int) -> None:
        self._channel = _socket_at(channel, _CHANNEL)
        self._listener = _socket_at(listener, _LISTENER)
        os.closerange(0, _CHANNEL)
        os.closerange(_EVENTS, os.sysconf("SC_OPEN_MAX"))
        self._wait = _waiter()

    def __iter__(self) -> Iterator[socket.socket]:
        """The calls of this user, until the supervisor ends."""
        while all(descriptor != _CHANNEL for descriptor, _ in self._wait()):
            try:
                accepted = self._listener.accept()[0].detach()
            except (BlockingIOError, ConnectionError):
                continue
            with _socket_at(accepted, _CONNECTION) as connection:
                if peer_user(connection) == os.geteuid():
                    connection.setblocking(True)
                    yield connection
        turn_away(self._listener)

    def tell(self, message: bytes) -> None:
        try:
            self._channel.sendall(message)
        except ConnectionError:
            turn_away(self._listener)


def turn_away(listener: socket.socket) -> None:
    """Closing it is not enough, as a busy runner holds it open and calls would queue for that."""
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)
    with suppress(OSError):
        while True:
            listener.accept()[0].close()


def move(descriptor: int, number: int) -> None:
    if descriptor != number:
        os.dup2(descriptor, number, inheritable=False)
        os.close(descriptor)


def _socket_at(descriptor: int, number: int) -> socket.socket:
    move(descriptor, number)
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, number)


def _waiter() -> Callable[[], list[tuple[int, Any]]]:
    if sys.platform != "linux":
        every = select.poll()
        every.register(_CHANNEL, select.POLLIN)
        every.register(_LISTENER, select.POLLIN)
        return every.poll
    with select.epoll() as made:
        events = select.epoll.fromfd(os.dup2(made.fileno(), _EVENTS, inheritable=False))
    events.register(_CHANNEL, select.EPOLLIN)
    # A call then wakes just one runner, and mostly the same, whose memory is in the cache.
    events.register(_LISTENER, select.EPOLLIN | select.EPOLLEXCLUSIVE)
    return lambda: events.poll(_RECHECK_SECONDS, 2)
