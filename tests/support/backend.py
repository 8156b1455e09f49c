"""Lowers a shader, and holds the result to all that a lowering promises."""

from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.parser import parse_shader
from shadir.formats.text.printer import print_shader
from shadir.ir.derefs import is_step
from shadir.ir.edit.clone import clone_shader
from shadir.ir.limits import compiling
from shadir.passes import Pipeline
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.verify.check.modules import check
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.verdict import SAME
from support import judges
from support.checking import random_inputs_only

_HEAD = "#version 460\n" + "".join(
    f"#extension GL_EXT_{name} : enable\n"
    for name in ("nonuniform_qualifier", "scalar_block_layout", "samplerless_texture_functions")
)


def glsl(stage, source, extensions="", target_env="vulkan1.2"):
    head = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    return read_spirv(judges.compile_glsl(_HEAD + head + source, stage, target_env))


def apply(shader, passes):
    """A copy after a pass list, which must make progress, once, and leave IR that reads back."""
    result, pipeline = clone_shader(shader), Pipeline(parse_pass_list(passes))
    with compiling():
        assert pipeline.run(result, debug=True)
        if "," not in passes.partition("(")[0] and ")," not in passes:
            assert not pipeline.run(result)
    text = print_shader(result)
    assert print_shader(parse_shader(text)) == text
    return result


def assert_same(original, other):
    with random_inputs_only():
        verdict = check(original, other, CheckOptions(min_coverage=0))
    assert verdict.status == SAME, verdict


def lower(shader, passes):
    result = apply(shader, passes)
    assert_same(shader, result)
    return result


def written(shader, target_env="vulkan1.2", flags=("--scalar-block-layout",)):
    """What comes back from valid SPIR-V. Writing must not change the shader."""
    before, data = print_shader(shader), write_spirv(shader)
    assert print_shader(shader) == before
    judges.validate(data, target_env, flags)
    return read_spirv(data)


def code(shader):
    return [instr for function in shader.functions for instr in function.instructions()]


def names(shader):
    return {instr.op.name for instr in code(shader)}


def modes_left(shader):
    """The modes that anything but an intrinsic still reaches."""
    return {
        operand.type.mode
        for instr in code(shader)
        for operand in instr.operands
        if operand.op.is_deref and not is_step(instr) and instr.op.number
    }
