"""Lanes that part, meet again and wait for each other."""

import numpy as np
import pytest
from support.ir import parse
from support.running import program

from shadir.run import Fault, prepare

HEAD = "layout(local_size_x = 4) in; layout(binding = 0) coherent buffer B { uint v[]; };\n"
IR_HEAD = """
    struct $B [Block] { v: array<u32, stride 4> [Offset(0)] }
    %b = var StorageBuffer $B [DescriptorSet(0), Binding(0)]
    %lane = var Input u32 [BuiltIn(LocalInvocationIndex)]
    entry GLCompute @main (%lane) [LocalSize(4, 1, 1)]
"""


def words(ready, count=4, groups=1):
    output = np.zeros(count, np.uint32)
    ready.dispatch(groups, {0: output})
    return output.tolist()


def run_ir(body):
    """The value of `%r` in each lane, `%i` being the lane."""
    store = "%v = member %b, v\n %at = element %v, %i\n store %at, %r"
    return words(
        prepare(parse(f"{IR_HEAD} func @main() {{\n %i = load %lane\n {body}\n {store}\n }}"))
    )


def test_a_value_used_after_its_loop_is_that_of_the_lanes_last_iteration():
    body = """
        loop (%n: u32 = 0) {
          %tens = imul %n, 10
          %done = ieq %n, %i
          break if %done
        } continuing {
          %next = iadd %n, 1
          repeat %next
        }
        %r = iadd %tens, %n"""
    assert run_ir(body) == [0, 11, 22, 33]


def test_the_parameters_of_a_loop_change_all_at_once():
    body = """
        %r: u32 = loop (%n: u32 = 0, %x: u32 = 5, %y: u32 = 7) {
          %done = ieq %n, %i
          break %x if %done
        } continuing {
          %next = iadd %n, 1
          repeat %next, %y, %x
        }"""
    assert run_ir(body) == [5, 7, 5, 7]


def test_lanes_meet_again_after_branches_loops_and_early_returns():
    source = """
        uint early(uint i) { for (uint n = 0; n < 9; n++) if (n == i) return n; return 0; }
        void main() {
            uint i = gl_LocalInvocationIndex, inside = 0;
            switch (i) { case 0: case 3: inside = subgroupAdd(10); break; default: inside = 1; }
            v[i] = early(i) + inside + subgroupAdd(100);
        }"""
    ready = program(HEAD + source, extensions="KHR_shader_subgroup_arithmetic")
    assert words(ready) == [420, 402, 403, 423]


def test_lanes_take_a_lock_in_turn():
    source = """
        void main() {
            while (atomicCompSwap(v[0], 0, 1) != 0) {}
            v[1] = v[1] + 1;
            atomicExchange(v[0], 0);
            barrier();
            if (gl_LocalInvocationIndex == 0) atomicAdd(v[2], 1);
        }"""
    assert words(program(HEAD + source), 3, groups=3) == [0, 12, 3]


def test_a_workgroup_may_wait_for_another():
    source = """
        uint await(uint i) { uint seen; do seen = v[i]; while (seen == 0); return seen; }
        void main() {
            uint group = gl_WorkGroupID.x;
            v[group] = group == 3 ? 5 : await(group + 1) * 2;
        }"""
    assert words(program(HEAD + source), groups=4) == [40, 20, 10, 5]


def test_a_dispatch_of_many_batches_numbers_its_workgroups_in_three_dimensions():
    source = """
        shared uint first;
        void main() {
            uvec3 id = gl_WorkGroupID, n = gl_NumWorkGroups;
            if (gl_LocalInvocationIndex == 0) first = (id.z * n.y + id.y) * n.x + id.x;
            barrier();
            atomicAdd(v[first], first);
        }"""
    assert words(program(HEAD + source), 6000, (30, 20, 10)) == list(range(0, 24000, 4))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("while (v[0] == 0) {}", "still running after 500 steps"),
        ("if (i != 2) barrier();", "a barrier in divergent flow"),
        (
            "v[i + 1] = 1;",
            r"out-of-bounds access \(bytes 16 to 19\) to storage buffer 'B'.*\(3, 0, 0\)",
        ),
        ("uint a[3]; a[i] = 1;", "access to 'a' with an out-of-bounds index"),
        ("uint a[2][2]; a[0][int(i) - 1] = 1;", "access to 'a' with an out-of-bounds index"),
        ("uint u; v[u] = 1;", "access to storage buffer 'B' .* with an undefined index"),
        ("if (1 / v[0] > 0) v[1] = 1;", "a branch on an undefined value"),
    ],
)
def test_a_fault_names_its_cause_and_its_line(statement, message):
    source = f"{HEAD}void main() {{ uint i = gl_LocalInvocationIndex;\n{statement}\n}}"
    with pytest.raises(Fault, match=rf"^shader\.comp:3: {message}"):
        words(program(source, max_steps=500))


def test_robust_access_reads_zero_and_drops_writes():
    source = HEAD + "void main() { uint i = gl_LocalInvocationIndex; v[i * 2] = v[i + 9] + 7; }"
    assert words(program(source, robust=True)) == [7, 0, 7, 0]


def test_an_instruction_that_cannot_be_executed_is_named():
    with pytest.raises(Fault, match="cannot execute OpReadClockKHR"):
        run_ir("%r: u32 = OpReadClockKHR u32 3")


def test_a_wildcard_copy_goes_between_layouts_and_reads_before_it_writes():
    body = """
        %small = var array<array<u32, 2>, 2> = ((1, 2), (3, 4))
        %wide = var array<u32, 2, stride 16>
        %rows = wildcard %small
        %seconds = element %rows, 1
        %all = wildcard %wide
        copy %all, %seconds
        %half = ushr %i, 1
        %picked = element %wide, %half
        %r = load %picked"""
    assert run_ir(body) == [2, 2, 4, 4]


def test_integer_dot_products_saturate():
    body = """
        %bytes = imul %i, 0x00FF0002
        %sum: i32 = OpSDotAccSat %bytes, u32 0x00010003, i32 2147483640, #0
        %r: u32 = isub %sum, i32 2147483640"""
    assert run_ir(body) == [0, 5, 7, 7]


def test_reaching_unreachable_code_is_a_fault():
    with pytest.raises(Fault, match=r"^code that is marked unreachable was reached"):
        words(prepare(parse(f"{IR_HEAD} func @main() {{\n unreachable\n }}")))
