"""After `-O` a debugger still has the variables' values, and is never shown a wrong one."""

from functools import cache

import pytest
from support.debug_values import described, wrong_values
from support.judges import compile_glsl, validate

import shadir

FRAGMENT = """#version 450
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 c;
layout(binding = 0) uniform sampler2D image;
"""
MEMBERS = """
struct Hit { vec3 n; float t; };
void main() {
    Hit h; h.n = exp(v.xyz); h.t = v.w * 2.0;
    float w[2]; w[0] = sin(v.x); w[1] = cos(v.y);
    vec3 col; col.x = h.t * w[0]; col.yz = h.n.xy * w[1];
    float a = v.x * 2.0; float b = a * 3.0;
    c = vec4(col, b);
}"""
SCATTERED = """
struct Ray { vec2 dir; float len; };
float scaled(float gain) { return gain * gain; }
void main() {
    Ray ray;
    ray.dir = vec2(v.x, float(int(v.y * 9.0)));
    ray.len = v.x + 2.0;
    float unused = ray.len * 7.0;
    float total = scaled(ray.dir.x) + ray.dir.y * ray.len;
    c = vec4(total);
}"""
PARAMETERS = """
float exposure = 0.5;
vec4 tap(sampler2D source, vec2 at, const float gain) { return texture(source, at) * gain; }
void main() {
    exposure += v.z;
    float weights[3] = float[](0.25, 0.5, 0.25);
    int row = int(uint(v.x * 64.0) >> 1);
    c = tap(image, v.xy, exposure) + tap(image, v.zw, weights[int(v.x)]) * float(uint(row) & 5u);
}"""
# Each variable's last value is dead, or is set in code that is flattened, deleted or unrolled.
CHANGING = """
void main() {
    float overwritten = v.x * 3.0;
    c = vec4(overwritten);
    overwritten = sin(v.y);
    float flag = 1.0, chosen = v.y;
    if (v.x > 2.0) { flag = 2.0; float inner = v.z + 4.0; chosen = inner; }
    float count = 0.0;
    for (int i = 0; i < int(v.w * 4.0) + 1; i++) count += 1.0;
    float sum = v.x;
    for (int k = 0; k < 2; k++) { sum += v.y; float last = sum; }
    vec4 wide = v;
    wide.w = 7.0;
    vec4 scaled = wide * chosen;
    c += vec4(cross(scaled.xyz, v.zyx), sum);
}"""
XY, WHOLE = {(0,), (1,)}, {()}


@cache
def compiled(body):
    return compile_glsl(FRAGMENT + body, "frag", flags=["-gVS"])


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (MEMBERS, {"h": XY, "w": XY}),
        (SCATTERED, {"ray": {(0, 0), (0, 1), (1,)}, "gain": WHOLE, "total": WHOLE}),
        (PARAMETERS, dict.fromkeys(["source", "at", "gain", "exposure", "weights", "row"], WHOLE)),
        (CHANGING, dict.fromkeys(["overwritten", "chosen", "inner", "sum", "k", "last"], WHOLE)),
    ],
    ids=["members", "scattered", "parameters", "changing"],
)
def test_values_survive_and_are_right(body, wanted):
    source = compiled(body)
    optimized = shadir.optimize(source)
    validate(optimized)
    found = described(optimized)
    assert {name: found.get(name) for name in wanted} == wanted
    assert wrong_values(source, optimized) == {}


def test_the_judge_of_values_can_fail():
    source = compiled(SCATTERED)
    other = compiled(SCATTERED.replace("+ 2.0", "+ 3.0"))
    assert {name for (name, _), _ in wrong_values(source, other)} == {"ray", "unused", "total"}


def test_stored_ir_says_which_values_are_gone(tmp_path):
    source = compiled(CHANGING)
    module = shadir.load(source)
    module.optimize()
    for name, data in ("a.sir", str(module).encode()), ("a.sirb", module.to_sirb()):
        (tmp_path / name).write_bytes(data)
        assert wrong_values(source, shadir.load(tmp_path / name).to_spirv()) == {}
