import pytest
from support import judges
from support.ir import check
from support.pipelines import inputs_of, linked, outputs_of, stage

from shadir import UsageError, link, load
from shadir.passes import PASSES

NARROW = "GL_EXT_shader_explicit_arithmetic_types"


def pair(declarations, writes, color, extensions="", **options):
    """Link two stages in whose declarations `io` stands for `out` and then for `in`."""
    vertex = stage("vert", declarations.replace(" io ", " out "), writes, extensions)
    fragment = stage("frag", declarations.replace(" io ", " in "), f"color = {color};", extensions)
    return linked(vertex, fragment, **options)


def test_the_pass_links_the_entry_points_of_one_module():
    check(
        PASSES["remove-unused-varyings"],
        """
        %p = var Input f32 [Location(0)]
      - %dead = var Output f32 [Location(0)]
      - %half = var Output f32 [Location(1)]
      - %given = var Input f32 [Location(1)]
        %color = var Output f32 [Location(0)]
      - entry Vertex @vertex (%p, %dead, %half)
      - entry Fragment @fragment (%given, %color)
      + entry Vertex @vertex (%p)
      + entry Fragment @fragment (%color)
        func @vertex() {
      -   %x = load %p
      -   %y = fmul %x, %x
      -   store %dead, %y
      -   store %half, 0.5
        }
        func @fragment() {
      -   %v = load %given
      -   store %color, %v
      +   store %color, 0.5
        }""",
    )


def test_unread_outputs_and_components_go_with_their_code():
    vertex, fragment = pair(
        "@0 io vec4 dead; @1 io vec4 some; @2 io vec2 all;",
        "dead = sin(q); some = q * p; all = q.xy + dead.x * 0.0; all.y = p.x;",
        "vec4((some * 2.0).yw, all)",
    )
    assert outputs_of(vertex) == inputs_of(fragment) == "1 f32x2, 2 f32x2"
    assert "Sin" not in judges.disassemble(vertex)
    assert inputs_of(vertex) == "0 f32x4, 1 f32x4"


def test_constants_and_duplicates():
    vertex, fragment = pair(
        "@0 io vec3 a; @1 io vec2 b; @2 flat io float c; @3 io float d; @4 io float far;",
        """a = vec3(q.x, 2, q.x); b = vec2(q.x, p.y); c = q.x; far = 1.0 / 0.0;
        if (q.y > 0.5) d = 1; else d = 3;""",
        "vec4(a + d, b.x * b.y + c + float(isinf(far)))",
    )
    assert outputs_of(vertex) == inputs_of(fragment) == "0 f32, 1 f32, 2 f32, 3 f32, 4 f32"


def test_what_is_equal_only_at_times_stays_apart():
    declarations = "@0 out float a; @1 out float b; @2 out float c; @3 in vec4 v[];"
    geometry = stage(
        "geom",
        declarations,
        """for (int i = 0; i < 3; i++) {
            gl_Position = gl_in[i].gl_Position;
            a = v[i].x; b = v[i].x; c = v[i].x;
            if (v[i].y > 0.5) b = 0.0;
            EmitVertex();
        }""",
    )
    fragment = stage(
        "frag", "@0 in float a; @1 in float b; @2 in float c;", "color.xyz = vec3(a, b, c);"
    )
    vertex, geometry, _ = linked(stage("vert", "@3 out vec4 v;", "v = q;"), geometry, fragment)
    assert (outputs_of(vertex), outputs_of(geometry)) == ("3 f32x2", "0 f32, 1 f32")


def test_exact_floats_keep_an_interpolated_constant():
    declarations = "@0 io float a; @1 flat io float b;"
    vertex, _ = pair(declarations, "a = 0.3; b = 0.3;", "vec4(a, b, 0, 1)", exact_floats=True)
    assert outputs_of(vertex) == "0 f32"


def test_blocks_structs_arrays_and_matrices_come_apart():
    vertex, fragment = pair(
        """struct S { float x; vec2 y[2]; }; @0 io Block { mat2 m; S s; flat ivec2 n; } b;
        @8 io float list[3];""",
        """b.m = mat2(q); b.s = S(p.x, vec2[](p.yz, p.zw + q.xy)); b.n = ivec2(q.zw * 9);
        list = float[](p.x, p.y, q.z);""",
        "vec4(b.m[1][0], b.s.y[1], list[b.n.y & 1])",
    )
    assert outputs_of(vertex) == inputs_of(fragment) == "1 f32, 4 f32x2, 5 i32, 8 f32"
    assert "OpTypeArray %float %uint_3" in judges.disassemble(fragment)


