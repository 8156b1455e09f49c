import pytest
from support.ir import check

from shadir.passes import PASSES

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
        PASSES["if-to-select"],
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
        PASSES["if-to-select"],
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
        PASSES["if-to-select"],
        """
        func @f(%c: bool, %x: f32) -> f32 {
          %kept: f32 = if %c [control(DontFlatten)] { yield 1.0 } else { yield %x }
          %costly: f32 = if %c {
            %s = sin %kept
            yield %s
          } else { yield %x }
      -   %r: f32 = if %c [control(Flatten)] {
            %y = sin %costly
      -     yield %y
      -   } else { yield %x }
      +   %r = select %c, %y, %x
          return %r
        }""",
        limit=0,
    )


def test_an_element_that_a_count_guards_may_lie_past_the_bound_range():
    check(
        PASSES["if-to-select"],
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


def test_an_expensive_arm_is_not_made_to_stand_in_for_an_undefined_result():
    check(
        PASSES["if-to-select"],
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
