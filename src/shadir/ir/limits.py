"""Limits on what shadir takes in, and the interpreter settings that it compiles under."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def compiling() -> Iterator[None]:
    """Make room for the deepest tree, and pause the cycle collector.

    The IR is one large live cycle, so collections during a compile free nothing and can cost
    several times the compile itself.
    """
    collecting, frames = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    if frames < _FRAMES_NEEDED:
        # Never lowered again: another thread may be deep in a tree of its own.
        sys.setrecursionlimit(_FRAMES_NEEDED)
    try:
        yield
    finally:
        if collecting:
            gc.enable()
