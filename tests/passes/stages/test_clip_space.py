import pytest
from support.ir import parse
from support.lowering import compiled, is_left_alone, lower

import shadir
from shadir.errors import UnsupportedError, UsageError
from shadir.run import prepare

PASS = "lower-clip-space"

VERTEX = """
layout(location = 0) in vec4 v;
layout(location = 0) out float y;
void main() {
    gl_Position = v;
    y = gl_Position.y;
    if (v.x > 1) return;
    gl_Position.w = 8;
}"""
MESH = """#extension GL_EXT_mesh_shader : require
layout(points, max_vertices = 1, max_primitives = 1) out;
void main() {
    SetMeshOutputsEXT(1, 1);
    gl_PrimitivePointIndicesEXT[0] = 0;
    gl_MeshVerticesEXT[0].gl_Position = vec4(1, 2, 3, 5);
    gl_MeshVerticesEXT[0].gl_Position.%s = 7;
}"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [[2, -3, 1.5, 4], [0, -3, 3.5, 8]]),
        ("flip-y=false", [[2, 3, 1.5, 4], [0, 3, 3.5, 8]]),
        ("depth=keep", [[2, -3, -1, 4], [0, -3, -1, 8]]),
        ("depth=minus-one-to-one", [[2, -3, -6, 4], [0, -3, -10, 8]]),
    ],
)
def test_each_return_gives_the_fixed_position(options, expected):
    module = lower(compiled("vert", VERTEX), f"{PASS}({options})")
    outputs = prepare(module).invoke({"v": [[2, 3, -1, 4], [0, 3, -1, 4]]})
    assert (outputs["Position"].tolist(), outputs["y"].tolist()) == (expected, [3, 3])


def test_a_position_emitted_twice_is_fixed_once():
    source = """
    layout(points) in; layout(line_strip, max_vertices = 2) out;
    void emit() { EmitVertex(); }
    void main() { gl_Position = vec4(1, 2, 3, 5); emit(); emit(); }"""
    [strip] = prepare(lower(compiled("geom", source), PASS)).invoke().strips()
    assert [vertex["Position"].tolist() for vertex in strip] == [[1, -2, 4, 5]] * 2


def test_a_mesh_shader_s_stores():
    module = lower(compiled("mesh", MESH % "y", "vulkan1.3"), PASS, "vulkan1.3")
    assert prepare(module).invoke()["Position"].tolist() == [[[1, -7, 4, 5]]]


@pytest.mark.parametrize("component", "zw")
def test_a_mesh_shader_s_depth_cannot_be_remapped_piecemeal(component):
    with pytest.raises(UnsupportedError, match="store each position whole"):
        lower(compiled("mesh", MESH % component, "vulkan1.3"), PASS, "vulkan1.3")


def test_one_entry_point_of_several():
    text = """
    %p = var Output f32x4 [BuiltIn(Position)]
    entry Vertex @a (%p)
    entry Vertex @b (%p)
    func @a() { store %p, (1.0, 1.0, 1.0, 1.0) }
    func @b() { store %p, (1.0, 1.0, 1.0, 1.0) }"""
    module = lower(shadir.Module(parse(text)), f"{PASS}(entry=b)")
    assert [prepare(module, entry=name).invoke()["Position"][0, 1] for name in "ab"] == [1, -1]
    with pytest.raises(UsageError, match="no entry point named 'c'"):
        module.optimize(passes=f"{PASS}(entry=c)")


def test_two_stages_of_one_pipeline_are_not_both_flipped():
    text = """
    %p = var Output f32x4 [BuiltIn(Position)]
    entry Vertex @a (%p)
    entry TessellationEvaluation @b (%p)
    func @a() { store %p, (1.0, 1.0, 1.0, 1.0) }
    func @b() { store %p, (1.0, 1.0, 1.0, 1.0) }"""
    with pytest.raises(UsageError, match="name the last of them"):
        shadir.Module(parse(text)).optimize(passes=PASS)


def test_a_position_that_is_lowered_already():
    module = shadir.load(compiled("vert", VERTEX))
    module.optimize(passes=f"lower-io(modes=output),{PASS}", debug=True)
    assert prepare(module).invoke({"v": [2, 3, -1, 4]})["Position"].tolist() == [[2, -3, 1.5, 4]]


def test_a_stage_that_gives_no_position_stays():
    assert is_left_alone(compiled("vert", "void main() { gl_PointSize = 1; }"), PASS)
