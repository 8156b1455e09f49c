"""Accesses that share a record are made together, and each is still checked on its own."""

import random

import numpy as np
import pytest
from support.native import agree, native, noise
from support.running import glsl

import shadir
from shadir.codegen.cpu.listing import listing
from shadir.run.engines import VECTOR_BITS

COUNT, WIDTH = 64, 21
TYPES = "EXT_shader_explicit_arithmetic_types EXT_scalar_block_layout"
# In GLSL and in NumPy alike: in step, in rows of a uniform width, scattered, and wrongly guessed.
INDICES = [
    "i",
    "i * 3",
    "(63 - i)",
    "(i / 4 * n + i % 4)",
    "(i * n)",
    "(i * i % 67)",
    "(i % n)",
    "((i * 8 + n) / 4)",
]


def llvm(source, machine="x86-64-v3", extensions=""):
    module = shadir.load(glsl(source, "comp", extensions))
    return listing(module.ir, None, machine, None, None, assembly=False)


@pytest.mark.parametrize("seed", range(len(INDICES)))
def test_neighbouring_words_at_the_ends_of_a_buffer(seed):
    """Some lanes have only a part of their words in bounds, at either end."""
    rng, index = random.Random(seed), INDICES[seed]
    pitch = rng.choice([1, 2, 3, 4, 7])
    reads = rng.sample(range(-3, 9), 5)
    writes = rng.sample(range(-1, pitch - 1), rng.randrange(pitch // 2, pitch) + 1)
    source = f"""
        layout(local_size_x = 32) in;
        layout(push_constant) uniform P {{ uint n; }};
        layout(binding = 0) buffer V {{ uint v[]; }};
        layout(binding = 1) buffer G {{ uint got[][5]; }};
        layout(binding = 2) buffer W {{ uint w[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x, at = {index} * {pitch};
            {" ".join(f"uint x{n} = v[at + {step}];" for n, step in enumerate(reads))}
            {" ".join(f"got[i][{n}] = x{n};" for n in range(5))}
            if (i < 40 || i % 3 == 0) {{
                {" ".join(f"w[at + {step}] = at + {step};" for step in writes)}
            }}
        }}"""
    i = np.arange(COUNT)
    at = eval(index.replace("/", "//"), {"i": i, "n": WIDTH}) * pitch
    length = int(np.sort(at)[-5])
    v, got, w = noise(length), noise(COUNT, 5), np.full(length + 64, 7777, np.uint32)
    program = native(source, vector_bits=VECTOR_BITS[seed % 3])
    program.dispatch(COUNT // 32, {0: v, 1: got, 2: w[32:-32]}, push={"n": WIDTH})
    places = at[:, None] + reads
    np.testing.assert_equal(got, v[places % length] * (places >= 0) * (places < length))
    places = at[(i < 40) | (i % 3 == 0), None] + writes
    places, expected = places[(places >= 0) & (places < length)], np.full(len(w), 7777)
    expected[32 + places] = places
    np.testing.assert_equal(w, expected)


@pytest.mark.parametrize(("index", "bits"), [("i", 256), ("i * 7 % 48", 128), ("i / 2", 512)])
def test_fields_of_every_width(index, bits):
    source = f"""
        layout(local_size_x = 48) in;
        struct S {{ u8vec3 a; uint8_t b; uint16_t c; uvec3 d; uint64_t e; uint f; uint16_t g; }};
        layout(binding = 0, scalar) buffer A {{ S from[]; }};
        layout(binding = 1, scalar) buffer B {{ S to[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            S s = from[{index}];
            s = S(s.a.zxy, s.a.y + s.b, s.g, s.d.yzx, s.e + s.f, s.d.x, s.c);
            if (i < 32 || i % 2 == 0) to[47 - i] = s;
        }}"""
    buffers = {n: noise(480 + n).view(np.uint8) for n in range(2)}
    agree(source, 1, buffers, bits, TYPES)


def test_a_field_past_its_array_reads_zero_beside_one_that_is_not():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { uint a[16], after[4]; uvec2 got[]; };
        void main() { uint i = gl_LocalInvocationIndex; got[i] = uvec2(a[i], a[i + 2]); }"""
    block = np.arange(1, 53, dtype=np.uint32)
    native(source).dispatch(1, {0: block})
    assert block[20::2].tolist() == [*range(1, 17)]
    assert block[21::2].tolist() == [*range(3, 17), 0, 0]


def test_a_load_does_not_pass_a_store_to_an_alias():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer A { uvec4 a[]; };
        layout(binding = 1) buffer B { uvec4 b[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            b[i].y = a[i].x + 1;
            b[i].z = a[i].y + 1;
            b[i].w = a[i].z + 1;
        }"""
    both = np.zeros((16, 4), np.uint32)
    native(source).dispatch(1, {0: both, 1: both})
    assert both.tolist() == [[0, 1, 2, 3]] * 16


def test_a_record_is_read_as_one_row_for_each_lane():
    text = llvm("""
        layout(local_size_x = 8) in;
        struct S { vec2 a; float b; uint c; vec4 rest[2]; };
        layout(binding = 0) buffer A { S s[]; };
        layout(binding = 1) buffer B { float o[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            o[i] = s[i].a.x * s[i].b + s[i].a.y * s[i].c;
        }""")
    assert text.count("load <4 x i32>") == 8


def test_no_mask_crosses_a_block_as_booleans_without_mask_registers():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { uint v[]; };
        void main() { uint i = gl_GlobalInvocationID.x; while (v[i] > i) i++; v[i] = 0; }"""
    assert "x i1>" not in "".join(line for line in llvm(source).splitlines() if "= phi" in line)
    assert "phi <16 x i1>" in llvm(source, "x86-64-v4")


def test_only_loops_that_just_compute_get_two_vectors():
    def lanes(step):
        text = llvm(f"""
            layout(local_size_x = 8) in;
            layout(binding = 0) buffer B {{ float v[]; }};
            void main() {{
                float x = v[gl_GlobalInvocationID.x];
                while (x < 100) x = {step};
                v[gl_GlobalInvocationID.x] = x;
            }}""")
        return 16 if "<16 x float>" in text else 8

    assert (lanes("x * x + 1"), lanes("v[int(x)]")) == (16, 8)


@pytest.mark.parametrize(
    "index",
    [
        "uint(uint8_t(i) + uint8_t(n))",
        "int(int8_t(i) + int8_t(n + 128)) + 128",
        "uint(uint8_t(i) + uint8_t(n)) + i / 4 * n",
        "uint(uint8_t(n + 9) - uint8_t(i))",
    ],
)
def test_a_narrow_index_wraps_between_lanes(index):
    source = f"""
        layout(local_size_x = 16) in;
        layout(push_constant) uniform P {{ uint n; }};
        layout(binding = 0) buffer B {{ uint got[16], v[]; }};
        void main() {{ uint i = gl_LocalInvocationIndex; got[i] = v[{index}]; }}"""
    agree(source, 1, {0: noise(2048)}, 256, TYPES, push={"n": 250})


@pytest.mark.parametrize("width", [9, 2])
def test_a_tile_moves_a_line_at_a_time(width):
    """The lanes are in Morton order. In the narrow image the lines overlap."""
    source = """
        layout(local_size_x = 8) in;
        layout(push_constant) uniform P { uint n; };
        layout(binding = 0) buffer A { uvec2 a[]; };
        layout(binding = 1) buffer B { uvec2 b[]; };
        void main() {
            uint i = gl_LocalInvocationIndex, at = (i >> 1 & 1) * n + (i & 1) + (i >> 2) * 2;
            at += gl_WorkGroupID.x * 20;
            b[at] = a[at + 1].yx + i;
        }"""
    agree(source, 3, {0: noise(52, 2), 1: noise(51, 2)}, 256, push={"n": width})
    assert llvm(source).count("load <8 x i32>") == 2


@pytest.mark.parametrize("row", [5, -3, 70])
def test_a_uniform_row_may_be_out_of_bounds_where_the_sum_is_not(row):
    source = """
        layout(local_size_x = 16) in;
        layout(push_constant) uniform P { int row; };
        layout(binding = 0) buffer B { int x[16]; uint got[16], v[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            if (i != 3) got[i] = v[row + x[i]] * 3 + v[row + x[i] + 1];
        }"""
    block = noise(96)
    block[:16] = (noise(16, below=63, dtype=np.int32) - row).view(np.uint32)
    agree(source, 1, {0: block}, 256, push={"row": row})


def test_a_store_to_a_local_array_spares_the_lanes_that_will_run_again():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { uint n, v[]; };
        void main() {
            uint i = gl_LocalInvocationIndex, own[4] = uint[](i, 1, 2, 3);
            if (i == 2) return;
            own[n] += 5;
            if (i % 3 == 0) own[n + 1] = 7;
            for (uint j = 0; j < n; j++) { if (i > 9) continue; own[j] += 11; }
            for (uint j = 0; j < i % 4; j++) own[j] *= 3;
            v[i] = own[0] + own[n] * 100 + own[n + 1] * 10000;
        }"""
    agree(source, 1, {0: np.ones(17, np.uint32)}, 256)
