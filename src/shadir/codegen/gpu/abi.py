"""The kernel ABI: how a compiled kernel is launched, and what its parameters are.

It is the same for every target. Each argument is one parameter at its natural alignment, so a host
may pass either a list of pointers to them or one packed buffer.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

SUBGROUP_SIZE: Final = 32
# Of every address that the host gives.
BUFFER_ALIGNMENT: Final = 16
MAX_BUFFER: Final = (1 << 31) - 1
# An entry of a table is an address and a size.
ENTRY_BYTES: Final = 16

# The kinds of argument. A binding has the first two, the second two, or the fifth.
ADDRESS: Final = "address"
SIZE: Final = "size"
TABLE: Final = "table"
COUNT: Final = "count"
VALUE: Final = "value"
PUSH: Final = "push"
HEAP_TABLE: Final = "heap_table"
HEAP_COUNT: Final = "heap_count"
GROUPS: Final = "groups"
GLOBAL_OFFSET: Final = "global_offset"
DIMENSIONS: Final = "dimensions"

HEAP_KINDS: Final = (HEAP_TABLE, HEAP_COUNT)
POINTER_KINDS: Final = (ADDRESS, TABLE, HEAP_TABLE)
NUMBER_KINDS: Final = (SIZE, COUNT, HEAP_COUNT)

_LONGEST_SYMBOL: Final = 200
# C++ hosts cannot name the first, and PTX predefines the second.
_RESERVED: Final = ("main", "WARP_SZ")


@dataclass(frozen=True)
class KernelArgument:
    """`written` is whether the kernel may change the memory that the argument leads to."""

    kind: str
    name: str
    offset: int
    size: int
    align: int
    set: int | None = None
    binding: int | None = None
    written: bool = False


@dataclass(frozen=True)
class KernelABI:
    """A launch has a one-dimensional block of `threads` for each workgroup."""

    name: str
    workgroup_size: tuple[int, ...]
    threads: int
    subgroup_size: int
    shared_bytes: int
    checked: bool
    arguments: tuple[KernelArgument, ...]
    size: int


def symbol_of(entry_name: str) -> str:
    """An identifier that C, PTX and ELF all take."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", entry_name)[:_LONGEST_SYMBOL]
    if not name[:1].isalpha():
        return "kernel_" + name
    return name + "_kernel" if name in _RESERVED else name
