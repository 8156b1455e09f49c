"""Every way of reaching memory gives the right numbers, and stays within its resource."""

import random
from pathlib import Path

import numpy as np
import pytest
from support import kernels
from support.judges import compile_glsl
from support.native import PER_THREAD, agree, in_every_form, native, noise, on_both_back_ends

import shadir
from shadir.codegen.cpu.listing import listing
from shadir.run import Pointer, prepare
from shadir.run.engines import VECTOR_BITS

on_both_engines = pytest.mark.parametrize("compiled", ["native", "gpu-host"])
GUARD = 0x5A5A5A5A
ROWS, COUNT = 6, 192


def fenced(array):
    """A copy in the middle of other memory, and a test that the rest of that is untouched."""
    whole = np.full(array.size + 2048, GUARD, np.uint32)
    inner = whole[1024:-1024].view(array.dtype).reshape(array.shape)
    inner[:] = array
    return inner, lambda: (whole[:1024] == GUARD).all() and (whole[-1024:] == GUARD).all()


def random_index(rng, depth):
    """In GLSL and in NumPy alike. `i` counts invocations and `n` is uniform."""
    if not depth:
        return "i"
    inner, k = random_index(rng, depth - 1), rng.choice(["1", "2", "3", "4", "16", "48", "n"])
    forms = [f"({inner} {op} {k})" for op in "+ + - - * / % ^ &".split()]  # noqa: SIM905
    forms += [f"(n * 5 - {inner})", f"min({inner}, n * 3)", f"max({inner}, n)", f"({inner} + i)"]
    return rng.choice([*forms, f"({inner} >> 1)", f"({inner} + 1073741824)"])


@pytest.mark.parametrize("seed", range(6))
def test_random_indices(seed):
    rng = random.Random(seed)
    components, length = rng.choice([1, 1, 2, 4]), rng.randrange(60, 200)
    indices = [random_index(rng, rng.randrange(1, 4)) for _ in range(ROWS)]
    type = "uint" if components == 1 else f"uvec{components}"
    lines = [
        f"got[{row}][i] = v[{index}]; if (on) put[{row}].w[{index}] = {type}({index});"
        for row, index in enumerate(indices)
    ]
    source = f"""
        layout(local_size_x = {rng.choice([64, 24])}) in;
        layout(push_constant) uniform P {{ uint n; }};
        layout(binding = 0) buffer V {{ uvec4 head; {type} v[]; }};
        layout(binding = 1) buffer G {{ {type} got[][{COUNT}]; }};
        layout(binding = 2) buffer W {{ uvec4 head; {type} w[]; }} put[{ROWS}];
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            bool on = i < 64 || i % 5 != 0;
            {" ".join(lines)}
        }}"""
    v, got = fenced(noise(4 + length * components))[0], noise(ROWS, COUNT, components)
    put = [fenced(np.full(4 + length * components, 7777, np.uint32)) for _ in range(ROWS)]
    program = native(source, vector_bits=VECTOR_BITS[seed % 3])
    groups = COUNT // program._interface.local_size[0]
    program.dispatch(groups, {0: v, 1: got, 2: [each for each, _ in put]}, push={"n": 37})
    i, rows = np.arange(COUNT, dtype=np.uint32), v[4:].reshape(-1, components)
    names = {"i": i, "n": np.uint32(37), "min": np.minimum, "max": np.maximum}
    for row, (written, is_intact) in enumerate(put):
        at = eval(indices[row].replace("/", "//"), names)
        np.testing.assert_equal(got[row], rows[at % length] * (at < length)[:, None], indices[row])
        expected, at = (
            np.full((length, components), 7777),
            at[(at < length) & ((i < 64) | (i % 5 > 0))],
        )
        expected[at] = at[:, None]
        assert written.tolist() == [7777] * 4 + expected.ravel().tolist(), indices[row]
        assert is_intact()


