import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "used whole": """
        struct $Hit {
          t: f32
          id: i32
        }
        func @f(%c: bool, %t: f32) -> $Hit {
          %r: $Hit = if %c {
            %hit: $Hit = construct %t, 1
            yield %hit
          } else {
            yield null
          }
          return %r
        }""",
    "arrives whole": """
        struct $Hit {
          t: f32
          id: i32
        }
        func @f(%c: bool, %hit: $Hit) -> f32 {
          %p: $Hit = if %c {
            yield %hit
          } else {
            yield null
          }
          %r = extract %p, 0
          return %r
        }""",
}

CHANGED = {
    "put together to be taken apart": """
        struct $Hit {
          t: f32
          id: i32
        }
        func @f(%c: bool, %t: f32) -> f32 {
      -   %p: $Hit = if %c {
      -     %hit: $Hit = construct %t, 1
      -     yield %hit
      +   %r: f32, %id: i32 = if %c {
      +     yield %t, 1
          } else {
      -     yield null
      +     yield 0.0, 0
          }
      -   %r = extract %p, 0
          return %r
        }""",
    "edited round a loop": """
        struct $Hit {
          t: f32
          id: i32
        }
        func @f(%c: bool) -> f32 {
      -   loop (%p: $Hit = (1.0, 7)) {
      +   loop (%t: f32 = 1.0) {
      -     %t = extract %p, 0
            break if %c
          } continuing {
            %half = fmul %t, 0.5
      -     %next = insert %half, %p, 0
      -     repeat %next
      +     repeat %half
          }
          return %t
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["split-params"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check([PASSES["split-params"], PASSES["simplify"]], CHANGED[name])
