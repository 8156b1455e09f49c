"""The name that a function has in the source, from the one that its compiler gave it."""

from __future__ import annotations

import re
from typing import Final

# glslang: `shade(vf3;f1;`. For HLSL, the entry point's own body has an @ in front.
_GLSLANG: Final = re.compile(r"@?([\w:]+)\((?:.*;)?")
# The Itanium C++ ABI, which OpenCL C uses for overloads: `_Z5shadeDv3_ff`.
_ITANIUM: Final = re.compile(r"_ZL?([1-9][0-9]{0,3})(\w+)")


def demangled(name: str) -> str:
    """Without the types of its parameters, so overloads get the same name."""
    if match := _GLSLANG.fullmatch(name):
        return match[1]
    if (match := _ITANIUM.fullmatch(name)) and len(match[2]) > int(match[1]):
        return match[2][: int(match[1])]
    return name
