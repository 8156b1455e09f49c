"""What a launcher and a runner say to each other. Numbers have 32 bits, in the machine's order.

    runner      its process id, which is also its process group; and the size and the bytes of
                a listing of its code. If a file of those has changed, the launcher hangs up.
    launcher    the call: the umask and three sizes; the numbers of its descriptors, a byte each;
                its arguments; its environment. Attached are the descriptors, the folder, and
                a *lifeline*: a pipe whose other end closes when the launcher dies.
    runner      NO_RETURN, if the job is about to do something that cannot be done twice
    runner      the exit status
    launcher    one byte, if it has sent no signal and will send none

If the connection closes before NO_RETURN or a status, the launcher runs the call itself. There is
no version number, as a launcher only finds workers of its own install.
"""

from __future__ import annotations

import os
import socket
import struct
import sys
from typing import Final

NO_RETURN: Final = -1
# As in launcher.h: a caller's descriptors are all below this.
DESCRIPTOR_LIMIT: Final = 240

_NUMBER: Final = struct.Struct("i")
_HEADER: Final = struct.Struct("4I")
# macOS: the level and name of LOCAL_PEERCRED, and its `struct xucred`.
_LOCAL_PEER: Final = (0, 1, 76)


class Call:
    """One call, as received. Its descriptors take the lowest numbers that are free."""

    def __init__(self, connection: socket.socket) -> None:
        data, self.descriptors, _, _ = socket.recv_fds(connection, 1 << 16, DESCRIPTOR_LIMIT + 2)
        data = _filled(data, _HEADER.size, connection)
        self.umask, count, arguments_size, environment_size = _HEADER.unpack_from(data)
        if len(self.descriptors) != count + 2:
            raise ConnectionError("descriptors were lost on the way")
        self.lifeline = self.descriptors.pop()
        self.folder = self.descriptors.pop()
        arguments = _HEADER.size + count
        environment = arguments + arguments_size
        data = _filled(data, environment + environment_size, connection)
        self.numbers = data[_HEADER.size : arguments]
        self.arguments = os.fsdecode(data[arguments:environment]).split("\0")[:-1]
        self.environment = data[environment:]


def _filled(data: bytes, size: int, connection: socket.socket) -> bytes:
    while len(data) < size:
        piece = connection.recv(size - len(data))
        if not piece:
            raise ConnectionError("the launcher has gone")
        data += piece
    return data


def send_greeting(connection: socket.socket, listing: bytes) -> None:
    connection.sendall(_NUMBER.pack(os.getpid()) + _NUMBER.pack(len(listing)) + listing)


def send_number(connection: socket.socket, number: int) -> None:
    connection.sendall(_NUMBER.pack(number))


def peer_user(connection: socket.socket) -> int:
    """The kernel's word on who connected. On both systems it is the record's second field."""
    option = (socket.SOL_SOCKET, socket.SO_PEERCRED, 12) if sys.platform == "linux" else _LOCAL_PEER
    user: int = struct.unpack_from("II", connection.getsockopt(*option))[1]
    return user
