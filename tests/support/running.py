"""Running small GLSL shaders from a test."""

from functools import cache

import pytest

import shadir
from shadir.run import prepare
from support.judges import LAVAPIPE, compile_glsl, require

ENGINES = ["interpreter", "vulkan"]
on_both_engines = pytest.mark.parametrize("engine", ENGINES)
before_and_after_optimisation = pytest.mark.parametrize(
    "build", [bytes, shadir.optimize], ids=["source", "optimised"]
)


@cache
def glsl(source, stage="comp", extensions=""):
    """SPIR-V with line numbers, for a source that lacks its `#version`. Its first line is 1."""
    header = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    return compile_glsl(f"#version 460\n{header}#line 1\n{source}", stage, flags=["-g"])


def prepared(data, engine="interpreter", **options):
    if engine == "vulkan":
        require(LAVAPIPE)
    return prepare(shadir.load(data), engine=engine, **options)


def program(source, stage="comp", extensions="", **options):
    return prepared(glsl(source, stage, extensions), **options)
