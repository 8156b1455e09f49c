"""Tracing one invocation, and watching one variable."""

import numpy as np
import pytest
from support.command import shadir
from support.judges import require
from support.running import glsl, program

from shadir.errors import UsageError
from shadir.run.arrays import load_array
from shadir.run.debug import lines

FRAGMENT = """layout(location = 0) out vec4 colour; struct Hit { bool found; vec2 at; };
void twice(float x,
           out float y) { y = 2.0 * x; }
void main() {
    float x = gl_FragCoord.x, sum = dFdx(x * x);
    for (int i = 0; i < 9; i++) {
        if (i == 1) { sum += 1.0;
            break; }
        twice(sum, sum); }
    Hit hit; hit.at.y = sum;
    float w[2] = float[](1, 2);
    if (x > 2.0) { float late = log(3.0 - x); sum = late; }
    colour = vec4(sum, w[int(gl_FragCoord.y) / 8], 0, 1); }"""
COMPUTE = """layout(local_size_x = 2, local_size_y = 2) in; shared uint tile[4];
layout(binding = 0) buffer B { uint count; };
void main() { uint l = gl_LocalInvocationIndex; tile[l] = gl_GlobalInvocationID.x;
    barrier(); int other = -int(tile[3 - l]);
    uint ticket = atomicAdd(count, 1u); }"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.spv").write_bytes(glsl(FRAGMENT, "frag"))
    (tmp_path / "c.spv").write_bytes(glsl(COMPUTE))
    return lambda line: shadir("run", *line.split())


def test_a_pixel_is_traced_with_its_quad_whatever_others_do(run):
    """The rows from 16 on index past an array."""
    done = run("f.spv --size 5x20 --pixel 1,3")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.replace("shader.frag:", "").splitlines() == [
        "5: x = 1.5; sum = 2.0  [gl_FragCoord.x = 1.5]",
        "6: i = 0; condition is true",
        "7: condition is false  [i = 0]",
        "9: calls twice  [sum = 2.0]",
        "3:   x = 2.0; y = 4.0",
        "9: sum = 4.0",
        "6: i = 1  [i = 0]",
        "6: condition is true  [i = 1]",
        "7: condition is true; sum = 5.0  [i = 1, sum = 4.0]",
        "8: breaks",
        "10: hit.at.y = 5.0  [sum = 5.0]",
        "11: w = [1.0, 2.0]",
        "12: condition is false  [x = 1.5]",
        "13: colour = (5.0, 1.0, 0.0, 1.0)  [sum = 5.0, gl_FragCoord.y = 3.5, w[0] = 1.0]",
    ]


def test_a_trace_ends_at_its_own_fault(run):
    done = run("f.spv --size 5x20 --pixel 1,17")
    assert done.returncode == 1 and done.stdout.splitlines()[-1].startswith("shader.frag:13:")
    assert "in pixel (1, 17)\n  shader.frag:13: the index 2 is outside w" in done.stderr


def test_an_invocation_sees_its_workgroup_and_the_buffer_as_others_left_it():
    count = np.zeros(1, np.uint32)
    session = program(COMPUTE, debug=True).dispatch((3, 2), {0: count}).session
    trace = session.trace(2, 3)
    assert trace.invocation == "invocation (2, 3, 0)"
    assert "other = -3  [l = 2, tile[1] = 3]" in str(trace) and "ticket = 18" in str(trace)
    assert session.watch("ticket")[0, 3].tolist() == [14, 15, 18, 19, 22, 23]
    assert count == 0


def test_hlsl_is_traced_unoptimised(run, tmp_path):
    require("glslang")
    source = """float twice(float x) {
        return 2 * x; }
        float4 main() : SV_Target { float a = twice(3); return a; }"""
    (tmp_path / "a.ps.hlsl").write_text(source)
    traced = run("a.ps.hlsl --pixel 0,0").stdout
    assert "twice() = 6.0  [x = 3.0]" in traced and "a = 6.0" in traced


def test_a_long_trace_is_cut(run, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINES", 3)
    done = run("f.spv --pixel 0,0")
    assert (done.returncode, done.stdout.count("\n")) == (0, 3) and "is cut" in done.stderr


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("sum:5", [2, 2, 6, 6]),
        ("y", [4, 4, 12, 12]),
        ("hit.at", [[None, 5], [None, 5], [None, 13], [None, 13]]),
        ("w[1]", [2] * 4),
        ("late", [None, None, np.float32(np.log(0.5)), None]),
    ],
)
def test_a_watch_has_the_last_value_and_is_masked_where_there_is_none(name, wanted):
    session = program(FRAGMENT, "frag", debug=True).draw((4, 3)).session
    assert session.watch(name).tolist() == [wanted] * 3


def test_a_watch_is_saved_as_an_array_or_scaled_into_a_picture(run):
    assert run("f.spv --size 4x1 --watch late -o late.npy").returncode == 0
    assert np.isnan(load_array("late.npy")).tolist() == [[True, True, False, True]]
    done = run("c.spv --zeros 0=uint32:1 --watch other -o other.png")
    assert done.stdout == "other: black is -1, and white is 0\n"
    assert load_array("other.png")[0].tolist() == [[0, 0, 0, 255], [255] * 4]


def test_flawed_pixels_can_be_marked(run):
    done = run("f.spv --size 4x1 -o out.png --mark")
    assert "undefined in pixel (3, 0)\n  shader.frag:12: log(-0.5)" in done.stderr
    assert load_array("out.png")[0, 2:].tolist() == [[0, 255, 0, 255], [255, 0, 255, 255]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("f.spv --size 4x4 --pixel 4,0", "there is no pixel (4, 0) among the 4x4 that run"),
        ("f.spv --pixel 4", "--pixel takes two numbers"),
        ("f.spv --invocation 4", "takes --pixel"),
        ("c.spv --zeros 0=uint32:1 --pixel 0,0", "takes --invocation"),
        ("f.spv --pixel 0,0 --engine native", "only the interpreter can be debugged"),
        ("f.spv --watch sum", "give -o FILE"),
        ("f.spv --watch x -o a.npy", "add a line, as in x:12 (main), x:3 (twice)"),
        ("f.spv --watch nope -o a.npy", "uses no variable 'nope'; it uses: gl_FragCoord, x, sum"),
        ("f.spv --watch hit -o a.npy", "name a part"),
        ("f.spv --watch hit.at.z -o a.npy", "there is no .z in a f32x2"),
        ("f.spv --mark -o a.npy", "give -o FILE.png"),
    ],
)
def test_refusals(run, line, message):
    done = run(line)
    assert done.returncode == 2 and message in done.stderr


def test_a_session_needs_the_option():
    with pytest.raises(UsageError, match="debug=True"):
        _ = program(FRAGMENT, "frag").draw((1, 1)).session


def test_a_shadertoy_trace_has_no_wrappers_and_zeroes_where_declared(run, tmp_path):
    require("glslang")
    (tmp_path / "t.glsl").write_text(
        "float g = 2.0;\nvoid mainImage(out vec4 c, vec2 p) {\nfloat n;\nwhile (n < 1.0) n += g; }"
    )
    first, second, third, *_ = run("t.glsl --size 1x1 --pixel 0,0").stdout.splitlines()
    assert (first, third) == ("t.glsl:1: g = 2.0", "t.glsl:3: n = 0.0")
    assert second.startswith("t.glsl:2: c = ")
