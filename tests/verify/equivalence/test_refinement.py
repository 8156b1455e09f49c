"""What is proved, and what must never be. Each case is a diff from A to B."""

import re

import pytest
from support.proof import fragment, obstacle

from shadir.grammar import spv


def cases(text):
    """Each starts at a line `# name`, or `# name: part of the reason`."""
    parts = re.split(r"^# (.*)\n", text, flags=re.MULTILINE)[1:]
    titles = [each.partition(": ") for each in parts[::2]]
    return [
        pytest.param(body, reason, id=name)
        for (name, _, reason), body in zip(titles, parts[1::2], strict=True)
    ]


def reversed_diff(text):
    return re.sub(r"^[-+]", lambda sign: "+" if sign[0] == "-" else "-", text, flags=re.MULTILINE)


EQUIVALENT = """
# distributing
- %s = fadd %x, %y; %r = fmul %s, %z
+ %a = fmul %x, %z; %r = fma %y, %z, %a
  store %real, %r
# distributing at relaxed precision
- %s = fadd %x, 0.1 [relaxed]; %r = fmul %s, %z [relaxed]
+ %a = fmul %x, %z [relaxed]; %r = fma 0.1, %z, %a [relaxed]
  store %real, %r
# constants that round when folded
- %a = fmul %x, 0.1; %b = fdiv %a, 3.0
+ %b = fmul %x, 0.033333335
  %r = floor %b; store %real, %r
# a branch and a select
- if %c { store %real, %x } else { store %real, %y }
+ %r = select %c, %x, %y; store %real, %r
# an op sunk out of both arms
- %r: f32 = if %c { %a = sin %x; yield %a } else { %b = sin %z; yield %b }
+ %t = select %c, %x, %z; %r = sin %t
  %e = flt %r, %y; %w = select %e, %i, %j; store %whole, %w
# a common factor sunk, and then cancelled
- %a = fmul %x, %z; %b = fmul %y, %z; %t = select %d, %a, %b
+ %s = select %d, %x, %y; %t = fmul %s, %z
  %e = fmul %t, 0.3; %r = fmul %e, 7.0; store %real, %r
# a factor taken out of a select
- %a = fmul %x, %z; %t = select %d, %a, %x; %e = fmul %t, %y; %r = fadd %e, %y
+ %s = select %d, %z, 1.0; %e = fma %s, %x, 1.0; %r = fmul %e, %y
  %w = floor %r; store %real, %w
# constants distributed over a select
- %a = fma %x, 0.3, 0.5; %t = select %d, %a, %z; %r = fma %t, 7.0, -1.0
+ %a = fma %x, 2.1000001, 2.5; %b = fma %z, 7.0, -1.0; %r = select %d, %a, %b
  store %real, %r
# a chain of three matrices
  %near = member %scene, near; %far = member %scene, far; %v = load %near; %w = load %far
  %s = sin %f; %t = sin %v; %e = sin %w; %g = cos %f; %h = cos %v; %k = cos %w
  %a: f32x4x4 = construct %v, %w, %s, %t; %b: f32x4x4 = construct %e, %g, %h, %k
  %m: f32x4x4 = transpose %a
- %ab = matrix_times_matrix %a, %b; %abm = matrix_times_matrix %ab, %m
- %all = matrix_times_vector %abm, %f
+ %mf = matrix_times_vector %m, %f; %bmf = matrix_times_vector %b, %mf
+ %all = matrix_times_vector %a, %bmf
  %r = extract %all, 0; store %real, %r
# times zero, of what is computed with anyway
- %r = fmul %x, %y
+ %a = fmul %x, 0.0; %r = fma %x, %y, %a
  store %real, %r
# a conversion of a choice of constants
- %t: u32 = select %c, 1, 2; %a: f32 = u2f %t; %b = fmul %a, 1.5; %r = fdiv 1.0, %b
+ %r: f32 = select %c, 0.6666667, 0.33333334
  store %real, %r
# a switch and ifs
- switch %i { case 1 { store %p, 7 }; case 2 { kill } }
+ %two = ieq %i, 2; %one = ieq %i, 1; if %one { store %p, 7 } else { if %two { kill } }
# stores to different elements
  %k = iadd %i, 1; %next = element %words, %k
- store %p, 1; store %next, 2
+ store %next, 2; store %p, 1
# a store that is overwritten
- store %p, 1; store %q, 2
+ store %q, 2
  store %p, %n
# a local array with a dynamic index
  %a = var array<u32, 3> = null; %at = element %a, %i; store %at, %n
- %v = load %at; store %whole, %v
+ store %whole, %n
# fields of a word
- %a = iand %i, 62; %b = ushr %a, 1; %h = udiv %b, 4; %m = imul %h, 4; %r = isub %b, %m
+ %a = ushr %i, 1; %r = iand %a, 3
  store %whole, %r
# an array of specialised length that is copied
  %a = var array<u32, %size>; %at = element %a, %i; store %at, %n
- %b = var array<u32, %size>; %all = load %a; store %b, %all; %from = element %b, %j
+ %from = element %a, %j
  %v = load %from; store %whole, %v
# a loop that is unrolled
- %r: f32 = loop (%k: u32 = 0, %s: f32 = 0.0) {
-   %more = ult %k, 3; break %s unless %more; %t = fadd %s, %x
- } continuing { %l = iadd %k, 1; repeat %l, %t }
+ %r = fmul %x, 3.0
  store %real, %r
# a loop with its variables in memory, and an invariant hoisted
- %k = var u32 = 0; %s = var f32 = 0.0
- loop {
-   %a = load %k; %more = ult %a, %size; break unless %more
-   %e = sin %x; %b = load %s; %t = fadd %b, %e; store %s, %t; %at = element %words, %a
-   store %at, %a; %l = iadd %a, 1; store %k, %l
- }
- %r = load %s
+ %e = sin %x
+ %r: f32 = loop (%s: f32 = 0.0, %k: u32 = 0) {
+   %done = uge %k, %size; break %s if %done; %t = fadd %e, %s; %at = element %words, %k
+   store %at, %k
+ } continuing { %l = iadd %k, 1; repeat %t, %l }
  store %real, %r
# nested loops with a variable twice over
  loop (%k: u32 = 0) {
    %more = ult %k, %n; break unless %more
-   loop (%m: u32 = 0, %twin: u32 = 0) {
-     %on = ult %m, %k; break unless %on; %at = element %words, %twin; store %at, %k
-   } continuing { %o = iadd %m, 1; %t = iadd %twin, 1; repeat %o, %t }
+   loop (%m: u32 = 0) {
+     %on = ult %m, %k; break unless %on; %at = element %words, %m; store %at, %k
+   } continuing { %o = iadd %m, 1; repeat %o }
  } continuing { %l = iadd %k, 1; repeat %l }
"""
BY_SOLVER = """
# bits
- %a = ior %i, %j; %b = iand %i, %j; %r = iadd %a, %b
+ %r = iadd %i, %j
  %v: f32 = u2f %r; store %real, %v
# a range that a branch gives
  %small = ult %i, 4
- if %small { %k = umin %i, 7; %m = iand %k, 15; store %whole, %m }
+ if %small { store %whole, %i }
"""
# These hold in one direction only. The reason is that of the other.
REFINEMENTS = """
# an unwritten output: may
+ store %real, %x
# an unwritten variable: undefined
- %v = var f32
+ %v = var f32 = 0.0
  if %c { store %v, %x }; %w = load %v; %r = fadd %w, %y; store %real, %r
# times zero: undefined
- %a = sqrt %y; %b = fmul %a, 0.0; %r = fadd %x, %b; store %real, %r
+ store %real, %x
# a select for a mix by a step: undefined
- %t = step %y, %x; %r = mix %z, %y, %t
+ %r = select %c, %z, %y
  store %real, %r
# a quotient that cancels: undefined
- %a = fdiv %x, %y; %r = fmul %a, %y; store %real, %r
+ store %real, %x
# a division under its guard: divides by zero
- %r = udiv %i, %j; if %c { store %whole, %r }
+ if %c { %r = udiv %i, %j; store %whole, %r }
# a conversion under its guard: out of range
- %r: u32 = f2u %z; if %c { store %whole, %r }
+ if %c { %r: u32 = f2u %z; store %whole, %r }
# a load under its guard: reads memory
- %r = load %p; if %c { store %whole, %r }
+ if %c { %r = load %p; store %whole, %r }
# a load that is forwarded: reads memory
  store %p, %n
- %v = load %p; store %whole, %v
+ store %whole, %n
# a narrower load: reads memory
  %near = member %scene, near
- %v = load %near; %r = extract %v, 0
+ %at = element %near, 0; %r = load %at
  store %real, %r
# a select that stops poison: undefined
  %s = shl %i, %j; %e = ieq %s, 0
- %b = and %c, %e
+ %b = select %c, %e, false
  %r = select %b, %i, %j; store %whole, %r
# a store of what was there: writes memory
  %v = load %p
- store %p, %v
# an element of what is loaded whole: reads memory
  %near = member %scene, near; %k = iand %i, 3
- %v = load %near
+ %at = element %near, %k; %r = load %at
# an element of a specialised array that may be unwritten: undefined
  %a = var array<u32, %size>; %at = element %a, %i; %v = load %at
- %r = isub %v, %v; store %whole, %r
+ store %whole, 0
# a promise not to wrap: wrap
- %r = iadd %i, %j [no_signed_wrap]
+ %r = iadd %i, %j
  store %whole, %r
# clamp as its formula: undefined
- %r = fclamp %x, %y, %z
+ %a = fmax %x, %y; %r = fmin %a, %z
  store %real, %r
# a derivative among more invocations: differ
- if %c { %r = dpdx %z; store %real, %r }
+ %r = dpdx %z; if %c { store %real, %r }
# regrouped after a derivative that gains invocations: differ
- if %c { %e = dpdx %z; %a = fmul %e, %x; %r = fmul %a, %y; store %real, %r }
+ %e = dpdx %z; if %c { %a = fmul %x, %y; %r = fmul %a, %e; store %real, %r }
# a derivative ahead of its loop: differ
+ %e = dpdx %z
  %r: f32 = loop (%k: u32 = 0, %s: f32 = 0.0) {
    %more = ult %k, %n; break %s unless %more
-   %e = dpdx %z
    %t = fadd %s, %e
  } continuing { %l = iadd %k, 1; repeat %l, %t }
  store %real, %r
# a load ahead of a loop that surely runs: matches none
+ %v = load %q
- loop (%k: u32 = 0) {
-   %more = ult %k, 5000; break unless %more; %v = load %q
- } continuing { %l = iadd %k, 1; repeat %l }
# a loop that does nothing: matches none
- loop (%k: u32 = 0) { %e = ieq %k, %n; break if %e } continuing { %l = iadd %k, 2; repeat %l }
# a select that stops a root with no value: undefined
  %s = sqrt %z; %e = flt %s, %y; %g = fge %z, 0.0
- %b = and %g, %e
+ %b = select %g, %e, false
  %r = select %b, %i, %j; store %whole, %r
# a branch on a logarithm under its guard: branches on
  %s = log %z; %e = flt %s, %y
- if %e { if %c { store %whole, %i } }
+ if %c { if %e { store %whole, %i } }
# a mask for a remainder of what may be negative: undefined
- %r = smod %i, 4
+ %r = iand %i, 3
  store %whole, %r
# full precision beside a relaxed twin: RelaxedPrecision
  %a = fmul %x, %y [relaxed]; store %depth, %a
- store %real, %a
+ %b = fmul %x, %y; store %real, %b
# full precision after a branch on a relaxed twin: RelaxedPrecision
  %a = fmul %x, %y [relaxed]; %e = flt %a, %z
- if %e { store %real, %a }
+ if %e { %b = fmul %x, %y; store %real, %b }
# full precision in one of two uses: RelaxedPrecision
  %a = fmul %x, %y [relaxed]; %s = sin %a
- %r = fadd %s, %a
+ %b = fmul %x, %y; %r = fadd %s, %b
  store %real, %r
# full precision in one of two branches: RelaxedPrecision
  %a = fmul %x, %y [relaxed]; %e = flt %a, %z; if %e { store %whole, %i }
- %g = flt %a, 1.0
+ %b = fmul %x, %y; %g = flt %b, 1.0
  if %g { store %real, %x }
# a difference that is relaxed only afterwards: RelaxedPrecision
- %r = fsub %x, %y [relaxed]
+ %a = fsub %x, %y; %r = mov %a [relaxed]
  store %real, %r
# a comparison at full precision: RelaxedPrecision
- %e = flt %x, %z [relaxed]
+ %e = flt %x, %z
  if %e { store %whole, %i }
# a constant that needs 32 bits: RelaxedPrecision
- %r: u32 = mov 70000 [relaxed]; store %whole, %r
+ store %whole, 70000
# constants that need 32 bits, for a result that does not: RelaxedPrecision
- %r: u32 = udiv 70000, 10000 [relaxed]; store %whole, %r
+ store %whole, 7
# such a result, once it has been moved: RelaxedPrecision
- %t: u32 = udiv 70000, 10000 [relaxed]; %r = mov %t [relaxed]; store %whole, %r
+ store %whole, 7
# such a result, once it has been stored: RelaxedPrecision
- %t: f32 = fsub 4097.0, 4096.0 [relaxed]; %v = var f32 [relaxed]; store %v, %t; %r = load %v
- store %real, %r
+ store %real, 1.0
# what is computed from a choice of such results: RelaxedPrecision
- %k: u32 = select %c, 70000, 80000; %t = udiv %k, 10000 [relaxed]; %r = iadd %t, 1 [relaxed]
+ %r: u32 = select %c, 8, 9
  store %whole, %r
# bits that need 32, of a float that does not: RelaxedPrecision
- %r: f32 = bitcast u32 1065353216 [relaxed]; store %real, %r
+ store %real, 1.0
# a member at full precision: RelaxedPrecision
- %v = var $Mixed; %m = member %v, low
+ %v = var $Mixed; %m = member %v, high
  store %m, %x; %r = load %m; store %real, %r
# a sum at full precision in a loop: differ
  %r: f32 = loop (%k: u32 = 0, %s: f32 = 0.0) {
    %more = ult %k, %n; break %s unless %more; %a = fmul %x, %y [relaxed]
-   %t = fadd %s, %a [relaxed]
+   %t = fadd %s, %a
  } continuing { %l = iadd %k, 1; repeat %l, %t }
  store %real, %r
# full precision: RelaxedPrecision
- %r = fmul %x, %y [relaxed]
+ %r = fmul %x, %y
  store %real, %r
# NonUniform: uniform descriptor
  %at = element %images, %i; %uv: f32x2 = construct %x, %y
- %image = load %at
+ %image = load %at [non_uniform]
  %t = sample_lod %image, %uv, Lod, 0.0; %r = extract %t, 0; store %real, %r
# an unreachable arm: unreachable
- if %c { unreachable }
  store %real, %x
"""
DIFFERENT = """
# one input in four billion: differ
- store %whole, %i
+ %h = imul %i, 0x9E3779B1; %e = ieq %h, 12345; %r = select %e, %j, %i; store %whole, %r
# the next float: differ
- %r = fmul %x, 0.1
+ %r = fmul %x, 0.10000001
  store %real, %r
# a small term: differ
  %a = fmul %y, 1e-12
- %r = fadd %x, %a
+ %r = fsub %x, %a
  store %real, %r
# precise sums regrouped: differ
- %a = fadd %x, %y [exact]; %r = fadd %a, %z [exact]
+ %a = fadd %y, %z [exact]; %r = fadd %a, %x [exact]
  store %real, %r
# precise lost: differ
- %r = fmul %x, %y [exact]
+ %r = fmul %x, %y
  store %real, %r
# a relaxed comparison of a constant that is low: RelaxedPrecision
- store %whole, %i
+ %t: u32 = udiv 70000, 10000 [relaxed]; %e = ieq %t, 7 [relaxed]; %r = select %e, %i, %j
+ store %whole, %r
# a relaxed sum that becomes signed: RelaxedPrecision
- %r = iadd %i, %j [relaxed]
+ %s: i32 = iadd %i, %j [relaxed]; %r: u32 = bitcast %s
  store %whole, %r
# a test for NaN in what B computes without: differ
- %a = fadd %x, %y; %b = fmul %a, %z; %t = fmul %y, %z; %s = fsub %b, %t
+ %s = fmul %x, %z
  %e = is_nan %s; %r = select %e, %i, %j; store %whole, %r
# the next float in one arm: differ
  %a = fmul %x, %y
- %r = select %d, %a, 0.1
+ %r = select %d, %a, 0.10000001
  store %real, %r
# zeros of the other sign: differ
  %unused = fadd %x, %y
- %t: f32 = select %d, 0.0, -0.0
+ %t: f32 = select %d, -0.0, 0.0
  %r: u32 = bitcast %t; store %whole, %r
# a test for NaN: differ
- %e = fune %x, %x; %r = select %e, %i, %j; store %whole, %r
+ store %whole, %j
# a test for infinity by subtraction: differ
- %a = fsub %x, %x; %e = is_nan %a; %r = select %e, %i, %j; store %whole, %r
+ store %whole, %j
# a loop with a reduction, in a switch for an if: differ
- %e = ieq %i, 1; %g = ieq %i, 2; %h = or %e, %g; if %h {
+ switch %i { case 1, 2 {
    loop (%k: u32 = 0) {
      %more = ult %k, %n; break unless %more; %s: u32 = group_iadd 3, #0, %k; store %p, %s
    } continuing { %l = iadd %k, 1; repeat %l }
- }
+ } }
# a comparison that is true for NaN: differ
- %e = fge %x, %y
+ %e = not %c
  %r = select %e, %i, %j; store %whole, %r
# arithmetic on an unwritten value: differ
  %v = var f32; %w = load %v
- %r = fadd %w, %x
+ %r = fsub %w, %x
  store %real, %r
# a specialisation constant at its default: differ
- store %whole, %size
+ store %whole, 4
# a built-in that only one writes: not written
+ store %depth, %x
# stores that may overlap: differ
- store %p, 1; store %q, 2
+ store %q, 2; store %p, 1
# a load across a store to another buffer: differ
  %more = member %other, words; %at = element %more, %j
- %v = load %p; store %at, 1
+ store %at, 1; %v = load %p
  store %whole, %v
# a load across a barrier: differ
  %v = load %p; memory_barrier 1, 0x48
- %w = load %p; store %whole, %w
+ store %whole, %v
# a store across a barrier: differ
- store %p, 1; memory_barrier 1, 0x48
+ memory_barrier 1, 0x48; store %p, 1
# the scope of an atomic: differ
- %v = atomic_iadd %p, 1, 0, %n
+ %v = atomic_iadd %p, 3, 0, %n
# coherent loads merged: differ
  %more = member %coherent, words; %at = element %more, 0; %v = load %at
- %w = load %at; store %whole, %w
+ store %whole, %v
# a store across a discard: differ
- store %p, 1; if %c { kill }
+ if %c { kill }; store %p, 1
# demotion for termination: differ
- if %c { demote }
+ if %c { terminate }
# HelperInvocation across a demotion: differ
- %h = load %helper; if %c { demote }
+ if %c { demote }; %h = load %helper
  %r = select %h, %i, %j; store %whole, %r
# a reduction out of its branch: differ
- if %c { %r: u32 = group_iadd 3, #0, %n; store %whole, %r }
+ %r: u32 = group_iadd 3, #0, %n; if %c { store %whole, %r }
# a derivative of what is equal only in this invocation: differ
  %t = select %c, %z, %y
- %r = dpdx %t
+ %r = dpdx %z
  if %c { store %real, %r }
# a reduction out of its loop: differ
- %r: u32 = loop (%k: u32 = 0) {
-   %e = uge %k, %n; %g: u32 = group_iadd 3, #0, %i; break %g if %e
- } continuing { %l = iadd %k, 1; repeat %l }
+ loop (%k: u32 = 0) { %e = uge %k, %n; break if %e } continuing { %l = iadd %k, 1; repeat %l }
+ %r: u32 = group_iadd 3, #0, %i
  store %whole, %r
# a derivative of the last trip's value, after the loop: differ
  %r: f32 = loop (%k: u32 = 0) {
    %e = uge %k, %n; %v: f32 = u2f %k
-   %g = dpdx %v; break %g if %e
+   break %v if %e
  } continuing { %l = iadd %k, 1; repeat %l }
- store %real, %r
+ %g = dpdx %r; store %real, %g
# a loop that differs late: differ
  %r: u32 = loop (%k: u32 = 0, %s: u32 = 0) {
    %more = ult %k, %n; break %s unless %more
-   %t = iadd %s, %k
+   %late = ieq %k, 100000; %step = select %late, 0, %k; %t = iadd %s, %step
  } continuing { %l = iadd %k, 1; repeat %l, %t }
  store %whole, %r
# one more trip: matches none
  loop (%k: u32 = 0) {
-   %more = ult %k, %n
+   %more = ule %k, %n
    break unless %more; store %p, %k
  } continuing { %l = iadd %k, 1; repeat %l }
# the last value of a counter for its current one: matches none
  %last: u32, %first: u32 = loop (%k: u32 = 0, %s: u32 = 0) {
    %more = ult %k, %n; break %k, %s unless %more; %t = ixor %s, %k
  } continuing { %l = iadd %k, 1; repeat %l, %t }
- store %whole, %first
+ %r: u32 = loop (%m: u32 = 0, %v: u32 = 0) {
+   %on = ult %m, %n; break %v unless %on; %w = ixor %v, %last
+ } continuing { %o = iadd %m, 1; repeat %o, %w }
+ store %whole, %r
# a hazard in an inner loop: divides by zero
  loop (%k: u32 = 0) {
    %more = ult %k, %n; break unless %more
    loop (%m: u32 = 0) {
      %on = ult %m, %i; break unless %on; store %p, %m
+     %unused = udiv %j, %m
    } continuing { %o = iadd %m, 1; repeat %o }
  } continuing { %l = iadd %k, 1; repeat %l }
# an array of specialised length: differ
  %a = var array<u32, %size>; %at = element %a, %i; %to = element %a, %j
- store %at, 1; store %to, 2
+ store %to, 2; store %at, 1
  %v = load %at; store %whole, %v
# a copy of an array before a store, for one after it: differ
  %a = var array<u32, %size>; %b = var array<u32, %size>; %at = element %a, %i
- store %at, 1; %all = load %a
+ %all = load %a; store %at, 1
  store %b, %all; %from = element %b, %j; %v = load %from; store %whole, %v
# a copy through a relaxed array: precision
  %a = var array<u32, %size>; %at = element %a, %i; store %at, %n
+ %b = var array<u32, %size> [relaxed]; %all = load %a; store %b, %all
+ %back = load %b; store %a, %back
  %v = load %at; store %whole, %v
# a load ahead of a loop that may not run: reads memory
+ %v = load %q
  loop (%k: u32 = 0) {
    %more = ult %k, %n; break unless %more
-   %v = load %q
  } continuing { %l = iadd %k, 1; repeat %l }
# a load in each trip for one after the last: reads memory
  %last: u32 = loop (%k: u32 = 0) {
+   %early = element %words, %k; %unused = load %early
    %more = ult %k, %n; break %k unless %more
  } continuing { %l = iadd %k, 1; repeat %l }
  %at = element %words, %last; %v = load %at; store %whole, %v
"""


