"""A merge that one arm dominates gets a second way in."""

from support.ir import check

from shadir.passes import PASSES


def test_the_arm_that_never_yields_gets_an_exit_that_is_never_taken():
    check(
        PASSES["anchor-merges"],
        """
        func @f(%a: bool, %b: bool, %x: i32) -> i32 {
      -   %r: i32 = if %a {
      +   %r: i32, %0: i32 = if %a {
            %twice = iadd %x, %x
      -     yield 1 if %b
      -     yield 2
      +     yield 1, %twice if %b
      +     yield 2, %twice
          } else {
      +     yield undef, undef if false
            return 0
          }
      -   %sum = iadd %r, %twice
      +   %sum = iadd %r, %0
          return %sum
        }""",
    )


def test_merges_that_translate_as_they_are_stay():
    check(
        PASSES["anchor-merges"],
        """
        func @f(%a: bool, %b: bool) -> i32 {
          %one_exit: i32 = if %a { yield 1 } else { return 0 }
          %both_arms: i32 = if %a { yield 1 if %b; yield 2 } else { yield 3 }
          %one_arm: i32 = switch 0 { default { break 1 if %b; break 2 } }
          %looped: i32 = loop { break 1 if %b; break 2 if %a }
          if %a { yield if %b; yield } else { return 0 }
          return 1
        }""",
    )
