"""The code for GPUs, in the host runtime, against the interpreter.

Many tests of the native engine run it too, as their case `per-thread` or `gpu-host`.
"""

import numpy as np
import pytest
from support.mazes import SUBGROUPS, Maze
from support.native import PER_THREAD, agree, native, noise
from support.running import glsl, prepared

import shadir
from shadir.codegen.gpu import flow
from shadir.errors import InternalError, UsageError
from shadir.passes.backend.native import Host
from shadir.run import Fault, Pointer
from shadir.run.inputs import Inputs
from shadir.run.launch import pack_arguments
from shadir.run.native import thread_engine
from shadir.run.native.engine import aligned_zeros
from shadir.run.native.thread_engine import HostKernel
from shadir.verify.programs.fuzzing import FuzzCase, Transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

RECONVERGING = """
    layout(local_size_x = 45) in;
    layout(binding = 0) buffer B { uint v[45]; uint o[45][4]; };
    #define HERE subgroupBallot(true).x
    void main() {
        uint t = gl_LocalInvocationIndex, a = v[t];
        for (uint i = 0;; i++) {
            if (i == a % 5) { o[t][0] = HERE; break; }
            if ((a >> 8 + i) % 2 == 0) continue;
            if (a % 7 == i) return;
            o[t][1] += HERE;
        }
        switch (a % 4) {
            case 1: o[t][2] = HERE; if (a % 3 == 0) return; break;
            case 2: o[t][2] = subgroupExclusiveAdd(a);
        }
        o[t][3] = HERE;
    }"""


@pytest.mark.parametrize("seed", [0, 2, 6, 7])
def test_random_flow_with_subgroups_and_barriers(seed):
    maze = Maze(seed, with_subgroups=seed > 1)
    agree(maze.source, 2, {0: noise(2 * maze.count)}, PER_THREAD, SUBGROUPS)


@pytest.mark.parametrize("seed", range(16))
def test_random_programs(seed):
    case = FuzzCase(random_shader(RandomSource.seeded(seed)), seed)
    assert case.fault(Transformation(per_thread=True)) is None


def test_invocations_meet_at_merges_and_not_before():
    agree(RECONVERGING, 1, {0: noise(45 * 5)}, PER_THREAD, SUBGROUPS)


def test_the_runtime_notices_threads_that_are_not_in_lockstep(monkeypatch):
    monkeypatch.setattr(flow, "_with_ancestors", lambda instrs: set())
    with pytest.raises(InternalError, match="different subgroup operations"):
        native(RECONVERGING, SUBGROUPS, vector_bits=PER_THREAD).dispatch(1, {0: noise(45 * 5)})


def test_subgroups_exchange_numbers_of_every_width():
    source = """
        layout(local_size_x = 40) in;
        layout(binding = 0) buffer B { uint64_t v[40][6]; };
        void main() {
            uint t = gl_LocalInvocationIndex;
            uint64_t a = v[t][0];
            if (t % 5 == 0) return;
            v[t] = uint64_t[](
                subgroupInclusiveAdd(a), subgroupMin(int8_t(a)), subgroupBroadcastFirst(int16_t(a)),
                uint64_t(subgroupMax(double(a >> 20))), uint(subgroupAdd(float16_t(a & 15))),
                uint(subgroupExclusiveXor(a % 2 == 0)));
        }"""
    widths = [
        f"EXT_shader_subgroup_extended_types_{n}" for n in ("int8", "int16", "int64", "float16")
    ]
    extensions = " ".join([SUBGROUPS, "EXT_shader_explicit_arithmetic_types", *widths])
    agree(source, 1, {0: noise(480).view(np.uint8)}, PER_THREAD, extensions)


def test_shared_memory_with_an_initialiser_begins_as_zeros_in_every_workgroup():
    source = """
        layout(local_size_x = 7) in;
        layout(binding = 0) buffer B { uint v[]; };
        shared uint s[50] = {};
        void main() {
            v[gl_GlobalInvocationID.x] = atomicAdd(s[gl_LocalInvocationIndex * 8], 9);
        }"""
    seen = agree(source, 3, {0: noise(21)}, PER_THREAD, "EXT_null_initializer")
    assert not seen[0].any()


def test_an_image_is_written_through_its_buffer():
    source = """
        layout(local_size_x = 4, local_size_y = 4) in;
        layout(binding = 0, r32ui) uniform readonly uimage2D given;
        layout(binding = 1, r32ui) uniform uimage2D made;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageAtomicAdd(made, at / 2, imageLoad(given, at.yx).x);
        }"""
    agree(source, (2, 2), {0: noise(7, 8), 1: noise(4, 4)}, PER_THREAD)


