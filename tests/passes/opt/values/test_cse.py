import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "different flags": """
        func @f(%a: f32) -> f32 {
          %x = fmul %a, %a [exact]
          %y = fmul %a, %a
          %z = fmul %a, %a [relaxed]
          %r = fma %x, %y, %z
          return %r
        }""",
    "operands that do not commute": """
        func @f(%a: f32, %b: f32) -> f32 {
          %x = fsub %a, %b
          %y = fsub %b, %a
          %r = fmul %x, %y
          return %r
        }""",
    "sibling arms": """
        func @f(%c: bool, %a: f32) -> f32 {
          %r: f32 = if %c {
            %x = fneg %a
            yield %x
          } else {
            %y = fneg %a
            yield %y
          }
          return %r
        }""",
    "derivative from an inner block": """
        func @f(%c: bool, %a: f32) -> f32 {
          loop {
            %x = dpdx %a
            break if %c
          }
          %y = dpdx %a
          %r = fadd %x, %y
          return %r
        }""",
    "subgroup operation": """
        func @f(%c: bool) -> bool {
          %x: bool = group_any u32 3, %c
          %y: bool = group_any u32 3, %c
          %r = and %x, %y
          return %r
        }""",
    "memory that may change": """
        %g = var Workgroup f32
        func @f() -> f32 {
          %x = load %g
          %y = load %g
          %r = fadd %x, %y
          return %r
        }""",
}

CHANGED = {
    "either order": """
        func @f(%a: f32, %b: f32) -> f32 {
          %x = fmul %a, %b
      -   %y = fmul %b, %a
      -   %r = fadd %x, %y
      +   %r = fadd %x, %x
          return %r
        }""",
    "after the loop that computed it": """
        func @f(%c: bool, %a: f32) -> f32 {
          loop {
            %x = fneg %a
            break if %c
          }
      -   %y = fneg %a
      -   %r = fadd %x, %y
      +   %r = fadd %x, %x
          return %r
        }""",
    "derivative from an outer block": """
        func @f(%c: bool, %a: f32) -> f32 {
          %x = dpdx %a
          if %c {
      -     %y = dpdx %a
      -     return %y
      +     return %x
          }
          return %x
        }""",
    "loads of an input": """
        %in = var Input f32x2 [Location(0)]
        func @f() -> f32 {
          %p = element %in, 1
          %x = load %p
      -   %q = element %in, 1
      -   %y = load %q
      -   %r = fadd %x, %y
      +   %r = fadd %x, %x
          return %r
        }""",
    "equal parameters": """
        func @f(%c: bool, %a: f32) -> f32 {
      -   %x: f32, %y: f32 = if %c {
      -     yield %a, %a
      +   %x: f32 = if %c {
      +     yield %a
          } else {
      -     yield 1.0, 1.0
      +     yield 1.0
          }
      -   %r = fadd %x, %y
      +   %r = fadd %x, %x
          return %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["cse"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["cse"], CHANGED[name])
