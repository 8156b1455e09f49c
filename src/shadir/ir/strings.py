"""SPIR-V's literal strings: UTF-8, ended by a zero byte and packed into words."""

import struct


def string_words(text: str) -> tuple[int, ...]:
    return tuple(with_string([], text))


def with_string(words: list[int], text: str) -> list[int]:
    """Append a string's words to a list, and return the list."""
    data = text.encode("utf-8", "surrogateescape")
    word = shift = 0
    for index in range(len(data)):
        word |= data[index] << shift
        shift += 8
        if shift == 32:
            words.append(word)
            word = shift = 0
    words.append(word)
    return words


def string_text(words: tuple[int, ...]) -> str:
    """The string that these words begin with. Bytes that are not UTF-8 survive a round trip."""
    data = struct.pack(f"<{len(words)}I", *words)
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")
