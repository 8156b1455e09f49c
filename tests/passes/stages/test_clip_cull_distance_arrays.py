import numpy as np
import pytest
from support.lowering import compiled, is_left_alone, lower, numbered

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.run import prepare

PASS = "lower-clip-cull-distance-arrays"

VERTEX = """
out float gl_ClipDistance[2], gl_CullDistance[3];
layout(location = 0) in int n;
void main() {
    gl_Position = vec4(1);
    gl_ClipDistance = float[](1, 2);
    for (int i = 0; i < 3; i++) gl_CullDistance[i] = 10 * n + i;
}"""


def has_no_cull_distances(module):
    return "CullDistance" not in str(module)


def test_cull_distances_follow_clip_distances():
    module = lower(compiled("vert", VERTEX), PASS)
    outputs = prepare(module).invoke({"n": [1, 2]})
    assert outputs["ClipDistance"].tolist() == [[1, 2, 10, 11, 12], [1, 2, 20, 21, 22]]
    assert outputs["Position"].tolist() == [[1] * 4] * 2
    assert has_no_cull_distances(module)
    assert "clip2_cull3" in numbered(module, spv.Decoration.BuiltIn)


def test_a_later_stage_is_told_where_they_start():
    source = """
    in float gl_CullDistance[3];
    layout(location = 0) out float o;
    void main() { o = gl_CullDistance[1]; }"""
    module = lower(compiled("frag", source), f"{PASS}(clip-size=2)")
    assert prepare(module).invoke({"ClipDistance": [1, 2, 10, 11, 12]})["o"].tolist() == [11]
    assert has_no_cull_distances(module)


def test_arrays_of_vertices():
    source = """
    layout(lines) in; layout(points, max_vertices = 1) out;
    in gl_PerVertex { float gl_ClipDistance[1]; float gl_CullDistance[2]; } gl_in[];
    out gl_PerVertex { float gl_CullDistance[2]; };
    void main() {
        gl_CullDistance = gl_in[1].gl_CullDistance;
        gl_CullDistance[0] += gl_in[1].gl_ClipDistance[0];
        EmitVertex();
    }"""
    module = lower(compiled("geom", source), PASS)
    [[vertex]] = prepare(module).invoke({"ClipDistance": np.arange(6).reshape(2, 3)}).strips()
    assert vertex["ClipDistance"].tolist() == [7, 5]
    assert has_no_cull_distances(module)


def test_clip_distances_alone_stay():
    assert is_left_alone(compiled("vert", "void main() { gl_ClipDistance[0] = 1; }"), PASS)


def test_too_little_room():
    with pytest.raises(UsageError, match="clip-size is 1, but the shader has 2"):
        lower(compiled("vert", VERTEX), f"{PASS}(clip-size=1)")
