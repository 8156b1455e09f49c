import random

import pytest
from support.checking import random_inputs_only
from support.regrouping import assert_proved, before_and_after, is_left_alone, saving, source_of

import shadir

CHEAPER = [
    ("o = v * e * f * w.x;", 6),
    ("o = v / e * f;", 2),
    ("o = v * w.xxxx * vec4(x.y);", 3),
    ("o.xyz = (v * e).zyx * f;", 3),
    ("o = (v * 0.3 + w * 0.6 + x * 0.1) * 0.7;", 4),
    ("o = v * w * e + x * k * e + v.wzyx * x * e;", 8),
    ("o = v + v * e * f;", 3),
    ("o = v * 0.3 + v * 0.4;", 4),
    ("o = mix(v, w, 0.25) * 3.0;", 4),
    ("o = mix(v, v * e, f);", 6),
    ("vec4 t = v * e; o = w.x < 0.0 ? t : v;", 3),
    ("o.x = dot(normalize(v), w);", 3),
    ("vec4 n = normalize(v); o.xy = vec2(dot(n, w), dot(x, n));", 2),
    ("vec4 n = normalize(v); o = w; if (w.x > 0.0) o.x = sqrt(dot(n, x));", 3),
    ("o.x = dot(vec3(v.x * e, e * w.y, x.z * e), k.xyz);", 2),
    ("o = sqrt((v * 0.3 + w * 0.6) * 0.7);", 4),
    ("o = sqrt(max((1.0 - v * 0.3 - w * 0.6) * 0.7, 0.0));", 4),
    ("o = v; if (e > 1e-6) o = v / e * f;", 1),
    ("o = v / max(e, 1e-6) * f;", 2),
    ("o = normalize(v) * 0.5 + 0.5;", 3),
    ("o.x = v.x * e * f; o.y = e * w.y * f; o.z = f * x.z * e;", 2),
]


@pytest.mark.parametrize(("body", "saved"), CHEAPER)
def test_what_gets_cheaper(body, saved):
    assert saving(body, "factor-arithmetic") >= saved


def test_loop_invariant_factors_are_grouped_for_hoisting():
    body = "vec4 t = v, y = w, z = x; for (int i = 0; i < int(e); i++) t = t * y / z + k; o = t;"
    assert saving(body, "factor-arithmetic,licm") > saving(body, "licm")


def test_for_a_preshader_uniform_factors_are_grouped():
    body = "o.x = v.x * e * f;"
    assert is_left_alone(body, "factor-arithmetic")
    assert not is_left_alone(body, "factor-arithmetic(free-uniforms=true)")


UNCHANGED = {
    "multiply-adds": "o = v * e + w * e + x * f;",
    "a shared product": "vec4 t = v * e; o = t * f; p = t;",
    "precise": "precise vec4 t = v * e * f; o = t;",
    "mediump": "mediump vec4 t = v; mediump float s = e, u = f; o = t * s * u;",
    "a hash": "o = fract(sin(v * e * f) * 43758.5);",
    "a comparison": "o = vec4(lessThan(v * e * f, w));",
    "depth": "gl_FragDepth = dot(v * e, w);",
    "a difference that may be exact": "o = (v - 1000.0) * 0.3 + w;",
    "a difference before a common factor": "o = v - w + v * 0.001;",
    "rounding by a large constant": "o = v * 0.3 + 12582912.0 - 12582912.0 + v * 0.4;",
    "a guarded reciprocal": "o = v / max(w.x, 1e-38) * e;",
    "a saturated reciprocal": "o = v * min(1.0 / w.x, 3e38) * e;",
    "the cube of a softened reciprocal": (
        "float s = inversesqrt(dot(v, v) + 1e-30); o = v * s * s * s;"
    ),
    "guards that overflow together": "float s = 1.0 / max(e, 1e-10); o = v * s * s * s * s;",
    "a divisor that is just not zero": "o = v; if (v.w > 0.0) o.xyz = v.xyz / v.w * 255.0;",
    "its reciprocal": "float s = 0.0; if (e != 0.0) { s = 1.0 / e; p = w; } o = v * s * f;",
    "a large power": "float s = inversesqrt(e + 1e-20); o = v * s * s * s * s * s;",
    "a limit from a branch": "float s = 3e38; if (e > 0.0) { s = f; p = w; } o = v * s * e;",
    "a length that avoids squares": (
        "vec4 u = v * (1.0 / max(abs(v.x), abs(v.y))); o.x = dot(u, u);"
    ),
    "a difference between common factors": "o = v * e - k + v * f;",
    "a root of a difference": "o = sqrt((1.0 - v * 0.299 - w * 0.587 - x * 0.114) * 0.7);",
    "an angle": "o.x = acos(dot(normalize(v), normalize(w)));",
    "a precise fma": "precise vec4 t = fma(v, vec4(e), fma(v, vec4(f), w)) + x; o = t;",
    "constants that would overflow": "o = v * 1e11 * 1e11 * 1e11 * 1e11;",
    "a factor that only one arm has": "o = w.x > 0.0 ? v * (1.0 / w.x) : vec4(0);",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_what_must_stay(name):
    assert is_left_alone(UNCHANGED[name], "factor-arithmetic")


def test_exact_floats_forbid_it():
    source = source_of("o = v * e * f; p = M * v + M * w;")
    text = str(shadir.load(shadir.optimize(source, exact_floats=True)))
    assert text.count("scale") == text.count("matrix_times_vector") == 2


def test_check_knows_that_a_normalize_overflows_as_its_formula_does():
    source = source_of("o.x = dot(normalize(v * k), w); o.y = 1.0;")
    assert (
        shadir.check(source, shadir.optimize(source), uniforms={"k": [1e25] * 4}).status
        != "differs"
    )


VECTORS = [
    *("{v} * {s}", "{v} * {s} * {s}", "{v} * {v}", "{v} + {v}", "{v} - {v}", "-({v})", "{v} / 3.0"),
    *("{v} / ({s} * {s} + 1.0)", "fma({v}, vec4({s}), {v})", "mix({v}, {v}, {s})", "{v}.wzxy"),
    *("mix({v}, {v}, 0.3)", "(e < f ? {v} : {v})", "normalize({v} + k)", "vec4({s})", "{v} + {s}"),
    *("mix({v}, {v}, lessThan(v, w))", "vec4({v}.xy * {s}, {v}.zw)", "{v} * M + M * {v}"),
]
SCALARS = ["{s} * {s}", "{s} + {s}", "{s} - {s}", "dot({v}, {v})", "{v}.y", "dot({v}.xyz, {v}.zxw)"]
LEAVES = {"v": ["v", "v", "w", "x", "vec4(1, 2, 0.3, -4)"], "s": ["e", "f", "w.x", "0.7", "-2.0"]}


def expression(dice, kind, depth):
    if not depth or dice.random() < 0.15:
        return dice.choice(LEAVES[kind])
    first, *rest = dice.choice(VECTORS if kind == "v" else SCALARS).split("{")
    return f"({first}{''.join(expression(dice, x[0], depth - 1) + x[2:] for x in rest)})"


def random_body(seed):
    dice = random.Random(seed)
    return f"o = {expression(dice, 'v', 3)}; p = {expression(dice, 'v', 3)};"


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_are_tested_and_proved(seed):
    body = random_body(seed)
    assert_proved(*before_and_after(body, "factor-arithmetic,accumulate-products"))
    with random_inputs_only():
        verdict = shadir.check(source_of(body), shadir.optimize(source_of(body)), min_coverage=0)
    assert verdict.status == "same", verdict
