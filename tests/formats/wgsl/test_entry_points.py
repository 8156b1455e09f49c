"""Inputs, outputs and built-ins on WebGPU, and the picture that a pipeline draws."""

import numpy as np
import pytest
from support.ir import parse
from support.lowering import compiled
from support.webgpu.device import create_module, device, validate_wgsl
from support.webgpu.differential import assert_runs_alike, translate
from support.webgpu.textures import download
from wgpu import TextureUsage

import shadir
from shadir.errors import UnsupportedError


def written(stage, source, **settings):
    return translate(shadir.load(compiled(stage, source)).ir, **settings)


@pytest.mark.parametrize("optimize", [True, False])
def test_aggregates_components_and_draw_parameters_in_a_vertex_shader(optimize):
    source = """
    layout(location = 0) in mat2 m;
    layout(location = 2, component = 1) in vec2 middle;
    layout(location = 2, component = 3) in float last;
    layout(location = 0) out Block { vec2 pair[2]; flat int n; } block;
    layout(location = 3) out float low;
    layout(location = 3, component = 2) out vec2 high;
    void finish() { high = middle * low; gl_Position.y += last; }
    void main() {
        gl_Position = vec4(m[0], m[gl_VertexIndex & 1]);
        gl_PointSize = 1;
        block.pair = vec2[](middle, m[1]);
        block.pair[gl_InstanceIndex & 1].y = last;
        block.n = gl_VertexIndex - gl_BaseVertex + gl_BaseInstance;
        low = block.pair[0].y;
        finish();
    }"""
    assert_runs_alike(compiled("vert", source), optimize)


def test_built_ins_narrow_outputs_and_discard_in_a_fragment_shader():
    source = """
    layout(location = 0) noperspective centroid in vec2 v[2];
    layout(location = 0, index = 0) out vec3 colour;
    layout(location = 0, index = 1) out vec4 factor;
    void clip() { if (v[0].x < 0.2) discard; }
    void main() {
        clip();
        colour = gl_FrontFacing ? gl_FragCoord.xyz : v[1].xyx;
        factor = vec4(v[0], v[1]);
        gl_FragDepth = v[0].y;
    }"""
    wgsl = assert_runs_alike(compiled("frag", source), optimize=False)
    assert "@location(1) @interpolate(linear, centroid) v_1: vec2f" in wgsl


def test_the_sample_mask_is_one_word():
    # It is not run, as naga's own SPIR-V for a sample mask is not valid.
    wgsl, _ = written("frag", "void main() { gl_SampleMask[0] = gl_SampleMaskIn[0] & 5; }")
    validate_wgsl(wgsl)
    assert "let gl_SampleMaskIn = array<i32, 1>(i32(sample_mask));" in wgsl
    assert "return FragmentOutput(u32(gl_SampleMask[0]));" in wgsl


def test_the_text_has_no_wrapper_and_no_unused_built_in():
    source = """
    layout(location = 0) in vec4 at;
    layout(location = 1) in vec4 unused;
    invariant gl_Position;
    void main() { gl_Position = at; }"""
    assert written("vert", source)[0] == (
        "struct VertexOutput {\n"
        "  @builtin(position) @invariant gl_Position: vec4f,\n"
        "}\n\n"
        "@vertex\n"
        "fn main(@location(0) at: vec4f) -> VertexOutput {\n"
        "  var out: VertexOutput;\n"
        "  out.gl_Position = at;\n"
        "  out.gl_Position.y = -out.gl_Position.y;\n"
        "  return out;\n"
        "}\n"
    )


# Its corners go counter-clockwise as Vulkan sees them, round the top left of the picture.
TRIANGLE = """
layout(location = 0) out vec4 corner;
void main() {
    corner = vec4(gl_VertexIndex == 2 ? 1.1 : -1, gl_VertexIndex == 1 ? 0.1 : -1, 0, 1);
    gl_Position = corner;
}"""
# The vertex shader says neither that its output is flat, nor that two components are enough.
SHADE = """
layout(location = 0) flat in vec2 first;
layout(location = 0) out vec4 colour;
void main() { colour = vec4(gl_FrontFacing, gl_FragCoord.y, dFdy(gl_FragCoord.y), first.x); }"""


