"""`shadir reflect` and `Module.reflect`."""

import json
import subprocess
from functools import cache

import numpy as np
import pytest
from support import example, judges
from support.command import shadir
from support.ir import parse

from shadir import InputError, Module, UsageError, load
from shadir.run import prepare

COMPUTE = """#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x_id = 7, local_size_y = 2) in;
layout(constant_id = 0) const int COUNT = 3;
layout(constant_id = 1) const float GAIN = -0.5;
layout(constant_id = 2) const bool IDLE = true;
struct Light { vec3 place; float weights[2]; };
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { float value; Node next; };
layout(set = 1, binding = 0) uniform Scene {
  bool on;
  mat3 turn;
  layout(row_major) mat2x3 skew[2];
  Light lights[COUNT];
  ivec2 grid[2][3];
} scene;
layout(set = 0, binding = 1, scalar) buffer Results { float total; vec3 items[]; };
layout(set = 0, binding = 2) readonly buffer Spare { Node first; } spare[4];
layout(set = 0, binding = 3) uniform texture2D maps[];
layout(set = 0, binding = 4) uniform sampler nearest;
layout(set = 0, binding = 5, rgba8) writeonly uniform image2D target;
layout(set = 0, binding = 6) uniform samplerBuffer table;
layout(push_constant) uniform Push { layout(offset = 16) uint index; float scale; } push;
void main() {
  total = scene.lights[2].weights[1] * GAIN;
  items[push.index] = scene.turn[1] + scene.skew[1][0] + scene.grid[1][2].y;
}
"""
FRAGMENT = """#version 460
layout(location = 3, component = 2) flat in ivec2 id;
layout(location = 0) in Varyings { mat2 turn; centroid vec2 uv; } varyings;
layout(location = 0, index = 1) out vec4 second;
layout(location = 0) out vec4 first;
layout(input_attachment_index = 2, binding = 0) uniform subpassInput below;
void main() { first = varyings.uv.xyxy + gl_FragCoord; }
"""


@cache
def compute():
    return judges.compile_glsl(COMPUTE, "comp", "vulkan1.1")


def test_bindings_and_their_use():
    reflection = load(compute()).reflect()
    assert [(b.set, b.binding, b.name, b.kind, b.shape, b.used) for b in reflection.bindings] == [
        (0, 1, "Results", "storage buffer", (), True),
        (0, 2, "spare", "storage buffer", (4,), False),
        (0, 3, "maps", "sampled image", (1,), False),
        (0, 4, "nearest", "sampler", (), False),
        (0, 5, "target", "storage image", (), False),
        (0, 6, "table", "uniform texel buffer", (), False),
        (1, 0, "scene", "uniform buffer", (), True),
    ]
    assert [m.name for m in reflection.block("Scene").members if not m.used] == ["on"]
    assert [(m.offset, m.used) for m in reflection.block("push").members] == [(16, 1), (20, 0)]
    assert [(block.name, block.size) for block in reflection.references] == [("Node", 16)]
    assert reflection.entry_points[0].workgroup_size == (1, 2, 1)
    assert [(c.id, c.default, c.used) for c in reflection.spec_constants] == [
        *[(0, 3, True), (1, -0.5, True), (2, True, False), (7, 1, True)]
    ]
    with pytest.raises(UsageError, match="no single block named 'maps'; it has 'Results'"):
        reflection.block("maps")


def test_the_shader_reads_what_is_put_in_by_the_dtypes():
    module = load(compute())
    reflection = module.reflect()
    scene = np.zeros(1, reflection.block("Scene").dtype)
    scene["lights"]["weights"]["value"][0, 2, 1] = 8
    scene["turn"]["value"][0, 1] = 1, 2, 3
    scene["skew"]["value"][0, 1, :, 0] = 10, 20, 30
    scene["grid"]["value"][0, 1, 2] = 0, 100
    push = np.zeros(1, reflection.block("Push").dtype)
    push["index"] = 1
    results = np.zeros(1, reflection.block("Results").dtype_for(2))
    prepare(module).dispatch(1, {"scene": scene, "Results": results}, push=push)
    assert results["total"] == -4
    assert results["items"].tolist() == [[[0, 0, 0], [111, 122, 133]]]


