"""Which language a file is in: binary forms and ARB show in its content, others in its name."""

from __future__ import annotations

import codecs
import os
from typing import Final

from shadir.formats.registry import FORMATS, SPIRV, format_by_magic, format_by_suffix

ASSEMBLY: Final = "SPIR-V assembly"
GLSL: Final = "GLSL"
HLSL: Final = "HLSL"
OPENCL: Final = "OpenCL C"
ARB: Final = "ARB assembly"
# Such as Slang, which takes a compiler that the user names.
OTHER: Final = "another language"
# Those that another program must translate.
TRANSLATED: Final = (GLSL, HLSL, OPENCL, OTHER, ASSEMBLY)
THROUGH_GLSLANG: Final = (GLSL, HLSL)
# Those that have macros and included files.
PREPROCESSED: Final = (GLSL, HLSL, OPENCL, OTHER)


# Enough of a file to tell its language by.
MAGIC_SIZE: Final = 64

# As glslang names them. The later ones need SPIR-V 1.4.
LATER_STAGES: Final = ("task", "mesh", "rgen", "rint", "rahit", "rchit", "rmiss", "rcall")
STAGES: Final = ("vert", "tesc", "tese", "geom", "frag", "comp", *LATER_STAGES)

# These count only ahead of `.hlsl` or `.glsl`: alone, most belong to other languages.
_SHORT_STAGES: Final = {
    "vs": "vert",
    "hs": "tesc",
    "ds": "tese",
    "gs": "geom",
    "ps": "frag",
    "fs": "frag",
    "cs": "comp",
}
_LANGUAGES: Final = {"spvasm": ASSEMBLY, "glsl": GLSL, "hlsl": HLSL, "cl": OPENCL}


def language_of(path: str) -> str | None:
    """The language that a file's name claims."""
    inner, last = _extensions(path)
    if last in STAGES:
        return HLSL if inner == "hlsl" else GLSL
    return _LANGUAGES.get(last) or format_by_suffix(path)


def language_in(path: str, content: bytes, assumed: str) -> str:
    """The language that a file is taken for: `assumed`, unless its content or its name tells."""
    return language_by_content(content) or language_of(path) or assumed


def language_by_content(start: bytes) -> str | None:
    # White space ahead of ARB's header is a fault, but one that its parser names best.
    is_arb = start[:MAGIC_SIZE].removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"!!ARB")
    return format_by_magic(start) or (ARB if is_arb else None)


def language_of_file(path: str, assumed: str) -> str:
    """As `language_in`. A pipe is not read from, and a failure is left for the reader to tell."""
    try:
        return language_in(path, start_of(path) if os.path.isfile(path) else b"", assumed)
    except OSError:
        return language_in(path, b"", assumed)


def is_source_text(given: str) -> bool:
    """Whether a string that could be a path or a program is the latter."""
    return ("\n" in given or given.rstrip().endswith(("}", ";"))) and not os.path.exists(given)


def is_shadertoy(content: bytes) -> bool:
    """Whether GLSL has a `mainImage` and no `main`. With `#version`, it may yet include one."""
    if b"mainImage" not in content:
        return False
    import re

    code = code_of(content)
    words = set(re.findall(r"\w+", code))
    is_whole = re.search(r"\bvoid\s+main\b", code) or {"version", "include"} <= words
    return "mainImage" in words and not is_whole


def code_of(content: bytes) -> str:
    """GLSL without its comments."""
    import re

    return re.sub(r"(?s)//[^\r\n]*|/\*.*?(?:\*/|\Z)", " ", content.decode(errors="replace"))


def start_of(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(MAGIC_SIZE)


def output_name(name: str, is_spirv: bool, format: str = SPIRV) -> str:
    """The name of the module that is made of a file."""
    if is_spirv and format == SPIRV:
        return name
    has_suffix = is_spirv and format_by_suffix(name) == SPIRV
    return (os.path.splitext(name)[0] if has_suffix else name) + FORMATS[format].suffix


def stage_of(path: str) -> str | None:
    """The stage in a name such as `a.frag`, `a.frag.glsl` or `a.ps.hlsl`."""
    inner, last = _extensions(path)
    if last in STAGES:
        return last
    return inner if inner in STAGES else _SHORT_STAGES.get(inner)


def _extensions(path: str) -> tuple[str, str]:
    """The last two, in lower case and without dots."""
    *_, inner, last = ["", "", *os.path.basename(path).lower().split(".")[1:]]
    return inner, last
