from support.ir import check

from shadir.passes import PASSES

GLOBALS = """
    struct $Data [Block] {
      v: f32x3 [Offset(0)]
      uv: f32x2 [Offset(16)]
    }
    %in = var Input f32x4 [Location(0)]
    %buffer = var StorageBuffer $Data
"""


def test_one_part_of_a_member_is_loaded_alone():
    check(
        [PASSES["narrow-loads"], PASSES["widen-loads"]],
        GLOBALS
        + """
        func @f() -> f32 {
          %v = member %buffer, v
      -   %all = load %v
      +   %py = element %v, i32 1
      +   %y = load %py
          %uv = member %buffer, uv
          store %uv, (1.0, 2.0)
      -   %y = extract %all, 1
          return %y
        }""",
    )


def test_a_load_that_is_used_whole_or_volatile_is_not_narrowed():
    check(
        PASSES["narrow-loads"],
        GLOBALS
        + """
        func @f() -> f32x3 {
          %v = member %buffer, v
          %all = load %v
          %y = extract %all, 1
          %uv = member %buffer, uv
          %polled = load %uv, Volatile [pinned]
          %s = extract %polled, 0
          return %all
        }""",
    )
