from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output f32\n"


def test_two_ifs_on_one_condition_merge():
    check(
        PASSES["merge-ifs"],
        OUT
        + """
        func @f(%c: bool) {
          if %c {
            store %out, 1.0
      -   }
      -   if %c {
            store %out, 2.0
          }
        }""",
    )


def test_nested_ifs_merge_unless_the_outer_one_does_more():
    check(
        PASSES["merge-ifs"],
        OUT
        + """
        func @f(%a: bool, %b: bool) {
      -   if %a { if %b { store %out, 1.0 } }
      +   %both = select %a, %b, false
      +   if %both { store %out, 1.0 }
          if %b {
            store %out, 2.0
            if %a { store %out, 3.0 }
          }
        }""",
    )
