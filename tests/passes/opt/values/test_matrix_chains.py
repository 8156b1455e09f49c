import pytest
from support.regrouping import is_left_alone, saving, source_of

import shadir


@pytest.mark.parametrize(
    ("body", "saved"),
    [
        ("o = a * b * c * v;", 96),
        ("o = v * (a * b);", 48),
        ("o = transpose(a * r) * v;", 48),
        ("o.xy = mat2(a) * (mat2(b) * mat2(c)) * mat2(r) * v.xy;", 12),
        ("o.xyz = mat3(a * b) * v.xyz;", 49),
        ("o.xy = mat2(a) * mat2(b) * v.xy;", 4),
        ("mat4 m = a * b; o = m * v; p = m * w;", 32),
        ("o = mads(mads(a, b), v);", 48),
        ("o = dots(v, mads(a, b));", 48),
        ("o = rows(rows(rows(a, b), c), vec4(v.xyz, 1));", 80),
        ("mat4 m = a * b; o = m[0] * v.x + m[1] * v.y + m[2] * v.z + m[3];", 44),
        ("o.xy = mat2(1, 2, 3, 4) * (mat2(0.1, 0.7, -2, 3) * v.xy);", 4),
    ],
)
def test_each_spelling_of_a_chain_gets_cheaper(body, saved):
    assert saving(body, "matrix-chains") >= saved


@pytest.mark.parametrize(
    "body",
    [
        "o = a * (b * v);",
        "o = dots(dots(v, a), b);",
        "o.x = dot(a * v, b * w);",
        "gl_FragDepth = dot(v + w, k) + dot(v + x, k);",
        "gl_FragDepth = dot(a * k, v);",
        "mat4 m = a * b; o = m * v + m * w; p = m * x + m * k + m * v.wzyx;",
        "mat4 m = a * b; o = m * v; p = inverse(m) * w;",
        "mat4 m = a * b; vec4 u = v; for (int i = 0; i < int(e); i++) u = m * u; o = u;",
        "precise vec4 u = a * b * v; o = u;",
        "o = fract(a * b * v * 43758.5);",
        "mediump mat4 m = a, n = b; mediump vec4 u = v; o = m * n * u;",
    ],
)
def test_a_chain_stays_if_it_would_not_gain_or_may_not_change(body):
    assert is_left_alone(body, "matrix-chains")


def test_exact_floats_and_invariant_positions_keep_their_order():
    def has_matrix_product(data):
        return "matrix_times_matrix" in str(shadir.load(data))

    source = source_of("gl_Position = a * b * v;", "vert")
    assert not has_matrix_product(shadir.optimize(source))
    assert has_matrix_product(shadir.optimize(source, exact_floats=True))
    invariant = source_of("gl_Position = a * b * v;", "vert", "invariant gl_Position;")
    assert has_matrix_product(shadir.optimize(invariant))


@pytest.mark.parametrize("body", ["o = a * (b * v);", "o = dots(dots(v, a), b);"])
def test_for_a_preshader_uniform_matrices_are_multiplied_first(body):
    assert saving(body, "matrix-chains(free-uniforms=true)") <= -48
