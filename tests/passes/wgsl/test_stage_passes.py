"""The passes on handles and on a stage's interface, each alone, from Vulkan to Vulkan."""

import pytest
from support.ir import check
from support.lowering import compiled, is_left_alone, lower, lower_alike, numbered

from shadir.grammar import spv
from shadir.ir import ops
from shadir.passes.manager.registry import PASSES

TEXTURED = """#extension GL_ARB_sparse_texture2 : require
layout(binding = 0) uniform sampler2D t;
layout(binding = 1) uniform texture2D depth;
layout(binding = 2) uniform sampler s;
layout(binding = 3) uniform sampler1D rows[2];
layout(binding = 4) writeonly uniform image2D picture;
layout(location = 0) in Block { vec4 v; mat2 m; };
layout(location = 3) flat in int n;
layout(location = 0) out vec4 colours[2];
layout(location = 2) out vec2 narrow;
vec4 projected(sampler2D map) { return textureProjLod(map, v + vec4(0, 0, 0, 3), 0.0); }
void main() {
    if (v.x < 0.1) discard;
    sparseTextureLodARB(t, v.xy, 0.0, colours[1]);
    colours[0] = projected(t) + textureProjOffset(t, v + 3, ivec2(1));
    colours[0] += textureLod(rows[n & 1], v.x, 0.0);
    narrow = m[n & 1] + textureLod(sampler2DShadow(depth, s), v.xyz, 0.0);
    imageStore(picture, ivec2(gl_FragCoord), v);
}"""
SAME_INTERFACE = [
    "inline-for-wgsl",
    "lower-terminate-to-demote",
    "shadow-indirect-io",
]
# These change the interface, or the rounding. The tests of the writer run them.
OTHERS = [
    "assign-storage-formats",
    "lower-image-dimensions",
    "lower-sparse-residency",
    "lower-texture-operations",
    "merge-io-components",
    "split-combined-samplers",
    "split-io-aggregates",
    "split-resource-arrays",
    "type-compared-textures",
]


def test_the_passes_that_keep_the_interface_keep_the_results():
    lower_alike(compiled("frag", TEXTURED), ",".join(SAME_INTERFACE))


@pytest.mark.parametrize("name", SAME_INTERFACE + OTHERS)
def test_each_leaves_a_valid_module_and_no_more_to_do(name):
    assert is_left_alone(lower(compiled("frag", TEXTURED), name).to_spirv(), name)


def test_parts_keep_their_locations():
    source = """
    struct Pair { float x; vec2 y[2]; };
    layout(location = 2) out Pair pairs[2];
    void main() { pairs[1].y[0] = vec2(1); gl_Position = vec4(1); }"""
    module = lower(compiled("vert", source), "split-io-aggregates")
    assert list(numbered(module, spv.Decoration.Location).items())[2:5] == [
        ("pairs_0_y_1", 4),
        ("pairs_1_x", 5),
        ("pairs_1_y_0", 6),
    ]
    assert numbered(module, spv.Decoration.BuiltIn) == {"gl_Position": spv.BuiltIn.Position}


def test_a_sampler_moves_only_from_the_binding_of_a_texture():
    check(
        PASSES["split-combined-samplers"],
        """
          %t = var UniformConstant image<f32, Dim2D> [DescriptorSet(0), Binding(1)]
        - %shares = var UniformConstant sampler [DescriptorSet(0), Binding(1)]
        + %shares = var UniformConstant sampler [DescriptorSet(0), Binding(501)]
          %own = var UniformConstant sampler [DescriptorSet(1), Binding(1)]""",
    )


def test_a_non_uniform_index_keeps_the_quad_together():
    source = """#extension GL_EXT_nonuniform_qualifier : require
    layout(binding = 0) uniform sampler2D maps[];
    layout(location = 0) flat in int n;
    layout(location = 0) out vec4 colour;
    void main() { colour = texture(maps[nonuniformEXT(n)], gl_FragCoord.xy); }"""
    data = compiled("frag", source, "vulkan1.2")
    assert is_left_alone(data, "split-resource-arrays")
    text = str(lower(data, "split-resource-arrays(array-length=3)", "vulkan1.2"))
    assert (text.count("= sample "), text.count("switch")) == (3, 0)


def test_a_killed_invocation_runs_on_only_where_no_loop_follows():
    source = """
    layout(location = 0) in float x;
    layout(location = 0) out vec4 colour;
    void main() {
        if (x <= 0) discard;
        for (colour.x = 0; colour.x < 1; colour.x += x) {}
        if (x > 1) discard;
    }"""
    [main] = lower(compiled("frag", source), "lower-terminate-to-demote").ir.functions
    assert [each.next.op for each in main.instructions_of(ops.DEMOTE)] == [ops.RETURN, ops.EXIT]
