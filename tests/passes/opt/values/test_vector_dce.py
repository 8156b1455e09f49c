import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "a divisor must stay defined": """
        func @f(%a: u32, %v: u32x2) -> u32 {
          %n = iadd %a, 1
          %d: u32x2 = construct %a, %n
          %q = udiv %v, %d
          %r = extract %q, 0
          return %r
        }""",
    "dot reads every component": """
        func @f(%a: f32, %v: f32x2) -> f32 {
          %s = sin %a
          %d: f32x2 = construct %a, %s
          %r = dot %d, %v
          return %r
        }""",
}

CHANGED = {
    "insert that nothing reads": """
        func @f(%a: f32, %v: f32x2) -> f32 {
      -   %s = sin %a
      -   %w = insert %s, %v, 1
      -   %n = fneg %w
      +   %n = fneg %v
          %r = extract %n, 0
          return %r
        }""",
    "round a loop": """
        func @f(%a: f32, %c: bool) -> f32 {
          loop (%sum: f32x2 = (0.0, 0.0)) {
            break if %c
          } continuing {
      -     %y = extract %sum, 1
      -     %s = sin %y
      -     %step: f32x2 = construct %a, %s
      +     %step: f32x2 = construct %a, f32 undef
            %next = fadd %sum, %step
            repeat %next
          }
          %r = extract %sum, 0
          return %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["drop-unused-lanes"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check([PASSES["drop-unused-lanes"], PASSES["simplify"]], CHANGED[name])
