import pytest
from support.ir import check

from shadir.passes.memory.hoist_loads import HOIST_LOADS

GLOBALS = """
    struct $Data [Block] {
      x: f32 [Offset(0)]
      y: f32 [Offset(4)]
      rows: array<f32, 4, stride 16> [Offset(16)]
    }
    %data = var MODE $Data
    %in = var Input f32 [Location(0)]
    %out = var Output f32 [Location(0)]
"""


def test_an_input_is_loaded_ahead_of_the_branch():
    check(
        HOIST_LOADS,
        GLOBALS.replace("MODE", "Uniform")
        + """
        func @f(%c: bool) -> f32 {
      +   %first = load %in
          if %c {
      -     %first = load %in
            store %out, %first
          }
      -   %second = load %in
      -   return %second
      +   return %first
        }""",
    )


@pytest.mark.parametrize(
    ("mode", "earlier"), [("PushConstant", ""), ("Uniform", "%y = member %data, y\n%b = load %y")]
)
def test_constants_that_are_sure_to_be_bound_move(mode, earlier):
    check(
        HOIST_LOADS,
        GLOBALS.replace("MODE", mode)
        + f"""
        func @f(%c: bool) -> f32 {{
          {earlier}
      +   %x = member %data, x
      +   %first = load %x
          if %c {{
      -     %x = member %data, x
      -     %first = load %x
            return %first
          }}
      -   %again = member %data, x
      -   %second = load %again
      -   return %second
      +   return %first
        }}""",
    )


@pytest.mark.parametrize("mode", ["Uniform", "StorageBuffer"])
def test_a_buffer_that_may_be_unbound_shares_only_the_chain(mode):
    check(
        HOIST_LOADS,
        GLOBALS.replace("MODE", mode)
        + """
        func @f(%c: bool, %d: bool) {
      +   %x = member %data, x
          if %c {
      -     %x = member %data, x
            %first = load %x
          }
          if %d {
      -     %again = member %data, x
      -     %second = load %again
      +     %second = load %x
          }
        }""",
    )


def test_an_array_element_stays_under_its_guard():
    check(
        HOIST_LOADS,
        GLOBALS.replace("MODE", "PushConstant")
        + """
        func @f(%c: bool, %d: bool) {
          %rows = member %data, rows
          %last = element %rows, i32 3
          if %c { %first = load %last }
          if %d { %second = load %last }
        }""",
    )
