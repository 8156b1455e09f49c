"""Exactly which components are undefined, and what a lenient run makes of faults."""

from dataclasses import replace

import numpy as np
import pytest
from support.ir import parse
from support.running import glsl

import shadir
from shadir.errors import InputError
from shadir.run import Sampler, prepare
from shadir.run.inputs import Image, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options

LENIENT = Options(lenient=True, max_steps=1000)
BUFFER = (0, 0, 0)


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("%r = iadd %half, %whole", [2, None]),
        ("%r = shuffle %half, %whole, 1, 3", [None, 2]),
        ("%r = insert u32 9, %half, 1", [1, 9]),
        ("%r = select %yes, %whole, %half", [1, 2]),
        ("%r = select bool undef, %whole, %half", [1, None]),
        ("%c = and bool undef, false\n %r = select %c, u32x2 undef, %whole", [1, 2]),
        ("%c = or bool undef, %yes\n %r = select %c, %whole, u32x2 undef", [1, 2]),
        ("%r = udiv %whole, (0, 1)", [None, 2]),
        ("%r: u32x2 = if %yes { yield %whole } else { yield %half }", [1, 2]),
        ("%m = var u32x2\n %y = element %m, 1\n store %y, 5\n %r = load %m", [None, 5]),
        ("%m = var u32x2\n store %m, %whole\n store %m, %half\n %r = load %m", [1, None]),
        ("%b: u16x4 = bitcast %half\n %r: u32x2 = bitcast %b", [1, None]),
    ],
)
def test_undefinedness_follows_each_component(body, wanted):
    shader = parse(f"""
        capability Shader, Int16
        %in = var Input u32x2 [Location(0)]
        %out = var Output u32x2 [Location(0)]
        entry Vertex @main (%in, %out)
        func @main() {{
          %whole = load %in
          %x = extract %whole, 0
          %yes = ieq %x, 1
          %half = insert %x, u32x2 undef, 0
          {body}
          store %out, %r
        }}""")
    assert prepare(shader).invoke({0: [[1, 2], [0, 0]]})[0][0].tolist() == wanted


def interpreter(source, stage="comp", extensions=""):
    shader = shadir.load(glsl(source, stage, extensions)).ir
    return Interpreter(shader, shader.entry_points[0])


def leniently(body, options=LENIENT, type="uint"):
    """The buffer after four lanes ran, with None where undefined; and all that was seen."""
    source = f"""
        layout(local_size_x = 4) in; layout(binding = 0) buffer B {{ {type} v[]; }}; shared uint s;
        uint stale(bool set) {{ uint kept; if (set) kept = 3; return kept; }}
        void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"""
    seen = interpreter(source).run(Inputs(buffers={BUFFER: np.zeros(16, np.uint8)}), options)
    final = seen.buffers[BUFFER]
    values = final.values.view("u4" if type == "uint" else "f4")
    return np.ma.array(values, mask=final.undefined[::4]).tolist(), seen


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("uint a[2] = uint[](5, 6); v[i] = a[i];", [5, 6, None, None]),
        ("stale(true); v[i] = stale(i < 1);", [3, None, None, None]),
        ("v[0] = i; v[1] = 7;", [None, 7, 0, 0]),
        ("if (i == 1) s = 8; v[i] = s;", [None, 8, None, None]),
        ("if (i == 1) s = 8; barrier(); v[i] = s;", [8, 8, 8, 8]),
        ("s = 0; barrier(); atomicAdd(s, 1); v[i] = s;", [None] * 4),
        ("v[i] = 1; while (i == 2) {}", [None] * 4),
    ],
)
def test_faults_and_races_leave_results_undefined(body, wanted):
    assert leniently(body)[0] == wanted


def test_a_lenient_run_tells_who_was_lost_and_why():
    _, seen = leniently("while (i == 2) {} if (i == 9) v[0] = 1;")
    assert seen.lost.tolist() == [False, False, True, False]
    assert ["still running" in fault for fault in seen.faults] == [True]


def test_options_nudge_floats_and_rule_out_infinities_but_not_guards():
    body = "float x = 1.0 / float(i); v[i] = i < 2 ? x : float(isinf(1.0 / float(i - 2)));"
    values, seen = leniently(body, replace(LENIENT, assume_finite=True), "float")
    assert values == [None, 1, 1, 0]
    assert seen.buffers[BUFFER].float_size.tolist() == [4] * 16
    doubled = replace(LENIENT, perturb=lambda instr, result: result * 2)
    assert leniently(body, doubled, "float")[0] == [np.inf, 2, 1, 0]


def test_an_unknown_call_is_logged_and_overwrites_its_payload_alike_in_any_module():
    def trace(unused, far):
        source = f"""
            {unused}
            layout(binding = 1) uniform accelerationStructureEXT scene;
            layout(binding = 0) buffer B {{ float v[]; }};
            layout(location = 0) rayPayloadEXT float hit;
            void main() {{
                hit = 0.25;
                traceRayEXT(scene, 0, 255, 0, 0, 0, vec3(0), 0.0, vec3(1), {far}, 0);
                v[0] = hit;
            }}"""
        inputs = Inputs(buffers={BUFFER: np.zeros(4, np.uint8)})
        return interpreter(source, "rgen", "EXT_ray_tracing").run(inputs, LENIENT)

    a, b = trace("", 9.0), trace("layout(binding = 2) uniform sampler2D t;", 8.0)
    assert [effect.name for effect in a.effects] == ["OpTraceRayKHR"]
    assert a.effects[0].floats.values[0, -2:].tolist() == [9, 0.25]
    assert b.effects[0].floats.values[0, -2:].tolist() == [8, 0.25]
    assert np.array_equal(a.effects[0].integers.values, b.effects[0].integers.values)
    assert a.buffers[BUFFER].values.view("f4") == b.buffers[BUFFER].values.view("f4") != 0.25


def test_inputs_survive_their_file(tmp_path):
    inputs = Inputs(
        (2, 3, 4),
        {(-1, 0, 0): np.arange(4, dtype="u1")},
        {(1, 2, 3): Image([np.ones((2, 2, 2, 4), "f4"), np.zeros((2, 1, 1, 4), "f4")], 2)},
        {(1, 2, 3): Sampler("nearest", border=(1, 0, 0, 1))},
        {"location 0": np.eye(2, dtype="f2")},
        {7: 1 << 63},
        8,
        "other",
        {(0, 1, 0): (0, 2, 0)},
        [((-1, 0, 0), 8)],
        robust_images=True,
    )
    inputs.save(tmp_path / "saved")
    assert repr(Inputs.load(tmp_path / "saved")) == repr(inputs)


def test_other_files_are_refused_as_inputs(tmp_path):
    np.savez(tmp_path / "later.npz", index='{"version": 2}')
    with pytest.raises(InputError, match="format 2"):
        Inputs.load(tmp_path / "later.npz")
    np.save(tmp_path / "array.npy", [1])
    with pytest.raises(InputError, match="not a file of inputs"):
        Inputs.load(tmp_path / "array.npy")
