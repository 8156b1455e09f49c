"""Small shaders in GLSL, for tests that compare two."""

from functools import cache

from shadir.formats.spirv.reader import read_spirv
from support import judges

_HEAD = """#version 460
#extension GL_EXT_nonuniform_qualifier : enable
"""


@cache
def module(stage, declarations, body, target_env="vulkan1.2"):
    source = f"{_HEAD}{declarations}\nvoid main() {{\n{body}\n}}\n"
    return judges.compile_glsl(source, stage, target_env)


def shader(stage, declarations, body):
    return read_spirv(module(stage, declarations, body))
