from support.ir import check

from shadir.passes import PASSES

HEAD = """
    %in = var Input i32
    %out = var Output i32
    entry Fragment @main (%in, %out)
"""


def test_pointers_that_may_meet_stay_pointers():
    check(
        PASSES["pointer-params-to-values"],
        HEAD
        + """
        func @g(%a: ptr<Function, i32>, %b: ptr<Function, i32>) {
          store %a, 1
          %x = load %b
          store %out, %x
        }
        func @main() {
          %v = var i32
          call @g(%v, %v)
        }""",
    )


def test_an_argument_goes_in_as_a_value_and_comes_back_as_the_result():
    check(
        [PASSES["pointer-params-to-values"], PASSES["lower-vars-to-ssa"], PASSES["dce"]],
        HEAD
        + """
      - func @twice(%p: ptr<Function, i32>) {
      -   %x = load %p
      + func @twice(%x: i32) -> i32 {
          %y = iadd %x, %x
      -   store %p, %y
      +   return %y
        }
        func @main() {
      -   %v = var i32 = 3
      -   call @twice(%v)
      -   %r = load %v
      +   %r = call @twice(3)
          store %out, %r
        }""",
    )


def test_a_result_that_only_the_next_iterations_call_reads_is_still_handed_back():
    check(
        [PASSES["pointer-params-to-values"], PASSES["lower-vars-to-ssa"], PASSES["dce"]],
        HEAD
        + """
      - func @bump(%p: ptr<Function, i32>) {
      -   %x = load %p
      + func @bump(%x: i32) -> i32 {
          store %out, %x
          %y = iadd %x, 1
      -   store %p, %y
      +   return %y
        }
        func @main() {
      -   %v = var i32
      -   store %v, 0
      -   loop {
      -     call @bump(%v)
      +   loop (%v: i32 = 0) {
      +     %next = call @bump(%v)
            break if true
      -   }
      +   } continuing { repeat %next }
        }""",
    )


def test_a_logical_pointer_is_not_returned_in_a_struct():
    check(
        PASSES["pointer-params-to-values"],
        """
        capability Shader, VariablePointers
        %shared = var Workgroup i32
        entry GLCompute @main ()
        func @g(%p: ptr<Function, i32>) -> ptr<Workgroup, i32> {
          store %p, 1
          return %shared
        }
        func @main() {
          %v = var i32
          %where = call @g(%v)
          %x = load %v
          store %where, %x
        }""",
    )
