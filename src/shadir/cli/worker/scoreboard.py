"""Shared memory in which runners say what they are doing, as Apache's children do.

Waking the supervisor for each call would cost a third as much as optimising a typical shader.
"""

from __future__ import annotations

import mmap
import struct
import time
from typing import Final

VACANT: Final = b"\0"
IDLE: Final = b"i"
BUSY: Final = b"b"

_MOST_RUNNERS: Final = 1024
_TIME: Final = struct.Struct("d")


class Scoreboard:
    """A byte for each runner, and then the time at which the last call ended."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _MOST_RUNNERS + _TIME.size)
        self.note_activity()

    def get(self, slot: int) -> bytes:
        return self._memory[slot : slot + 1]

    def set(self, slot: int, state: bytes) -> None:
        self._memory[slot] = state[0]

    def find(self, state: bytes) -> int | None:
        slot = self._memory.find(state, 0, _MOST_RUNNERS)
        return None if slot < 0 else slot

    def note_activity(self) -> None:
        # Not `pack_into`, which first writes zeros that another process could see.
        self._memory[_MOST_RUNNERS:] = _TIME.pack(time.monotonic())

    def quiet_seconds(self) -> float:
        if self.find(BUSY) is not None:
            return 0.0
        last: float = _TIME.unpack_from(self._memory, _MOST_RUNNERS)[0]
        return time.monotonic() - last
