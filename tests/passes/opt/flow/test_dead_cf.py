from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output i32\n"


def test_real_branches_stay():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%c: bool, %s: i32) {
          if %c { store %out, 1 }
          switch %s {
            case 1 { store %out, 2 }
            default { }
          }
          loop {
            break if %c
            store %out, 3
          }
        }""",
    )


def test_a_constant_condition_chooses_its_arm():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f() -> i32 {
      -   %x: i32 = if false { yield 1 } else {
            store %out, 0
      -     yield 2
      -   }
      -   return %x
      +   return 2
        }""",
    )


def test_a_conditional_continue_ahead_of_a_break_becomes_a_conditional_break():
    check(
        PASSES["dead-cf"],
        """
        func @f(%n: i32) -> i32 {
          %r: i32 = loop (%i: i32 = 0) {
            %more = slt %i, %n
      -     continue 2 if %more
      -     break 1
      +     break 1 unless %more
      +     continue 2
          } continuing (%step: i32) { %next = iadd %i, %step; repeat %next }
          return %r
        }""",
    )


def test_what_follows_a_certain_return_goes():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f() {
      -   if true { return }
      -   store %out, 1
        }""",
    )


def test_a_constant_selector_keeps_its_case_and_what_that_falls_into():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f() {
      -   switch i32 1 {
      -     case 0 { store %out, 0
      -              fallthrough }
      -     case 1 {
              store %out, 1
      -       fallthrough }
      -     default {
              store %out, 2
      -     }
      -     case 3 { store %out, 3 }
      -   }
        }""",
    )


def test_a_case_that_does_what_the_default_does_goes():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%s: i32) {
          switch %s {
      -     case 0 { }
            case 1 { store %out, 1 }
            default { }
          }
        }""",
    )


def test_an_arm_that_only_breaks_becomes_a_conditional_exit():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%c: bool) {
          loop {
      -     if %c {
      +     break unless %c
              store %out, 1
      -     } else { break }
          }
        }""",
    )


def test_a_negated_condition_swaps_the_arms():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%c: bool) {
          %n = not %c
      -   if %n { store %out, 1 } else { store %out, 2 }
      +   if %c { store %out, 2 } else { store %out, 1 }
        }""",
    )


def test_a_loop_that_never_repeats_becomes_an_if():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%c: bool) -> i32 {
      -   %x: i32 = loop {
      -     if %c { store %out, 1
      -             break 10 }
      -     store %out, 2
      -   } continuing {
      -     break 20 unless false
      -     repeat
      -   }
      +   %x: i32 = if %c { store %out, 1
      +                     yield 10 } else { store %out, 2
      +                                       yield 20 }
          return %x
        }""",
    )


def test_a_scope_stays_where_ifs_would_have_to_repeat_code():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%a: bool, %b: bool) {
          switch u32 0 {
            default {
              if %a {
                break if %b
                store %out, 1
              }
              store %out, 2
            }
          }
        }""",
    )


def test_a_loop_that_is_left_from_inside_a_switch_stays_a_loop():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%s: i32) {
          loop ^once {
            switch %s {
              case 0 { break ^once }
              default { store %out, 1 }
            }
            store %out, 2
            break
          }
        }""",
    )


def test_a_certain_break_inside_a_continuing_block_takes_the_rest_along():
    check(
        PASSES["dead-cf"],
        OUT
        + """
        func @f(%c: bool) {
          loop { break if %c } continuing {
      -     switch u32 0 { default {
      -       if true { break } else { %x = load %out }
      -       store %out, %x
      -     } }
            repeat
          }
        }""",
    )


def test_a_flag_that_was_never_set_counts_as_false():
    check(
        PASSES["dead-cf"],
        """
        func @f() -> i32 {
      -   if bool undef { return 1 }
          return 2
        }""",
    )
