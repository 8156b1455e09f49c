"""Scalars and registers, and the whole way down to them."""

import re

import pytest
from support import example
from support.backend import assert_same, code, glsl, lower, modes_left, names, written
from support.ir import check

from shadir.formats.spirv.reader import read_spirv
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.control import joins_of
from shadir.passes import PASSES
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

TO_SCALAR, TO_REGS = PASSES["lower-to-scalar"], PASSES["lower-locals-to-regs"]
CHAIN = (
    "inline-functions,lower-global-vars-to-local,lower-vars-to-ssa,clean-up,"
    "lower-large-constants,lower-returns-to-derefs,lower-system-values,lower-samplers,lower-io,"
    "clean-up,lower-to-scalar,clean-up,lower-locals-to-regs"
)


def params(shader):
    constructs = [each for function in shader.functions for each in function.constructs()]
    return [param for each in constructs for join in joins_of(each) for param in join.params]


def shaped(shader):
    """The ops that take or give a vector or a matrix."""
    kinds = types.VECTOR_KIND | types.MATRIX_KIND
    values = code(shader) + params(shader)
    return {i.op.name for i in values if any(each.type.kind & kinds for each in (i, *i.operands))}


def test_each_component_keeps_the_flags():
    check(TO_SCALAR, """
        func @f(%v: f32x2) -> f32 {
        - %swapped = shuffle %v, %v, 1, 0
        - %sum = dot %swapped, (2.0, 3.0) [exact]
        + %x = extract %v, 0
        + %y = extract %v, 1
        + %a = fmul %y, 2.0 [exact]
        + %b = fmul %x, 3.0 [exact]
        + %sum = fadd %a, %b [exact]
          return %sum
        }""")  # fmt: skip


def test_what_the_device_only_stores_stays_whole():
    check(TO_SCALAR, """
        capability Shader, StorageBuffer16BitAccess
        func @f(%p: ptr<StorageBuffer, f16x2>, %v: f32x2) {
          %narrow: f16x2 = f2f %v
          store %p, %narrow
        }""")  # fmt: skip


ARITHMETIC = {
    "products": """o.m = a.m * a.m + outerProduct(a.u, a.v) * a.s + transpose(a.m);
        o.u = a.m * a.u + a.v * a.m; o.v.xy = a.u * a.n; o.n = a.m * a.n;""",
    "inverses": """mat3 m = a.m * 0.001 + mat3(9);
        o.m = inverse(m); o.s = determinant(m) + determinant(mat2(m)) + inverse(mat4(m))[2][1];""",
    "geometry": """o.u = cross(a.u, a.v); o.v = reflect(a.u, normalize(a.v));
        o.m[0] = refract(a.u, a.v, a.s); o.m[1] = faceforward(a.u, a.v, a.m[2]);
        o.s = distance(a.u, a.v) + length(a.s);""",
    "lanes": """vec3 v = a.u.zxy; v[a.k.x % 3] = a.s; o.u = mix(v, a.v, lessThan(v, a.v));
        o.s = any(isnan(v)) || all(equal(a.k, uvec2(1))) ? 0 : v[a.k.y % 3];
        for (int i = 0; i < 3; i++) { v = v.yzx * 2; if (v.x > a.s) break; } o.v = v;""",
    "pairs": """uvec2 carry;
        o.k = uaddCarry(a.k, a.k.yx, carry) + bitfieldExtract(a.k, 1, 2) + carry;
        ivec3 e; o.u = frexp(a.u, e); o.v = intBitsToFloat(e + 0x3F800000);""",
    "subgroups": """o.k = subgroupAdd(a.k) + subgroupShuffle(a.k, 0);
        o.s = float(subgroupAllEqual(a.k));""",
}


@pytest.mark.parametrize("name", ARITHMETIC)
def test_only_memory_keeps_its_vectors(name):
    source = f"""
        struct S {{ mat3 m; mat2x3 n; vec3 u, v; float s; uvec2 k; }};
        layout(binding = 0) uniform A {{ S a; }};
        layout(binding = 1) buffer O {{ S o; }};
        void main() {{ {ARITHMETIC[name]} }}"""
    kinds = ("arithmetic", "shuffle", "vote")
    shader = glsl("comp", source, " ".join(f"KHR_shader_subgroup_{each}" for each in kinds))
    lowered = lower(shader, "lower-vars-to-ssa,lower-to-scalar")
    assert shaped(lowered) <= {"load", "store", "construct", "extract"}
    assert not any(TO_SCALAR.run(function) for function in lowered.functions)
    written(lowered)


def test_parameters_that_trade_values():
    check(TO_REGS, """
        func @f(%more: bool) -> i32 {
        + %a = var i32
        + %b = var i32
        + %last = var i32
        - %last: i32 = loop (%a: i32 = 1, %b: i32 = 2) {
        + store_reg %a, 0, 1
        + store_reg %b, 0, 2
        + loop {
        +   %y: i32 = load_reg %b, 0
        +   %x: i32 = load_reg %a, 0
          } continuing {
        -   break %a unless %more
        -   repeat %b, %a
        +   store_reg %a, 0, %y
        +   store_reg %b, 0, %x
        +   store_reg %last, 0, %x
        +   break unless %more
          }
        - return %last
        + %result: i32 = load_reg %last, 0
        + return %result
        }""")  # fmt: skip


def test_no_local_and_no_parameter_is_left():
    body = """
        struct S { vec3 v; mat2 m[2]; bool b; };
        layout(binding = 0) buffer B { uint i; vec4 x; };
        void main() {
            S s[3];
            for (int n = 0; n < 3; n++) s[n] = S(vec3(n), mat2[](mat2(x), mat2(n)), n == i);
            s[i % 3].v[i % 2] = 7; s[1].m[i & 1][1].y = 9;
            S t = s[(i >> 1) % 3];
            switch (i & 3) { case 0: t = s[2]; case 1: t.v.x += 1; break; default: t.b = !t.b; }
            x = vec4(t.v.xy, t.m[1][i & 1].y, t.b);
        }"""
    shader = glsl("comp", body)
    lowered = lower(shader, "lower-vars-to-ssa,lower-locals-to-regs")
    assert modes_left(lowered) == {spv.StorageClass.StorageBuffer} and not params(lowered)
    assert_same(shader, written(lowered))


def test_the_example_goes_all_the_way_down():
    lowered = lower(read_spirv(example.MODULE), CHAIN)
    assert not modes_left(lowered) and not params(lowered) and "call" not in names(lowered)


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_go_all_the_way_down(seed):
    assert not params(lower(random_shader(RandomSource.seeded(seed)), CHAIN))


def test_the_toy_back_end(capsys, monkeypatch):
    monkeypatch.chdir(example.ROOT)
    page = (example.ROOT / "docs" / "back-end.md").read_text(encoding="utf-8")
    (block,) = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    assert len(block.splitlines()) < 100
    exec(block, {})
    assert capsys.readouterr().out == "[0, 1, 7, 2, 5, 8, 16, 3]\n"