def test_it_agrees_with_spirv_cross():
    command = [judges.require("spirv-cross"), "-", "--reflect"]
    theirs = json.loads(subprocess.run(command, input=compute(), capture_output=True).stdout)
    ours = load(compute()).reflect()

    def compare(members, type):
        for member, other in zip(members, theirs["types"][type]["members"], strict=True):
            strides = [*member.array_strides, None][0], member.matrix_stride
            assert (member.name, member.offset) == (other["name"], other["offset"])
            assert strides == (other.get("array_stride"), other.get("matrix_stride"))
            assert member.row_major == other.get("row_major", False)
            if member.members:
                compare(member.members, other["type"])

    for other in theirs["ubos"] + theirs["ssbos"]:
        (binding,) = [b for b in ours.bindings if b.block and b.block.name == other["name"]]
        assert (binding.set, binding.binding) == (other["set"], other["binding"])
        assert binding.block.size == binding.block.dtype.itemsize == other["block_size"]
        assert binding.read_only == other.get("readonly", False)
        compare(binding.block.members, other["type"])
    compare(ours.push_constants[0].block.members, theirs["push_constants"][0]["type"])


def test_inputs_and_outputs_as_text(tmp_path):
    (tmp_path / "a.spv").write_bytes(judges.compile_glsl(FRAGMENT, "frag"))
    lines = shadir("reflect", tmp_path / "a.spv").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "entry point main, Fragment",
        "in location 0 varyings $Varyings",
        "location 0 turn f32x2x2 unused",
        "location 2 uv f32x2 Centroid",
        "in location 3 component 2 id i32x2 Flat, only listed",
        "in FragCoord gl_FragCoord f32x4",
        "out location 0 first f32x4",
        "out location 0 index 1 second f32x4 only listed",
        "",
        "bindings",
        "set 0 binding 0 below image<f32, SubpassData, storage> input attachment, index 2,"
        " only listed",
    ]


@pytest.mark.parametrize(("env", "is_listed"), [("vulkan1.1", False), ("vulkan1.3", True)])
def test_a_variable_that_the_entry_point_lists_is_statically_used(env, is_listed):
    source = """#version 460
        layout(binding = 0) uniform sampler2D t;
        layout(location = 0) sample in float s;
        layout(location = 0) out vec4 o;
        void main() { o = vec4(1); }"""
    reflection = load(judges.compile_glsl(source, "frag", env)).reflect()
    (t,), (entry,) = reflection.bindings, reflection.entry_points
    assert (t.used, t.used_by, t.referenced) == (is_listed, ("main",) * is_listed, False)
    stage = [(each.name, each.used, each.referenced) for each in entry.inputs + entry.outputs]
    assert stage == [("s", True, False), ("o", True, True)]


def test_use_is_told_for_each_entry_point():
    text = """
        %never: f32 = OpSpecConstant #0x7f800000 [SpecId(0)]
        %"\\u001b[2J" = var UniformConstant sampler [DescriptorSet(0), Binding(0)]
        entry Vertex @a
        entry Fragment @b
        func @a() {}
        func @b() { call @helper() }
        func @helper() { %x = load %"\\u001b[2J" }"""
    reflection = Module(parse(text)).reflect()
    assert reflection.bindings[0].used_by == ("b",)
    assert "used by b" in str(reflection) and "\x1b" not in str(reflection)
    assert reflection.to_dict()["spec_constants"][0]["default"] == "inf"


def test_json_holds_what_the_library_gives():
    report = json.loads(shadir("reflect", example.PATH, "--json").stdout)
    assert report == load(example.PATH).reflect().to_dict()
    assert report["bindings"][2]["block"]["members"][1]["offset"] == 48


def test_sizes_that_would_fill_memory():
    huge = "struct $B [Block] { a: array<f32, 1073741824, stride 4> }\n%b = var StorageBuffer $B"
    block = Module(parse(huge)).reflect().block("b")
    assert block.size == 1 << 32
    with pytest.raises(UsageError, match="NumPy has no dtype"):
        block.dtype_for(0)
    doubling = "".join(f"struct $S{i + 1} {{ $S{i}; $S{i} }}\n" for i in range(40))
    with pytest.raises(InputError, match="more than 100,000 members"):
        Module(parse(f"struct $S0 {{ f32 }}\n{doubling}%b = var Uniform $S40")).reflect()