@in_every_form
def test_an_index_out_of_range_reads_zero_and_writes_nothing_in_every_kind_of_memory(bits):
    source = """
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer I { uint far[8]; uint fixed_[2]; uint after; uint open[]; };
        layout(binding = 1) buffer O { uint o[8][3]; };
        layout(binding = 2) buffer A { uint x; } array[2];
        layout(push_constant) uniform P { uint pushed[2]; };
        shared uint s[2], neighbour;
        const uint TABLE[3] = uint[](7, 8, 9);
        void main() {
            uint t = gl_LocalInvocationIndex, own[2] = uint[](1, 2);
            s[0] = s[1] = neighbour = 5;
            for (int n = 0; n < 2; n++) {
                uint i = far[n == 0 ? t : 3];
                fixed_[i] = open[i] = s[i] = own[i] = array[i].x = 9;
                o[t][n] = fixed_[i] | open[i] | s[i] | own[i | 8] | array[i].x | pushed[i]
                    | TABLE[i] | atomicAdd(open[i], 1) | atomicMax(s[i], 9);
            }
            o[t][2] = s[0] + s[1] + neighbour + own[far[0] - 3] + own[far[0] - 2];
        }"""
    far = [3, 4, 1 << 20, 1 << 30, (1 << 30) + 1, 1 << 31, (1 << 31) - 1, (1 << 32) - 1]
    given, is_intact = fenced(np.array([*far, 1, 1, 1, 1, 1], np.uint32))
    o, array = noise(8, 3), [np.ones(1, np.uint32), np.ones(1, np.uint32)]
    native(source, vector_bits=bits).dispatch(
        1, {0: given, 1: o, 2: array}, push={"pushed": [1, 1]}
    )
    assert o.tolist() == [[0, 0, 18]] * 8
    assert (given[8:].tolist(), array, is_intact()) == ([1] * 5, [1, 1], True)


@pytest.mark.parametrize("bits", [128, 512, PER_THREAD])
def test_numbers_of_every_width_in_every_kind_of_memory(bits):
    source = """
        layout(local_size_x = 24) in;
        struct S { uint8_t a; int16_t b; double c; float16_t d; u8vec3 e; int64_t f; };
        layout(binding = 0) buffer B { S v[]; };
        layout(binding = 1) buffer C { uint8_t bytes[]; };
        shared S s[24];
        void main() {
            uint t = gl_LocalInvocationIndex;
            S own[3], x = v[t];
            x.c = double(x.f >> 20);
            x.d = float16_t(x.c / 3e9lf);
            x.b /= int16_t(x.a | 1);
            own[0] = own[1] = own[2] = x;
            own[t % 3].e.y += bytes[t];
            own[x.a % 3].f %= 1000003l;
            s[t] = own[t & 1];
            barrier();
            v[t] = s[23 - t];
            bytes[t] = s[t].a;
        }"""
    buffers = {0: noise(24 * 8, below=1 << 31).view(np.uint8), 1: noise(6).view(np.uint8)}
    agree(source, 1, buffers, bits, "EXT_shader_explicit_arithmetic_types")


def listed_lines(module):
    return listing(module.ir, None, None, 128, None, assembly=False).count("\n")


def test_copies_of_long_arrays_are_loops_and_keep_what_was_read():
    source = f"""#version 460
        layout(local_size_x = 8) in;
        struct S {{ uint a[300]; uvec2 b; }};
        layout(binding = 0) buffer B {{ S s[]; }};
        void main() {{
            uint t = gl_LocalInvocationIndex;
            S kept = s[t], indexed = s[t + 8];
            s[t] = s[t + 16];
            kept.b.y = kept.a[7] = t;
            indexed.a[indexed.b.x % 300] = 1;
            if (t % 3 != 0) s[t + 8] = kept;
            s[t + 16] = S(indexed.a, kept.b);
            if (t == 2) s[t].a = uint[]({", ".join("0" * 300)});
        }}"""
    module = shadir.load(compile_glsl(source, "comp", "vulkan1.2"))
    assert listed_lines(module) < 3000
    results = [noise(24, 302) for _ in range(2)]
    for engine, s in zip(("interpreter", "native"), results, strict=True):
        prepare(module, engine=engine).dispatch(1, {0: s})
    np.testing.assert_equal(*results)


