"""Every stage as a function from inputs to what it emits."""

import numpy as np
import pytest
from support.ir import parse
from support.running import program

import shadir
from shadir.run import Sampler, Texture, prepare

FRAGMENT = "layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;\n"


def test_vertex():
    source = """
        layout(location = 0) in vec2 at;
        layout(location = 1) in mat2 turn;
        layout(location = 2) out Block { dvec3 wide; flat int id; } block;
        void main() { gl_Position = vec4(turn * at, 0, 1); block.id = gl_VertexIndex; }"""
    ready = program(source, "vert")
    results = ready.invoke({"at": [[1, 0], [0, 2]], 1: [[0, 1], [-1, 0]]})
    assert (
        results["Position"].tolist()
        == results["gl_Position"].tolist()
        == [[0, 1, 0, 1], [-2, 0, 0, 1]]
    )
    assert results["block.id"].tolist() == results[4].tolist() == [0, 1]
    assert results["block.wide"].mask.all()
    with pytest.raises(
        shadir.UsageError, match=r"nothing is given for the input 'turn' \(location 1\)"
    ):
        ready.invoke({"at": [1, 0]})
    with pytest.raises(shadir.UsageError, match=r"'at' \(location 0\) has shape \(1, 3\)"):
        ready.invoke({"at": [1, 0, 0], "turn": np.eye(2)})


def test_derivatives_reach_odd_edges_through_helpers_that_write_nothing():
    source = """
        layout(binding = 0) buffer B { uint count; };
        void main() {
            vec2 p = gl_FragCoord.xy;
            colour.xy = vec2(dFdxFine(p.x * p.y), dFdxCoarse(p.x * p.y));
            colour.zw = vec2(dFdy(uv.y), fwidth(p.x - p.y));
            gl_FragDepth = interpolateAtOffset(uv, vec2(0, 0.5)).y;
            atomicAdd(count, 1);
        }"""
    count = np.zeros(1, np.uint32)
    results = program(FRAGMENT + source, "frag").draw((3, 2), {0: count})
    assert results["colour"][:, 2].tolist() == [[0.5, 0.5, 0.5, 2], [1.5, 0.5, 0.5, 2]]
    assert results["FragDepth"][:, 0].tolist() == [0.5, 1]
    assert count == 6


@pytest.mark.parametrize(
    ("leave", "wanted"), [("demote", [1, 1]), ("terminateInvocation", [None, None])]
)
def test_a_demoted_lane_still_helps_and_a_terminated_one_does_not(leave, wanted):
    source = f"""void main() {{
        if (gl_FragCoord.x < 1) {leave};
        colour = vec4(dFdx(gl_FragCoord.x), dFdx(helperInvocationEXT() ? 0.0 : 1.0), 0, 0);
    }}"""
    extensions = "EXT_demote_to_helper_invocation EXT_terminate_invocation"
    results = program(FRAGMENT + source, "frag", extensions).draw((2, 2))
    assert results.discarded.tolist() == [[True, False]] * 2
    assert results[0][0, :, :2].tolist() == [[None, None], wanted]


def test_the_level_of_detail_follows_the_slope_of_the_coordinates():
    source = """
        layout(binding = 0) uniform sampler2D plane;
        layout(binding = 1) uniform samplerCube cube;
        void main() {
            colour.xy = vec2(texture(plane, uv).x, texture(plane, uv, 0.5).x);
            colour.z = textureQueryLod(plane, uv * 8).y;
            colour.w = texture(cube, vec3(uv * 2 - 1, 1)).x;
        }"""

    def numbered(*faces):
        first, *rest = [
            np.full((*faces, 8 >> level, 8 >> level), level, "f4") for level in range(4)
        ]
        return Texture(first, Sampler(), rest)

    colour = program(FRAGMENT + source, "frag").draw((4, 4), {0: numbered(), 1: numbered(6)})[0]
    np.testing.assert_allclose(colour.filled(-1), np.broadcast_to([1, 1.5, 4, 1], (4, 4, 4)), 1e-6)


def test_multisampled_images_and_input_attachments():
    source = """
        layout(binding = 0) uniform sampler2DMS samples;
        layout(binding = 1, input_attachment_index = 0) uniform subpassInput before;
        void main() {
            colour.xy = vec2(texelFetch(samples, ivec2(1, 0), 2).x, textureSamples(samples));
            colour.zw = subpassLoad(before).xw;
        }"""
    resources = {0: np.arange(8, dtype="f4").reshape(4, 1, 2), 1: np.array([[0, 255]], "u1")}
    colour = program(FRAGMENT + source, "frag").draw((2, 1), resources)[0]
    assert colour.tolist() == [[[5, 4, 0, 1], [5, 4, 1, 1]]]


def test_geometry():
    source = """
        layout(lines, invocations = 2) in; layout(line_strip, max_vertices = 4) out;
        layout(location = 0) in float given[];
        layout(location = 0) out float made;
        void main() {
            made = given[gl_InvocationID]; EmitVertex();
            if (gl_InvocationID == 1) EndPrimitive();
            EmitVertex();
        }"""
    results = program(source, "geom").invoke({"given": [[1, 2], [3, 4]]})
    strips = [
        [[vertex["made"].tolist() for vertex in strip] for strip in results.strips(n)]
        for n in (0, 3)
    ]
    assert strips == [[[1, None]], [[4], [None]]]


