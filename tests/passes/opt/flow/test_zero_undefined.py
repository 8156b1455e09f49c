from support.ir import check

from shadir.passes import PASSES


def test_an_undefined_result_becomes_zero():
    check(
        PASSES["zero-undefined"],
        """
        func @f(%c: bool, %x: f32x2) -> f32x2 {
      -   %r: f32x2 = if %c { yield %x } else { yield undef }
      +   %r: f32x2 = if %c { yield %x } else { yield 0.0 }
          return %r
        }""",
    )
