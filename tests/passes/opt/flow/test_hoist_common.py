import pytest
from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output f32\n"
UNIFORM = """
    struct $Block [Block] { x: f32 [Offset(0)], y: f32 [Offset(4)] }
    %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
"""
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
BUFFERS = """
    struct $Cell [Block] { x: f32 [Offset(0)] }
    %cells = var StorageBuffer array<$Cell, 4> [DescriptorSet(0), Binding(0)]
    %tables = var Uniform array<$Cell, 4> [DescriptorSet(0), Binding(1)]
"""


def test_what_both_arms_start_with_is_hoisted_but_derivatives_are_not():
    check(
        PASSES["hoist-common"],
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


def test_work_moves_onto_a_path_that_lacked_it_only_when_speculating():
    check(PASSES["hoist-common"], OUT + SIBLINGS, speculate=True)
    unchanged = [line.replace("  - ", "    ") for line in SIBLINGS.splitlines() if "+" not in line]
    check(PASSES["hoist-common"], OUT + "\n".join(unchanged))


@pytest.mark.parametrize("definition", [PASSES["hoist-common"], PASSES["sink-common"]])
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


def test_a_load_does_not_move_above_the_first_use_of_its_descriptor():
    check(
        PASSES["hoist-common"],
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
