"""The example shader, for tests that need some real module and no judge to make it."""

import struct
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "examples" / "lamps.frag"
PATH = ROOT / "examples" / "lamps.frag.spv"
MODULE = PATH.read_bytes()

_OP_NOT_IN_THE_GRAMMAR = struct.pack("<I", 1 << 16 | 0xFFF0)
FROM_THE_FUTURE = MODULE + _OP_NOT_IN_THE_GRAMMAR


def words_of(data):
    return list(struct.unpack(f"<{len(data) // 4}I", data))


def from_words(words, order="<"):
    return struct.pack(f"{order}{len(words)}I", *words)
