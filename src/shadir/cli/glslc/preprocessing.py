"""`-E`, as glslc does it.

The program glslang preprocesses alone only as if the target were not SPIR-V. It then lacks the
target's macros, and refuses the extensions that need a recent SPIR-V. So what depends on the target
is disguised on the way in, and revealed on the way out.
"""

from __future__ import annotations

import os
import re
from typing import Final

from shadir.sources.glslang import INCLUDE_EXTENSION, VERSION

_INCLUDE_LINE: Final = f"{INCLUDE_EXTENSION}\n".encode()
_DISGUISE: Final = b"shadir_disguised_"
# glslang would define the first and not the second. A name that starts with GL_ cannot be changed.
_MACROS_OF_TARGET: Final = re.compile(rb"(?<!extension )\b(?=GL_(?:ARB_bindless_texture|SPIRV)\b)")
_EXTENSION_OF_TARGET: Final = re.compile(
    rb"#[ \t]*extension[ \t]+(GL_\w+_(?:ray_tracing|mesh_shader|cooperative_matrix)\w*)[ \t]*:"
)
_EXTENSION_AS_PRAGMA: Final = re.compile(rb"#pragma %s(\w+):" % _DISGUISE)


def flags(environment: str) -> list[str]:
    macro = "VULKAN" if environment.startswith("vulkan") else f"{_DISGUISE.decode()}GL_SPIRV"
    return ["-E", f"-D{macro}=100"]


def disguise(text: bytes) -> bytes:
    text = _EXTENSION_OF_TARGET.sub(rb"#pragma %s\1:" % _DISGUISE, text)
    return _MACROS_OF_TARGET.sub(_DISGUISE, text)


def reveal(printed: bytes) -> bytes:
    """The preprocessed source, less what glslang printed of its preamble."""
    text = printed.replace(b"\r\n", b"\n").partition(_INCLUDE_LINE)[2].removesuffix(b"\n")
    return _EXTENSION_AS_PRAGMA.sub(rb"#extension \1 : ", text).replace(_DISGUISE, b"")


def with_file_names(text: bytes, name: str, first_line: int) -> bytes:
    """A text whose `#line` directives name files, as one that can be compiled."""
    head = b""
    if found := VERSION.match(text):
        head, text = found[1] + b"\n", text[: found.start(1)] + text[found.end(1) :]
    return b'%s%s#line %d "%s"\n%s' % (head, _INCLUDE_LINE, first_line, os.fsencode(name), text)
