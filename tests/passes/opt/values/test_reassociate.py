import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "rounding by a large constant": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32) {
          %s = fadd %a, 12582912.0
          %r = fsub %s, 12582912.0
          store %out, %r
        }""",
    "rounding by a large constant, negated": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32) {
          %s = fadd %a, 12582912.0
          %r = fsub 12582912.0, %s
          store %out, %r
        }""",
    "compared": """
        func @f(%a: f32) -> bool {
          %x = fmul %a, 0.1
          %y = fmul %x, 10.0
          %r = feq %y, %a
          return %r
        }""",
    "constants overflow": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32) {
          %x = fmul %a, 1e30
          %r = fmul %x, 1e30
          store %out, %r
        }""",
}

CHANGED = {
    "a small constant joins a larger one of the other sign": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32) {
      -   %x = fadd %a, 0.125
      -   %r = fsub 0.5, %x
      +   %r = fsub 0.375, %a
          store %out, %r
        }""",
    "constants meet": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32) {
      -   %x = fmul %a, 3.0
      -   %r = fmul %x, 5.0
      +   %r = fmul %a, 15.0
          store %out, %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["reassociate"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["reassociate"], CHANGED[name])
