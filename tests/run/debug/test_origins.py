"""Warnings and faults say where an undefined, NaN or infinite value arose."""

# ruff: noqa: E501

import pickle
import re
import warnings

import numpy as np
import pytest
from support.running import glsl, prepared

from shadir.run import Fault
from shadir.run.debug import origins

# One module serves all the cases, which MODE picks among. `v` is (0.25, 0.25) in the first pixel.
FRAGMENT = """layout(location = 0) in vec2 v; layout(location = 0) out vec4 colour;
layout(push_constant) uniform P { int mode; }; struct S { int n; float f[2]; };
float root(float x) { return sqrt(x); }
float outer(float x) { return root(x - 0.5); }
float stale(bool set) { float t; if (set) t = log(-1.0 - v.x);
    return t; }
void half_done(out float a) {}
float pick(int i) { float w[3] = float[](1, 2, 3); return w[i]; }
void main() { vec4 c = vec4(1); float harmless = pow(-v.x, 2.0), far = 1.0 / (v.x - v.x);
    if (mode == 0) c.y = outer(v.x);
    if (mode == 1) c.xy = normalize(v - v.yx);
    if (mode == 2) { vec3 n; n.xy = v; c.xyz = n; }
    if (mode == 3) { vec2 p = vec2(harmless, 0);
        p.y = acos(2.0 * v.y); c.x = p.yx.x; }
    if (mode == 4) { stale(true); c.x = stale(false); }
    if (mode == 5) c.x = dFdx(log2(0.5 - v.x));
    if (mode == 6) { S s = S(1, float[](harmless, 0));
        s.f[1] = (v.x - v.x) / 0.0; S t = s; c.x = t.f[1]; }
    if (mode == 7) c.x = far * 0.0;
    if (mode == 8) c.x = mix(harmless, inversesqrt(v.x - 0.25), v.x < 1.0) + far;
    if (mode == 9) for (int i = 0; i < 4; i++) c.x = asin(float(i));
    if (mode == 10) half_done(c.w);
    if (mode == 11 && v.x < 0.5) c.x = dFdx(v.x);
    if (mode == 12) c.x = subgroupShuffleXor(v.x < 0.5 ? harmless :
        log(-v.x), 1u);
    if (mode == 13) c.x = min(far, 1.0) + (harmless > 0.0 ? 1.0 : 0.0) * 0.0 * 0.0;
    if (mode == 14) { colour.xyz = c.xyz; return; }
    if (mode == 15) { c.x = harmless; discard; }
    if (mode == 16 && v.x > 0.5) if (outer(v.y) > 0.0) c.x = 0.0;
    if (mode == 17) c.x = pick(int(4.0 * v.x));
    colour = c; }"""
COMPUTE = """layout(local_size_x = 4) in; shared float tile[4];
layout(binding = 0) buffer B { uint bits; float x[]; };
layout(binding = 1, rgba32f) uniform image2D picture; layout(push_constant) uniform P { int mode; };
void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationIndex; bits = 0x7fc00000u;
    if (mode == 0) { tile[l] = sqrt(6.0 - float(i));
        barrier(); x[i] = tile[3 - l]; }
    if (mode == 1) { if (l < 3) tile[l] = 1.0;
        barrier(); x[i] = tile[3 - l]; }
    if (mode == 2) x[i] = -x[7 - i];
    if (mode == 3) imageStore(picture, ivec2(i, 0), vec4(0, 1.0 / (float(i) - 5.0), 0, 0));
    if (mode == 4) x[i] = subgroupAdd(log(7.0 - float(i))); }"""
SUBGROUPS = "KHR_shader_subgroup_shuffle KHR_shader_subgroup_arithmetic"


@pytest.fixture(scope="module")
def fragment():
    return prepared(glsl(FRAGMENT, "frag", SUBGROUPS))


@pytest.fixture(scope="module")
def compute():
    return prepared(glsl(COMPUTE, "comp", SUBGROUPS))


