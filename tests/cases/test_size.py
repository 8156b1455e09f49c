"""Code that must go, and growth that must not happen."""

import re

import pytest
from support.cases import (
    assembly,
    at_both_levels,
    compiled,
    optimised,
    optimised_text,
    results_of,
    source,
)
from support.judges import compile_glsl


def test_unroll_hint_with_early_return():
    name = "unroll-hint-with-early-return"
    assert re.findall(r"OpLoopMerge \S+ \S+ (\w+)", assembly(name, False)) == ["Unroll"]
    assert len(optimised(name, False)) < 2 * len(source(name))


@pytest.mark.parametrize(
    ("code", "loops"),
    [
        ("EACH(i, 8) v[n + i] *= 3.0;", 0),
        ("EACH(i, 200) v[n + i] *= 3.0;", 1),
        ("EACH(i, 200) v[i] = 3.0;", 1),
        # Most of each trip folds.
        ("EACH(i, 200) v[i] = float((i * i + 7u) % 13u) * 0.5 + float(i >> 2);", 0),
        ("EACH(i, 1000) v[i] = float((i * i + 7u) % 13u) * 0.5 + float(i >> 2);", 1),
        # The array becomes values.
        ("float t[100]; EACH(i, 100) t[i] = v[n + i]; EACH(i, 100) v[n + i] = t[99 - i];", 0),
        ("float t[100]; EACH(i, 100) t[i] = v[n + i]; v[0] = t[n];", 1),
        # Two values are not worth so many copies.
        ("float t[2] = {0, 0}; EACH(i, 200) t[i & 1] += sin(v[n + i]); v[0] = t[0] * t[1];", 1),
    ],
)
def test_a_large_loop_is_unrolled_only_for_a_gain(code, loops):
    data = compiled(f"""
        #extension GL_EXT_control_flow_attributes : require
        #define EACH(i, count) [[unroll]] for (uint i = 0u; i < count; i++)
        layout(binding = 0) buffer B {{ float v[]; }};
        layout(push_constant) uniform P {{ uint n; }};
        void main() {{ {code} }}""")
    hints = re.findall(r"OpLoopMerge \S+ \S+ (\w+)", optimised_text(data, size=False))
    assert hints == ["Unroll"] * loops


def test_a_table_of_constants_is_no_array_to_promote():
    """From SPIR-V 1.4 on, glslang makes a table a `NonWritable` local."""
    text = f"""#version 460
        #extension GL_EXT_control_flow_attributes : require
        layout(binding = 0) buffer B {{ uint n; float v[]; }};
        const float table[] = float[]{tuple(range(64))};
        void main() {{ [[unroll]] for (uint i = 0u; i < 64u; i++) v[n + i] *= table[i]; }}"""
    assert "OpLoopMerge" in optimised_text(compile_glsl(text, "comp", "vulkan1.2"), size=False)


@at_both_levels
def test_arrays_that_only_feed_each_other(size):
    text = assembly("arrays-that-only-feed-each-other", size)
    assert not re.search("OpLoopMerge|OpLoad|OpVariable .* Function", text)


@at_both_levels
def test_shared_arrays_that_only_feed_each_other(size):
    data = compiled("""
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer B { uint v[]; };
        shared uint ping[8], pong[8], kept[8];
        void main() {
            uint i = gl_LocalInvocationIndex;
            ping[i] = pong[7 - i];
            kept[i] = i;
            barrier();
            pong[i] = ping[7 - i];
            v[i] = kept[7 - i];
        }""")
    text = optimised_text(data, size)
    assert re.findall(r"(%\w+) = OpVariable \S+ Workgroup", text) == ["%kept"]
    assert "OpControlBarrier" in text


@at_both_levels
def test_unused_sparse_sample(size):
    assert "OpImageSparse" not in assembly("unused-sparse-sample", size)


@at_both_levels
@pytest.mark.parametrize(("qualifier", "reads"), [("", 0), ("volatile", 1)])
def test_an_unused_sparse_read_goes_unless_it_is_volatile(qualifier, reads, size):
    data = compiled(f"""
        #extension GL_ARB_sparse_texture2 : require
        layout(binding = 0, rgba8) {qualifier} uniform image2D pages;
        void main() {{ vec4 texel; sparseImageLoadARB(pages, ivec2(1), texel); }}""")
    assert len(results_of("ImageSparseRead", optimised_text(data, size))) == reads


@at_both_levels
def test_a_sparse_gather_keeps_its_variable_offset(size):
    data = compiled(
        """
        #extension GL_ARB_sparse_texture2 : require
        layout(binding = 0) uniform sampler2D pages;
        layout(location = 0) flat in ivec2 by;
        layout(location = 0) out vec4 texel;
        void main() { sparseTextureGatherOffsetARB(pages, vec2(0), by, texel); }""",
        "frag",
    )
    assert re.search(r"OpImageSparseGather .* Offset %", optimised_text(data, size))