@pytest.mark.parametrize(("text", "reason"), cases(EQUIVALENT))
def test_normal_forms_prove_each_way(text, reason):
    assert obstacle(text, solver=False) == obstacle(reversed_diff(text), solver=False) == ""


@pytest.mark.parametrize(("text", "reason"), cases(BY_SOLVER))
def test_the_solver_proves_what_they_do_not(text, reason):
    assert obstacle(text, solver=False)
    assert obstacle(text) == obstacle(reversed_diff(text)) == ""


@pytest.mark.parametrize(("text", "reason"), cases(REFINEMENTS))
def test_b_may_be_more_defined_but_not_less(text, reason):
    assert obstacle(text) == ""
    assert reason in obstacle(reversed_diff(text))


@pytest.mark.parametrize(("text", "reason"), cases(DIFFERENT))
def test_a_difference_is_never_proved(text, reason):
    assert reason in obstacle(text)


def test_exact_floats_allow_only_what_keeps_every_bit():
    swapped = "- %r = fadd %x, %y\n+ %r = fadd %y, %x\n store %real, %r"
    plus_zero = "- %r = fadd %x, 0.0; store %real, %r\n+ store %real, %x"
    assert obstacle(swapped, exact=True) == obstacle(plus_zero) == ""
    assert obstacle(plus_zero, exact=True)
    preserving = fragment(plus_zero).replace("UpperLeft", "UpperLeft, SignedZeroInfNanPreserve(32)")
    assert obstacle(preserving)


