from support.ir import check

from shadir.passes import PASSES


def test_dead_chains_go_up_to_the_first_use():
    check(
        PASSES["opt-deref"],
        """
        %grid = var Private array<f32x4, 4>
        func @f(%i: u32) {
          %row = element %grid, %i
      -   %cell = element %row, %i
      -   %other = element %grid, i32 0
      -   %deep = element %other, %i
          store %row, f32x4 0.0
        }""",
    )


def test_casts_that_lead_back_go():
    check(
        PASSES["opt-deref"],
        """
        func @f(%p: ptr<CrossWorkgroup, u32>) {
      -   %generic: ptr<Generic, u32> = cast %p
      -   %back: ptr<CrossWorkgroup, u32> = cast %generic
      -   %same = ptr_as_array %back, u32 0
      -   store %same, 1
      +   store %p, 1
          %real: ptr<CrossWorkgroup, f32> = cast %p
          %next = ptr_as_array %real, u32 1
          store %next, 1.0
        }""",
    )
