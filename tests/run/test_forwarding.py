"""The interpreter's short cuts, store forwarding and memoisation, change no result."""

import numpy as np
import pytest
from support.running import glsl, prepared, program

from shadir.run.interpreter import memo

LANES = np.arange(8)
CASES = {
    "a store by some lanes": ("uint x = 3; if (i < 4) x = 5; r = x;", np.where(LANES < 4, 5, 3)),
    "a store by each arm": (
        "uint x; if (i < 3) x = 1; else x = 2; r = x;",
        np.where(LANES < 3, 1, 2),
    ),
    "lanes that leave a loop in turn": ("uint k = 0; while (k < i) k++; r = k;", LANES),
    "a part of a whole": ("uvec3 v = uvec3(1, i, 3); r = v.y + v.z;", LANES + 3),
    "a whole of parts": (
        "uvec3 v = uvec3(7); v.y = i; uvec3 w = v; v = uvec3(0); r = w.x + w.y + v.y;",
        LANES + 7,
    ),
    "a varying load": ("uint a[2]; a[0] = 4; a[1] = 6; r = a[i & 1];", 4 + LANES % 2 * 2),
    "a varying store": ("uint a[2]; a[0] = 4; a[i & 1] = 9; r = a[0];", 9 - LANES % 2 * 5),
    "a member out of line": (
        "S s = S(1, uvec2(2, 3)); s.v = uvec2(i, 5); s.n = 4; S t = s; r = t.n + t.v.x + s.v.y;",
        LANES + 9,
    ),
    "several returns": ("r = pick(i) + pick(7 - i);", np.where((LANES < 2) | (LANES > 5), 3, 4)),
}


def kernel(body):
    return glsl(f"""layout(local_size_x = 8) in;
        layout(binding = 0) buffer B {{ uint results[]; }};
        struct S {{ uint n; uvec2 v; }};
        uint pick(uint i) {{ if (i < 2) return 1; return 2; }}
        void main() {{ uint i = gl_LocalInvocationIndex, r; {body} results[i] = r; }}""")


@pytest.mark.parametrize("case", CASES)
def test_each_lane_reads_what_it_stored_last(case):
    (body, wanted), results = CASES[case], np.zeros(8, "u4")
    prepared(kernel(body)).dispatch(1, {0: results})
    assert results.tolist() == wanted.tolist()


def test_a_local_is_undefined_again_in_each_call():
    source = """layout(binding = 0) buffer B { uint results[]; };
        uint f(bool sets) { uint x; if (sets) x = 1; return x; }
        void main() { results[0] = f(true); results[1] = f(false); }"""
    with pytest.warns(RuntimeWarning, match="first at byte 4"):
        program(source).dispatch(1, {0: np.zeros(2, "u4")})


def test_results_outlast_a_memo_that_fills_up(monkeypatch):
    monkeypatch.setattr(memo, "_MAX_BYTES", 8000)
    results = np.zeros(8, "u4")
    prepared(kernel("r = 0; for (uint k = 0; k < 40; k++) r += k * i;")).dispatch(1, {0: results})
    assert results.tolist() == (780 * LANES).tolist()


TABLE = f"uint[]({', '.join(str(n * n) for n in range(16))})"


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (f"const uint t[] = {TABLE}; r = t[i] + t[i + 1];", LANES**2 + (LANES + 1) ** 2),
        (f"uint t[] = {TABLE}; t[i] = 1; r = t[2];", np.where(LANES == 2, 1, 4)),
    ],
)
def test_a_table_is_shared_only_while_it_is_constant(body, wanted):
    prepared(kernel(body)).dispatch(1, {0: (results := np.zeros(8, "u4"))})
    assert results.tolist() == wanted.tolist()


@pytest.mark.parametrize("body", ["if (i < 3) t = TABLE; r = t[i];", "r = t[i]; t = TABLE;"])
def test_a_table_is_undefined_until_it_is_filled(body):
    data = kernel("uint t[16];" + body.replace("TABLE", TABLE))
    with pytest.warns(RuntimeWarning, match="undefined"):
        prepared(data).dispatch(1, {0: np.zeros(8, "u4")})
