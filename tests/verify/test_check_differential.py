"""What running two shaders tells apart, and what it must let pass."""

from collections import Counter

import numpy as np
import pytest
from support import judges
from support.shaders import shader

import shadir
from shadir.grammar import spv
from shadir.ir.decorations import Decoration
from shadir.run.inputs import Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.verify.check.modules import check
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.perturbation import Perturber
from shadir.verify.check.verdict import DIFFERS, SAME, UNKNOWN

FRAGMENT = """
layout(location = 0) in vec4 v;
layout(location = 1) flat in int n;
layout(location = 2) centroid in vec4 inside;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) uniform U { int mode; float gain; } u;
layout(binding = 2) uniform texture2D layers[16];
layout(binding = 3) uniform sampler samplers[2];
layout(constant_id = 3) const int taps = 2;
#define LAYER(i, s) texture(sampler2D(layers[i], samplers[s]), v.xy)
"""
COMPUTE = """
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(binding = 1, rgba32f) uniform image2D target;
layout(binding = 2) buffer Count { uint count; };
layout(binding = 3) buffer Pair { uint a[8]; uint b; } pair;
shared uint tile[8];
#define I gl_GlobalInvocationID.x
#define L gl_LocalInvocationID.x
"""
GEOMETRY = "layout(points) in; layout(line_strip, max_vertices = 4) out;"
RAYS = """
#extension GL_EXT_ray_tracing : require
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1, rgba32f) uniform image2D target;
layout(location = 0) rayPayloadEXT vec4 payload;
#define TRACE(far) traceRayEXT(scene, 0, 255, 0, 0, 0, vec3(gl_LaunchIDEXT), 0.1, vec3(1), far, 0);
#define SHOW imageStore(target, ivec2(gl_LaunchIDEXT.xy), payload);
"""
DECLARATIONS = {"frag": FRAGMENT, "comp": COMPUTE, "geom": GEOMETRY, "rgen": RAYS}
EDGE = "sqrt(1.0 - v.x / v.x)"
NOISE = "fract(sin(v.x * 94.17) * 43758.5)"
EMIT = "gl_Position = gl_in[0].gl_Position; EmitVertex();"
FIRST, SECOND = (f"data[I] = atomicAdd(count, {step});" for step in (1, 2))
RACE = "data[I] = data[I + 1] + 1;"
SHOW = "imageStore(target, ivec2(I, 0), vec4"


def compare(stage, a, b, **options):
    return check(
        *(shader(stage, DECLARATIONS[stage], body) for body in (a, b)), CheckOptions(**options)
    )


