"""What WGSL lacks or rejects in code is lowered, and then runs as the source does."""

import pytest
from support import judges
from support.ir import check
from support.webgpu.differential import assert_runs_alike

import shadir
from shadir.passes.manager.registry import PASSES

KERNEL = """#version 450
#extension GL_AMD_shader_trinary_minmax : enable
layout(local_size_x = 8) in;
layout(constant_id = 0) const int ZERO = 0;
layout(binding = 0) buffer Floats { vec4 f[64]; };
layout(binding = 1) buffer Integers { ivec4 n[64]; };
layout(binding = 2) readonly buffer Bounds { int bound; };
shared int tile[8];
void main() {
    uint me = gl_LocalInvocationIndex, at = (gl_WorkGroupID.x * 8 + me) * 2;
    if (gl_WorkGroupID.x > 3 || gl_WorkGroupID.yz != uvec2(0)) return;
    vec4 x = f[at], y = f[at + 1], r = x;
    ivec4 a = n[at] - 5, b = n[at + 1] * -77777 | 1, k = a;
    CODE
    f[at] = r;
    n[at] = k;
}"""


def runs_alike(code, optimize=True):
    module = judges.compile_glsl(KERNEL.replace("CODE", code))
    return assert_runs_alike(module, optimize)


def test_missing_operations():
    text = runs_alike("""
        r = vec4(mod(x.x, 0.375), normalize(x.y + 9), reflect(x.z, y.z), modf(x.w * 9, y.w));
        mat2 m = mat2(x) + 9 * mat2(1), o = outerProduct(x.xy, y.xy);
        r.xy += inverse(m)[1] + o[1] + y.w + mid3(x.x, y.x, 0.25);
        r.z += frexp(y.z + 9, k.w) + (a.x > 0 ? m : o)[0].y;
        uint carry, low;
        k.x = a.x % b.x + b.y % 7 + int(uaddCarry(b.x, b.y, carry) + carry);
        imulExtended(b.z, b.w * 999, k.y, k.z);
        umulExtended(uint(b.x), uint(b.y), carry, low);
        k.z ^= int(carry) + int(isnan(intBitsToFloat(b.z))) + int(isinf(intBitsToFloat(a.x << 23)));
    """)
    assert "fn inverse2(" in text


@pytest.mark.parametrize("optimize", [True, False])
def test_constant_expressions_in_code_that_never_runs(optimize):
    runs_alike(
        """
        if (a.x == 123456789) {
            k = ivec4(a.y / ZERO, a.z << 40, bitfieldExtract(a.w, 30, 9), clamp(a.x, 5, ZERO));
            r = vec4(1.0 / float(ZERO), smoothstep(1.0, 1.0, x.x), ldexp(x.y, 300), x[ZERO + 9]);
        }
        r.x = min(r.x, uintBitsToFloat(0x7F800000u));
        r.yz = max(r.yz, vec2(-1.0 / 0.0, 0.5));
        """,
        optimize,
    )


def test_fall_through_and_a_return_from_a_switch_in_a_loop():
    runs_alike("""
        for (int i = 0; i < 4; i++) {
            switch ((a.x + i) & 7) {
                case 1: k.y += 1;
                default: k.y *= 3; if (a.y > 0) break;
                case 2: case 3: k.z += k.y; break;
                case 4: continue;
                case 5: n[at] = k; return;
            }
            k.w++;
        }""")


@pytest.mark.parametrize(
    "code",
    [
        # A count from writable memory.
        """if (me == 0) tile[0] = a.x & 3;
        barrier();
        int trips = tile[0];
        for (int i = 0; i < trips; i++) {
            barrier(); tile[me] = k.y + i; barrier(); k.y += tile[7 - me];
        }""",
        # A `continue` that only some take.
        """for (int i = 0; i < 3; i++) {
            tile[me] = k.y; barrier(); k.y += tile[me ^ 1]; barrier();
            if (a.x > 0) continue;
            k.y++;
        }""",
    ],
)
def test_barriers_that_wgsl_cannot_see_are_uniform(code):
    assert "workgroupUniformLoad" in runs_alike(code)


@pytest.mark.parametrize("count", ["gl_WorkGroupID.x", "(bound & 3)"])
def test_barriers_that_it_can_see_are_left_alone(count):
    code = f"""for (uint i = 0; i < {count}; i++) {{
        tile[me] = k.y; barrier(); k.y += tile[0]; barrier();
    }}"""
    module = shadir.load(judges.compile_glsl(KERNEL.replace("CODE", code)))
    module.optimize()
    assert not module.optimize(passes="make-barriers-uniform")


def test_a_vector_counter_and_comparisons_that_look_like_a_template_list():
    text = runs_alike("""
        for (ivec2 p = a.xy & 3; p.x < 9; p += 1) k.x += p.y * k.y;
        r.xy = mix(x.xy, y.xy, bvec2(a.z != 1 && a.x < a.y, b.x > b.y));
    """)
    assert "+= 1)" in text and "vec2<bool>((" in text


def test_a_chain_of_cases_becomes_one():
    check(
        PASSES["lower-fallthrough"],
        """
        %g = var Private i32
        func @f(%s: i32) {
          switch %s {
        -   case 1 { store %g, 1; fallthrough 5 }
        -   case 2 (%x: i32 = 6) { store %g, %x }
        +   case 1, 2 {
        +     %first = ieq %s, 1
        +     %x: i32 = if %first { store %g, 1; yield 5 } else { yield 6 }
        +     store %g, %x
        +   }
          }
        }""",
    )


def test_only_doubtful_constants_are_deferred():
    check(
        PASSES["defer-constant-expressions"],
        """
        func @f(%x: i32) -> i32 {
          %fine = sdiv %x, 3
        - %bad = sdiv %fine, 0
        + %zero = mov 0
        + %bad = sdiv %fine, %zero
          return %bad
        }""",
    )
