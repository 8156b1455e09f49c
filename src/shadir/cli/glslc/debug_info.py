"""Replaces the names and texts of the files that a module records, and no other word of it."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import Final

from shadir.grammar import spv

_HEADER_BYTES: Final = 20
# So that an instruction's length fits its 16 bits.
_LONGEST_STRING: Final = 4 * (0xFFFF - 4) - 1


def replace_sources(
    module: bytes, new_name: Callable[[bytes], bytes], new_text: Callable[[bytes, bytes], bytes]
) -> bytes:
    """`new_name` is given each string. `new_text` is given a file's old name and its old text."""
    pieces = [module[:_HEADER_BYTES]]
    names: dict[bytes, bytes] = {}
    for opcode, operands in _with_sources_joined(module):
        if opcode == spv.Op.String:
            id = operands[:4]
            names[id] = operands[4:].rstrip(b"\0")
            pieces.append(_instruction(opcode, id + _string(new_name(names[id]))))
        elif opcode == spv.Op.Source and (name := names.get(operands[8:12])):
            text = new_text(name, operands[12:].rstrip(b"\0"))
            pieces += _source_instructions(operands[:12], text)
        else:
            pieces.append(_instruction(opcode, operands))
    return b"".join(pieces)


def _with_sources_joined(module: bytes) -> list[tuple[int, bytes]]:
    """Each opcode and its operands. An `OpSource` takes the text of the instructions after it."""
    instructions: list[tuple[int, bytes]] = []
    at = _HEADER_BYTES
    while at < len(module):
        count, opcode = divmod(struct.unpack_from("=I", module, at)[0], 1 << 16)
        operands = module[at + 4 : at + 4 * count]
        if opcode == spv.Op.SourceContinued:
            opcode, start = instructions.pop()
            operands = start.rstrip(b"\0") + operands
        instructions.append((opcode, operands))
        at += 4 * count
    return instructions


def _source_instructions(head: bytes, text: bytes) -> Iterator[bytes]:
    yield _instruction(spv.Op.Source, head + _string(text[:_LONGEST_STRING]))
    for at in range(_LONGEST_STRING, len(text), _LONGEST_STRING):
        yield _instruction(spv.Op.SourceContinued, _string(text[at : at + _LONGEST_STRING]))


def _instruction(opcode: int, operands: bytes) -> bytes:
    return struct.pack("=I", (len(operands) // 4 + 1) << 16 | opcode) + operands


def _string(text: bytes) -> bytes:
    return text + bytes(4 - len(text) % 4)