# fmt: off
DIFFERENT = {
    "arithmetic": ("frag", "colour = v * 2.0;", "colour = v * 2.001;", "output 'colour'"),
    "behind noise": ("frag", f"colour = v + {NOISE};", f"colour = v + 0.9 * {NOISE};", "'colour'"),
    "at the edge of a domain": ("frag", f"colour = v + {EDGE};", f"colour = v * 2.0 + {EDGE};", "'colour'"),
    "rare integer": ("frag", "colour = v; if (u.mode == 7741) colour.x = 0.0;", "colour = v;", "'colour'"),
    "rare integer, no branch": ("frag", "colour = v * float(u.mode != 11 && u.mode != 52 && u.mode != 93);", "colour = v * float(u.mode != 11 && u.mode != 52);", "'colour'"),
    "guard on a uniform": ("frag", "colour = vec4(isnan(u.gain));", "colour = vec4(0);", "1.0 in A"),
    "boundary": ("frag", "colour = vec4(v.x < 0.37);", "colour = vec4(v.x <= 0.37);", "0.0 in A and 1.0 in B"),
    "frozen constant": ("frag", "colour = v * taps;", "colour = v * 2.0;", "'colour'"),
    "texture": ("frag", "colour = texture(image, v.xy);", "colour = textureLod(image, v.xy, 0.0);", "'colour'"),
    "coarse level": ("frag", "colour = textureLod(image, v.xy, 3.0);", "colour = textureLod(image, v.xy, 4.0);", "'colour'"),
    "another image of an array": ("frag", "colour = LAYER(1, 0);", "colour = LAYER(6, 0);", "'colour'"),
    "another sampler of an array": ("frag", "colour = LAYER(1, 0);", "colour = LAYER(1, 1);", "'colour'"),
    "centroid": ("frag", "colour = interpolateAtCentroid(v);", "colour = v;", "'colour'"),
    "another sample": ("frag", "colour = interpolateAtSample(v, 1);", "colour = interpolateAtSample(v, 2);", "'colour'"),
    "far from the origin": ("frag", "colour = vec4(gl_FragCoord.x > 100.0);", "colour = vec4(gl_FragCoord.x > 200.0);", "'colour'"),
    "discard": ("frag", "colour = v; if (v.x > 0.9) discard;", "colour = v;", "discarded in A and kept in B"),
    "left undefined": ("frag", "colour = vec4(0);", "vec4 unset; colour = unset;", "undefined in B"),
    "guard on an input": ("frag", "colour = vec4(isnan(v.x));", "colour = vec4(0);", "1.0 in A"),
    "guard on a result": ("frag", "colour = vec4(isinf(v.x / v.y));", "colour = vec4(0);", "1.0 in A"),
    "endless": ("frag", "colour = v;", "colour = v; while (n == n) colour.x += 1.0;", "reached in A"),
    "buffer": ("comp", "data[I] += 1;", "data[I] |= 1;", "of the storage buffer"),
    "only B strays": ("comp", "data[I] = 3;", "data[I] = 3; data[1 << 20] = 1;", "stores is in bounds in A and undefined in B (out-of-bounds"),
    "workgroups along z": ("comp", "atomicAdd(count, gl_WorkGroupID.z + 1);", "atomicAdd(count, 1);", "'Count'"),
    "subgroup size": ("comp", "data[I] = gl_SubgroupSize;", "data[I] = 32;", "32 in B"),
    "beside atomics in two arms": ("comp", f"if (I < 3) {FIRST} else {SECOND} {SHOW}(1));", f"if (I >= 3) {SECOND} else {FIRST} {SHOW}(2));", "texel"),
    "only B writes": ("comp", "uint x = data[I];", "data[I] = 9;", "9 in B"),
    "image": ("comp", "imageStore(target, ivec2(I, 0), vec4(1));", "imageStore(target, ivec2(I, 1), vec4(1));", "texel"),
    "barrier": ("comp", "tile[L] = I; barrier(); data[I] = tile[7 - L];", "tile[L] = I; data[I] = tile[7 - L];", "undefined in B"),
    "beside a race": ("comp", f"uint x = data[I + 1]; data[I] = 1; {SHOW}(x, I, 0, 0));", f"data[I] = 1; uint x = data[I + 1]; {SHOW}(x, I, 1, 0));", "channel 2"),
    "late barrier beside a race": ("comp", f"{RACE} tile[L] = I; barrier(); {SHOW}(tile[7 - L]));", f"{RACE} tile[L] = I; {SHOW}(tile[7 - L])); barrier();", "undefined in B"),
    "new race beside an old one": ("comp", f"{RACE} tile[L] = I; {SHOW}(tile[L]));", f"{RACE} tile[L / 2] = I; {SHOW}(tile[L / 2]));", "undefined in B"),
    "vertices": ("geom", EMIT * 2, EMIT, "a vertex on stream 0 in A and nothing in B"),
    "unknown call's operand": ("rgen", "payload = vec4(0); TRACE(9.0) SHOW", "payload = vec4(0); TRACE(8.0) SHOW", "9.0 in A and 8.0 in B"),
    "order of unknown calls": ("rgen", "payload = vec4(0); TRACE(1.0) TRACE(2.0)", "payload = vec4(0); TRACE(2.0) TRACE(1.0)", "effect 0"),
    "unknown call's result": ("rgen", "payload = vec4(0); TRACE(1.0) SHOW", "payload = vec4(0); SHOW TRACE(1.0)", "texel"),
}

