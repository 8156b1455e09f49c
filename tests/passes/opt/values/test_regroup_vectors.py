import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "operands would have to be gathered": """
        func @f(%a: f32, %b: f32, %c: f32, %d: f32) -> f32x2 {
          %x = fmul %a, %b
          %y = fmul %c, %d
          %r: f32x2 = construct %x, %y
          return %r
        }""",
    "different precision": """
        func @f(%v: f32x2, %s: f32) -> f32x2 {
          %a = extract %v, 0
          %x = fdiv %s, %a [relaxed]
          %y = fdiv %s, %s
          %r: f32x2 = construct %x, %y
          return %r
        }""",
    "work would sink into a loop": """
        func @f(%v: f32x2, %c: bool) -> f32x2 {
          %a = extract %v, 0
          %b = extract %v, 1
          %x = sin %a
          %y = sin %b
          loop {
            %r: f32x2 = construct %x, %y
            break if %c
          }
          return %r
        }""",
}

CHANGED = {
    "scalars join": """
        func @f(%v: f32x2, %s: f32) -> f32x3 {
      -   %a = extract %v, 0
      -   %b = extract %v, 1
      -   %c = fmul %a, %s [exact]
      -   %d = fmul %b, %s [exact]
      -   %x = sin %c
      -   %y = sin %d
      +   %both = scale %v, %s [exact]
      +   %xy = sin %both
      -   %r: f32x3 = construct %x, %y, %s
      +   %r: f32x3 = construct %xy, %s
          return %r
        }""",
    "vector narrows": """
        func @f(%v: f32x3, %s: f32) -> f32x3 {
      -   %wide: f32x4 = construct %v, f32 1.0
      -   %scaled = scale %wide, %s
      -   %r = shuffle %scaled, %scaled, 0, 1, 2
      +   %r = scale %v, %s
          return %r
        }""",
    "extracts become a shuffle": """
        func @f(%v: f32x4, %s: f32) -> f32x4 {
      -   %z = extract %v, 2
      -   %x = extract %v, 0
      -   %r: f32x4 = construct %z, %x, %s, %s
      +   %zx = shuffle %v, %v, 2, 0
      +   %r: f32x4 = construct %zx, %s, %s
          return %r
        }""",
    "and becomes all": """
        func @f(%v: f32x2) -> bool {
      -   %x = extract %v, 0
      -   %y = extract %v, 1
      -   %a = flt %x, 1.0
      -   %b = flt %y, 2.0
      -   %r = and %a, %b
      +   %both = flt %v, (1.0, 2.0)
      +   %r = all %both
          return %r
        }""",
    "column taken apart": """
        func @f(%m: f32x2x2) -> f32 {
      -   %column = extract %m, 1
      -   %r = extract %column, 0
      +   %r = extract %m, 1, 0
          return %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["regroup-vectors"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["regroup-vectors"], CHANGED[name])
