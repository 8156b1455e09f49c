"""The passes that flatten, merge and thread branches, and move code out of them."""

import pytest
from support.ir import check

from shadir.passes.opt.flow.hoist_common import HOIST_COMMON
from shadir.passes.opt.flow.if_to_select import IF_TO_SELECT
from shadir.passes.opt.flow.licm import LICM
from shadir.passes.opt.flow.merge_ifs import MERGE_IFS
from shadir.passes.opt.flow.sink_common import SINK_COMMON
from shadir.passes.opt.flow.thread_jumps import THREAD_JUMPS
from shadir.passes.opt.flow.zero_undefined import ZERO_UNDEFINED

OUT = "%out = var Output f32\n"
UNIFORM = """
    struct $Block [Block] { x: f32 [Offset(0)], y: f32 [Offset(4)] }
    %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
"""


@pytest.mark.parametrize(
    "arm",
    [
        "%y = dpdx %x",
        "%q = iadd %n, 1 [no_signed_wrap]\n %y: f32 = s2f %q",
        "%y: f32 = group_broadcast_first u32 3, %x",
        "%q = sdiv %n, %n\n %y: f32 = s2f %q",
        "%p = member %block, x\n %y = load %p",
        "store %out, %x\n %y = fneg %x",
    ],
)
def test_what_may_not_run_early_keeps_its_branch(arm):
    check(
        IF_TO_SELECT,
        f"""{OUT}{UNIFORM}
        func @f(%c: bool, %x: f32, %n: i32) -> f32 {{
          %r: f32 = if %c {{
            {arm}
            yield %y
          }} else {{ yield %x }}
          return %r
        }}""",
        limit=100,
    )


def test_a_cheap_branch_becomes_a_select():
    check(
        IF_TO_SELECT,
        """
        func @f(%c: bool, %x: f32) -> f32 {
      -   %r: f32 = if %c {
            %y = fneg %x
      -     yield %y
      -   } else { yield %x }
      +   %r = select %c, %y, %x
          return %r
        }""",
    )


def test_hints_overrule_the_limit():
    check(
        IF_TO_SELECT,
        """
        func @f(%c: bool, %x: f32) -> f32 {
          %kept: f32 = if %c [control(DontFlatten)] { yield 1.0 } else { yield %x }
          %dear: f32 = if %c {
            %s = sin %kept
            yield %s
          } else { yield %x }
      -   %r: f32 = if %c [control(Flatten)] {
            %y = sin %dear
      -     yield %y
      -   } else { yield %x }
      +   %r = select %c, %y, %x
          return %r
        }""",
        limit=0,
    )


def test_what_both_arms_start_with_is_hoisted_but_derivatives_are_not():
    check(
        HOIST_COMMON,
        OUT
        + """
        func @f(%c: bool, %x: f32) {
      +   %a = sin %x
          if %c {
      -     %a = sin %x
            %da = dpdx %a
            store %out, %da
          } else {
      -     %b = sin %x
      -     %db = dpdx %b
      +     %db = dpdx %a
            store %out, %db
          }
        }""",
    )


SIBLINGS = """
    func @f(%c: bool, %d: bool, %x: f32) {
  +   %a = sin %x
      if %c {
  -     %a = sin %x
        store %out, %a
      }
      if %d {
  -     %b = sin %x
  -     store %out, %b
  +     store %out, %a
      }
    }"""


def test_work_moves_onto_a_path_that_lacked_it_only_when_speculating():
    check(HOIST_COMMON, OUT + SIBLINGS, speculate=True)
    unchanged = [line.replace("  - ", "    ") for line in SIBLINGS.splitlines() if "+" not in line]
    check(HOIST_COMMON, OUT + "\n".join(unchanged))


def test_a_store_that_ends_every_arm_sinks():
    check(
        SINK_COMMON,
        OUT
        + """
        func @f(%c: bool) {
      -   if %c { store %out, 1.0 } else { store %out, 2.0 }
      +   %x: f32 = if %c { yield 1.0 } else { yield 2.0 }
      +   store %out, %x
        }""",
    )


def test_a_store_does_not_sink_past_a_read_or_out_of_one_arm():
    check(
        SINK_COMMON,
        OUT
        + """
        func @f(%c: bool) -> f32 {
          if %c { store %out, 0.0 }
          %r: f32 = if %c {
            store %out, 1.0
            %seen = load %out
            yield %seen
          } else {
            store %out, 2.0
            yield 0.0
          }
          return %r
        }""",
    )


