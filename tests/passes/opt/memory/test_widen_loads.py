import pytest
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


def test_components_of_an_input_come_from_one_load():
    check(
        [PASSES["widen-loads"], PASSES["narrow-loads"]],
        GLOBALS
        + """
        func @f() -> f32 {
      -   %px = element %in, i32 0
      -   %x = load %px
      -   %pz = element %in, i32 2
      -   %z = load %pz
      +   %v = load %in
      +   %x = extract %v, 0
      +   %z = extract %v, 2
          %sum = fadd %x, %z
          return %sum
        }""",
    )


def test_shared_memory_is_widened_only_to_what_is_read_and_a_buffer_never():
    check(
        PASSES["widen-loads"],
        GLOBALS
        + """
        %v = var Workgroup f32x3
        %pair = var Workgroup f32x2
        func @f() {
          %px = element %v, i32 0
          %x = load %px
          %py = element %v, i32 1
          %y = load %py
          %uv = member %buffer, uv
          %pu = element %uv, i32 0
          %u = load %pu
          %pw = element %uv, i32 1
          %w = load %pw
      -   %ps = element %pair, i32 0
      -   %s = load %ps
      -   %pt = element %pair, i32 1
      -   %t = load %pt
      +   %both = load %pair
      +   %s = extract %both, 0
      +   %t = extract %both, 1
        }""",
    )


@pytest.mark.parametrize(
    "between",
    ["store %uv, (1.0, 2.0)", "memory_barrier u32 1, u32 72", "if %c { return }"],
)
def test_loads_that_may_see_other_memory_or_not_run_stay_apart(between):
    check(
        PASSES["widen-loads"],
        GLOBALS
        + f"""
        func @f(%c: bool) {{
          %uv = member %buffer, uv
          %ps = element %uv, i32 0
          %s = load %ps
          {between}
          %pt = element %uv, i32 1
          %t = load %pt
        }}""",
    )
