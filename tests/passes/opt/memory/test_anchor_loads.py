"""A value that a loop needs, while it overwrites where the value came from, is copied first."""

from support.ir import check

from shadir.passes import PASSES


def test_only_what_the_loop_both_uses_and_overwrites_is_copied():
    check(
        PASSES["anchor-loads"],
        """
        %a = var u32x2
        %b = var u32
        %c = var u32
        func @f(%done: bool) {
      -   %pair = load %a
      +   %loaded = load %a
      +   %pair = mov %loaded
          %first = extract %pair, 0
          %unwritten = load %b
          %start = load %c
          loop (%i: u32 = %start) {
            %own = load %c
            %sum = iadd %first, %unwritten
            store %a, u32x2 0
            store %c, %sum
            break if %done
          } continuing { repeat %own }
        }""",
    )
