from support.ir import check

from shadir.passes import PASSES


def test_nothing_is_marked_without_an_invariant_output():
    check(
        PASSES["propagate-invariant"],
        """
        %out = var Output f32 [Location(0)]
        func @f(%a: f32) {
          %square = fmul %a, %a
          store %out, %square
        }""",
    )


def test_only_the_invariant_member_counts():
    text = """
        struct $Vertex [Block] {
          height: f32 [Invariant]
          size: f32
        }
        %out = var Output $Vertex
        func @f(%a: f32) {
      -   %square = fmul %a, %a
      +   %square = fmul %a, %a [FLAGS]
          %double = fadd %a, %a
          %height = member %out, height
          store %height, %square
          %size = member %out, size
          store %size, %double
        }"""
    check(PASSES["propagate-invariant"], text.replace("FLAGS", "exact, invariant"))
    check(PASSES["propagate-invariant"], text.replace("FLAGS", "invariant"), decorate=False)


def test_through_variables_and_calls():
    check(
        PASSES["propagate-invariant"],
        """
        %out = var Output f32 [Location(0), Invariant]
        func @fill(%p: ptr<Function, f32>, %x: f32, %unrelated: f32) {
      -   %square = fmul %x, %x
      +   %square = fmul %x, %x [exact, invariant]
          store %p, %square
        }
        func @f(%a: f32) {
          %held = var f32
      -   %sum = fadd %a, 1.0
      +   %sum = fadd %a, 1.0 [exact, invariant]
          %other = fadd %a, 2.0
          call @fill(%held, %sum, %other)
      -   %value = load %held
      +   %value = load %held [invariant]
          store %out, %value
        }""",
    )


def test_through_joins_and_their_conditions():
    check(
        PASSES["propagate-invariant"],
        """
        %out = var Output f32 [Location(0), Invariant]
        func @f(%a: f32) {
      -   %early = flt %a, 0.0
      +   %early = flt %a, 0.0 [invariant]
          if %early { return }
      -   %last: f32 = loop (%x: f32 = %a) {
      +   %last: f32 [invariant] = loop (%x: f32 [invariant] = %a) {
      -     %done = fgt %x, 9.0
      +     %done = fgt %x, 9.0 [invariant]
            break %x if %done
          } continuing {
      -     %next = fadd %x, %x
      +     %next = fadd %x, %x [exact, invariant]
            repeat %next
          }
          store %out, %last
        }""",
    )
