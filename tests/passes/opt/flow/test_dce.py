from support.ir import check

from shadir.passes import PASSES


def test_effects_and_volatile_reads_stay():
    check(
        PASSES["dce"],
        """
        %clock = var Private u32 [Volatile]
        %shared = var Workgroup u32
        func @f(%c: bool) {
          %polled = load %clock
          %pinned = load %shared, Volatile
          %old = atomic_iadd %shared, u32 2, u32 0, u32 1
          %now: u32 = OpReadClockKHR u32 3
          if %c { kill }
        }""",
    )


def test_a_loop_with_no_way_out_or_that_waits_on_coherent_memory_stays():
    check(
        PASSES["dce"],
        """
        %flag = var Workgroup u32 [Coherent]
        func @wait() {
          loop {
            %seen = load %flag
            %ready = ine %seen, 0
            break if %ready
          }
        }
        func @hang() {
          loop { }
          unreachable
        }""",
    )


def test_a_cycle_through_a_loop_goes():
    check(
        PASSES["dce"],
        """
        func @f(%n: i32) -> i32 {
      -   loop (%i: i32 = 0, %unused: i32 = 1) {
      +   loop (%i: i32 = 0) {
            %more = slt %i, %n
            break unless %more
      -     %doubled = iadd %unused, %unused
          } continuing {
            %next = iadd %i, 1
      -     repeat %next, %doubled
      +     repeat %next
          }
          return %i
        }""",
    )


def test_constructs_without_effect_go_with_their_conditions():
    check(
        PASSES["dce"],
        """
        func @f(%n: i32) {
      -   loop (%i: i32 = 0) {
      -     %done = sge %i, %n
      -     if %done { break }
      -   } continuing {
      -     %next = iadd %i, 1
      -     repeat %next
      -   }
        }""",
    )


def test_the_if_that_steers_a_live_loop_stays():
    check(
        PASSES["dce"],
        """
        %out = var Output i32
        func @f(%c: bool) {
          loop {
            if %c { break }
            store %out, 1
          }
        }""",
    )
