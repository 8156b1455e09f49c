import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "a signed bound allows negatives": """
        func @f(%i: i32) -> i32 {
          %c = slt %i, 4
          if %c {
            %r = umin %i, 7
            return %r
          }
          return 0
        }""",
    "a fact ends with its arm": """
        func @f(%i: u32, %p: ptr<Function, u32>) -> u32 {
          %c = ult %i, 4
          if %c {
            store %p, %i
          }
          %r = umin %i, 7
          return %r
        }""",
    "the sum may wrap": """
        func @f(%i: u32) -> bool {
          %s = iadd %i, 1
          %r = uge %s, 1
          return %r
        }""",
    "a counter that goes down": """
        func @f(%p: ptr<Function, i32>) {
          loop (%i: i32 = 0) {
            %more = slt %i, 4
            break unless %more
            %safe = umin %i, 3
            store %p, %safe
          } continuing {
            %next = iadd %i, -1
            repeat %next
          }
        }""",
    "relaxed": """
        func @f(%i: u32) -> u32 {
          %top = ushr %i, u32 24 [relaxed]
          %r = iand %top, 255
          return %r
        }""",
}

CHANGED = {
    "known bits": """
        func @f(%i: u32) -> u32 {
          %top = ushr %i, u32 24
      -   %r = iand %top, 255
      -   return %r
      +   return %top
        }""",
    "condition inside its own arms": """
        func @f(%c: bool, %a: f32) -> f32 {
          if %c {
      -     %x = select %c, %a, 1.0
      +     %x = select true, %a, 1.0
            return %x
          }
      -   %r = select %c, %a, 2.0
      +   %r = select false, %a, 2.0
          return %r
        }""",
    "after an early return": """
        func @f(%i: u32) -> bool {
          %c = uge %i, 4
          if %c {
            return false
          }
      -   %r = ult %i, 8
      -   return %r
      +   return true
        }""",
    "clamped counter": """
        func @f(%p: ptr<Function, i32>) {
          loop (%i: i32 = 0) {
            %more = slt %i, 4
            break unless %more
      -     %safe = umin %i, 3
      -     store %p, %safe
      +     store %p, %i
          } continuing {
            %next = iadd %i, 1
            repeat %next
          }
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["fold-ranges"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["fold-ranges"], CHANGED[name])
