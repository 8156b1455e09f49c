"""Strips debug information from the words of a module that the reader does not support.

It removes what the pass `strip-debug` does. No id is renumbered, so the rest stays word for word.
"""

from __future__ import annotations

import struct
from typing import Final

from shadir.formats.spirv.encodings import HEADER_WORDS, core_encoding
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import spv

_DEBUG_OPCODES: Final = (
    spv.Op.Source,
    spv.Op.SourceContinued,
    spv.Op.SourceExtension,
    spv.Op.Name,
    spv.Op.MemberName,
    spv.Op.Line,
    spv.Op.NoLine,
    spv.Op.ModuleProcessed,
)
_EXTENDED_OPCODES: Final = (spv.Op.ExtInst, spv.Op.ExtInstWithForwardRefsKHR)


def strip_words(data: bytes) -> bytes:
    """Raises `UnsupportedError` if an instruction that stays may need one that goes."""
    words = Words(data)
    kept: list[int] = []
    debug_ids: set[int] = set()
    strings: set[int] = set()
    for at in words.starts():
        opcode = words.all[at] & 0xFFFF
        if core_encoding(opcode) is not None:
            words.checked_end(at)
        if opcode == spv.Op.ExtInstImport and "DebugInfo" in words.string(at, at + 2):
            debug_ids.add(words.all[at + 1])
        elif opcode in _EXTENDED_OPCODES and words.all[at + 3] in debug_ids:
            debug_ids.add(words.all[at + 2])
        elif opcode not in _DEBUG_OPCODES:
            kept.append(at)
            if opcode == spv.Op.String:
                strings.add(words.all[at + 1])

    unused = _unused_strings(words, kept, strings, debug_ids)
    output = words.all[:HEADER_WORDS]
    for at in kept:
        if words.all[at] & 0xFFFF != spv.Op.String or words.all[at + 1] not in unused:
            output += words.all[at : words.end(at)]
    return struct.pack(f"<{len(output)}I", *output)


def _unused_strings(
    words: Words, kept: list[int], strings: set[int], debug_ids: set[int]
) -> set[int]:
    """Of the known instructions only extended ones, such as `DebugPrintf`, can use a string."""
    unused = strings.copy()
    extended = {at for at in kept if words.all[at] & 0xFFFF in _EXTENDED_OPCODES}
    for at in extended:
        unused.difference_update(words.all[at + 5 : words.end(at)])
    for at in kept:
        # In an unknown instruction, a literal cannot be told from an id.
        if at in extended or core_encoding(words.all[at] & 0xFFFF) is None:
            for word in words.all[at + (5 if at in extended else 1) : words.end(at)]:
                if word in unused or word in debug_ids:
                    raise words.unsupported(at, f"it may use %{word}, which is debug information")
    return unused