def test_images_keep_their_checks_where_buffers_have_none(monkeypatch):
    monkeypatch.setattr(
        thread_engine, "HostKernel", lambda entry, host, _: HostKernel(entry, host, False)
    )
    source = """
        layout(local_size_x = 8) in;
        layout(binding = 0, r32ui) uniform uimage2D picture;
        layout(binding = 1) buffer B { ivec2 places[8]; uint seen[8]; };
        void main() {
            uint t = gl_LocalInvocationIndex;
            seen[t] = imageLoad(picture, places[t]).x;
            imageAtomicAdd(picture, places[t], 1);
        }"""
    places = np.int32(
        [(1, 1), (2, 0), (-1, 0), (0, 2), (0, 1 << 27), (-(1 << 28), 0), (0, 0), (5, 5)]
    )
    whole, seen = np.arange(1, 9, dtype=np.uint32), noise(8)
    given = {0: whole[:4].reshape(2, 2), 1: {"places": places, "seen": seen}}
    native(source, vector_bits=PER_THREAD).dispatch(1, given)
    assert (seen.tolist(), whole.tolist()) == ([4, 0, 0, 0, 0, 0, 1, 0], [2, 2, 3, 5, 5, 6, 7, 8])


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_a_physical_pointer_is_an_address_that_is_looked_up_in_the_heap(count):
    source = f"""
        layout(local_size_x = {count}) in;
        layout(buffer_reference, buffer_reference_align = 4) buffer Words {{ uint w[]; }};
        layout(binding = 0) buffer B {{
            Words lists[{count}]; uvec2 at[{count}]; uvec4 o[{count}];
        }};
        void main() {{
            uint t = gl_LocalInvocationIndex;
            Words list = lists[t];
            at[t] = uvec2(list);
            o[t] = uvec4(list.w[int(at[t].y >> 31) - 1], list.w[0], list.w[1], list.w[2]);
        }}"""
    memory = aligned_zeros(16 * count + 16).view(np.uint32).reshape(-1, 4)
    memory[:] = noise(count + 1, 4)
    lists = list(memory[:0:-1, :2])
    block = {"lists": [*map(Pointer, lists)], "at": noise(count, 2), "o": noise(count, 4)}
    extensions = "EXT_buffer_reference EXT_buffer_reference_uvec2"
    native(source, extensions, vector_bits=PER_THREAD).dispatch(1, {0: block})
    assert block["at"].view(np.uint64).ravel().tolist() == [each.ctypes.data for each in lists]
    assert block["o"].tolist() == [[0, *each, 0] for each in lists]


def test_fast_mathematics_keeps_its_meaning():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { float v[][8]; };
        void main() {
            uint t = gl_LocalInvocationIndex;
            float x = v[t][0], y = v[t][1];
            v[t] = float[](
                exp(x), log(x), pow(x, y), tan(x), x / y, inversesqrt(x), clamp(x, 0.5, y + 1),
                cos(float16_t(x)));
        }"""
    v = np.linspace(0.1, 1.4, 128, dtype=np.float32).reshape(16, 8)
    x, y = v[:, 0].copy(), v[:, 1].copy()
    extensions = "EXT_shader_explicit_arithmetic_types"
    native(source, extensions, vector_bits=PER_THREAD).dispatch(1, {0: v})
    expected = [np.exp(x), np.log(x), x**y, np.tan(x), x / y, x**-0.5, np.clip(x, 0.5, y + 1)]
    np.testing.assert_allclose(v.T[:7], expected, rtol=1e-5)
    np.testing.assert_allclose(v.T[7], np.cos(x), atol=2e-3)


@pytest.mark.parametrize("checked", [True, False])
def test_local_arrays_keep_their_contents_apart(checked):
    source = """
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer B { uint v[]; };
        struct S { uint a; uvec2 b[3]; };
        void main() {
            uint t = gl_LocalInvocationIndex, x = v[t], odd[3] = uint[](1, 2, 3);
            S s[2];
            s[0] = s[1] = S(x, uvec2[](uvec2(4), uvec2(5), uvec2(6)));
            odd[x % 3] += t;
            s[x % 2].b[t % 3][x / 2 % 2] = 9;
            v[t] = odd[t % 3] + 16 * s[t % 2].a + 256 * s[1].b[x % 3].y + 4096 * s[0].b[1].x;
        }"""
    expected, found = noise(8), aligned_zeros(32)
    found[:] = expected.view(np.uint8)
    prepared(glsl(source)).dispatch(1, {0: expected})
    kernel = HostKernel(shadir.load(glsl(source)).ir.entry_points[0], Host(), checked)
    inputs = Inputs(buffers={(0, 0, 0): found})
    kernel.launch(pack_arguments(kernel.abi, inputs, lambda data, *_: data.ctypes.data), (1, 1, 1))
    np.testing.assert_equal(found.view(np.uint32), expected)


def test_neighbours_share_an_address_although_their_index_wraps_or_is_out_of_bounds():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { uint v[]; };
        layout(binding = 1) buffer O { uvec4 o[]; };
        void main() {
            uint t = gl_LocalInvocationIndex, i = t - 8;
            o[t] = uvec4(v[i + 1], v[2 * (i + 3) - t], v[i + 700], v[i - 2] + v[i + 0x40000000]);
        }"""
    v, o, t = noise(700), noise(16, 4), np.arange(16)
    native(source, vector_bits=PER_THREAD).dispatch(1, {0: v, 1: o})
    padded = np.r_[v, np.zeros(16, np.uint32)]
    np.testing.assert_equal(o.T, padded[[t - 7, t - 10, t + 692, t - 10]])


def test_of_several_exits_that_share_a_branch_the_first_prevails():
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint v[]; };
        void main() {
            uint x = v[gl_LocalInvocationIndex];
            while (x % 3 != 0) {
                x = x / 2 + 5;
                if (x % 4 == 1) break;
                x = 100000 / x + 6;
                if (x % 2 == 1) break;
                x = x / 2 * 3;
            }
            v[gl_LocalInvocationIndex] = x;
        }"""
    agree(source, 1, {0: noise(64, below=1000)}, PER_THREAD)


def test_a_timeout_ends_an_endless_loop():
    source = """
        layout(local_size_x = 33) in;
        layout(binding = 0) buffer B { uint go; };
        void main() { while (subgroupAny(go == 0)) barrier(); }"""
    program = native(source, SUBGROUPS, vector_bits=PER_THREAD, timeout=0.05)
    with pytest.raises(Fault, match="time"):
        program.dispatch(1000, {0: np.zeros(1, np.uint32)})


def test_a_subgroup_has_32_lanes():
    with pytest.raises(UsageError, match="has 32 lanes"):
        native(RECONVERGING, SUBGROUPS, vector_bits=PER_THREAD, subgroup_size=16)
