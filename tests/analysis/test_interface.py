"""Reflection, the engines and the passes share one model of a shader's interface."""

import subprocess
import sys

from support.backend import glsl

from shadir.analysis.interface import describe
from shadir.passes.stages.interface import resource_kind
from shadir.report.reflection import reflect

RESOURCES = """
    layout(constant_id = 0) const int N = 3;
    layout(binding = 0) uniform sampler2D pairs[N];
    layout(binding = 1) uniform texture2D lone;
    layout(binding = 2, r32f) uniform imageBuffer texels;
    layout(binding = 3) buffer B { float first; vec2 rest[]; };
    void main() {}
"""


def described(shader, spec=None):
    return describe(shader, shader.entry_points[0], spec)


def test_reflection_and_the_engines_agree_on_kinds():
    shader = glsl("comp", RESOURCES)
    resources = sorted(described(shader, {0: 5}).resources, key=lambda each: each.key)
    kinds = ["combined image sampler", "sampled image", "storage texel buffer", "storage buffer"]
    assert [each.kind for each in resources] == kinds
    assert [each.kind for each in reflect(shader).bindings] == kinds
    in_opengl = [resource_kind(each.variable) for each in resources]
    assert in_opengl == ["texture", "texture", "image", "storage"]
    assert [each.count for each in resources] == [5, 1, 1, 1]
    assert (resources[-1].tail, resources[-1].size(3)) == ((8, 8), 32)


def test_a_member_lies_past_every_element_of_an_array_of_structs():
    shader = glsl("vert", """
        struct S { vec2 a; float b; };
        layout(location = 1) out Block { S s[2]; float last; } block;
        void main() { block.last = 1; }
        """)  # fmt: skip
    ports = {port.name: port for port in described(shader).outputs.values()}
    assert (ports["block.s.b"].key, ports["block.s.b"].positions) == ("location 2", [2, 5])
    assert (ports["block.last"].key, ports["block.last"].positions) == ("location 5", [6])
    assert reflect(shader).entry_points[0].outputs[0].members[-1].location == 5


def test_the_model_needs_no_numpy():
    code = "import sys, shadir.analysis.interface; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
