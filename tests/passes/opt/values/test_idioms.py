import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "precise": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32, %b: f32) {
          %p = fmul %a, %b [exact]
          %r = fadd %p, %a
          store %out, %r
        }""",
    "shared product": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32, %b: f32) {
          %p = fmul %a, %b
          %s = fadd %p, %a
          %r = fdiv %s, %p
          store %out, %r
        }""",
    "noise": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32, %b: f32) {
          %p = fmul %a, 12.9898
          %s = fadd %p, %b
          %t = fmul %s, %b
          %r = fract %t
          store %out, %r
        }""",
    "noise in the caller": """
        %out = var Output f32 [Location(0)]
        func @caller(%a: f32) {
          %s = call @f(%a, %a)
          %r = floor %s
          store %out, %r
        }
        func @f(%a: f32, %b: f32) -> f32 {
          %p = fmul %a, %b
          %r = fadd %p, %a
          return %r
        }""",
    "noise in the callee": """
        %out = var Output f32 [Location(0)]
        func @callee(%a: f32) {
          %r = floor %a
          store %out, %r
        }
        func @f(%a: f32, %b: f32) {
          %p = fmul %a, %b
          %r = fadd %p, %a
          call @callee(%r)
        }""",
}

CHANGED = {
    "fma": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32, %b: f32) {
      -   %p = fmul %a, %b
      -   %r = fadd %a, %p
      +   %r = fma %a, %b, %a
          store %out, %r
        }""",
    "doubling is exact, so no bit changes": """
        func @f(%a: f32) -> f32 {
      -   %p = fmul %a, 2.0
      -   %s = fsub %p, 1.0
      +   %s = fma %a, 2.0, -1.0
          %r = floor %s
          return %r
        }""",
    "mix before fma": """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32, %b: f32, %t: f32) {
      -   %d = fsub %b, %a
      -   %p = fmul %d, %t
      -   %r = fadd %a, %p
      +   %r = mix %a, %b, %t
          store %out, %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["idioms"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["idioms"], CHANGED[name])
