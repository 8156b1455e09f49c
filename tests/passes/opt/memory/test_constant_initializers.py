from support.ir import check

from shadir.ir.edit.memory import ALL_MODES
from shadir.passes import PASSES


def test_a_local_is_stored_leaf_by_leaf_on_every_call():
    check(
        PASSES["lower-constant-initializers"],
        """
        func @f() {
      -   %pair = var array<f32x2, 2> = ((1.0, 2.0), (3.0, 4.0))
      +   %pair = var array<f32x2, 2>
      +   %first = element %pair, i32 0
      +   store %first, (1.0, 2.0)
      +   %second = element %pair, i32 1
      +   store %second, (3.0, 4.0)
        }""",
    )


def test_a_global_is_stored_in_the_entry_points_that_reach_or_list_it():
    check(
        PASSES["lower-constant-initializers"],
        """
      - %state = var Private u32 = 7
      - %out = var Output u32 = 1 [Location(0)]
      + %state = var Private u32
      + %out = var Output u32 [Location(0)]
        entry Vertex @main ()
        entry Vertex @second (%out)
        func @helper() { %x = load %state }
        func @main() {
      +   store %state, 7
          call @helper()
        }
        func @second() {
      +   store %out, 1
        }""",
    )


def test_shared_storage_and_specialised_lengths_keep_theirs():
    check(
        PASSES["lower-constant-initializers"],
        """
        %count: i32 = OpSpecConstant #4 [SpecId(0)]
        %shared = var Workgroup u32 = 0
        %patch = var Output u32 = 1 [Location(0), Patch]
        %sized = var Private array<u32, %count> = null
        entry TessellationControl @main (%patch)
        func @main() {
          %x = load %shared
          %y = load %sized
        }""",
        modes=ALL_MODES,
    )


def test_a_huge_array_is_stored_whole():
    check(
        PASSES["lower-constant-initializers"],
        """
        func @f() {
      -   %huge = var array<u32, 1073741824> = null
      +   %huge = var array<u32, 1073741824>
      +   store %huge, null
        }""",
    )
