"""A shader of each stage runs alike as WGSL, and the judge that says so notices a wrong text."""

from functools import cache

import pytest
from support import judges
from support.ir import parse
from support.webgpu.differential import (
    DIFFERS,
    REJECTED,
    SAME,
    assert_runs_alike,
    compare,
    translate,
)

from shadir import load

SOURCES = {
    "comp": """
        layout(local_size_x = 4, local_size_y = 2) in;
        layout(binding = 0) buffer Counts { uint counts[]; };
        layout(binding = 1, rgba8) writeonly uniform image2D picture;
        layout(set = 1, binding = 0) uniform sampler2DMS samples;
        void main() {
            uvec2 at = gl_GlobalInvocationID.xy;
            counts[at.y * 32 + at.x] += 77u;
            imageStore(picture, ivec2(at), texelFetch(samples, ivec2(at % 8u), 3) * 0.75);
        }""",
    "vert": """
        layout(location = 0) in vec4 place;
        layout(location = 2) in mat2 turn;
        layout(location = 1) out vec2 uv;
        layout(location = 4) flat out int number;
        layout(binding = 0) uniform Camera { mat4 view; };
        void main() {
            gl_Position = view * place;
            uv = turn * place.xy;
            number = gl_InstanceIndex * 77 + gl_VertexIndex;
        }""",
    "frag": """
        layout(location = 0) in vec2 uv;
        layout(location = 1) noperspective in vec3 ray;
        layout(location = 0) out vec4 color;
        layout(location = 2) out float shade;
        layout(binding = 0) uniform sampler2D albedo;
        layout(binding = 1) uniform sampler2DShadow shadow;
        void main() {
            color = texture(albedo, uv, 0.75) + dFdxFine(ray.x) + gl_FragCoord.zwxy;
            shade = texture(shadow, ray) + (gl_FrontFacing ? 77.0 : 0.0);
            gl_FragDepth = ray.y * 0.375;
            if (uv.x > 0.875) discard;
        }""",
}
MUTANTS = [
    ("comp", "77", "78", DIFFERS),
    ("comp", "0.75", "0.73", DIFFERS),
    ("comp", "@binding(1)", "@binding(2)", REJECTED),
    ("vert", "77", "78", DIFFERS),
    ("vert", "@location(4)", "@location(5)", DIFFERS),
    ("vert", "@location(0)", "@location(1)", REJECTED),
    ("frag", "0.75", "1.25", DIFFERS),
    ("frag", "dpdxFine", "dpdyFine", DIFFERS),
    ("frag", "0.375", "0.3751", DIFFERS),
    ("frag", "0.875", "0.8", DIFFERS),
    ("frag", "@interpolate(linear)", "", REJECTED),
]


@cache
def translated(stage):
    source = load(judges.compile_glsl("#version 450\n" + SOURCES[stage], stage, "vulkan1.1")).ir
    return source, *translate(source)


@pytest.mark.parametrize("stage", SOURCES)
def test_each_stage_runs_alike(stage):
    outcome = compare(*translated(stage), runs=2)
    assert outcome.verdict == SAME, outcome.detail


@pytest.mark.parametrize(("stage", "old", "new", "verdict"), MUTANTS)
def test_a_wrong_text_is_noticed(stage, old, new, verdict):
    source, wgsl, description = translated(stage)
    assert old in wgsl
    assert compare(source, wgsl.replace(old, new), description, runs=1).verdict == verdict


def test_a_loop_s_result_is_seen_past_the_construct_that_holds_the_loop():
    shader = parse("""
    %n = var Input i32 [Location(0)]
    %out = var Output i32 [Location(0)]
    entry Vertex @main (%n, %out)
    func @main() {
      %count = load %n
      switch %count {
        case 0 { return }
        default {
          %total: i32 = loop (%i: i32 = 0, %sum: i32 = 1) {
            %more = slt %i, %count
            break %sum unless %more
            %larger = iadd %sum, %i
          } continuing {
            %next = iadd %i, 1
            repeat %next, %larger
          }
        }
      }
      store %out, %total
    }""")
    assert_runs_alike(shader, optimize=False)


def test_outputs_of_16_bits_can_be_drawn():
    source = """#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(location = 0) in vec4 given;
        layout(location = 0) out f16vec4 color;
        layout(location = 1) out i16vec3 cell;
        void main() { color = f16vec4(given); cell = i16vec3(given * -77.0); }"""
    assert_runs_alike(judges.compile_glsl(source, "frag", "vulkan1.1"), runs=1)


def test_wildcards_and_a_moved_infinity_are_written():
    source = """
        struct $Data [Block] {
          a: array<f32, 2, stride 4> [Offset(0)]
          b: array<f32, 2, stride 8> [Offset(8)]
          bits: u32 [Offset(24)]
        }
        %data = var StorageBuffer $Data [DescriptorSet(0), Binding(0)]
        entry GLCompute @main [LocalSize(1, 1, 1)]
        func @main() {
          %a = member %data, a
          %b = member %data, b
          %to = wildcard %a
          %from = wildcard %b
          copy %to, %from
          %huge: f32 = mov inf
          %word: u32 = bitcast %huge
          %bits = member %data, bits
          store %bits, %word
        }"""
    assert_runs_alike(parse(source), optimize=False, runs=1)


def test_nested_constants_are_kept_from_naga():
    source = """
        struct $Data [Block] {
          picked: i32x4 [Offset(0)]
        }
        %data = var StorageBuffer $Data [DescriptorSet(0), Binding(0)]
        entry GLCompute @main [LocalSize(1, 1, 1)]
        func @main() {
          %mask: boolx4 = construct boolx3 false, true
          %value: i32x4 = select %mask, i32x4 70, i32x4 80
          %picked = member %data, picked
          store %picked, %value
        }"""
    assert_runs_alike(parse(source), optimize=False, runs=1)