def test_the_workgroup_size_is_compared_for_every_specialisation():
    assert "workgroup size" in obstacle("""
      %x: u32 = OpSpecConstant #8 [SpecId(0)]
      %y: u32 = OpSpecConstant #8 [SpecId(1)]
    - entry GLCompute @main [LocalSizeId(%x, %y, u32 1)]
    + entry GLCompute @main [LocalSizeId(%y, %x, u32 1)]
      func @main() {}""")


@pytest.mark.parametrize(("index", "reason"), [(0, ""), (31, "B reads memory where A may not")])
def test_a_patch_may_be_shorter_than_its_array(index, reason):
    assert reason == obstacle(f"""
      capability Tessellation
      %patch = var Input array<f32x4, 32> [Location(0)]
      entry TessellationEvaluation @main (%patch) [Triangles]
      func @main() {{
    -   %vertex = element %patch, 0; %first = element %vertex, 0; %x = load %first
    +   %vertex = element %patch, {index}; %whole = load %vertex
      }}""")


def test_a_call_of_another_shader_may_change_the_subgroup():
    assert "differ" in obstacle("""
      capability RayTracingKHR, GroupNonUniformArithmetic
      %data = var CallableDataKHR u32
      entry RayGenerationKHR @main (%data)
      func @main() {
    -   %count: u32 = group_iadd 3, #0, u32 1; OpExecuteCallableKHR u32 0, %data
    +   OpExecuteCallableKHR u32 0, %data; %count: u32 = group_iadd 3, #0, u32 1
        store %data, %count
      }""")


