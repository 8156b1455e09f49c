"""Limits on what shadir takes in, and the interpreter settings that it compiles under."""

import gc
import os
import sys
from _thread import RLock, get_ident
from typing import Final

# SPIR-V's universal limits. They also bound every recursion over the tree and over types, which
# matters because compiled code has no stack check.
MAX_NESTING: Final = 1023
MAX_TYPE_DEPTH: Final = 255
MAX_ID_BOUND: Final = 4_194_303
MAX_INSTRUCTION_WORDS: Final = 65_535
# Room for a variable of the deepest type, whose initialiser is as deep.
MAX_DEFINITION_DEPTH: Final = 4 * MAX_TYPE_DEPTH
# On one id or member. The same goes for the execution modes of one function.
MAX_DECORATIONS: Final = 255

_FRAMES_NEEDED: Final = 16 * MAX_NESTING


class _ProcessSettings:
    """Settings of the whole process, which threads share and the host must get back."""

    def __init__(self) -> None:
        self.lock = RLock()
        # A thread for each `deep_recursion` that is open.
        self.holders: list[int] = []
        # The host's own limit, while ours stands in its place.
        self.recursion_limit = 0
        # The thread that has paused the cycle collector.
        self.gc_paused_by = 0

    def acquire(self, thread: int) -> None:
        with self.lock:
            self.holders.append(thread)
            if sys.getrecursionlimit() < _FRAMES_NEEDED:
                self.recursion_limit = sys.getrecursionlimit()
                sys.setrecursionlimit(_FRAMES_NEEDED)

    def release(self, thread: int) -> None:
        with self.lock:
            if thread in self.holders:
                self.holders.remove(thread)
            if self.holders or not self.recursion_limit:
                return
            # A limit that the host has set meanwhile stays.
            if sys.getrecursionlimit() == _FRAMES_NEEDED:
                sys.setrecursionlimit(self.recursion_limit)
            self.recursion_limit = 0

    def forget_other_threads(self) -> None:
        """They do not exist in a forked child, so they would never give anything back."""
        self.lock = RLock()
        self.holders = [thread for thread in self.holders if thread == get_ident()]
        self.release(0)
        if self.gc_paused_by and self.gc_paused_by != get_ident():
            self.gc_paused_by = 0
            gc.enable()


_SETTINGS: Final = _ProcessSettings()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_SETTINGS.forget_other_threads)


# These are classes, as a Ctrl-C can come between a compiled generator and its `finally`.
class deep_recursion:
    """Make room for the deepest tree, until the last thread that needs it has left."""

    def __enter__(self) -> None:
        _SETTINGS.acquire(get_ident())

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _SETTINGS.release(get_ident())


class compiling:
    """Make room for the deepest tree, and pause the cycle collector.

    The IR is one large live cycle, so collections during a compile free nothing and can cost
    several times the compile itself. The thread that paused the collector resumes it without
    waiting for the others, or a busy server would never collect.
    """

    def __enter__(self) -> None:
        self._pauses = gc.isenabled()
        if self._pauses:
            _SETTINGS.gc_paused_by = get_ident()
            gc.disable()
        _SETTINGS.acquire(get_ident())

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _SETTINGS.release(get_ident())
        if self._pauses:
            _SETTINGS.gc_paused_by = 0
            gc.enable()
