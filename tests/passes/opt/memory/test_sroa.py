import pytest
from support.ir import check

from shadir.grammar import spv
from shadir.passes import PASSES


def test_an_array_of_structs_becomes_an_array_a_member():
    check(
        PASSES["split-struct-vars"],
        """
      - struct $Light {
      -   power: f32 [RelaxedPrecision]
      -   id: u32
      - }
      - %lights = var Private array<$Light, 2> = ((1.0, 2), (3.0, 4))
      + %"lights[*].power" = var Private array<f32, 2> = (1.0, 3.0) [relaxed]
      + %"lights[*].id" = var Private array<u32, 2> = (2, 4)
        func @f(%i: u32) -> u32 {
      -   %light = element %lights, %i
      -   %at = member %light, id
      +   %at = element %"lights[*].id", %i
          %id = load %at
          return %id
        }""",
    )


def test_whole_loads_and_stores_go_member_by_member():
    check(
        PASSES["split-struct-vars"],
        """
        struct $Pair {
          a: f32
          b: u32
        }
        func @f(%pair: $Pair) -> $Pair {
      -   %s = var $Pair
      -   store %s, %pair
      -   %whole = load %s
      +   %"s.a" = var f32
      +   %"s.b" = var u32
      +   %a = extract %pair, 0
      +   store %"s.a", %a
      +   %b = extract %pair, 1
      +   store %"s.b", %b
      +   %a2 = load %"s.a"
      +   %b2 = load %"s.b"
      +   %whole: $Pair = construct %a2, %b2
          return %whole
        }""",
    )


def test_a_copy_from_a_variable_that_stays_whole_gets_wildcards():
    check(
        PASSES["split-struct-vars"],
        """
        struct $One { a: f32 }
        %shared = var Workgroup array<$One, 8>
        func @f() {
      -   %s = var array<$One, 8>
      -   copy %s, %shared
      +   %"s[*].a" = var array<f32, 8>
      +   %each = wildcard %shared
      +   %from = member %each, a
      +   %to = wildcard %"s[*].a"
      +   copy %to, %from
        }""",
    )


@pytest.mark.parametrize("split", [PASSES["split-struct-vars"], PASSES["split-array-vars"]])
def test_lent_variables_and_interfaces_stay_whole(split):
    check(
        split,
        """
        struct $One { a: f32 }
        %out = var Output array<$One, 2>
        func @g(%p: ptr<Function, array<$One, 2>>) { }
        func @f() {
          %lent = var array<$One, 2>
          call @g(%lent)
          copy %out, %lent
        }""",
        modes=frozenset([spv.StorageClass.Function, spv.StorageClass.Output]),
    )


@pytest.mark.parametrize("split", [PASSES["split-struct-vars"], PASSES["split-array-vars"]])
def test_a_huge_array_does_not_blow_up(split):
    check(
        split,
        """
        struct $One { a: f32 }
        %huge = var Private array<$One, 1073741824> = null
        func @f() -> array<$One, 1073741824> {
          %all = load %huge
          return %all
        }""",
    )


def test_the_level_with_a_dynamic_index_is_kept():
    check(
        PASSES["split-array-vars"],
        """
        func @f(%i: u32) {
      -   %a = var array<array<f32, 8>, 2>
      -   %row = element %a, i32 1
      -   %at = element %row, %i
      +   %"a[0][*]" = var array<f32, 8>
      +   %"a[1][*]" = var array<f32, 8>
      +   %at = element %"a[1][*]", %i
          store %at, 1.0
        }""",
    )


def test_the_columns_of_an_array_of_matrices():
    check(
        PASSES["split-array-vars"],
        """
        func @f(%i: u32) {
      -   %m = var array<f32x2x2, 3>
      -   %matrix = element %m, %i
      -   %column = element %matrix, i32 1
      +   %"m[*][0]" = var array<f32x2, 3>
      +   %"m[*][1]" = var array<f32x2, 3>
      +   %column = element %"m[*][1]", %i
          store %column, (1.0, 2.0)
        }""",
    )


def test_an_index_out_of_range_reads_undefined_and_stores_nothing():
    check(
        PASSES["split-array-vars"],
        """
        func @f() -> f32 {
      -   %a = var array<f32, 1>
      +   %"a[0]" = var f32
      -   %past = element %a, i32 1
      -   store %past, 1.0
      -   %before = element %a, i32 -1
      -   %x = load %before
      -   return %x
      +   return undef
        }""",
    )


def test_a_wildcard_splits_on_both_sides_though_one_side_stays():
    check(
        PASSES["split-array-vars"],
        """
        %shared = var Workgroup array<f32, 2>
        func @f() {
      -   %a = var array<f32, 2>
      -   %to = wildcard %shared
      -   %from = wildcard %a
      -   copy %to, %from
      +   %"a[0]" = var f32
      +   %"a[1]" = var f32
      +   %first = element %shared, i32 0
      +   copy %first, %"a[0]"
      +   %second = element %shared, i32 1
      +   copy %second, %"a[1]"
        }""",
    )


def test_a_specialised_length_stays_whole():
    check(
        PASSES["split-array-vars"],
        """
        %count: i32 = OpSpecConstant #4 [SpecId(0)]
        func @f() {
          %a = var array<f32, %count>
          %at = element %a, i32 0
          store %at, 1.0
        }""",
    )


def test_a_copy_splits_into_leaves():
    check(
        PASSES["split-var-copies"],
        """
        struct $Mixed {
          scale: f32x4
          frames: array<f32x2x2, 100>
        }
        %a = var Private $Mixed
        %b = var Private $Mixed
        func @f() {
      -   copy %a, %b
      +   %a0 = member %a, scale
      +   %b0 = member %b, scale
      +   copy %a0, %b0
      +   %a1 = member %a, frames
      +   %b1 = member %b, frames
      +   %a2 = wildcard %a1
      +   %b2 = wildcard %b1
      +   %a3 = wildcard %a2
      +   %b3 = wildcard %b2
      +   copy %a3, %b3
        }""",
    )


def test_a_copy_between_bindings_that_may_overlap_stays_whole():
    check(
        PASSES["split-var-copies"],
        """
        struct $Data [Block] {
          x: u32 [Offset(0)]
          y: u32 [Offset(4)]
        }
        %a = var StorageBuffer $Data
        %b = var StorageBuffer $Data
        func @f() {
          copy %a, %b
        }""",
    )
