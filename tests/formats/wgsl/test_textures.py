"""Each texture operation gives on WebGPU what it gives in the interpreter, or is refused."""

import pytest
from support.lowering import compiled
from support.webgpu.device import validate_wgsl
from support.webgpu.differential import assert_runs_alike

import shadir
from shadir.errors import UnsupportedError

VARYINGS = """
layout(location = 0) in vec4 v;
layout(location = 1) flat in int n;
layout(location = 0) out vec4 a;
layout(location = 1) out vec4 b;
"""


def fragment(handles, body):
    declared = [f"layout(binding = {at}) uniform {each};" for at, each in enumerate(handles)]
    return compiled("frag", f"{VARYINGS}{' '.join(declared)}\nvoid main() {{ {body} }}")


RUNS = {
    "levels and layers": (
        ["sampler2D t", "sampler2DArray layers", "sampler3D volume", "samplerCubeArray cubes"],
        """a = texture(t, v.xy, 1.0) + textureLodOffset(layers, v.xyz * 3, 1.0, ivec2(-8, 7));
           b = textureGrad(volume, v.xyz, v.yzw, v.zwx) + textureLod(cubes, v * 2, 0.0);""",
    ),
    "projection": (
        ["sampler2D t", "sampler2DShadow s"],
        """a = textureProjLod(t, v + vec4(0, 0, 0, 3), 0.0) + textureProjLod(t, v.xyz + 3, 1.0);
           b = vec4(textureProjLod(s, v + vec4(0, 0, 0, 3), 0.0));""",
    ),
    "offsets": (
        ["sampler2D t", "usampler2DArray u"],
        """const ivec2 four[] = {{0, 1}, {-9, 2}, {3, 0}, {1, 1}};
           a = textureGatherOffsets(t, v.xy, four, 2) + texelFetchOffset(t, ivec2(0), 0, ivec2(1));
           b = textureGatherOffset(u, v.xyz, ivec2(n & 3, 1), 1);""",
    ),
    "one dimension": (
        ["sampler1D t", "sampler1DArray layers"],
        """a = textureLodOffset(t, v.x, 0.0, 2) + textureLod(layers, v.xy * 2, 0.0);
           b = texelFetch(layers, ivec2(1, 0), 0);
           b += vec4(textureSize(layers, 0), textureSize(t, 0), 0);""",
    ),
    "comparison with and without": (
        ["texture2D t", "samplerShadow s", "sampler plain", "sampler2DArrayShadow layers"],
        """a = textureGather(sampler2DShadow(t, s), v.xy, v.z);
           b.x = textureLod(sampler2D(t, plain), v.xy, 0.0).x;
           b.y = textureGrad(layers, v, vec2(0), vec2(0));
           b.zw = vec2(textureQueryLevels(layers), textureSize(layers, 0).z);""",
    ),
    "arrays": (
        ["sampler2D maps[3]", "B { vec4 c; } blocks[2]", "U { uint i; }"],
        """a = textureLod(maps[i % 3], v.xy, 0.0);
           b = blocks[i & 1].c + texelFetch(maps[1], ivec2(0), 0);""",
    ),
    "samples and attachments": (
        ["sampler2DMS t", "layout(input_attachment_index = 0) subpassInput before"],
        """a = texelFetch(t, ivec2(1), n & 3) * textureSamples(t);
           b = subpassLoad(before);""",
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_it_runs_alike(name):
    assert_runs_alike(fragment(*RUNS[name]))


def test_storage_textures_are_declared_as_they_are_used():
    source = """
    layout(binding = 0, rgba8) uniform image2D source;
    layout(binding = 1, r32i) uniform iimage1D both;
    layout(binding = 2) writeonly uniform uimageCube faces;
    void main() {
        imageStore(both, 1, imageLoad(both, 0) / 2 + imageSize(both));
        imageStore(faces, ivec3(1, 0, 4), uvec4(imageLoad(source, ivec2(1)) * 8));
    }"""
    wgsl = assert_runs_alike(compiled("comp", source))
    assert "source: texture_storage_2d<rgba8unorm, read>" in wgsl
    assert "both: texture_storage_2d<r32sint, read_write>" in wgsl
    assert "faces: texture_storage_2d_array<rgba32uint, write>" in wgsl


def test_a_texture_may_have_the_name_of_a_type():
    data = fragment(["sampler2D texture_2d"], "a = texture(texture_2d, v.xy);")
    assert "var texture_2d_1: texture_2d<f32>;" in shadir.load(data).to_wgsl()


def test_handles_leave_the_functions_that_take_them():
    source = f"""{VARYINGS} layout(binding = 0) uniform sampler2DShadow s;
    float shadow(sampler2DShadow map, vec3 at) {{ return texture(map, at); }}
    float twice(const float x) {{ return x + x; }}
    void main() {{ a = vec4(twice(shadow(s, v.xyz))); }}"""
    wgsl = shadir.load(compiled("frag", source)).to_wgsl()
    validate_wgsl(wgsl)
    assert "textureSampleCompare(s, s_sampler" in wgsl
    assert "fn twice" in wgsl


@pytest.mark.parametrize(
    ("handle", "code", "construct"),
    [
        ("samplerBuffer t", "a = texelFetch(t, n);", "texel buffer"),
        ("isampler2D t", "a = texture(t, v.xy);", "sampling of an integer texture"),
        ("sampler2DShadow t", "a.x = textureLod(t, v.xyz, 1.0);", "depth comparison with a bias"),
        ("sampler2D t", "a.xy = textureQueryLod(t, v.xy);", "query of the level of detail"),
        ("sampler2D t[500]", "a = texture(t[n], v.xy);", "array of 500 textures"),
        (
            "layout(rg32f) image2D t",
            "imageStore(t, ivec2(0), imageLoad(t, ivec2(1)));",
            "rg32float storage texture that is both read and written",
        ),
        ("layout(r32i) iimage2D t", "imageAtomicAdd(t, ivec2(0), 1);", "atomic"),
    ],
)
def test_what_is_refused(handle, code, construct):
    with pytest.raises(UnsupportedError, match=f"WebGPU has no {construct}"):
        shadir.load(fragment([handle], code)).to_wgsl()
