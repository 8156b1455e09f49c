"""Valid inputs of each form, all made from this project's own shaders and tests."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import shadir
from shadir.formats.registry import read_shader
from shadir.grammar import spv
from shadir.ir.decorations import Decoration
from shadir.ir.strings import string_words
from shadir.sources.loader import translate
from shadir.sources.options import SourceOptions

ROOT = Path(__file__).parents[2]
HERE = Path(__file__).parent
EXPORT = 0  # The linkage type.
SOURCES = ["examples/*.frag", "tests/cases/*", "tests/run/kernels/*", "tests/cli/hlsl/*"]
SOURCES += ["docs/opencl/*.cl", "tools/fuzzing/*.arb"]


def text() -> list[bytes]:
    written = [path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("*/**/*.sir"))]
    printed = map(str, [*_compiled(), *map(_module, _texts_in_tests()[::2])])
    return [each.encode() for each in [*written, *_texts_in_tests()[1::2], *printed]]


def spirv() -> list[bytes]:
    parsed = _successes(shadir.Module.to_spirv, map(_module, _texts_in_tests()))
    return [*from_sources(), *parsed]


def binary() -> list[bytes]:
    return [_module(each.decode()).to_sirb() for each in text()]


def arb() -> list[bytes]:
    return [path.read_bytes() for path in sorted(HERE.glob("*.arb"))]


def _module(text: str) -> shadir.Module:
    """Without an entry point its functions are exported, or the passes would drop them all."""
    shader = read_shader(text)
    if not shader.entry_points and spv.Capability.Linkage not in shader.capabilities:
        shader.capabilities.append(spv.Capability.Linkage)
        for function in shader.functions:
            if not function.use_count:
                words = (*string_words(function.name), EXPORT)
                function.decorations += (Decoration(spv.Decoration.LinkageAttributes, words),)
    return shadir.Module(shader)


def _compiled() -> list[shadir.Module]:
    return _successes(shadir.load, from_sources())


@cache
def from_sources() -> list[bytes]:
    """Every third has debug information."""
    paths = [path for pattern in SOURCES for path in sorted(ROOT.glob(pattern)) if path.is_file()]

    def compiled(path: Path) -> bytes | str:
        options = SourceOptions(target_env=None if path.suffix == ".cl" else "vulkan1.2")
        options.lines = paths.index(path) % 3 == 0
        return translate(str(path), path.read_bytes(), options, lambda warning: None)

    return _successes(compiled, [path for path in paths if path.suffix != ".py"])


@cache
def _texts_in_tests() -> list[str]:
    """The pieces of IR that tests hold. Of one in the form of a diff, the side before."""
    pieces = [re.sub(r"(?m)^ *(-|\+.*)", "", each) for each in _strings_in_tests()]
    pieces = [each for each in dict.fromkeys(pieces) if "func @" in each]
    return _successes(lambda each: read_shader(each) and each, pieces)


def _strings_in_tests() -> Iterator[str]:
    for path in sorted(ROOT.glob("tests/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def _successes(make: Callable, inputs: Iterable) -> list:
    made = []
    for each in inputs:
        try:
            made.append(make(each))
        except shadir.Error:
            continue
    return made
