import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "index out of range": """
        func @f(%v: f32x2) -> f32 {
          %x = extract_dynamic %v, i32 2
          return %x
        }""",
    "value that does not dominate": """
        func @f(%c: bool, %a: f32) -> f32 {
          %p: f32 = if %c {
            %n = fneg %a
            yield %n
          } else {
            yield undef
          }
          return %p
        }""",
    "parameter that lags behind another": """
        func @f(%n: i32) -> i32 {
          loop (%i: i32 = 0, %last: i32 = undef) {
            %more = slt %i, %n
            break unless %more
          } continuing {
            %next = iadd %i, 1
            repeat %next, %i
          }
          return %last
        }""",
    "cast before a relaxed op": """
        func @f(%u: u32) -> i32 {
          %i: i32 = bitcast %u
          %r = iadd %i, 1 [relaxed]
          return %r
        }""",
    "cast before an unsigned division": """
        func @f(%i: i32) -> u32 {
          %u: u32 = bitcast %i
          %r = udiv %u, 3
          return %r
        }""",
}

CHANGED = {
    "extracts of one vector": """
        func @f(%v: f32x2) -> f32x3 {
      -   %x = extract %v, 0
      -   %y = extract %v, 1
      -   %r: f32x3 = construct %x, %y, 1.0
      +   %r: f32x3 = construct %v, f32 1.0
          return %r
        }""",
    "all but one component": """
        func @f(%v: f32x4, %a: f32) -> f32x4 {
      -   %rgb = shuffle %v, %v, 0, 1, 2
      -   %r: f32x4 = construct %rgb, %a
      +   %r = insert %a, %v, 3
          return %r
        }""",
    "chain of inserts": """
        func @f(%u: f32x2, %v: f32x4) -> f32x4 {
      -   %x = extract %u, 0
      -   %y = extract %u, 1
      -   %a = insert %y, %v, 0
      -   %r = insert %x, %a, 2
      +   %r = shuffle %u, %v, 1, 3, 0, 5
          return %r
        }""",
    "undefined component stays undefined": """
        func @f(%v: f32x4) -> f32x4 {
      -   %rgb = shuffle %v, %v, 0, 1, 2
      -   %r: f32x4 = construct %rgb, f32 undef
      +   %r = insert f32 undef, %v, 3
          return %r
        }""",
    "constant index": """
        func @f(%v: f32x2, %a: f32) -> f32 {
      -   %w = insert_dynamic %v, %a, i32 0
      -   %r = extract_dynamic %w, i32 1
      +   %r = extract %v, 1
          return %r
        }""",
    "extract past inserts": """
        func @f(%a: array<f32x2, 3>, %x: f32) -> f32 {
      -   %b = insert %x, %a, 1, 0
      -   %e = extract %b, 2
      -   %r = extract %e, 1
      +   %e = extract %a, 2
      +   %r = extract %e, 1
          return %r
        }""",
    "every element overwritten": """
        func @f(%a: array<f32, 2>, %x: f32, %y: f32) -> array<f32, 2> {
      -   %b = insert %y, %a, 1
      -   %r = insert %x, %b, 0
      +   %r: array<f32, 2> = construct %x, %y
          return %r
        }""",
    "aggregate put together again": """
        func @f(%a: array<f32, 2>) -> array<f32, 2> {
      -   %x = extract %a, 0
      -   %y = extract %a, 1
      -   %r: array<f32, 2> = construct %x, %y
      -   return %r
      +   return %a
        }""",
    "transpose by hand": """
        func @f(%a: f32x2, %b: f32x2) -> f32x2x2 {
      -   %ax = extract %a, 0
      -   %ay = extract %a, 1
      -   %bx = extract %b, 0
      -   %by = extract %b, 1
      -   %x: f32x2 = construct %ax, %bx
      -   %y: f32x2 = construct %ay, %by
      -   %r: f32x2x2 = construct %x, %y
      +   %rows: f32x2x2 = construct %a, %b
      +   %r: f32x2x2 = transpose %rows
          return %r
        }""",
    "casts around an addition": """
        func @f(%u: u32) -> u32 {
      -   %i: i32 = bitcast %u
      -   %s = iadd %i, 1
      -   %r: u32 = bitcast %s
      +   %r = iadd %u, i32 1
          return %r
        }""",
    "non-uniform mov hands on its flag": """
        func @f(%a: i32) -> i32 {
      -   %i = iadd %a, 1
      -   %r = mov %i [non_uniform]
      +   %r = iadd %a, 1 [non_uniform]
          return %r
        }""",
    "one constant or undefined, but not a value that may be poison": """
        func @f(%c: bool, %a: f32) -> f32 {
      -   %p: f32, %q: f32 = if %c {
      -     yield 2.0, %a
      +   %q: f32 = if %c {
      +     yield %a
          } else {
      -     yield undef, undef
      +     yield undef
          }
      -   %r = select %c, %p, undef
          %s = select %c, %q, undef
      -   %sum = fadd %s, %r
      +   %sum = fadd %s, 2.0
          return %sum
        }""",
    "parameter that a loop hands round": """
        func @f(%c: bool, %a: f32) -> f32 {
      -   loop (%p: f32 = %a) {
      +   loop {
            break if %c
          } continuing {
      -     %same = mov %p
      -     repeat %same
      +     repeat
          }
      -   return %p
      +   return %a
        }""",
    "select on a negation": """
        func @f(%c: bool, %a: f32, %b: f32) -> f32 {
      -   %n = not %c
      -   %r = select %n, %a, %b
      +   %r = select %c, %b, %a
          return %r
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["copy-prop"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["copy-prop"], CHANGED[name])
