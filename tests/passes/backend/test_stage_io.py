import pytest
from support.backend import apply, code, glsl, lower, modes_left, names
from support.ir import check

from shadir.errors import WriteError
from shadir.formats.spirv.writer import write_spirv
from shadir.grammar import spv
from shadir.ir.intrinsics import STAGE, literal
from shadir.passes import PASSES

LOWER_IO = PASSES["lower-io"]


def test_locations_components_and_vertices():
    check(LOWER_IO, """
        capability Shader, Geometry, Float64
        struct $V [Block] { a: f32x2 [Location(3), Component(2)]; b: array<f64x3, 2> }
        %in = var Input array<$V, 3>
        %position = var Output f32x4 [BuiltIn(Position)]
        entry Geometry @main (%in, %position) [Triangles, OutputPoints, OutputVertices(1)]
        func @main() { }
        func @f(%vertex: i32, %i: i32) -> f64 {
        - %v = element %in, %vertex
        - %a = member %v, a
        - %at = element %a, 1
        - %y = load %at
        + %y: f32 = load_vertex_input %in, 0, %vertex, base=3, range=1, component=3
        - %w = element %position, 3
        - store %w, %y
        + store_output %position, 0, %y, base=0, range=1, component=3, built_in=Position
        - %b = member %v, b
        - %bi = element %b, %i
        - %last = element %bi, 2
        - %z = load %last
        + %offset: u32 = imul %i, u32 2
        + %z: f64 = load_vertex_input %in, %offset, %vertex, base=5, range=3, component=0
          return %z
        }""")  # fmt: skip


FRAGMENT = """
    layout(location = 0) in vec4 plain[2];
    layout(location = 2) centroid in vec2 inside;
    layout(location = 2, component = 2) centroid in float beside;
    layout(location = 3) flat in int index;
    layout(location = 4) in Block { noperspective vec2 linear; sample float own; } block;
    layout(location = 0) out vec4 color;
    void main() {
        color = plain[index & 1] + beside + block.own;
        color.xy += inside + block.linear + interpolateAtOffset(block.linear, vec2(0.25, -0.125));
        color += interpolateAtSample(plain[index & 1], 0);
        color[index & 3] += interpolateAtCentroid(plain[1][index & 3]);
    }"""

STAGES = {
    "frag": FRAGMENT,
    "vert": """
        struct S { vec2 a; float b[2]; };
        layout(location = 1) in mat3 m; layout(location = 4) in dvec4 d;
        layout(location = 0) in uint i;
        layout(location = 2) out S s[2];
        void main() {
            s[0] = s[1] = S(m[i % 3].xy, float[](float(d.w), m[2][i % 3]));
            s[i & 1].b[i >> 1 & 1] += 1;
            gl_Position = vec4(m[0], 1); gl_ClipDistance[1] = s[1].a.y;
        }""",
    "tesc": """
        layout(vertices = 3) out;
        layout(location = 0) in vec2 a[]; layout(location = 0) out vec2 b[];
        layout(location = 1) patch out vec4 p[2];
        void main() {
            b[gl_InvocationID] = a[2 - gl_InvocationID];
            gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
            barrier();
            p[1][gl_InvocationID] = b[2 - gl_InvocationID].y;
            gl_TessLevelOuter[gl_InvocationID] = 2;
        }""",
    "tese": """
        layout(triangles) in;
        layout(location = 0) in vec2 b[]; layout(location = 1) patch in vec4 p[2];
        void main() { gl_Position = p[1] * gl_TessCoord.x + b[2].y + gl_TessLevelOuter[1]; }""",
    "geom": """
        layout(lines) in; layout(points, max_vertices = 2) out;
        layout(location = 0) in float a[]; layout(location = 0) out float b;
        void main() { for (int i = 0; i < 2; i++) { b = a[i]; gl_Layer = i; EmitVertex(); } }""",
    "mesh": """
        layout(local_size_x = 3) in; layout(triangles, max_vertices = 3, max_primitives = 1) out;
        layout(location = 0) out vec2 uv[]; layout(location = 1) perprimitiveEXT out float tag[];
        void main() {
            SetMeshOutputsEXT(3, 1);
            uint i = gl_LocalInvocationIndex;
            uv[i] = vec2(i); gl_MeshVerticesEXT[i].gl_Position = vec4(i);
            if (i == 0) { tag[0] = 2; gl_PrimitiveTriangleIndicesEXT[0] = uvec3(2, 1, 0); }
        }""",
}


@pytest.mark.parametrize("stage", STAGES)
def test_nothing_is_left_in_any_stage(stage):
    shader = glsl(stage, STAGES[stage], "EXT_mesh_shader" * (stage == "mesh"))
    lowered = lower(shader, "lower-io,lower-system-values")
    assert modes_left(lowered) <= {spv.StorageClass.Function}


def interpolations(shader):
    found = [each for each in code(shader) if each.op in STAGE and "output" not in each.op.name]
    return {(literal(i, "base"), i.op.name, literal(i, "perspective")) for i in found}


def test_qualifiers_choose_the_interpolation():
    assert interpolations(apply(glsl("frag", FRAGMENT), "lower-io")) == {
        (0, "interpolate_pixel", 1),
        (0, "interpolate_at_sample", 1),
        (1, "interpolate_centroid", 1),
        (2, "interpolate_centroid", 1),
        (3, "load_input", 0),
        (4, "interpolate_pixel", 0),
        (4, "interpolate_at_offset", 0),
        (5, "interpolate_sample", 1),
    }


def test_per_sample_leaves_flat_inputs_and_explicit_interpolation():
    lowered = lower(glsl("frag", FRAGMENT), "lower-io(per-sample=true)")
    assert {each[:2] for each in interpolations(lowered)} == {
        *((base, "interpolate_sample") for base in (0, 2, 4, 5)),
        (0, "interpolate_at_sample"),
        (1, "interpolate_centroid"),
        (3, "load_input"),
        (4, "interpolate_at_offset"),
    }


def test_the_writer_names_the_instruction_and_the_pass():
    lowered = apply(glsl("geom", STAGES["geom"]), "lower-io(modes=input)")
    assert "store_output" not in names(lowered)
    with pytest.raises(WriteError, match="`load_vertex_input` of 'a' that the pass lower-io made"):
        write_spirv(lowered)
