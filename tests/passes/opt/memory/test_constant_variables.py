from support.ir import check

from shadir.passes import PASSES


def test_a_variable_with_one_constant_folds_in_every_function():
    check(
        PASSES["constant-variables"],
        """
      - %gain = var Private f32x2
      + %gain = var Private f32x2 = (1.0, 2.0)
        func @set() {
      -   store %gain, (1.0, 2.0)
        }
        func @get() -> f32 {
      -   %at = element %gain, i32 1
      -   %y = load %at
      -   return %y
      +   return 2.0
        }""",
    )


def test_equal_tables_become_one_with_an_initialiser():
    check(
        PASSES["constant-variables"],
        """
      + %first = var Private array<u32, 2> = (1, 0)
        func @f(%i: u32) -> u32 {
      -   %first = var array<u32, 2>
      -   %second = var array<u32, 2> = (1, 0)
      -   store %first, (1, 0)
          %p = element %first, %i
          %j = load %p
      -   %q = element %second, %j
      +   %q = element %first, %j
          %k = load %q
          return %k
        }""",
    )


def test_a_second_value_or_a_store_to_a_part_keeps_the_variable():
    check(
        PASSES["constant-variables"],
        """
        %twice = var Private u32 = 1
        %patched = var Private u32x2 = (1, 1)
        func @f() {
          %a = load %twice
          store %twice, 2
          %at = element %patched, i32 0
          store %at, 1
          %b = load %patched
        }""",
    )
