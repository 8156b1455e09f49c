import json

import pytest
from support.lowering import compiled
from support.webgpu.differential import translate

import shadir
from shadir.errors import UsageError

RESOURCES = """
layout(set = 1, binding = 2) uniform sampler2D maps[2][2];
layout(set = 1, binding = 3) uniform texture2D depth;
layout(set = 1, binding = 4) uniform sampler own;
layout(set = 1, binding = 5) uniform isampler1D table;
layout(set = 1, binding = 6) uniform Block { vec4 at; };
layout(location = 0) out vec4 colour;
void main() {
    colour = texture(maps[1][0], at.xy) + texelFetch(table, 0, 0)
        + texture(sampler2DShadow(depth, own), at.xyz) + texture(sampler2D(depth, own), at.xy);
}"""


def described(stage, source, **settings):
    return translate(shadir.load(compiled(stage, source)).ir, **settings)[1]


def moves(description):
    return [
        (each["source"]["binding"], each["source"]["element"], each["binding"], each["kind"])
        for each in description["bindings"]
    ]


def test_each_binding_is_traced_to_its_source():
    assert moves(described("frag", RESOURCES)) == [
        (3, None, 3, "texture"),
        (4, None, 4, "sampler"),
        (5, None, 5, "texture"),
        (6, None, 6, "buffer"),
        (2, 2, 66, "texture"),
        (3, None, 253, "texture"),
        (4, None, 254, "sampler"),
        (2, 2, 566, "sampler"),
    ]


def test_the_rule_can_be_steered():
    steered = {"sampler_shift": 100, "element_stride": 10, "compare_shift": 40}
    found = moves(described("frag", RESOURCES, all_samplers=True, **steered))
    assert [(old, new) for old, _, new, _ in found if old != new] == [
        (2, 22),
        (3, 43),
        (4, 104),
        (2, 122),
        (4, 144),
    ]
    with pytest.raises(UsageError, match="binding 3, which 'depth' needs too; choose another elem"):
        described("frag", RESOURCES, element_stride=1)


def test_the_layouts_are_in_webgpu_s_terms():
    description = json.loads(json.dumps(described("frag", RESOURCES)))
    empty, used = description["bindGroupLayouts"]
    assert empty == {"entries": []}

    def texture(sample_type):
        return {
            "texture": {"sampleType": sample_type, "viewDimension": "2d", "multisampled": False}
        }

    expected = {
        3: texture("unfilterable-float"),
        4: {"sampler": {"type": "non-filtering"}},
        5: texture("sint"),
        6: {"buffer": {"type": "uniform", "minBindingSize": 16}},
        66: texture("float"),
        253: texture("depth"),
        254: {"sampler": {"type": "comparison"}},
        566: {"sampler": {"type": "filtering"}},
    }
    assert used["entries"] == [{"binding": n, "visibility": 2, **e} for n, e in expected.items()]
    assert (description["requiredFeatures"], description["requiredLimits"]) == ([], {})


def test_features_and_limits_beyond_the_defaults():
    source = """
    layout(local_size_x = 512, local_size_y = 2) in;
    layout(set = 4, binding = 0, r8) uniform image2D mask;
    layout(binding = 1) writeonly uniform image2D unknown;
    shared vec4 rows[2000];
    void main() {
        rows[gl_LocalInvocationIndex] = imageLoad(mask, ivec2(0));
        imageStore(mask, ivec2(1), rows[gl_WorkGroupID.x]);
        imageStore(unknown, ivec2(1), vec4(1));
    }"""
    description = described("comp", source, storage_format="Rgba16f|R32ui")
    assert description["requiredFeatures"] == ["texture-formats-tier1", "texture-formats-tier2"]
    assert description["requiredLimits"] == {
        "maxBindGroups": 5,
        "maxComputeInvocationsPerWorkgroup": 1024,
        "maxComputeWorkgroupSizeX": 512,
        "maxComputeWorkgroupStorageSize": 32000,
    }
    [entry] = description["bindGroupLayouts"][0]["entries"]
    assert entry["storageTexture"]["format"] == "rgba16float"
    assert "gives no format" in description["bindings"][0]["notes"][0]


def test_draw_parameters_are_a_binding_unless_they_are_zero():
    source = "void main() { gl_Position = vec4(gl_BaseInstance); gl_ClipDistance[0] = 1; }"
    description = described("vert", source, draw_parameters="2.7")
    [binding] = description["bindings"]
    assert (binding["group"], binding["binding"]) == (2, 7)
    assert binding["source"]["kind"] == "draw parameters"
    assert description["requiredFeatures"] == ["clip-distances"]
    assert described("vert", source, draw_parameters="zero")["bindings"] == []
