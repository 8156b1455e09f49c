"""Masks, barriers and subgroups, against the interpreter."""

import numpy as np
import pytest
from support.mazes import SUBGROUPS, Maze
from support.native import PER_THREAD, agree, in_every_form, native, noise, on_both_back_ends

from shadir.run.engines import VECTOR_BITS
from shadir.verify.programs.fuzzing import FuzzCase, Transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource


@pytest.mark.parametrize("seed", range(6))
def test_random_flow_with_barriers(seed):
    maze = Maze(seed, with_subgroups=seed % 4 == 3)
    buffers = {0: noise(3 * maze.count)}
    agree(maze.source, 3, buffers, VECTOR_BITS[seed % 3], SUBGROUPS, subgroup_size=8)


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(seed):
    trial = FuzzCase(random_shader(RandomSource.seeded(seed)), seed)
    assert trial.fault(Transformation(native_bits=VECTOR_BITS[seed % 3])) is None


@in_every_form
def test_each_lane_sorts_its_own_array_and_searches_a_buffer(bits):
    source = """
        layout(local_size_x = 20) in;
        layout(binding = 0) buffer B { uint rows[][12]; };
        layout(binding = 1) buffer S { uint sorted[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x, a[12] = rows[i];
            for (int n = 1, m; n < 12; n++) {
                uint x = a[n];
                for (m = n; m > 0 && a[m - 1] > x; m--) a[m] = a[m - 1];
                a[m] = x;
            }
            for (int n = 0; n < 12; n++) {
                int low = 0, high = sorted.length();
                while (low < high) {
                    int middle = (low + high) / 2;
                    if (sorted[middle] < a[n]) low = middle + 1; else high = middle;
                }
                rows[i][n] = low;
            }
        }"""
    rows, ordered = noise(60, 12), np.sort(noise(1000))
    expected = np.searchsorted(ordered, np.sort(rows))
    native(source, vector_bits=bits).dispatch(3, {0: rows, 1: ordered})
    np.testing.assert_equal(rows, expected)


@pytest.mark.parametrize(("size", "bits"), [(4, None), (32, None), (64, None), (32, PER_THREAD)])
def test_subgroup_operations(size, bits):
    expressions = """
        subgroupAdd(a), subgroupInclusiveMul(a), subgroupExclusiveMin(a), uint(subgroupMax(int(a))),
        subgroupClusteredXor(a, 4), uint(subgroupInclusiveAdd(float(a & 255))),
        uint(subgroupElect()), subgroupBroadcastFirst(a),
        uint(subgroupAll(a > 99999999)) + 2 * uint(subgroupAny(a % 9 == 0)),
        uint(subgroupAllEqual(t / 16)), vote.x ^ vote.y, subgroupBallotExclusiveBitCount(vote),
        subgroupBallotFindMSB(subgroupBallot(true))
            + 99 * subgroupBallotFindLSB(subgroupBallot(true)),
        uint(subgroupInverseBallot(vote)), subgroupBallotBitCount(gl_SubgroupGtMask ^ vote),
        gl_SubgroupID + 100 * gl_NumSubgroups + gl_SubgroupLeMask.y + gl_SubgroupEqMask.x"""
    source = f"""
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer B {{ uint v[128]; uint moved[128][4]; uint o[128][16]; }};
        void main() {{
            uint t = gl_LocalInvocationIndex, a = v[t];
            moved[t] = uint[](
                subgroupShuffle(a, a % gl_SubgroupSize), subgroupShuffleXor(a, 3),
                subgroupQuadSwapVertical(a) + subgroupQuadBroadcast(a, 1), subgroupRotate(a, 3));
            if (a % 3 == 0) return;
            uvec4 vote = subgroupBallot(a % 2 == 0);
            o[t] = uint[]({expressions});
        }}"""
    agree(source, 1, {0: noise(128 * 21)}, bits, SUBGROUPS, subgroup_size=size)


@pytest.mark.parametrize(
    ("size", "shared"),
    [((1, 1, 1), 0), ((5, 3, 2), 0), ((32, 2, 1), 0), ((2, 9, 1), 0), ((24, 2, 2), 1)],
)
@on_both_back_ends
def test_every_invocation_runs_once_and_knows_its_place(size, shared, bits):
    source = f"""
        layout(local_size_x = {size[0]}, local_size_y = {size[1]}, local_size_z = {size[2]}) in;
        layout(binding = 0) buffer B {{ uvec4 v[][2]; }};
        void main() {{
            uvec3 id = gl_GlobalInvocationID, n = gl_NumWorkGroups * gl_WorkGroupSize;
            uint at = (id.z * n.y + id.y) * n.x + id.x;
            {"barrier();" * shared}
            v[at][0] += uvec4(gl_LocalInvocationID, gl_LocalInvocationIndex);
            v[at][1] += uvec4(gl_WorkGroupID, 1);
        }}"""
    agree(source, (7, 3, 2), {0: noise(8 * 42 * int(np.prod(size)) + 99)}, bits, threads=3)


@in_every_form
def test_a_barrier_that_some_never_reach_holds_back_only_the_rest(bits):
    source = """
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint v[]; };
        shared uint s[64];
        void main() {
            uint t = gl_LocalInvocationIndex;
            if (t >= 37) return;
            s[t] = t;
            barrier();
            v[t] = s[36 - t];
        }"""
    v = np.full(39, 99, np.uint32)
    native(source, vector_bits=bits).dispatch(1, {0: v})
    assert v.tolist() == [*range(36, -1, -1), 99, 99]


def test_workgroups_of_one_invocation_take_a_lock_in_turn():
    source = """
        layout(binding = 0) coherent buffer B { uint lock, count; };
        void main() {
            while (atomicCompSwap(lock, 0, 1) != 0) {}
            count += 1;
            memoryBarrierBuffer();
            atomicExchange(lock, 0);
        }"""
    v = np.zeros(2, np.uint32)
    native(source, threads=2).dispatch(200, {0: v})
    assert v.tolist() == [0, 200]


def test_a_loop_steps_by_a_function_whose_end_is_unreachable():
    source = """
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer B { uint v[]; };
        uint next(uint i) { if (i % 2 == 0) return i + 1; else return 2 * i; }
        void main() {
            uint t = gl_LocalInvocationIndex;
            for (uint i = t; i < 50; i = next(i)) v[t] += i;
        }"""
    agree(source, 1, {0: noise(8)})
