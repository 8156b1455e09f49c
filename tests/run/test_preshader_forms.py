"""The C function, the compute shader and the Python call fill a block alike."""

import subprocess

import numpy as np
import pytest
from support.judges import require, validate
from support.preshaders import C_FLAGS, CProgram
from support.running import prepared
from support.shaders import module

import shadir
from shadir.analysis.preshaders import ARITHMETIC
from shadir.codegen.preshader.c_source import EXPRESSIONS
from shadir.ir.op import COMPONENTWISE

BLOCKS = """
struct Item { float weight; mat3x2 turn; };
layout(binding = 0) uniform U {
  vec4 x, y; ivec4 i, j; mat4 m; layout(row_major) mat3x2 n; Item items[3];
};
layout(push_constant) uniform P { layout(offset = 16) uint pick; float table[3]; } push;
layout(binding = 1) buffer Out { vec4 o[]; };
"""
EXACT = [
    *("x * y - x / y", "mod(x, y)", "floor(x) + ceil(y) + trunc(x) + roundEven(y)", "fract(x)"),
    *("clamp(x, -1, 1) + sign(y) + step(x, y)", "mix(x, y, x) + smoothstep(-3, 3, y)"),
    *("vec4(ivec4(x * 100))", "vec4(uvec4(abs(y) * 100))", "vec4(i / j + abs(i) % abs(j))"),
    *("vec4(uvec4(i) / uvec4(j) + uvec4(i) % uvec4(j) & 255u)", "ldexp(x, j & 3)"),
    *("vec4((i >> (j & 7)) + (-i << (j & 7)) ^ ~j | min(i, j) + max(i, 0))", "fma(x, y, x)"),
    *("vec4(bitfieldExtract(i, 1, j.x & 3))", "vec4(lessThan(x, y)) + vec4(notEqual(i, j))"),
    *("vec4(isnan(x)) + vec4(isinf(y)) + float(any(greaterThan(uvec4(i), uvec4(0))))",),
    *("inverse(m) * x + determinant(m)", "vec4(n * x.xyz, y.xy * mat2(n))"),
    *("vec4(cross(x.xyz, y.xyz), length(x)) + reflect(x, normalize(y))",),
    *("vec4(items[push.pick].turn * y.xyz, push.table[push.pick], x[push.pick]) / y",),
]
APPROXIMATE = [
    *("sin(x) + cos(y) + tan(x / 4) + atan(x, y) + atan(x)", "asin(x / 4) + acos(y / 4)"),
    *("exp(x) + exp2(y) + log(abs(x)) + log2(abs(y)) + pow(abs(x), y)", "inversesqrt(abs(x))"),
    *("sinh(x) + cosh(y) + tanh(x) + asinh(y) + acosh(abs(x) + 1) + atanh(y / 4)",),
]
PUSH = (-1, 0)


def source_of(expressions):
    lines = [f"o[{n}] += {each};" for n, each in enumerate(expressions)]
    return module("comp", BLOCKS, "\n".join(lines))


@pytest.fixture(scope="module")
def source():
    return source_of(EXACT + APPROXIMATE)


@pytest.fixture(scope="module")
def output(source):
    return shadir.optimize(source, preshader=(2, 5), preshader_size=4096)


@pytest.fixture(scope="module")
def preshader(output):
    return shadir.load(output).preshader()


@pytest.fixture(scope="module")
def in_c(preshader, tmp_path_factory):
    checks = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    return CProgram(tmp_path_factory.mktemp("c"), preshader.to_c(), flags=checks)


def buffers_of(seed):
    dice = np.random.default_rng(seed)
    uniforms, push = (dice.uniform(-3, 3, count).astype(np.float32) for count in (88, 8))
    uniforms.view(np.int32)[8:16] = dice.integers(1, 50, 8) * dice.choice([-1, 1], 8)
    push.view(np.uint32)[4] = seed % 3
    return {(0, 0): uniforms.tobytes(), PUSH: push.tobytes()}


def in_python(preshader, buffers):
    return preshader({0: buffers[0, 0]}, push=buffers[PUSH])


def on_engine(preshader, buffers, engine):
    block = np.zeros(preshader.size, np.uint8)
    program = prepared(preshader.to_spirv(), engine)
    program.dispatch(1, {0: buffers[0, 0], (2, 5): block}, push=buffers[PUSH])
    return block.tobytes()


def assert_close(a, b):
    np.testing.assert_allclose(
        np.frombuffer(a, np.float32), np.frombuffer(b, np.float32), 2e-4, 1e-4
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_forms_agree_and_the_pair_does_what_the_source_does(
    seed, source, output, preshader, in_c
):
    buffers = buffers_of(seed)
    block = in_python(preshader, buffers)
    assert_close(in_c(preshader.size, buffers), block)
    results = np.zeros((2, 4 * len(EXACT + APPROXIMATE)), np.float32)
    for data, result in zip((source, output), results, strict=True):
        resources = {0: buffers[0, 0], 1: result, (2, 5): block}
        prepared(data).dispatch(1, resources, push=buffers[PUSH])
    assert_close(results[1].tobytes(), results[0].tobytes())


def test_the_compute_shader_agrees_on_a_driver(preshader):
    validate(preshader.to_spirv(), "vulkan1.0")
    found, wanted = (
        on_engine(preshader, buffers_of(1), "vulkan"),
        in_python(preshader, buffers_of(1)),
    )
    np.testing.assert_allclose(np.frombuffer(found, "f"), np.frombuffer(wanted, "f"), 1e-3, 1e-3)


@pytest.mark.parametrize("word", [0, 0xFFFFFFFF, 0x80000000, 0x7F800000, 0xFF7FFFFF, 0x4F000000])
def test_no_input_is_undefined_behaviour(word, preshader, in_c):
    uniforms = np.full(88, word, np.uint32)
    uniforms[8:12] = 0x80000000
    buffers = {(0, 0): uniforms.tobytes(), PUSH: np.full(8, word, np.uint32).tobytes()}
    assert len(in_c(preshader.size, buffers)) == len(in_python(preshader, buffers))


@pytest.mark.parametrize("size", [0, 66, 128])
def test_bytes_past_the_end_of_a_buffer_are_zero(size, preshader, in_c):
    whole = buffers_of(2)
    short = whole | {(0, 0): whole[0, 0][:size]}
    padded = whole | {(0, 0): short[0, 0][: size // 4 * 4].ljust(len(whole[0, 0]), b"\0")}
    assert in_c(preshader.size, short) == in_c(preshader.size, padded)
    assert in_python(preshader, short) == in_python(preshader, padded)


def test_a_missing_buffer_is_refused(preshader, in_c):
    assert in_c(preshader.size, {PUSH: bytes(32)}) is None
    with pytest.raises(shadir.UsageError, match="nothing is given for uniform buffer 'U'"):
        preshader(push=bytes(32))


def test_the_c_is_also_cpp(preshader):
    require("c++")
    command = ["c++", "-xc++", "-std=c++11", *C_FLAGS, "-fsyntax-only", "-"]
    subprocess.run(command, input=preshader.to_c(), text=True, check=True)


def test_every_primitive_that_may_move_can_be_printed():
    primitives = {op.name for op in ARITHMETIC if op.traits & COMPONENTWISE and not op.definition}
    # The first is lowered, and the others change the width.
    assert primitives - set(EXPRESSIONS) == {"fma", "f2f", "u2u", "s2s"}
