"""The header of a file, and the tags that stored files use. None of them may ever change."""

from __future__ import annotations

import struct
import zlib
from typing import Final

from shadir.errors import InputError
from shadir.ir import types
from shadir.ir.types import Type

# A transfer that takes the file for text damages these bytes first.
MAGIC: Final = b"\x89SIRB\r\n\x1a"
VERSION: Final = 1

_HEADER: Final = struct.Struct("<8sIII")

# Every file's first types, which it does not declare.
BASIC_TYPES: Final[list[Type]] = [
    types.VOID,
    types.BOOL,
    types.SAMPLER,
    *[types.integer(width, False) for width in (8, 16, 32, 64)],
    *[types.integer(width, True) for width in (8, 16, 32, 64)],
    *[types.floating(width) for width in (16, 32, 64)],
]

# The kinds of node: types, and then values.
VECTOR: Final = 0
MATRIX: Final = 1
ARRAY: Final = 2
SPEC_ARRAY: Final = 3
DECORATED_ARRAY: Final = 4
STRUCT: Final = 5
POINTER: Final = 6
STRUCT_POINTER: Final = 7
IMAGE: Final = 8
SAMPLED_IMAGE: Final = 9
OPAQUE: Final = 10
SCALAR: Final = 16
NULL: Final = 17
COMPOSITE: Final = 18
UNDEF: Final = 19
TYPE_OPERAND: Final = 20
DECLARATION: Final = 21

# Which attributes of a value follow.
HAS_FLAGS: Final = 1
HAS_NAME: Final = 2
HAS_DECORATIONS: Final = 4
HAS_LOCATION: Final = 8

# The switches of a shader.
STRIPPED: Final = 1
EXACT_FLOATS: Final = 2


def add_header(body: bytes) -> bytes:
    return _HEADER.pack(MAGIC, VERSION, len(body), zlib.crc32(body)) + body


def check_header(data: bytes) -> bytes:
    """The body of a file, once its header and checksum are verified."""
    if len(data) < _HEADER.size:
        raise InputError("the binary IR is cut short within its header")
    magic, version, size, checksum = _HEADER.unpack_from(data)
    body = data[_HEADER.size :]
    if magic != MAGIC:
        raise InputError("the magic number is damaged, as if the file had been copied as text")
    if not 1 <= version <= VERSION:
        raise InputError(
            f"the binary IR is of version {version}, and this shadir reads up to {VERSION}"
            + ("; a newer shadir wrote it" if version else "")
        )
    if len(body) < size:
        raise InputError(f"the binary IR is cut short by {size - len(body):,} bytes")
    if len(body) > size:
        raise InputError(f"the binary IR is followed by {len(body) - size:,} stray bytes")
    if zlib.crc32(body) != checksum:
        raise InputError("the binary IR is damaged: its checksum does not match")
    return body