def test_an_output_that_is_read_back_becomes_private():
    vertex, _ = pair(
        "@0 io vec2 sum; @1 io float result;",
        """sum.x = 0; for (int i = 0; i < int(q.x * 4) % 8; i++) sum.x += sum.x * q.y + 1;
        result = sum.x;""",
        "vec4(result)",
        passes="",
    )
    assert outputs_of(vertex) == "1 f32"


def test_back_through_every_stage():
    vertex = stage(
        "vert", "@0 out vec4 a; @1 out vec4 b; @2 out float k;", "a = q; b = p * q; k = 4;"
    )
    control = stage(
        "tesc",
        """@0 in vec4 a[]; @1 in vec4 b[]; @2 in float k[]; @0 out vec4 c[]; @1 out vec4 d[];
        @2 out float back[]; @3 patch out vec2 whole; @4 patch out float idle; @5 out float l[];""",
        """c[ID] = a[ID]; d[ID] = b[ID]; back[ID] = a[ID].w; l[ID] = k[ID]; barrier();
        if (ID == 0) { whole = vec2(back[1], back[2]); idle = b[0].x; }""",
    )
    evaluation = stage(
        "tese",
        """@0 in vec4 c[]; @1 in vec4 d[]; @3 patch in vec2 whole; @5 in float l[];
        @0 out vec4 e; @1 out vec4 f;""",
        "e = vec4(c[1].xy, whole.y, l[2]); f = d[0];",
    )
    geometry = stage(
        "geom",
        "@0 in vec4 e[]; @1 in vec4 f[]; @0 out vec4 g; @1 out vec4 h;",
        """for (int i = 0; i < 3; i++) {
            gl_Position = gl_in[i].gl_Position; g = e[i]; h = f[i]; EmitVertex();
        }""",
    )
    fragment = stage("frag", "@0 in vec4 g; @1 in vec4 h;", "color = g.yzww;")
    stages = linked(fragment, geometry, vertex, evaluation, control)
    assert [outputs_of(stages[index]) for index in (2, 4, 3, 1)] == [
        "0 f32x2",
        "0 f32, 2 f32, 3 f32",
        "0 f32x2",
        "0 f32x2",
    ]


def test_mesh_outputs_by_vertex_and_by_primitive():
    mesh = stage(
        "mesh",
        """@0 out vec3 a[]; @1 out vec4 dead[]; @2 perprimitiveEXT out vec2 b[]; @3 out float c[];
        layout(push_constant) uniform Push { vec4 u; };""",
        "a[i] = u.xyz * i; dead[i] = u; c[i] = u.w + i; if (i == 0) b[0] = u.zw;",
    )
    fragment = stage(
        "frag",
        "@0 in vec3 a; @2 perprimitiveEXT in vec2 b; @3 in float c;",
        "color = vec4(a.xz, b.y, c);",
    )
    mesh, fragment = linked(mesh, fragment, pack=True)
    assert outputs_of(mesh) == inputs_of(fragment) == "0 f32x2, 0.2 f32, 1 f32"


def test_inputs_by_vertex_and_interpolation_functions():
    vertex = stage("vert", "@0 out vec4 a; @1 out vec4 b;", "a = q; b = p * q;")
    fragment = stage(
        "frag",
        "@0 pervertexEXT in vec4 a[]; @1 in vec4 b;",
        """color = vec4(a[1].y, a[2].w,
            interpolateAtOffset(b, vec2(0.25)).z, interpolateAtCentroid(b.x));""",
        "GL_EXT_fragment_shader_barycentric",
    )
    vertex, fragment = linked(vertex, fragment, pack=True)
    assert outputs_of(vertex) == inputs_of(fragment) == "0 f32x2, 1 f32x2"


def test_what_others_depend_on_stays():
    vertex, fragment = pair(
        "@1 sample io vec4 each; @2 io vec4 dead;",
        "each = vec4(1); dead = q; gl_PointSize = 2;",
        "each.xxxx",
        pack=True,
    )
    assert outputs_of(vertex) == inputs_of(fragment) == "1 f32x4"
    assert "BuiltIn PointSize" in judges.disassemble(vertex)


def test_captured_and_invariant_outputs_stay_whole():
    vertex = stage(
        "vert",
        """layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out vec4 captured;
        @1 invariant out vec4 steady; @2 out vec4 dead; @5 out float other;""",
        "captured = q; steady = vec4(p.xy, 1, 1); dead = p; other = q.x;",
    )
    fragment = stage(
        "frag", "@1 in vec4 steady; @5 in float other;", "color = steady.wwxx * other;"
    )
    vertex, fragment = linked(vertex, fragment, pack=True)
    assert (outputs_of(vertex), inputs_of(fragment)) == (
        "0 f32x4, 1 f32x4, 2 f32",
        "1 f32x4, 2 f32",
    )


