"""The shaders of `tests/cases`, and ways to look at what the optimiser makes of a shader."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import shadir
from support.judges import assemble, compile_glsl, disassemble, validate
from support.running import prepared

CASES = {
    path.stem: path
    for path in sorted((Path(__file__).parents[1] / "cases").iterdir())
    if path.suffix in (".comp", ".frag", ".spvasm")
}
at_both_levels = pytest.mark.parametrize("size", [False, True], ids=["O", "Os"])


def target_env(name):
    stated = re.search(r"target-env: (\S+)", CASES[name].read_text())
    return stated[1] if stated else "vulkan1.0"


@cache
def source(name, *flags):
    path = CASES[name]
    if path.suffix == ".spvasm":
        return assemble(path.read_text(), target_env(name))
    return compile_glsl(path.read_text(), path.suffix[1:], target_env(name), flags)


@cache
def optimised(name, size, *flags):
    return shadir.optimize(source(name, *flags), size=size)


def written(data, count, dtype, engine="interpreter", **options):
    output = np.zeros(count, dtype)
    prepared(data, engine, **options).dispatch(1, {0: output})
    return output.tolist()


def assembly(name, size, *flags):
    return disassemble(optimised(name, size, *flags))


def results_of(opcodes, text):
    return re.findall(rf"^(%\w+) = Op(?:{opcodes}) ", text, re.MULTILINE)


def decorated(decoration, text):
    return re.findall(rf"^OpDecorate (%\w+) {decoration}$", text, re.MULTILINE)


@cache
def compiled(glsl, stage="comp"):
    return compile_glsl("#version 460\n" + glsl, stage)


def optimised_text(data, size, **options):
    """The assembly of a module's optimised form, which must be valid."""
    result = shadir.optimize(data, size=size, **options)
    validate(result)
    return disassemble(result)


def ahead_of_branches(text):
    """The part of an assembly's code that runs whatever its conditions are."""
    return re.split("OpBranchConditional|OpSwitch", text[text.index(" = OpFunction ") :])[0]
