import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "changes on a later iteration": """
        func @f(%c: bool) -> i32 {
          loop (%a: i32 = 0, %b: i32 = 0) {
            break if %c
          } continuing {
            repeat %b, 1
          }
          return %a
        }""",
    "set where anything may happen": """
        func @f(%c: bool) -> bool {
          loop (%flag: bool = false) {
            break if %flag
            %next: bool = if %c {
              yield true
            } else {
              yield %flag
            }
          } continuing {
            repeat %next
          }
          return %flag
        }""",
    "starts unknown on a later iteration of an outer loop": """
        func @f(%c: bool) -> i32 {
          loop (%a: i32 = 0) {
            loop (%b: i32 = %a) {
              break if %c
            } continuing {
              repeat %b
            }
            break if %c
          } continuing {
            repeat 1
          }
          return %b
        }""",
}

CHANGED = {
    "set only where it was set": """
        func @f(%c: bool) -> i32 {
          loop (%x: i32 = 1) {
            break if %c
      -     %other = ine %x, 1
      +     %other = ine i32 1, 1
      -     %next: i32 = if %other {
      +     %next: i32 = if false {
              yield 2
            } else {
      -       yield %x
      +       yield 1
            }
          } continuing {
      -     repeat %next
      +     repeat 1
          }
      -   return %x
      +   return 1
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["propagate-constants"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["propagate-constants"], CHANGED[name])
