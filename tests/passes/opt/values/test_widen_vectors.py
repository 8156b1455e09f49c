import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "the extra component could divide by zero": """
        func @f(%a: u32x4, %b: u32x4) -> u32x3 {
          %x = shuffle %a, %a, 0, 1, 2
          %y = shuffle %b, %b, 0, 1, 2
          %r = udiv %x, %y
          return %r
        }""",
    "the extra component could break a promise": """
        func @f(%a: i32x4, %b: i32x4) -> i32x3 {
          %x = shuffle %a, %a, 0, 1, 2
          %y = shuffle %b, %b, 0, 1, 2
          %r = iadd %x, %y [no_signed_wrap]
          return %r
        }""",
    "nothing saved": """
        func @f(%a: f32x4, %b: f32x3) -> f32x3 {
          %x = shuffle %a, %a, 0, 1, 2
          %r = fadd %x, %b
          return %r
        }""",
}

CHANGED = {
    "one shuffle for two": """
        func @f(%a: f32x4, %b: f32x4) -> f32x3 {
      -   %x = shuffle %a, %a, 0, 1, 2
      -   %y = shuffle %b, %b, 0, 1, 2
      -   %r = fadd %x, %y
      +   %sum = fadd %a, %b
      +   %r = shuffle %sum, %sum, 0, 1, 2
          return %r
        }""",
    "matrix keeps its rows": """
        func @f(%a: f32x3, %b: f32x3, %v: f32x2) -> f32x2 {
      -   %x = shuffle %a, %a, 0, 1
      -   %y = shuffle %b, %b, 0, 1
      -   %m: f32x2x2 = construct %x, %y
      -   %r = matrix_times_vector %m, %v
      +   %m: f32x3x2 = construct %a, %b
      +   %wide = matrix_times_vector %m, %v
      +   %r = shuffle %wide, %wide, 0, 1
          return %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["widen-vectors"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["widen-vectors"], CHANGED[name])