def test_shared_arithmetic_sinks():
    check(
        SINK_COMMON,
        """
        func @f(%c: bool, %a: f32, %b: f32, %k: f32) -> f32 {
      -   %r: f32 = if %c {
      -     %x = fmul %a, %k
      -     yield %x
      -   } else {
      -     %y = fmul %b, %k
      -     yield %y
      -   }
      +   %chosen: f32 = if %c { yield %a } else { yield %b }
      +   %r = fmul %chosen, %k
          return %r
        }""",
    )


def test_two_ifs_on_one_condition_merge():
    check(
        MERGE_IFS,
        OUT
        + """
        func @f(%c: bool) {
          if %c {
            store %out, 1.0
      -   }
      -   if %c {
            store %out, 2.0
          }
        }""",
    )


def test_nested_ifs_merge_unless_the_outer_one_does_more():
    check(
        MERGE_IFS,
        OUT
        + """
        func @f(%a: bool, %b: bool) {
      -   if %a { if %b { store %out, 1.0 } }
      +   %both = select %a, %b, false
      +   if %both { store %out, 1.0 }
          if %b {
            store %out, 2.0
            if %a { store %out, 3.0 }
          }
        }""",
    )


def test_a_way_out_takes_the_exit_that_its_flag_would():
    check(
        THREAD_JUMPS,
        OUT
        + """
        func @f(%c: bool, %d: bool) {
          loop {
            %done: bool = if %c {
              store %out, 1.0
      -       yield true
      +       break
            } else { yield %d }
            break if %done
          }
        }""",
    )


def test_only_safe_invariants_leave_a_loop():
    check(
        LICM,
        OUT
        + """
        func @f(%c: bool, %x: f32, %n: i32) {
      +   %s = sin %x
          loop {
            break if %c
      -     %s = sin %x
            %d = dpdx %s
            %q = sdiv %n, %n
            store %out, %d
          }
        }""",
    )


def test_an_undefined_result_becomes_zero():
    check(
        ZERO_UNDEFINED,
        """
        func @f(%c: bool, %x: f32x2) -> f32x2 {
      -   %r: f32x2 = if %c { yield %x } else { yield undef }
      +   %r: f32x2 = if %c { yield %x } else { yield 0.0 }
          return %r
        }""",
    )


BUFFERS = """
    struct $Cell [Block] { x: f32 [Offset(0)] }
    %cells = var StorageBuffer array<$Cell, 4> [DescriptorSet(0), Binding(0)]
    %tables = var Uniform array<$Cell, 4> [DescriptorSet(0), Binding(1)]
"""


@pytest.mark.parametrize("definition", [HOIST_COMMON, SINK_COMMON])
def test_a_descriptor_index_may_be_uniform_only_within_each_arm(definition):
    check(
        definition,
        BUFFERS
        + """
        func @f(%i: i32) {
          %table = element %tables, %i
          %from = member %table, x
          %cell = element %cells, %i
          %to = member %cell, x
          %first = ieq %i, 0
          if %first {
            %a = load %from
            store %to, %a
          } else {
            %b = load %from
            store %to, %b
          }
        }""",
    )


def test_a_conversion_with_a_rounding_mode_keeps_its_store():
    check(
        SINK_COMMON,
        """
        %half = var Output f16
        func @f(%c: bool, %x: f32) {
          if %c {
            %a: f16 = f2f %x [FPRoundingMode(1)]
            store %half, %a
          } else { store %half, 0.0 }
        }""",
    )


def test_an_element_that_a_count_guards_may_lie_past_the_bound_range():
    check(
        IF_TO_SELECT,
        """
        struct $Lights [Block] {
          count: i32 [Offset(0)]
          power: array<f32, 8, stride 16> [Offset(16)]
        }
        %lights = var Uniform $Lights [DescriptorSet(0), Binding(0)]
        func @f() -> f32 {
          %p = member %lights, count
          %count = load %p
          %full = sgt %count, 7
          %r: f32 = if %full {
            %all = member %lights, power
            %q = element %all, 7
            %last = load %q
            yield %last
          } else { yield 0.0 }
          return %r
        }""",
    )


def test_a_dear_arm_is_not_made_to_stand_in_for_an_undefined_result():
    check(
        IF_TO_SELECT,
        """
        func @f(%c: bool, %x: f32x4) -> f32x4 {
          %r: f32x4 = if %c {
            %y = sin %x
            yield %y
          } else { yield undef }
          return %r
        }""",
        limit=64,
    )


def test_a_load_does_not_move_above_the_first_use_of_its_descriptor():
    check(
        HOIST_COMMON,
        OUT
        + UNIFORM
        + """
        func @f(%c: bool, %unbound: bool) {
          %p = member %block, x
          if %c {
            %a = load %p
            store %out, %a
          }
          if %unbound { return }
          %q = member %block, y
          %b = load %q
          %again = load %p
          %sum = fadd %b, %again
          store %out, %sum
        }""",
        speculate=True,
    )
