import pytest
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


def test_stores_to_every_component_become_one():
    check(
        [PASSES["combine-stores"], PASSES["narrow-stores"]],
        GLOBALS
        + """
        func @f(%x: f32, %y: f32) {
      -   %py = element %out, i32 1
      -   store %py, %y
      -   %px = element %out, i32 0
      -   store %px, %x
      +   %both: f32x2 = construct %x, %y
      +   store %out, %both
        }""",
    )


def test_a_component_joins_the_store_of_the_whole():
    check(
        [PASSES["combine-stores"], PASSES["narrow-stores"]],
        GLOBALS
        + """
        func @f(%v: f32x2) {
      -   store %out, %v
      -   %py = element %out, i32 1
      -   store %py, 1.0
      +   %both = insert f32 1.0, %v, 1
      +   store %out, %both
        }""",
    )


def test_merged_parts_merge_again():
    check(
        PASSES["combine-stores"],
        """
        %grid = var Private array<u32x2, 2>
        func @f() {
      -   %first = element %grid, i32 0
      -   store %first, (1, 2)
      -   %second = element %grid, i32 1
      -   %px = element %second, i32 0
      -   store %px, 3
      -   %py = element %second, i32 1
      -   store %py, 4
      +   store %grid, ((1, 2), (3, 4))
        }""",
    )


@pytest.mark.parametrize(
    "between",
    [
        "%seen = load %alias",
        "store %alias, (1.0, 2.0)",
        "if %c { kill }",
        "memory_barrier u32 1, u32 72",
    ],
)
def test_a_store_does_not_move_past_what_may_see_it(between):
    check(
        PASSES["combine-stores"],
        GLOBALS
        + f"""
        func @f(%x: f32, %c: bool) {{
          %uv = member %one, uv
          %alias = member %two, uv
          %px = element %uv, i32 0
          store %px, %x
          {between}
          %py = element %uv, i32 1
          store %py, %x
        }}""",
    )


def test_an_unwritten_component_stays_unwritten():
    check(
        PASSES["combine-stores"],
        """
        %out = var Output f32x3 [Location(0)]
        func @f(%x: f32) {
          %px = element %out, i32 0
          store %px, %x
          %py = element %out, i32 1
          store %py, %x
        }""",
    )