def test_the_copy_of_a_long_struct_in_a_kernel_is_a_loop(tmp_path):
    source = """
        typedef struct { int a[300]; } S;
        kernel void k(global S *s) { S x = s[0]; x.a[x.a[1]] = 0; s[1] = x; }"""
    module, s = shadir.load(kernels.compile_c(tmp_path, source)), np.arange(600, dtype=np.int32)
    assert listed_lines(module) < 1000
    prepare(module, engine="native").dispatch(1, {0: s})
    assert s[300:].tolist() == [0, 0, *range(2, 300)]


@pytest.mark.parametrize(("threads", "bits"), [(1, None), (4, None), (1, PER_THREAD)])
def test_atomics_lose_no_update(threads, bits):
    source = """
        layout(local_size_x = 40) in;
        layout(binding = 0) buffer B { uint next; int least; float sum; uint swapped, bins[7]; };
        layout(binding = 1) buffer T { uint tickets[]; };
        shared uint own[3];
        void main() {
            uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationIndex;
            if (t < 3) own[t] = 0;
            barrier();
            if (i % 4 != 0) tickets[atomicAdd(next, 1)] += 1;
            atomicMin(least, -int(i));
            atomicAdd(sum, 0.5);
            atomicAdd(bins[i % 4], atomicAdd(own[t % 3], 1));
            barrier();
            if (t < 3) atomicAdd(bins[4 + t], own[t]);
            for (uint old = 0, seen; (seen = atomicCompSwap(swapped, old, old + 2)) != old;)
                old = seen;
        }"""
    block, tickets = np.zeros(11, np.int32), np.zeros(8000, np.uint32)
    program = native(source, "EXT_shader_atomic_float", threads=threads, vector_bits=bits)
    program.dispatch(200, {0: block, 1: tickets})
    assert block[[0, 1, 3]].tolist() == [6000, -7999, 16000]
    assert (block[2:3].view(np.float32), block[4:8].sum()) == (4000, 200 * (91 + 78 + 78))
    assert block[8:].tolist() == [2800, 2600, 2600]
    assert tickets.tolist() == [1] * 6000 + [0] * 2000


@pytest.mark.parametrize("is_aliased", [False, True])
def test_threads_count_in_copies_of_a_tally_unless_it_has_another_name(is_aliased):
    source = """
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer T { uint total, bins[]; };
        layout(binding = 1) buffer A { uint marks[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            atomicAdd(total, -1);
            atomicAdd(bins[i % 5], 2);
            if (i == 77) { atomicAdd(bins[3], 1); atomicOr(marks[0], atomicOr(marks[4], 0) << 31); }
        }"""
    tally = np.array([1 << 20, 1, 2, 3, 0], np.uint32)
    other = tally if is_aliased else np.zeros(5, np.uint32)
    native(source, threads=3).dispatch(60000, {0: tally, 1: other})
    bins = [192000 + each for each in (1, 2, 3, 1)]
    assert tally.tolist() == [(1 << 20) - 480000 + (is_aliased << 31), *bins]


