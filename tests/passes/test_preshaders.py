"""What moves into a preshader, and what stays."""

import numpy as np
import pytest
from support.judges import validate
from support.regrouping import cost, source_of
from support.shaders import module

import shadir
from shadir.ir import ops, spv
from shadir.ir.decorations import Decoration

MORE = """
struct Light { vec4 color; float range; };
layout(binding = 1) uniform L { Light lights[4]; int count; } scene;
layout(binding = 2) uniform Many { float g; } many[2];
layout(binding = 3) buffer S { float stored; };
layout(push_constant) uniform P { int index; float gain; } push;
layout(constant_id = 0) const float TUNED = 2.0;
"""
SWITCH = """
float t = 0;
switch (push.index) { case 1: case 4: t = sin(e); break; case 2: t = exp(f); break;
  default: t = e; }
o = v * t;
"""


def split(body, stage="frag", **options):
    source = source_of(body, stage, MORE)
    output = shadir.optimize(source, preshader=(1, 0), **options)
    validate(output)
    return source, output


def with_mode(source, mode):
    loaded = shadir.load(source)
    loaded.ir.require(getattr(spv.Capability, mode))
    loaded.ir.entry_points[0].function.execution_modes += (
        Decoration(getattr(spv.ExecutionMode, mode), (32,)),
    )
    return loaded.to_spirv()


def names_in_main(output):
    return [each.op.name for each in shadir.load(output).ir.entry_points[0].function.instructions()]


def arithmetic_of(output):
    moves = {
        "construct",
        "extract",
        "shuffle",
        "deref_var",
        "member",
        "element",
        "load",
        "store",
        "return",
    }
    return [name for name in names_in_main(output) if name not in moves]


@pytest.mark.parametrize(
    ("body", "left", "size"),
    [
        ("o = a * (b * (r * v));", ["matrix_times_vector"], 64),
        ("o.xyz = mat3(transpose(inverse(a))) * v.xyz;", ["matrix_times_vector"], 48),
        ("o = v * e * k * push.gain / f;", ["fmul"], 16),
        (
            "o = smoothstep(-1, e, v);",
            ["fsub", "scale", "fclamp", "scale", "fadd", "fmul", "fmul"],
            4,
        ),
        ("o = vec4(tan(e), 0, 1, e) * v;", ["fmul"], 4),
        ("Light l = scene.lights[push.index & 3]; o = v + l.color / l.range;", ["fadd"], 16),
        (
            "float t = 1; if (scene.count > 0) t = exp(e) * (9 / scene.count); o = v * t;",
            ["scale"],
            4,
        ),
        ("float t = e; for (int i = 0; i < 20; i++) t = sin(t) + i; o = v * t;", ["scale"], 4),
        (SWITCH, ["scale"], 4),
        ("o = v + vec4(1, 0, 0, 1) / k.xyyx;", ["fadd"], 4),
        ("o = sin(e) > cos(f) ? v : w;", ["ine", "select"], 4),
    ],
)
def test_uniform_work_moves(body, left, size):
    source, output = split(body)
    assert arithmetic_of(output) == left
    assert shadir.load(output).reflect().preshader.size <= size
    assert shadir.check(source, output).status == "same"


@pytest.mark.parametrize(
    "body",
    [
        "o = v + k;",
        "o.x = e * f + v.x;",  # The product is fused with the sum.
        "o = v * sin(TUNED * e);",
        "o = v * sin(stored);",
        "o = v * sin(many[1].g);",
        "precise vec4 q = v * (e / f * e); o = q;",
        "o = v * float(sqrt(double(e)));",
        "o = (v - k) - a[0];",
        "o = (v - k) * e;",
        "o = floor(v / e);",
    ],
)
def test_a_module_with_nothing_to_gain_is_as_without_the_option(body):
    source, output = split(body)
    assert output == shadir.optimize(source)


def test_floats_stay_where_their_rounding_is_fixed():
    body = "gl_Position = a * b * v * sin(e);"
    source = source_of(body, "vert")
    invariant = source_of(body, "vert", "invariant gl_Position;")
    for each in (invariant, with_mode(source, "RoundingModeRTZ")):
        assert shadir.optimize(each, preshader=(1, 0)) == shadir.optimize(each)
    exact = shadir.optimize(source, exact_floats=True)
    assert shadir.optimize(source, exact_floats=True, preshader=(1, 0)) == exact
    assert shadir.load(shadir.optimize(source, preshader=(1, 0))).preshader().size == 68