def draw(**settings):
    fragment, description = written("frag", SHADE)
    varyings = description["entryPoints"][0]["varyings"]
    vertex, _ = written("vert", TRIANGLE, varyings=varyings, **settings)
    pipeline = device().create_render_pipeline(
        layout="auto",
        vertex={"module": create_module(vertex)},
        primitive={"front_face": "ccw"},
        fragment={"module": create_module(fragment), "targets": [{"format": "rgba32float"}]},
    )
    usage = TextureUsage.RENDER_ATTACHMENT | TextureUsage.COPY_SRC
    target = device().create_texture(size=(2, 2, 1), format="rgba32float", usage=usage)
    cleared = {"load_op": "clear", "store_op": "store", "clear_value": (0, 0, 0, 0)}
    encoder = device().create_command_encoder()
    drawing = encoder.begin_render_pass(
        color_attachments=[cleared | {"view": target.create_view()}]
    )
    drawing.set_pipeline(pipeline)
    drawing.draw(3)
    drawing.end()
    device().queue.submit([encoder.finish()])
    return download(target, np.float32, 4)[0, :, 0].tolist()


def test_a_pipeline_draws_the_picture_that_vulkan_does():
    assert draw() == [[1, 0.5, 1, -1], [0, 0, 0, 0]]
    assert draw(flip_y=False) == [[0, 0, 0, 0], [0, 1.5, 1, -1]]


def test_entry_points_get_only_their_own_inputs_and_outputs():
    shader = parse("""
    %p = var Output f32x4 = (0.0, 1.0, 0.0, 1.0) [BuiltIn(Position)]
    %between = var Output i32 [Location(0)]
    %depth = var Output f32 [BuiltIn(FragDepth)]
    entry Vertex @placed (%p)
    entry Vertex @unplaced (%between)
    entry Fragment @empty (%depth) [OriginUpperLeft]
    func @placed() { return }
    func @unplaced() { store %between, 1 }
    func @empty() { return }""")
    wgsl, description = translate(shader)
    validate_wgsl(wgsl)
    outputs = [
        [each.get("builtin", each.get("interpolation")) for each in entry["outputs"]]
        for entry in description["entryPoints"]
    ]
    assert outputs == [["position"], ["position", "flat"], []]
    assert "out.p = vec4f(0.0, 1.0, 0.0, 1.0);" in wgsl


@pytest.mark.parametrize(
    ("stage", "source", "construct"),
    [
        ("vert", "void main() { gl_PointSize = 2; }", "built-in output PointSize"),
        ("vert", "void main() { gl_CullDistance[0] = 2; }", "built-in output CullDistance"),
        (
            "vert",
            "layout(binding = 0, r32f) uniform image1D i; void main() {imageStore(i, 0, vec4(1));}",
            "writable buffer or texture in a vertex shader",
        ),
        (
            "frag",
            "layout(early_fragment_tests) in; void main() { if (gl_FrontFacing) discard; }",
            "early fragment tests",
        ),
        (
            "frag",
            "void end() { if (gl_FrontFacing) discard; } void main() { for (;; end()) {} }",
            "discard in a function that cannot be inlined",
        ),
        ("tese", "layout(triangles) in; void main() {}", "TessellationEvaluation stage"),
    ],
)
def test_what_is_refused(stage, source, construct):
    with pytest.raises(UnsupportedError, match=f"WebGPU has no {construct}"):
        written(stage, source)


@pytest.mark.parametrize(
    ("declaration", "use", "construct"),
    [
        ("Input f32 [Location(0)]", "%x = load %b", "two variables at location 0"),
        (
            "UniformConstant image<f32, Dim2D>",
            "%i = load %b\n %t = fetch %i, (0, 0)\n %x = extract %t, 0",
            "resource without a binding",
        ),
    ],
)
def test_what_vulkan_forbids_too_is_refused(declaration, use, construct):
    shader = parse(f"""
    %a = var Input f32 [Location(0)]
    %b = var {declaration}
    %out = var Output f32 [Location(0)]
    entry Vertex @main (%a, %out)
    func @main() {{
        {use}
        %y = load %a
        %sum = fadd %x, %y
        store %out, %sum
    }}""")
    with pytest.raises(UnsupportedError, match=f"WebGPU has no {construct}"):
        translate(shader)


def test_a_built_in_that_is_declared_twice_is_refused():
    shader = parse("""
    %a = var Output f32x4 [BuiltIn(Position)]
    %b = var Output f32x4 [BuiltIn(Position)]
    entry Vertex @main (%a, %b)
    func @main() {
        store %a, (0.0, 0.0, 0.0, 1.0)
        store %b, (1.0, 0.0, 0.0, 1.0)
    }""")
    with pytest.raises(UnsupportedError, match="two variables for the built-in position"):
        translate(shader)


def test_a_point_size_can_be_ignored():
    wgsl, _ = written("vert", "void main() { gl_PointSize = 2; }", ignore_point_size=True)
    assert "2.0" not in wgsl
