import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "a select of integers is not logic": """
        func @f(%c: bool, %d: bool, %a: i32) -> i32 {
          %x = select %c, i32 1, i32 0
          %r = select %d, %x, %a
          return %r
        }""",
    "false is not the integer zero": """
        func @f(%a: i32) -> i32 {
          %r = select false, %a, 0
          return %r
        }""",
    "one condition for a vector": """
        func @f(%c: bool, %a: boolx2) -> boolx2 {
          %r = select %c, %a, boolx2 false
          return %r
        }""",
    "precise": """
        func @f(%a: f32) -> f32 {
          %x = fadd %a, 0.0 [exact]
          %r = fmul %x, 0.0 [exact]
          return %r
        }""",
    "precise inside": """
        func @f(%a: f32, %b: f32) -> f32 {
          %x = fsub %a, %b [exact]
          %r = fneg %x
          return %r
        }""",
    "test for NaN": """
        func @f(%a: f32) -> bool {
          %r = fune %a, %a
          return %r
        }""",
    "what a test for NaN feeds on": """
        func @f(%a: f32) -> bool {
          %x = fsub %a, %a
          %y = fadd %x, 1.0
          %r = is_nan %y
          return %r
        }""",
    "signed zeros preserved": """
        entry GLCompute @main () [LocalSize(1, 1, 1), SignedZeroInfNanPreserve(32)]
        func @main() {}
        func @f(%a: f32) -> f32 {
          %r = fadd %a, 0.0
          return %r
        }""",
    "denormals flushed": """
        entry GLCompute @main () [LocalSize(1, 1, 1), DenormFlushToZero(32)]
        func @main() {}
        func @f(%a: f32) -> f32 {
          %r = fmul %a, 1.0
          return %r
        }""",
    "shared operands would make it longer": """
        func @f(%a: bool, %b: bool) -> boolx3 {
          %x = not %a
          %y = not %b
          %z = and %x, %y
          %r: boolx3 = construct %x, %y, %z
          return %r
        }""",
    "shifts that add up to the width": """
        func @f(%a: u32) -> u32 {
          %x = shl %a, u32 16
          %r = shl %x, u32 16
          return %r
        }""",
    "no GLSL instructions in a kernel": """
        capability Kernel
        func @f(%a: u32, %b: u32) -> u32 {
          %c = ult %a, %b
          %r = select %c, %a, %b
          return %r
        }""",
}

CHANGED = {
    "result keeps its signedness": """
        func @f(%a: u32) -> i32 {
      -   %r: i32 = iadd %a, i32 0
      +   %r: i32 = bitcast %a
          return %r
        }""",
    "precise passes outward": """
        func @f(%a: f32, %b: f32) -> f32 {
      -   %n = fneg %b [exact]
      -   %r = fadd %n, %a
      +   %r = fsub %a, %b [exact]
          return %r
        }""",
    "full precision wins": """
        func @f(%a: i32) -> i32 {
      -   %x = iadd %a, 1
      -   %r = iadd %x, 2 [relaxed]
      +   %r = iadd %a, 3
          return %r
        }""",
    "vector constants": """
        func @f(%a: i32x2) -> i32x2 {
      -   %x = imul %a, (2, 3)
      -   %r = imul i32x2 (4, 5), %x
      +   %r = imul %a, (8, 15)
          return %r
        }""",
    "boolean stored as a number": """
        func @f(%c: bool) -> bool {
      -   %x = select %c, f32 1.0, f32 0.0
      -   %r = fgt %x, 0.5
      -   return %r
      +   return %c
        }""",
    "splat times vector": """
        func @f(%v: f32x2, %s: f32) -> f32x2 {
      -   %both: f32x2 = construct %s, %s
      -   %r = fmul %both, %v
      +   %r = scale %v, %s
          return %r
        }""",
    "operation on a splat": """
        func @f(%s: f32) -> f32x2 {
      -   %both: f32x2 = construct %s, %s
      -   %r = sqrt %both
      +   %root = sqrt %s
      +   %r: f32x2 = construct %root, %root
          return %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["algebraic"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["algebraic"], CHANGED[name])