def test_packing_goes_by_type_and_interpolation():
    vertex, fragment = pair(
        """@0 io vec3 a; @1 io vec3 b; @2 io vec2 c; @3 flat io float d; @4 flat io int e;
        @5 noperspective io float f; @6 flat io float g; @9 centroid io float h;""",
        """a = p.xyz; b = q.xyz; c = p.xy * q.zw; d = q.w; e = int(q.x * 7); f = p.w;
        g = p.x + q.x; h = p.y + q.y;""",
        "vec4(a * b + d, c.x * f + c.y * g + e * h)",
        pack=True,
    )
    packed = "0 f32x3, 0.3 f32, 1 f32x2, 1.2 f32x2, 2 f32, 2.1 f32, 3 i32, 4 f32, 5 f32"
    assert outputs_of(vertex) == inputs_of(fragment) == packed


@pytest.mark.parametrize(
    ("pack", "left"),
    [
        (False, "0 f64x3, 2.2 f64, 3 f16x2, 4 f16"),
        (True, "0 f64x2, 1 f64, 1.2 f64, 2 f16x2, 2.2 f16"),
    ],
)
def test_wide_and_narrow_types(pack, left):
    vertex, fragment = pair(
        """@0 flat io dvec4 a; layout(location = 2, component = 2) flat io double b;
        @3 io f16vec3 c; @4 io float16_t d;""",
        "a = q; b = p.x; c = f16vec3(p.yzw); d = float16_t(q.x) * 3.0hf;",
        "vec4(a.xzw * b, c.x + c.z * d)",
        NARROW,
        pack=pack,
    )
    assert outputs_of(vertex) == inputs_of(fragment) == left


def test_types_that_can_only_be_stored_go_whole_or_not_at_all():
    declarations = "@0 io f16vec4 dead; @1 io f16vec2 half_read; @2 io float16_t one;"
    writes = "dead = f16vec4(q); half_read = f16vec2(q.xy); one = float16_t(q.z);"
    vertex, _ = pair(declarations, writes, "vec4(vec2(half_read).x, float(one), 0, 1)", NARROW)
    assert outputs_of(vertex) == "1 f16x2, 2 f16"


def test_an_output_may_be_wider_than_its_input_and_an_unread_input_needs_none():
    vertex = stage("vert", "@0 out vec4 a;", "a = q;")
    fragment = stage("frag", "@0 in vec2 a; @1 in vec4 unread;", "color = a.xyxy;")
    vertex, fragment = linked(vertex, fragment)
    assert outputs_of(vertex) == inputs_of(fragment) == "0 f32x2"


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("@1 in vec4 b;", "at location 1: .* writes vec3 \\('a'\\), .* takes vec4 \\('b'\\)"),
        ("@1 flat in ivec2 b;", "at location 1: the vertex shader writes vec3 .* takes ivec2"),
        ("@2 in vec2 b;", "location 2: the vertex shader writes nothing there, .* takes vec2"),
        ("layout(location = 1, component = 1) in vec2 b;", "component 1: .* vec3 .* at location 1"),
    ],
)
def test_stages_that_do_not_match(declaration, message):
    vertex = stage("vert", "@1 out vec3 a;", "a = q.xyz;")
    with pytest.raises(UsageError, match=message):
        link([vertex, stage("frag", declaration, "color = b.xyxy;")])


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ("vert", "two stages or more"),
        ("vert vert frag", "two vertex shaders"),
        ("vert tese frag", "evaluation shader cannot come straight after a vertex"),
    ],
)
def test_stages_that_make_no_pipeline(kinds, message):
    with pytest.raises(UsageError, match=message):
        link([stage(kind, "", "") for kind in kinds.split()])


def test_an_interface_of_unknown_size_is_left_with_a_warning():
    declarations = "layout(constant_id = 0) const int N = 2; @0 out float a[N]; @9 out float b;"
    vertex = stage("vert", declarations, "a[0] = q.x; b = q.y;")
    with pytest.warns(RuntimeWarning, match="not linked: in the vertex shader, 'a' takes no fixed"):
        assert outputs_of(link([vertex, stage("frag", "", "")])[0]) == "0 f32, 9 f32"
    assert outputs_of(link([vertex, stage("frag", "", "")], spec={"N": 3})[0]) == ""


def test_a_module_is_not_changed():
    modules = [load(stage("vert", "@0 out vec4 a;", "a = q;")), load(stage("frag", "", ""))]
    before = str(modules[0])
    assert outputs_of(link(modules)[0]) == ""
    assert str(modules[0]) == before
