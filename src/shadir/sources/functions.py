"""Compiles GLSL or HLSL for its functions, whether or not it has a `main`.

An empty entry point is put ahead of the source, and glslang is told to keep uncalled functions. It
moves the initialisers of global variables into that entry point. SPIR-V does not say which
parameters are `out` or `inout`, so that is read from glslang's printed syntax tree.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Final, NamedTuple

from shadir.errors import InputError, UsageError
from shadir.files import read_file
from shadir.sources import glslang, languages
from shadir.sources.loader import Compiler, compile_as_saved, translate
from shadir.sources.options import SourceOptions
from shadir.sources.text import compile_text

# What the source's own `main` is renamed to.
OWN_MAIN: Final = "shadir_main"

_EMPTY_MAIN: Final = ("-Pvoid main() {}", f"-P#define main {OWN_MAIN}", "--keep-uncalled")
_DEFINITION: Final = re.compile(r" Function Definition: (\S+\(\S*) ")
_PARAMETER: Final = re.compile(r" '[^']*' \((?:layout\([^)]*\))?([^{(]*)")


class CompiledFunctions(NamedTuple):
    module: bytes
    language: str
    # For each mangled name, "in", "out" or "inout" for each parameter.
    directions: dict[str, list[str]]


def compile_functions(
    path: str, text: bytes | None, options: SourceOptions, warn: Callable[[str], object]
) -> CompiledFunctions:
    """`text` is taken for the file's content. Errors leave naming the file to the caller."""
    content = read_file(path) if text is None else text
    compiler: Compiler = compile_as_saved if text is None else partial(compile_text, text)
    options = copy(options)
    # A fragment shader has the most built-in functions.
    options.stage, options.lines = options.stage_of(path) or "frag", True
    language = languages.language_in(path, content, options.assumed_language)
    if language not in languages.THROUGH_GLSLANG:
        raise UsageError(f"functions are loaded from GLSL or HLSL, not {language}")
    options.own_flags, options.for_functions = _flags(language, content), True
    try:
        module = translate(path, content, options, warn, compiler)
    except InputError as error:
        # glslang looks for missing bodies only in what `main` calls, and crashes on the others.
        if "glslang failed with status" in str(error):
            error.args = (f"{error}; is a function called that is declared but not defined?",)
        raise
    assert isinstance(module, bytes)
    # In a second run, as the tree would drown the messages.
    options.own_flags, tree = [*options.own_flags, "-i"], list[str]()
    compiler(path, language, options, tree.append)
    return CompiledFunctions(module, language, _directions(tree))


def _flags(language: str, content: bytes) -> list[str]:
    if language == languages.HLSL:
        # Legalising would inline the functions, and drop them.
        return [*_EMPTY_MAIN, "-Od"]
    has_version = glslang.VERSION.match(content.removeprefix(codecs.BOM_UTF8))
    version = () if has_version else glslang.LATEST_GLSL
    return [f"-P{glslang.HIGH_PRECISION}", *_EMPTY_MAIN, *glslang.OPENGL_HABITS, *version]


def _directions(tree: list[str]) -> dict[str, list[str]]:
    """A definition's line is followed by a heading, and then by a line for each parameter."""
    directions: dict[str, list[str]] = {}
    for number, line in enumerate(tree):
        if definition := _DEFINITION.search(line):
            found = directions[definition[1]] = []
            while parameter := _PARAMETER.search(tree[number + 2 + len(found)]):
                qualifiers = parameter[1].split()
                found.append(next((each for each in ("inout", "out") if each in qualifiers), "in"))
    return directions