def test_division_by_a_uniform():
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer A { uint a[]; };
        layout(binding = 1) buffer B { uint b[]; };
        layout(binding = 2) buffer O { uvec2 o[][64]; };
        void main() {
            uint i = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
            o[row][i] = uvec2(a[i] / b[row], a[i] % b[row]);
        }"""
    edges = [1, 2, 3, 7, 641, 1 << 16, (1 << 31) - 1, 1 << 31, (1 << 31) + 1, (1 << 32) - 1]
    a, b = (
        np.array([0, *edges, *noise(53)], "u4"),
        np.array([*edges, *noise(20) >> noise(20, below=30)], "u4"),
    )
    o = noise(len(b), 64, 2)
    native(source).dispatch((1, len(b)), {0: a, 1: b, 2: o})
    np.testing.assert_equal(o, np.stack(divmod(a, b[:, None]), -1))


@on_both_back_ends
def test_a_physical_pointer_reaches_its_array_and_a_forged_one_nothing(bits):
    source = """
        layout(local_size_x = 16) in;
        layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint w[]; };
        layout(binding = 0) buffer B { Words lists[2]; uint64_t forged[4]; uint o[16]; };
        void main() {
            uint t = gl_LocalInvocationIndex;
            Words wild = Words(forged[t % 4]);
            wild.w[t] = 1;
            o[t] = lists[t % 2].w[t / 2] + 100 * lists[0].w[t] + wild.w[0];
            o[t] += atomicAdd(wild.w[0], 1);
            lists[1].w[t + 8] = t;
        }"""
    first, (second, is_intact) = np.arange(8, dtype=np.uint32), fenced(np.full(10, 50, np.uint32))
    victim = np.zeros(64, np.uint32)
    forged = np.array([0, victim.ctypes.data, (1 << 64) - 8, (1 << 32) + 4096], np.uint64)
    block = {"lists": [Pointer(first), Pointer(second)], "forged": forged, "o": noise(16)}
    extensions = "EXT_buffer_reference EXT_shader_explicit_arithmetic_types"
    native(source, extensions, vector_bits=bits).dispatch(1, {0: block})
    expected = [(50 if t % 2 else t // 2) + 100 * t * (t < 8) for t in range(16)]
    assert (block["o"].tolist(), second[7:].tolist()) == (expected, [50, 0, 1])
    assert is_intact()
    assert not victim.any()


@pytest.fixture(scope="module")
def programs():
    kernels.require_compilers()
    return shadir.load(Path(__file__).parents[2] / "opencl" / "programs.cl")


@pytest.mark.parametrize(
    ("entry", "groups", "local_size", "others"),
    [
        ("by_value", 1, 1, {"p": (-1, 20, 300, (0, 0, 4000))}),
        *[(name, 1, 1, {}) for name in ("padding", "copies", "spaces", "walk")],
        ("packed", 20, 1, {}),
        ("constants", 2, 1, {}),
        ("reverse", 2, 20, {1: 80}),
        ("duff", 3, 11, {}),
        ("staged", 1, 1, {"scratch": 8}),
        ("grid", (3, 2), (2, 3), {"absent": None}),
        ("rounding", 1, 1, {"x": -2.5}),
    ],
)
@on_both_engines
def test_kernels(programs, entry, groups, local_size, others, compiled):
    results = [noise(40, below=30) + 1 for _ in range(2)]
    for engine, out in zip(("interpreter", compiled), results, strict=True):
        program = prepare(programs, engine=engine, entry=entry)
        program.dispatch(groups, {0: out} | others, local_size=local_size)
    np.testing.assert_equal(*results)


@on_both_engines
def test_a_kernel_with_an_offset_and_pointers_that_stray(tmp_path, compiled):
    source = """
        kernel void k(global int *a, volatile global int *b, long far) {
            int i = get_global_id(0), own[2] = {1, 2};
            volatile global int *either = i % 2 ? a : b;
            either[i] = i + a[far] + a[-i] + ((char *)own)[far] + *(global int *)(far << 8);
            a[far + i] = ((short *)own)[far] = 9;
        }"""
    program = prepare(shadir.load(kernels.compile_c(tmp_path, source)), engine=compiled)
    (a, a_intact), (b, b_intact) = (fenced(np.zeros(6, np.int32)) for _ in range(2))
    program.dispatch(20, {"a": a, "b": b, "far": 1 << 32}, global_offset=2)
    assert (a.tolist(), b.tolist()) == ([0, 0, 0, 3, 0, 5], [0, 0, 2, 0, 4, 0])
    assert a_intact()
    assert b_intact()