def test_tessellation():
    control = """
        layout(vertices = 2) out;
        layout(location = 0) in float given[];
        layout(location = 0) out float made[];
        layout(location = 1) patch out float sum;
        void main() {
            made[gl_InvocationID] = given[gl_InvocationID] * 2;
            barrier();
            sum = made[0] + made[1];
        }"""
    patches = program(control, "tesc").invoke({"given": [[1, 2], [3, 4]]})
    assert (patches["made"].tolist(), patches["sum"].tolist()) == ([[2, 4], [6, 8]], [6, 14])
    evaluation = """
        layout(isolines) in;
        layout(location = 0) in float made[];
        layout(location = 0) out float value;
        void main() { value = mix(made[0], made[1], gl_TessCoord.x); }"""
    points = program(evaluation, "tese").invoke(
        {"made": [2, 4], "TessCoord": [[0, 0, 0], [0.5, 0, 0]]}
    )
    assert points["value"].tolist() == [2, 3]


def test_task_and_mesh():
    head = (
        "layout(local_size_x = 2) in; struct P { uint n[2]; float x; }; taskPayloadSharedEXT P p;"
    )
    task = """
        void main() {
            p.n[gl_LocalInvocationIndex] = gl_GlobalInvocationID.x;
            EmitMeshTasksEXT(3, 2, 1);
        }"""
    tasks = program(head + task, "task", "EXT_mesh_shader").invoke(count=2)
    assert (tasks["p.n"].tolist(), tasks["mesh tasks"].tolist()) == (
        [[0, 1], [2, 3]],
        [[3, 2, 1]] * 2,
    )
    mesh = """
        layout(points, max_vertices = 2, max_primitives = 2) out;
        layout(location = 0) out float value[];
        void main() {
            uint i = gl_LocalInvocationIndex;
            SetMeshOutputsEXT(p.n[0], 1);
            value[i] = p.x + i;
            gl_PrimitivePointIndicesEXT[i] = 0;
        }"""
    meshes = program(head + mesh, "mesh", "EXT_mesh_shader").invoke(
        {"p.n": [[1, 0], [2, 0]], "p.x": 5}
    )
    assert meshes["value"].tolist() == [[5, None], [5, 6]]
    assert meshes["PrimitivePointIndicesEXT"].tolist() == [[0, None]] * 2


@pytest.mark.parametrize(
    ("mode", "op", "operands", "wanted"),
    [
        ("", "fadd", [1, 1.5 * 2**-24], 1 + 2**-23),
        ("[RoundingModeRTZ(32)]", "fadd", [1, 1.5 * 2**-24], 1),
        ("[RoundingModeRTZ(32)]", "fsub", [1, 2**-100], 1 - 2**-24),
        ("", "fmul", [2**-126, 0.5], 2**-127),
        ("[DenormFlushToZero(32)]", "fmul", [2**-126, 0.5], 0),
    ],
)
def test_float_controls(mode, op, operands, wanted):
    shader = parse(f"""
        %a = var Input f32 [Location(0)]
        %b = var Input f32 [Location(1)]
        %out = var Output f32 [Location(0)]
        entry Vertex @main (%a, %b, %out) {mode}
        func @main() {{
          %x = load %a
          %y = load %b
          %r = {op} %x, %y
          store %out, %r
        }}""")
    assert prepare(shader).invoke(dict(enumerate(operands)))[0].tolist() == [wanted]


def test_handles_pass_through_locals_and_parameters():
    shader = parse("""
        %textures = var UniformConstant array<image<f32, Dim2D>, 2> [DescriptorSet(0), Binding(0)]
        %which = var Input u32 [Location(0)]
        %out = var Output f32x4 [Location(0)]
        entry Vertex @main (%which, %out)
        func @first(%given: ptr<Function, image<f32, Dim2D>>) -> f32x4 {
          %image = load %given
          %texel: f32x4 = fetch %image, i32x2 0
          return %texel
        }
        func @main() {
          %held = var image<f32, Dim2D>
          %index = load %which
          %place = element %textures, %index
          %handle = load %place
          store %held, %handle
          %r = call @first(%held)
          store %out, %r
        }""")
    textures = [np.full((1, 1), value, "f4") for value in (5, 6)]
    assert prepare(shader).invoke({0: [1, 0, 1]}, {0: textures})[0][:, 0].tolist() == [6, 5, 6]


def test_every_texel_of_a_sparse_texture_is_resident():
    source = """
        layout(binding = 0) uniform sampler2D t;
        void main() { if (sparseTexelsResidentARB(sparseTextureARB(t, uv, colour))) colour.w = 9; }
    """
    ready = program(FRAGMENT + source, "frag", "ARB_sparse_texture2")
    assert ready.draw((1, 1), {0: np.ones((1, 1), "f4")})[0].tolist() == [[[1, 0, 0, 9]]]


def test_a_helper_past_the_edge_may_fetch_outside_the_image_and_branch_on_it():
    source = """
        layout(binding = 0) uniform sampler2D t;
        void main() { if (texelFetch(t, ivec2(gl_FragCoord.xy), 0).x > 0) colour = vec4(1); }"""
    assert (
        program(FRAGMENT + source, "frag").draw((5, 3), {0: np.ones((3, 5), "f4")})[0].sum() == 60
    )


def test_an_image_atomic_goes_through_a_local_copy_of_the_handle():
    shader = parse(
        """
        %image = var UniformConstant IMAGE [DescriptorSet(0), Binding(0)]
        entry GLCompute @main () [LocalSize(4, 1, 1)]
        func @main() {
          %held = var IMAGE
          %handle = load %image
          store %held, %handle
          %texel: ptr<Image, u32> = texel_pointer %held, i32x2 0, u32 0
          %old = atomic_iadd %texel, u32 1, u32 0, u32 3
        }""".replace("IMAGE", "image<u32, Dim2D, storage, R32ui>")
    )
    counts = np.zeros((1, 2), "u4")
    prepare(shader).dispatch(1, {0: counts})
    assert counts.tolist() == [[12, 0]]
