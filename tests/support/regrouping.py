"""Shaders for the passes that regroup arithmetic, and ways to judge what becomes of them."""

import shadir
from shadir.analysis.estimate import CostEstimate
from support.judges import validate
from support.shaders import module

UNIFORMS = """
layout(binding = 0) uniform U { mat4 a, b, c; layout(row_major) mat4 r; vec4 k; float e, f; };
"""
_STAGE = """
layout(location = 0) in vec4 v;
layout(location = 1) in vec4 w;
layout(location = 2) in vec4 x;
layout(location = 0) out vec4 o;
layout(location = 1) out vec4 p;
const mat4 M = mat4(1, 2, 3, 4, 0.1, 0.2, 0.3, 0.4, -1, 5, -3, 0.7, 0.5, 0, 2, -6);
"""
# A product of matrices as translators from Direct3D's byte code and from scalar IRs spell it.
_SPELLINGS = """
vec4 mads(mat4 m, vec4 u) {
  return fma(m[3], u.wwww, fma(m[2], u.zzzz, fma(m[0], u.xxxx, m[1] * u.yyyy)));
}
mat4 mads(mat4 m, mat4 n) {
  return mat4(mads(m, n[0]), mads(m, n[1]), mads(m, n[2]), mads(m, n[3]));
}
vec4 dots(vec4 u, mat4 m) { return vec4(dot(u, m[0]), dot(u, m[1]), dot(m[2], u), dot(u, m[3])); }
float row(mat4 m, int i, vec4 u) {
  return m[0][i] * u.x + u.y * m[1][i] + m[2][i] * u.z + m[3][i] * u.w;
}
vec4 rows(mat4 m, vec4 u) { return vec4(row(m, 0, u), row(m, 1, u), row(m, 2, u), row(m, 3, u)); }
mat4 rows(mat4 m, mat4 n) {
  return mat4(rows(m, n[0]), rows(m, n[1]), rows(m, n[2]), rows(m, n[3]));
}
"""
_TIDY = "inline-functions,repeat(lower-vars-to-ssa,if-to-select,clean-up,copy-prop-vars)"


def source_of(body, stage="frag", more=""):
    """It has the inputs `v`, `w` and `x`, the outputs `o` and `p`, and what is declared above."""
    return module(stage, UNIFORMS + _STAGE + _SPELLINGS + more, body)


def cost(data):
    return CostEstimate(shadir.load(data).ir).total()


def before_and_after(body, passes):
    """A tidied fragment shader, and what some passes make of it."""
    before = shadir.optimize(source_of(body), passes=_TIDY)
    return before, shadir.optimize(before, passes=f"{passes},clean-up", debug=True)


def assert_proved(before, after):
    validate(after)
    verdict = shadir.prove(before, after)
    assert verdict.status == "same", verdict


def saving(body, passes):
    """What some passes save, by the cost model. Their result must be proved."""
    before, after = before_and_after(body, passes)
    assert_proved(before, after)
    return round(cost(before) - cost(after), 3)


def is_left_alone(body, passes):
    before = shadir.optimize(source_of(body), passes=_TIDY)
    return shadir.optimize(before, passes=passes) == shadir.optimize(before, passes="dce")
