"""Keeps our temporary folder out of a module, where a compiler records its command line."""

from __future__ import annotations

import os
import struct

from shadir.formats.spirv.encodings import HEADER_WORDS
from shadir.formats.spirv.reader.words import Words
from shadir.formats.spirv.writer.sections import put
from shadir.grammar import spv
from shadir.ir.strings import with_string


def without_folder(module: bytes, folder: str) -> bytes:
    """Its name differs from run to run, and so would the module."""
    if os.fsencode(folder) not in module:
        return module
    words = Words(module)
    output = words.all[:HEADER_WORDS]
    for at in words.starts():
        opcode = words.all[at] & 0xFFFF
        if opcode == spv.Op.String or opcode == spv.Op.ModuleProcessed:
            start = at + (2 if opcode == spv.Op.String else 1)
            text = words.string(at, start).replace(folder + os.sep, "").replace(folder, os.curdir)
            put(output, opcode, with_string(words.all[at + 1 : start], text))
        else:
            output += words.all[at : words.end(at)]
    return struct.pack(f"<{len(output)}I", *output)