ALIKE = {
    "reassociated": ("frag", "colour = v * 0.3 * u.gain + v * 0.7;", "colour = v * (0.3 * u.gain + 0.7);"),
    "cancelled": ("frag", "colour = v + 4096.0 - 4096.0;", "colour = v;"),
    "shared noise": ("frag", f"colour = v * {NOISE} + 4096.0 - 4096.0;", f"colour = v * {NOISE};"),
    "cancelled in a dot": ("frag", "colour = vec4(dot(v.xyx, vec3(4096, 1, -4096)));", "colour = v.yyyy;"),
    "cancelled in a cross": ("frag", "colour = cross(v.xyz * 1024.0, v.xyz + 1.0).xxxx;", "colour = vec4(v.y * 1024.0 * (v.z + 1.0) - v.z * 1024.0 * (v.y + 1.0));"),
    "over the edge of a domain": ("frag", f"colour = v + {EDGE};", "colour = v + sqrt(1.0 - v.x * (1.0 / v.x));"),
    "at the edge of many domains": ("frag", f"colour = v + 4096.0 - 4096.0 + {' + '.join([EDGE] * 5)};", "colour = v;"),
    "noise": ("frag", "colour = fract(sin(v * 12.9 * 7.3) * 43758.5);", "colour = fract(sin(v * 94.17) * 43758.5);"),
    "noise as integers": ("comp", "data[I] = uint(sin(I * 12.9 * 7.3) * 1e8 + 2e8);", "data[I] = uint(sin(I * 94.17) * 1e8 + 2e8);"),
    "undefined in A": ("frag", "vec4 c; c.x = v.x; colour = c;", "colour = v.xxxx;"),
    "no NaN assumed": ("frag", "colour = vec4(isnan(v.y), v.x * 0.0, v.x - v.x, 1);", "colour = vec4(isnan(v.y), 0, 0, 1);"),
    "if to select": ("frag", "colour = v; if (n >= 0) colour.x = 8 << n;", "colour = v; colour.x = mix(v.x, float(8 << n), n >= 0);"),
    "arms swapped": ("rgen", "payload = vec4(0); if (gl_LaunchIDEXT.x < 3) { TRACE(1.0) } else { TRACE(2.0) }", "payload = vec4(0); if (gl_LaunchIDEXT.x >= 3) { TRACE(2.0) } else { TRACE(1.0) }"),
    "atomics in swapped arms": ("comp", f"if (I < 3) {FIRST} else {SECOND}", f"if (I >= 3) {SECOND} else {FIRST}"),
    "atomics in swapped cases": ("comp", f"switch (I & 1) {{ case 0: {FIRST} break; default: {SECOND} }}", f"switch (I & 1) {{ case 1: {SECOND} break; default: {FIRST} }}"),
    "both stray": ("comp", "data[I] = 3; data[I << 20] = 3;", "data[I << 20] = 3; data[I] = 3;"),
    "both store out of range": ("comp", "pair.a[I] = 1; pair.b = 2;", "pair.b = 2; pair.a[I] = 1;"),
    "both race": ("comp", f"uint x = data[I + 1]; data[I] = 1; {SHOW}(x, I, 0, 0));", f"data[I] = 1; uint x = data[I + 1]; {SHOW}(x, I, 0, 0));"),
    "centroid of a centroid": ("frag", "colour = interpolateAtCentroid(inside);", "colour = inside;"),
    "unrolled": ("geom", f"for (int i = 0; i < 2; i++) {{ {EMIT} }}", EMIT * 2),
}
# fmt: on


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_difference_is_found_and_named(name):
    *pair, words = DIFFERENT[name]
    verdict = compare(*pair)
    assert verdict.status == DIFFERS
    assert words in verdict.differences[0]
    assert verdict.counterexample is not None


@pytest.mark.parametrize("name", ALIKE)
def test_an_allowed_change_raises_no_alarm(name):
    verdict = compare(*ALIKE[name])
    assert (verdict.status, verdict.differences) == (SAME, [])
    assert verdict.runs >= 5


def test_a_deadlock_is_given_up_after_few_iterations():
    module = shader("comp", COMPUTE, "while (atomicCompSwap(count, 0, 1) != 0) {}")
    inputs = Inputs(buffers={(0, 2, 0): np.zeros(4, np.uint8)})
    blocks = []
    options = Options(
        lenient=True, max_steps=400_000, observer=lambda *seen: blocks.append(seen[0])
    )
    seen = Interpreter(module, module.entry_points[0]).run(inputs, options)
    assert seen.lost.sum() == 7
    assert max(Counter(blocks).values()) < 1000


def test_an_endless_b_is_not_run_again(monkeypatch):
    monkeypatch.delattr(Perturber, "run_b")
    assert compare(*DIFFERENT["endless"][:3]).status == DIFFERS


def test_a_sensitive_output_does_not_excuse_its_neighbour():
    noise = f"colour.x = {NOISE};"
    verdict = compare("frag", f"colour = v; {noise}", f"colour = v * 1.001; {noise}")
    assert "[1]" in verdict.differences[0]


@pytest.mark.parametrize(
    "pair", [ALIKE["reassociated"], ("frag", "colour = v + 0.0;", "colour = v;")]
)
def test_exact_floats_must_keep_every_bit(pair):
    assert compare(*pair).status == SAME
    assert compare(*pair, exact=True).status == DIFFERS
    assert compare(pair[0], pair[1], pair[1], exact=True).status == SAME


def test_a_product_has_the_very_bits_of_its_steps():
    product = "colour.xy = mat3x2(v.xy, v.zw, v.yx) * v.wzy; colour.zw = vec2(dot(v.xy, v.zw));"
    steps = (
        "colour.xy = v.xy * v.w + v.zw * v.z + v.yx * v.y; colour.zw = vec2(v.x * v.z + v.y * v.w);"
    )
    assert compare("frag", product, steps, exact=True).status == SAME


