"""The names that functions and variables have in the source, from those that compilers give."""

from __future__ import annotations

import re
from typing import Final

from shadir.ir.values import Value

# glslang: `shade(vf3;f1;`. For HLSL, the entry point's own body has an @ in front.
_GLSLANG: Final = re.compile(r"@?([\w:]+)\((?:.*;)?")
# The Itanium C++ ABI, which OpenCL C uses for overloads: `_Z5shadeDv3_ff`.
_ITANIUM: Final = re.compile(r"_ZL?([1-9][0-9]{0,3})(\w+)")
# glslang passes each argument through a variable of this name.
ARGUMENT: Final = "param"
# The temporaries of glslang and DXC, and what DXC and Slang put ahead of a name.
_TEMPORARY: Final = re.compile(rf"{ARGUMENT}|indexable|flattenTemp|temp\.var\..*")
_PREFIX: Final = re.compile(r"\A(?:(?:in|out|param)\.var\.|_dbgvar_)")


def own_name(value: Value) -> str:
    """Nothing for a value that has no name, or only one that its compiler made up."""
    return "" if _TEMPORARY.fullmatch(value.name) else _PREFIX.sub("", value.name)


def demangled(name: str) -> str:
    """Without the types of its parameters, so overloads get the same name."""
    if match := _GLSLANG.fullmatch(name):
        return match[1]
    if (match := _ITANIUM.fullmatch(name)) and len(match[2]) > int(match[1]):
        return match[2][: int(match[1])]
    return name
