from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output f32\n"


def test_a_store_that_ends_every_arm_sinks():
    check(
        PASSES["sink-common"],
        OUT
        + """
        func @f(%c: bool) {
      -   if %c { store %out, 1.0 } else { store %out, 2.0 }
      +   %x: f32 = if %c { yield 1.0 } else { yield 2.0 }
      +   store %out, %x
        }""",
    )


def test_a_store_does_not_sink_past_a_read_or_out_of_one_arm():
    check(
        PASSES["sink-common"],
        OUT
        + """
        func @f(%c: bool) -> f32 {
          if %c { store %out, 0.0 }
          %r: f32 = if %c {
            store %out, 1.0
            %seen = load %out
            yield %seen
          } else {
            store %out, 2.0
            yield 0.0
          }
          return %r
        }""",
    )


def test_shared_arithmetic_sinks():
    check(
        PASSES["sink-common"],
        """
        func @f(%c: bool, %a: f32, %b: f32, %k: f32) -> f32 {
      -   %r: f32 = if %c {
      -     %x = fmul %a, %k
      -     yield %x
      -   } else {
      -     %y = fmul %b, %k
      -     yield %y
      -   }
      +   %chosen: f32 = if %c { yield %a } else { yield %b }
      +   %r = fmul %chosen, %k
          return %r
        }""",
    )


def test_a_conversion_with_a_rounding_mode_keeps_its_store():
    check(
        PASSES["sink-common"],
        """
        %half = var Output f16
        func @f(%c: bool, %x: f32) {
          if %c {
            %a: f16 = f2f %x [FPRoundingMode(1)]
            store %half, %a
          } else { store %half, 0.0 }
        }""",
    )