@pytest.mark.parametrize(
    ("mode", "wanted"), [("DenormFlushToZero", 0), ("DenormPreserve", 2.0**-70)]
)
def test_denormals_are_treated_as_the_shader_asks(mode, wanted):
    source = with_mode(source_of("o = v * sqrt(e * f);"), mode)
    preshader = shadir.load(shadir.optimize(source, preshader=(1, 0))).preshader()
    validate(preshader.to_spirv())
    assert preshader({0: np.full(72, 2.0**-70, np.float32)}) == np.float32(wanted).tobytes()


def test_a_frozen_constant_lets_its_users_move():
    _, output = split("o = v * sin(TUNED * e);", freeze_spec=True)
    assert arithmetic_of(output) == ["scale"]


@pytest.mark.parametrize("limit", [4, 16, 64, 68, 84])
def test_the_block_keeps_to_its_limit_and_what_stays_is_no_worse(limit):
    body = "gl_Position = a * b * v; o = b * (c * w) + sin(k); p = x * exp(e);"
    source, output = split(body, "vert", preshader_size=limit)
    assert 0 < shadir.load(output).preshader().size <= limit
    assert "matrix_times_matrix" not in names_in_main(output)
    assert cost(output) < cost(shadir.optimize(source))
    # The position has the first claim.
    assert names_in_main(output).count("matrix_times_vector") == (3 if limit >= 64 else 4)


def test_a_position_does_not_depend_on_whether_a_choice_is_a_branch():
    choice = "mat4 m = b; if (e > 0) {{ m = c; {} }} gl_Position = a * m * v;"
    for other in ("", "stored = v.x;"):
        source, output = split(choice.format(other), "vert")
        assert names_in_main(output).count("matrix_times_vector") == 1
        assert shadir.check(source, output).status == "same"


def test_a_guarded_load_is_checked_under_its_guard_in_spirv_1_0():
    block = "layout(binding = 0) uniform U { vec4 near, far; }; layout(location = 0) out vec4 o;"
    body = "vec4 t = near; if (near.x > 0.5) t = tan(far); o = t * gl_FragCoord;"
    source = module("frag", block, body, "vulkan1.0")
    output = shadir.optimize(source, preshader=(1, 0))
    assert arithmetic_of(output) == ["fmul"]
    assert shadir.check(source, output).status == "same"


def test_entry_points_share_one_block():
    loaded = shadir.load(source_of("o = v * sin(e);"))
    main = loaded.ir.entry_points[0]
    loaded.ir.entry_points.append(type(main)(main.model, main.function, "other", main.interface))
    source = loaded.to_spirv()
    output = shadir.optimize(source, preshader=(1, 0), strip=True)
    validate(output)
    reflection = shadir.load(output).reflect()
    assert reflection.bindings[-1].used_by == ("main", "other")
    assert shadir.check(source, output).status == "same"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preshader": (0, 3)}, "cannot have set 0, binding 3"),
        ({"preshader": {"frag": (0, 2)}}, "cannot have set 0, binding 2: 'many'"),
        ({"preshader": "1"}, "SET.BINDING"),
        ({"preshader": (-1, 0)}, "SET.BINDING"),
        ({"preshader": "pixel=1.0"}, "no stage 'pixel'"),
        ({"preshader": "1.0,1.1"}, "two places"),
        ({"preshader": "1.0", "preshader_size": 1 << 20}, "from 4 to 16384"),
        ({"preshader_size": 64}, "goes with its set and binding"),
    ],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(shadir.UsageError, match=message):
        shadir.optimize(source_of("o = v * sin(e);", more=MORE), **options)


def test_the_pair_is_proved_and_a_wrong_preshader_is_found():
    source, output = split("o = a * (b * v) + sin(k);")
    assert shadir.prove(source, output).status == "same"
    wrong = shadir.load(output)
    (sine,) = wrong.ir.functions[-1].instructions_of(ops.SIN)
    sine.op = ops.COS
    assert shadir.check(source, wrong).status == "differs"
    assert shadir.prove(source, wrong).status == "differs"


def test_optimising_again_leaves_a_module_that_the_same_code_fills():
    _, output = split("o = a * (b * v);")
    again = shadir.optimize(output)
    assert shadir.load(again).preshader() is None
    assert shadir.check(output, again).status == "same"
