from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output f32\n"


def test_only_safe_invariants_leave_a_loop():
    check(
        PASSES["licm"],
        OUT
        + """
        func @f(%c: bool, %x: f32, %n: i32) {
      +   %s = sin %x
          loop {
            break if %c
      -     %s = sin %x
            %d = dpdx %s
            %q = sdiv %n, %n
            store %out, %d
          }
        }""",
    )