def test_blocks_that_no_input_reaches_are_counted():
    reachable = "colour = v; switch (u.mode) { case 40: colour.x = 0; break; case -9: discard; }"
    verdict = compare("frag", reachable, reachable)
    assert verdict.covered == verdict.live
    hidden = "colour = v; if (n * n == -1) colour.x = 0;"
    verdict = compare("frag", hidden, hidden)
    assert verdict.covered < verdict.live


def test_nothing_can_be_told_of_a_shader_that_is_never_defined():
    body = "bool unset; if (unset) colour = v;"
    verdict = compare("frag", body, "colour = vec4(1);")
    assert verdict.status == UNKNOWN
    assert "undefined" in verdict.doubts[0]


def test_nothing_can_be_told_where_the_order_of_atomics_decides():
    apart, merged = f"if (I % 3 == 1) {FIRST} else {SECOND}", FIRST.replace("1", "2 - I % 3 % 2")
    for pair in (apart, merged), (merged, apart):
        verdict = compare("comp", *pair)
        assert verdict.status == UNKNOWN
        assert "which arm" in verdict.doubts[0]


@pytest.mark.parametrize(
    ("stage", "body", "label"),
    [
        ("comp", "data[I] = 3; count = I;", "storage buffer 'Count'"),
        ("frag", "vec4 unset; colour = unset; gl_FragDepth = v.x;", "output 'colour'"),
    ],
)
def test_what_is_never_compared_gets_a_note(stage, body, label):
    verdict = compare(stage, body, body, min_coverage=0)
    (note,) = verdict.notes
    assert verdict.status == SAME
    assert note.startswith(f"the {label}") and "not compared" in note


@pytest.mark.parametrize(
    ("declaration", "use", "words"),
    [
        ("layout(binding = 0) uniform atomic_uint k;", "atomicCounterIncrement(k);", "counters"),
        ("layout(location = 0) uniform float k;", "gl_PointSize = k;", "'k' is in no block"),
    ],
)
def test_what_only_opengl_binds_is_not_passed_over(tmp_path, declaration, use, words):
    judges.require("glslang")
    path = tmp_path / "a.vert"
    path.write_text(f"#version 450\n{declaration}\nvoid main() {{ gl_Position.x = 1; {use} }}")
    module = shadir.load(path, target_env="opengl")
    verdict = check(module.ir, module.ir)
    assert verdict.status == UNKNOWN
    assert words in verdict.doubts[0]
    with pytest.raises(shadir.UnsupportedError, match=words):
        shadir.run.prepare(module).invoke()


def test_buffers_that_are_marked_aliased_may_be_one():
    buffers = "layout(binding = 0) buffer A { uint a; }; layout(binding = 1) buffer B { uint b; };"
    alone = "if (gl_WorkGroupID != uvec3(0)) return;"
    pair = [shader("comp", buffers, alone + each) for each in ("b = 900; b = a + 1;", "b = a + 1;")]
    assert check(*pair).status == SAME
    for variable in (variable for each in pair for variable in each.variables):
        if variable.mode == spv.StorageClass.StorageBuffer:
            variable.decorations += (Decoration(spv.Decoration.Aliased),)
    assert "901 in A" in check(*pair).differences[0]


def test_the_seed_alone_decides_the_inputs():
    pair = DIFFERENT["arithmetic"][:3]
    first, again, other = (compare(*pair, seed=seed).differences for seed in (1, 1, 2))
    assert first == again != other


def test_a_snapshot_read_after_a_store_through_an_alias_is_found():
    buffers = """
        layout(binding = 0) buffer Reader { uint words[2]; } reader;
        layout(binding = 0) buffer Writer { uint words[2]; uint old; } writer;
    """
    snapshot, store = "uint copy[2] = reader.words;", "writer.words[0] = 900;"
    alone = "if (gl_WorkGroupID != uvec3(0)) return;"
    use = "writer.old = copy[gl_WorkGroupID.x & 1];"
    a, b = (
        shader("comp", buffers, alone + each)
        for each in (snapshot + store + use, store + snapshot + use)
    )
    assert check(a, b).differences[0].endswith("900 in B")


@pytest.mark.parametrize("folded", ["elapsed = 0;", "uint once = ticks; elapsed = once - once;"])
def test_each_poll_of_a_volatile_counter_must_stay(folded):
    buffers = """
        layout(binding = 0) buffer Result { uint elapsed; };
        layout(binding = 1) readonly volatile buffer Progress { uint ticks; };
    """
    a = shader("comp", buffers, "uint before = ticks; elapsed = ticks - before;")
    assert (
        "volatile load in A and nothing in B"
        in check(a, shader("comp", buffers, folded)).differences[0]
    )
