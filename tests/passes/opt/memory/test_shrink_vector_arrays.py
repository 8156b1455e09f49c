from support.ir import check

from shadir.passes import PASSES


def test_an_array_read_as_pairs_holds_pairs():
    check(
        PASSES["shrink-vector-arrays"],
        """
        func @f(%v: f32x4, %i: u32, %j: u32) -> f32x2 {
      -   %a = var array<f32x4, 8>
      +   %a = var array<f32x2, 8>
          %to = element %a, %i
      -   store %to, %v
      -   %w = element %to, i32 3
      -   store %w, 1.0
      +   %cut = shuffle %v, %v, 0, 1
      +   store %to, %cut
          %from = element %a, %j
          %got = load %from
      -   %swapped = shuffle %got, %got, 5, 0
      +   %swapped = shuffle %got, %got, 1, 0
          return %swapped
        }""",
    )


def test_an_array_read_by_its_first_component_holds_scalars():
    check(
        PASSES["shrink-vector-arrays"],
        """
        func @f(%i: u32, %j: u32) -> f32 {
      -   %a = var array<f32x2, 8>
      +   %a = var array<f32, 8>
          %to = element %a, %i
      -   store %to, (1.0, 2.0)
      +   store %to, 1.0
          %from = element %a, %j
      -   %first = element %from, i32 0
      -   %x = load %first
      +   %x = load %from
          return %x
        }""",
    )


def test_nothing_shrinks_if_all_is_read_or_the_code_would_grow():
    check(
        PASSES["shrink-vector-arrays"],
        """
        func @f(%v: f32x4, %i: u32) -> f32x4 {
          %used = var array<f32x4, 8>
          %costly = var array<f32x4, 8>
          %p = element %used, %i
          %all = load %p
          %q = element %costly, %i
          store %q, %v
          %first = element %q, i32 0
          %x = load %first
          return %all
        }""",
    )
