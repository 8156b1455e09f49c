"""Ballots, integer dot products and NaNs that must be kept are lowered exactly."""

import pytest
from support import judges
from support.webgpu.differential import assert_runs_alike

import shadir

KERNEL = """#version 450
#extension GL_EXT_expect_assume : enable
#extension GL_EXT_integer_dot_product : enable
#extension GL_EXT_shader_explicit_arithmetic_types : enable
#extension GL_KHR_shader_subgroup_ballot : enable
#pragma use_replicated_composites
layout(local_size_x = 128) in;
layout(constant_id = 0) const int WEIGHTS = 0x7F80FE03;
layout(binding = 0) readonly buffer Given { ivec4 given[128]; };
layout(binding = 1) buffer Results { ivec4 results[128][8]; };
#define r results[gl_LocalInvocationIndex]
void main() {
    if (gl_WorkGroupID != uvec3(0)) return;
    ivec4 a = (given[gl_LocalInvocationIndex] + ivec4(1, 2, 3, 4)) * 0x9E3779B1;
    uvec4 u = uvec4(a.wzyx);
    CODE
}"""
BALLOTS = """
    r[0] = ivec4(gl_SubgroupEqMask); r[1] = ivec4(gl_SubgroupGeMask);
    r[2] = ivec4(gl_SubgroupGtMask); r[3] = ivec4(gl_SubgroupLeMask);
    r[4] = ivec4(gl_SubgroupLtMask.xyz, gl_SubgroupLtMask[u.x & 3]);
    r[5].x = int(subgroupBallotBitCount(u));
    r[5].y = int(subgroupBallotInclusiveBitCount(u));
    r[5].z = int(subgroupBallotExclusiveBitCount(subgroupBallot(a.x > 0)));
    uvec4 sparse = u & uvec4(a) & (u >> 7) & (u << 9) & (u >> 3);
    r[6].xy = ivec2(subgroupBallotFindLSB(sparse), subgroupBallotFindMSB(sparse));
    r[6].z = int(subgroupBallotBitExtract(u, u.y % gl_SubgroupSize));
    r[6].w = int(subgroupInverseBallot(uvec4(given[0]) * 0x9E3779B1u));
"""


def compiled(code):
    return judges.compile_glsl(KERNEL.replace("CODE", code))


def test_ballots_run_alike():
    assert "countOneBits" in assert_runs_alike(compiled(BALLOTS))


def test_ballots_in_subgroups_of_other_sizes():
    source = compiled(BALLOTS)
    lowered = shadir.load(source)
    assert lowered.optimize(passes="lower-ballots", debug=True)
    verdict = shadir.check(source, lowered)
    assert verdict.status == "same", verdict


def test_integer_dot_products():
    source = compiled("""
        int near = a.w < 0 ? -0x7FFFF000 : 0x7FFFF000;
        r[0] = ivec4(dotPacked4x8EXT(a.x, a.y), dotPacked4x8EXT(u.x, u.y),
                     dotPacked4x8EXT(a.z, u.y), dotPacked4x8EXT(a.z, WEIGHTS + 1));
        r[1] = ivec4(dotPacked4x8AccSatEXT(a.x, a.y, near),
                     dotPacked4x8AccSatEXT(u.x, u.y, 0xFFFF0000u),
                     dotPacked4x8AccSatEXT(a.x, u.y, near), dotEXT(a, a.yzwx));
        r[2] = ivec4(dotEXT(i8vec4(a), i8vec4(u)), dotEXT(u16vec2(u.xy), u16vec2(a.xy)),
                     dotEXT(i8vec3(a.xyz), u8vec3(u.xyz)),
                     dotAccSatEXT(i8vec2(a), i8vec2(u), near));
        assumeEXT(a.x != 1);
        r[3] = ivec4(expectEXT(a.y, 0));
    """)
    text = assert_runs_alike(source)
    assert "dot4I8Packed" in text and "dot4U8Packed" in text and "override WEIGHTS" in text
    assert shadir.load(source).optimize(passes="expand-extension-ops", debug=True)


@pytest.mark.parametrize("exact", [False, True])
def test_nans_are_spelt_out_only_where_vulkan_keeps_them(exact):
    code = """
        vec4 x = intBitsToFloat(mix(a & ~0x40000000, ivec4(-1), lessThan(a, ivec4(0))));
        r[0].xyz = floatBitsToInt(vec3(min(x.x, 0.5), max(0.5, x.y), clamp(x.z, 0.25, 0.75)));
        r[0].w = int(x.w != x.x);
    """
    source = judges.compile_glsl(KERNEL.replace("CODE", code), flags=["--nan-clamp"])
    module = shadir.load(source)
    module.optimize(exact_floats=exact)
    text = assert_runs_alike(module, optimize=False)
    assert ("0x7F800000u" in text) == exact
    assert (" != " in text.partition("return;")[2]) != exact
