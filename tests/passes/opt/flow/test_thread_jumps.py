from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output f32\n"


def test_a_way_out_takes_the_exit_that_its_flag_would():
    check(
        PASSES["thread-jumps"],
        OUT
        + """
        func @f(%c: bool, %d: bool) {
          loop {
            %done: bool = if %c {
              store %out, 1.0
      -       yield true
      +       break
            } else { yield %d }
            break if %done
          }
        }""",
    )
