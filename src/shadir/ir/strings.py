"""SPIR-V's literal strings: UTF-8, ended by a zero byte and packed into words."""

import struct


def string_words(text: str) -> tuple[int, ...]:
    data = text.encode("utf-8", "surrogateescape")
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


def string_text(words: tuple[int, ...]) -> str:
    """The string that these words begin with. Bytes that are not UTF-8 survive a round trip."""
    data = struct.pack(f"<{len(words)}I", *words)
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")