def said(call, *arguments, **options):
    """The lines of all the warnings, without the names of files."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments, **options)
    return [line for each in caught for line in lines_of(each.message)]


def lines_of(message):
    return [re.sub(r".*shader\.\w+:", "", line.strip()) for line in str(message).splitlines()]


def test_a_warning_names_the_pixel_the_operation_its_line_and_the_calls(fragment):
    with pytest.warns(RuntimeWarning) as caught:
        results = fragment.draw((2, 3), push={"mode": 0})
    assert str(caught[0].message).splitlines() == [
        "the output 'colour' is undefined in 3 pixels, first in pixel (0, 0)",
        "  shader.frag:3: sqrt(-0.25) is undefined: its operand must not be negative",
        "    in root",
        "    called from outer at shader.frag:4",
        "    called from main at shader.frag:10",
    ]
    assert caught[0].filename == __file__
    assert results.flawed("colour").tolist() == [[True, False]] * 3


@pytest.mark.parametrize(
    ("mode", "kind", "origin"),
    [
        (1, "NaN", "11: normalize((0.0, 0.0)) gives (nan, nan)"),
        (2, "undefined", "12: n.z is read before it is written"),
        (3, "undefined", "14: acos(1.5) is undefined: its operand must be from -1 to 1"),
        (4, "undefined", "6: t is read before it is written"),
        (5, "undefined", "16: log2(-0.25) is undefined: its operand must be positive, in pixel (1, 0)"),
        (6, "NaN", "18: 0.0 / 0.0 gives nan"),
        (7, "NaN", "9: 1.0 / 0.0 gives inf"),
        (8, "undefined", "20: inversesqrt(0.0) is undefined: its operand must be positive"),
        (9, "undefined", "21: asin(3.0) is undefined: its operand must be from -1 to 1"),
        (10, "undefined", "22: an out parameter is read before it is written"),
        (11, "undefined", "23: dFdx(0.25) is undefined: it needs an invocation of its quad that is not active here"),
        (12, "undefined", "25: log(-0.75) is undefined: its operand must be positive, in pixel (1, 0)"),
        (13, "undefined", "9: pow(-0.25, 2.0) is undefined: the base must be positive, or zero with a positive exponent"),
        (14, "undefined", "colour.w is never written there"),
    ],
)  # fmt: skip
def test_the_origin_is_that_of_the_very_scalar(fragment, mode, kind, origin):
    lines = said(fragment.draw, (2, 2), push={"mode": mode})
    assert lines[0].startswith(f"the output 'colour' is {kind} in ")
    assert lines[1] == origin


@pytest.mark.parametrize("mode", [15, 99])
def test_a_flaw_that_reaches_no_output_is_not_reported(fragment, mode):
    assert said(fragment.draw, (3, 3), push={"mode": mode}) == []


def test_diagnosis_can_be_turned_off():
    program = prepared(glsl(FRAGMENT, "frag", SUBGROUPS), diagnose=False)
    assert len(said(program.draw, (2, 2), push={"mode": 0})) == 1
    assert said(program.draw, (2, 2), push={"mode": 1}) == []


def test_past_its_memory_the_tracker_gives_an_earlier_run_of_the_same_line(fragment, monkeypatch):
    monkeypatch.setattr(origins, "_MAX_KEPT_BYTES", 0)
    assert said(fragment.draw, (2, 2), push={"mode": 9})[1].startswith("21: asin(2.0)")


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [
        (16, ["29: a branch on an undefined value, in pixel (1, 0)", "3: sqrt(-0.25) is undefined: its operand must not be negative", "in root", "4", "29"]),
        (17, ["8: access to 'w' with an out-of-bounds index, in pixel (1, 0)", "8: the index 3 is outside w, which has 3 elements", "in pick", "30"]),
    ],
)  # fmt: skip
def test_a_fault_names_the_origin_of_its_condition_or_index(fragment, mode, wanted):
    with pytest.raises(Fault) as caught:
        fragment.draw((2, 2), push={"mode": mode})
    assert lines_of(pickle.loads(pickle.dumps(caught.value))) == wanted


@pytest.mark.parametrize(
    ("mode", "summary", "origin", "invocation"),
    [
        (0, "undefined values to storage buffer 'B' (set 0, binding 0), first at byte 20", "5: sqrt(-1.0)", 7),
        (1, "undefined values", "8: tile[3] is read before it is written", 0),
        (2, "NaN values to storage buffer 'B' (set 0, binding 0), first at byte 8", "9: x[6] holds nan", 1),
        (3, "infinite values to storage image 'picture' (set 0, binding 1), first at texel (5, 0, 0)", "10: 1.0 / 0.0 gives inf", 5),
        (4, "first at byte 20", "11: log(0.0)", 7),
    ],
)  # fmt: skip
def test_origins_are_followed_through_memory_and_other_invocations(
    compute, mode, summary, origin, invocation
):
    """Neither the NaN that was given, nor an integer with a NaN's bits, is a flaw."""
    x, picture = np.zeros(9, np.float32), np.zeros((1, 8, 4), np.float32)
    x[7] = np.nan
    lines = said(compute.dispatch, 2, {0: x, 1: picture}, push={"mode": mode})
    assert len(lines) == 3 and summary in lines[0] and lines[1].startswith(origin)
    assert lines[1].endswith(f", in invocation ({invocation}, 0, 0)")


def test_a_value_is_followed_into_an_earlier_batch():
    source = """layout(local_size_x = 1024) in; layout(binding = 0) buffer B { float a, b; };
        void main() { uint i = gl_GlobalInvocationID.x; if (i == 3) b = log(b);
        if (i == 20000) a = b; }"""
    lines = said(prepared(glsl(source)).dispatch, 20, {0: np.zeros(2, np.float32)})
    assert "byte 0" in lines[0] and lines[1].startswith("2: log(0.0)") and "(3, 0, 0)" in lines[1]


def test_a_vertex_shader_need_not_write_its_optional_built_ins():
    source = "layout(location = 0) in float w; void main() { gl_Position = vec4(1.0 / w); }"
    assert said(prepared(glsl(source, "vert")).invoke, {"w": [1, 0]})[:2] == [
        "the output 'gl_Position' is infinite in invocation 1",
        "1: 1.0 / 0.0 gives inf",
    ]


def test_a_geometry_shader_is_judged_by_the_vertices_that_it_emits():
    source = """layout(points) in; layout(points, max_vertices = 3) out;
        layout(location = 0) in float w[]; void main() { for (int i = 0; i < 3; i++) {
            gl_Position = vec4(sqrt(w[0] - float(i))); EmitVertex(); }
        gl_Position.x = log(-w[0]); }"""
    lines = said(prepared(glsl(source, "geom")).invoke, {"w": [[2], [0.5]]})
    assert lines[0] == "the output 'gl_Position' is undefined in invocation 1"
    assert len(lines) == 3 and lines[1].startswith("3: sqrt(-0.5)")
