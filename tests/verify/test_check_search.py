"""Inputs that make a kernel's results say something: moderate data, working constants, images."""

from unittest import mock

import numpy as np
import pytest
from support.shaders import module

from shadir.analysis.interface import describe
from shadir.formats.spirv.reader import read_spirv
from shadir.run.inputs import Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.layout import layouts_of
from shadir.verify.check import modules
from shadir.verify.check.guide.contents import BufferContents
from shadir.verify.check.guide.knobs import Plan
from shadir.verify.check.input_generation import generate_inputs
from shadir.verify.check.input_values import Distribution, FuzzDictionary, NumberGenerator
from shadir.verify.check.verdict import DIFFERS, SAME, UNKNOWN

BUFFERS = """
layout(local_size_x = 32) in;
layout(binding = 1) writeonly buffer D { float d[]; };
#define i gl_GlobalInvocationID.x
"""
FLOATS = BUFFERS + "layout(binding = 0) readonly buffer A { float a[]; };"
IMAGES = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba32f) writeonly uniform image2D target;
"""
# As in a filter that leaves its edges to the device.
BRIGHTEST = """
ivec2 at = ivec2(gl_GlobalInvocationID.xy);
vec4 best = texelFetch(source, at, 0), left = texelFetch(source, at - ivec2(1, 0), 0);
if (left.x > best.x) best = left;
imageStore(target, at, best * 2);
"""


def load(declarations, body):
    return read_spirv(module("comp", declarations, body, "vulkan1.3"))


def check(declarations, a, b=None):
    with mock.patch.object(modules, "is_quickly_proved", lambda *arguments: False):
        return modules.check(load(declarations, a), load(declarations, b or a))


@pytest.mark.parametrize(
    ("scale", "status"), [("0.5", SAME), ("float(i >> 20)", UNKNOWN), ("1e-30", UNKNOWN)]
)
def test_a_buffer_that_gets_only_zeros_does_not_cover_its_values(scale, status):
    assert check(FLOATS, f"d[i] = sin(a[i]) * cos(a[i + 1]) * {scale};").status == status


@pytest.mark.parametrize(("scale", "status"), [("0.5", SAME), ("float(i >> 20)", UNKNOWN)])
def test_nor_does_one_that_gets_them_through_a_callback(scale, status):
    declarations = f"""
    #extension GL_KHR_memory_scope_semantics : require
    #extension GL_KHR_cooperative_matrix : require
    #extension GL_NV_cooperative_matrix2 : require
    {FLOATS}
    #define Matrix coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
    float put(const uint row, const uint col, const float e) {{ return d[row * 8 + col] = e; }}
    """
    body = f"""
    Matrix m = Matrix(sin(a[0]) * cos(a[1]) * exp(a[2]) * {scale});
    coopMatPerElementNV(m, m, put);
    """
    assert check(declarations, body).status == status


def test_a_kernel_that_clears_a_buffer_is_covered():
    verdict = check(BUFFERS, "d[i] = 0;")
    assert (verdict.status, verdict.covered) == (SAME, verdict.live)


def test_an_exponent_is_moderate_while_the_bits_beside_it_vary():
    declarations = f"""
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    {BUFFERS}
    struct Block {{ uint8_t exponent; uint8_t codes[3]; }};
    layout(binding = 0) readonly buffer A {{ Block a[]; }};
    """
    body = """
    float sum = 0;
    for (uint k = 0; k < 16; k++) {
        float scale = uintBitsToFloat(uint(a[i * 16 + k].exponent) << 23);
        sum += float(float16_t(scale)) * float(uint(a[i * 16 + k].codes[1]) & MASK);
    }
    d[i] = sum;
    """
    # Bits 6 and 4 are always equal in the bytes that are moderate as exponents.
    a, b = (body.replace("MASK", mask) for mask in ("64u", "16u) * (4.0"))
    assert check(declarations, a, b).status == DIFFERS


@pytest.mark.parametrize("size", [1, 2, 4])
def test_the_model_reads_what_a_run_gets_through_any_view_of_a_buffer(size):
    declarations = f"""
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    {BUFFERS}
    struct Block {{ uint16_t scale; uint8_t codes[2]; uint rest; }};
    layout(binding = 0) readonly buffer A {{ Block a[]; }};
    """
    shader = load(declarations, "d[i] = a[i].scale;")
    interface = describe(shader, shader.entry_points[0])
    contents = BufferContents(min(interface.resources, key=lambda r: r.key), layouts_of(interface))
    ranges = [13, 8, 0]
    plan = Plan({contents.salt: 5, **dict(zip(contents.ranges, ranges, strict=True))})
    rng = np.random.default_rng(0)
    numbers = NumberGenerator(rng, Distribution(), FuzzDictionary(interface), 0, False)
    given = generate_inputs(interface, numbers, {}, plan).buffers[0, 0, 0].view(f"u{size}")[:40]
    by_lane = np.full(40, 5), np.array(ranges)[:, None].repeat(40, 1)
    np.testing.assert_array_equal(contents.read_bytes(np.arange(40) * size, size, *by_lane), given)


def test_a_constant_is_found_that_leaves_no_shared_memory_unwritten():
    declarations = f"""
    {FLOATS}
    layout(constant_id = 0) const uint FILLED = 2;
    layout(constant_id = 1) const uint GAP = 1;
    layout(constant_id = 2) const uint FIRST = 0;
    shared float tile[32][8];
    """
    body = """
    uint lane = gl_LocalInvocationID.x;
    for (uint k = 0; k < FILLED; k++) tile[lane][k] = a[i * GAP + k + FIRST];
    barrier();
    float sum = 0;
    for (uint k = 0; k < 8; k++) sum += tile[31 - lane][k];
    d[i] = sum;
    """
    verdict = check(declarations, body, body.replace("+=", "-="))
    assert (verdict.status, verdict.counterexample.spec[0]) == (DIFFERS, 8)


def test_a_filter_that_reads_past_the_edge_is_tested_with_robust_images(tmp_path):
    verdict = check(IMAGES, BRIGHTEST)
    assert (verdict.status, verdict.covered) == (SAME, verdict.live)
    assert "robust image access" in verdict.notes[0]
    check(IMAGES, BRIGHTEST, BRIGHTEST.replace("* 2", "* 3")).counterexample.save(
        tmp_path / "x.npz"
    )
    inputs, shader = Inputs.load(tmp_path / "x.npz"), load(IMAGES, BRIGHTEST)
    drawn = Interpreter(shader, shader.entry_points[0]).run(inputs).images[0, 1, 0].values
    edge = inputs.images[0, 0, 0].levels[0][0, :8, 0]
    np.testing.assert_array_equal(drawn[0, :8, 0], np.where(edge[:, :1] < 0, 0, 2 * edge))


def test_a_read_that_loses_its_guard_is_still_a_difference():
    guarded = BRIGHTEST.replace("at - ivec2(1, 0)", "max(at - ivec2(1, 0), 0)")
    assert check(IMAGES, guarded, BRIGHTEST).status == DIFFERS