def test_b_may_use_a_constant_of_a_earlier_but_may_not_declare_a_new_hazard():
    def against(divisor):
        text = fragment("""
        - if %c { %r = imul %i, %share; store %whole, %r }
        + %r = imul %i, %share; %unused = imul %i, %mine; if %c { store %whole, %r }""")
        constants = [
            f"%{name}: u32 = OpSpecConstantOp #{int(spv.Op.UDiv)}, u32 64, {by}"
            for name, by in (("share", "%size"), ("mine", divisor))
        ]
        declared = "\n".join(
            ["%more: u32 = OpSpecConstant #4 [SpecId(1)]", *constants, "%floats ="]
        )
        return obstacle(text.replace("%floats =", declared))

    assert against("%size") == ""
    assert "divides by zero" in against("%more")


def test_poison_in_a_constant_of_a_does_not_excuse_other_poison_in_one_of_b():
    def constant(name, op, operands):
        return f"%{name}: u32 = OpSpecConstantOp #{int(op)}, {operands}"

    declared = [
        "%more: u32 = OpSpecConstant #4 [SpecId(1)]",
        constant("bit", spv.Op.ShiftLeftLogical, "u32 1, %size"),
        constant("ours", spv.Op.UDiv, "u32 64, %bit"),
        constant("flag", spv.Op.ShiftLeftLogical, "u32 1, %more"),
        constant("zero", spv.Op.IMul, "%flag, u32 0"),
        constant("three", spv.Op.IAdd, "%zero, u32 3"),
        constant("theirs", spv.Op.UDiv, "u32 64, %three"),
        "%floats =",
    ]
    text = fragment("\n- %unused = imul %i, %ours\n+ %unused = imul %i, %theirs")
    assert "undefined value" in obstacle(text.replace("%floats =", "\n".join(declared)))


def test_a_deep_nest_of_loops_takes_few_steps():
    text = "store %p, %k4"
    for n in reversed(range(5)):
        text = f"""loop (%k{n}: u32 = 0) {{ %on{n} = ult %k{n}, %n; break unless %on{n}; {text}
            }} continuing {{ %next{n} = iadd %k{n}, 1; repeat %next{n} }}"""
    assert obstacle(text, steps=20_000) == ""


def test_undefined_behaviour_everywhere_proves_nothing():
    assert "every input" in obstacle("%r = udiv %i, 0\n- store %whole, 1\n+ store %whole, 2")


def test_effort_is_counted_in_steps():
    assert "too many steps" in obstacle("store %real, %x", steps=20)
