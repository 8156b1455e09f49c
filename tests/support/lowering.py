"""Lowering a GLSL shader, for tests that then run or inspect what was written."""

from functools import cache

import shadir
from shadir.ir import decorations
from shadir.verify.check.modules import check
from shadir.verify.check.options import CheckOptions
from support import judges
from support.checking import random_inputs_only

VULKAN = "vulkan1.0"


@cache
def compiled(stage, source, env=VULKAN):
    return judges.compile_glsl(f"#version 460\n{source}", stage, env)


def lower(data, passes, env=VULKAN):
    """The module that is read back after passes that must make progress and give valid SPIR-V."""
    module = data if isinstance(data, shadir.Module) else shadir.load(data)
    assert module.optimize(passes=passes, debug=True)
    judges.validate(module.to_spirv(), env)
    return shadir.load(module.to_spirv())


def lower_alike(data, passes, env=VULKAN):
    """As `lower`, for passes that may not change what the shader does."""
    module = lower(data, passes, env)
    with random_inputs_only():
        verdict = check(shadir.load(data).ir, module.ir, CheckOptions(exact=True, min_coverage=0))
    assert (verdict.differences, verdict.doubts) == ([], [])
    return module


def is_left_alone(data, passes):
    return not shadir.load(data).optimize(passes=passes, debug=True)


def code(module):
    return [instr for function in module.ir.functions for instr in function.instructions()]


def numbered(module, kind):
    """The number that a decoration gives each variable that has it, by the variable's name."""
    found = {v.name: decorations.number(v.decorations, kind) for v in module.ir.variables}
    return {name: number for name, number in found.items() if number is not None}
