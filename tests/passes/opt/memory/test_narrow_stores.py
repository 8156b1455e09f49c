from support.ir import check

from shadir.passes import PASSES

GLOBALS = """
    struct $Data [Block] { uv: f32x2 [Offset(0)] }
    struct $Hit {
      distance: f32
      id: u32
    }
    %out = var Output f32x2 [Location(0)]
    %one = var StorageBuffer $Data
    %two = var StorageBuffer $Data
    %hit = var IncomingRayPayloadKHR $Hit
"""


def test_only_the_inserted_part_is_stored():
    check(
        PASSES["narrow-stores"],
        GLOBALS
        + """
        func @f(%y: f32) {
          %old = load %out
          %new = insert %y, %old, 1
      -   store %out, %new
      +   %py = element %out, i32 1
      +   store %py, %y
        }""",
    )


def test_a_member_that_is_put_back_is_not_stored():
    check(
        PASSES["narrow-stores"],
        GLOBALS
        + """
        func @f() {
          %at = member %hit, distance
          %distance = load %at
          %new: $Hit = construct %distance, 7
      -   store %hit, %new
      +   %id = member %hit, id
      +   store %id, 7
        }""",
    )


def test_a_part_that_changed_meanwhile_is_put_back():
    check(
        PASSES["narrow-stores"],
        GLOBALS
        + """
        func @f(%y: f32) {
          %old = load %out
          store %out, (1.0, 2.0)
          %new = insert %y, %old, 1
          store %out, %new
        }""",
    )
