from support.ir import check

from shadir.passes import PASSES

HEAD = """
    %in = var Input i32
    %out = var Output i32
    entry Fragment @main (%in, %out)
"""


def test_unused_and_constant_parameters_and_an_unused_result_go():
    check(
        PASSES["trim-signatures"],
        HEAD
        + """
      - func @g(%unused: i32, %same: i32, %varies: i32, %to: ptr<Output, i32>) -> i32 {
      -   %x = iadd %same, %varies
      -   store %to, %x
      -   return %x
      + func @g(%varies: i32) {
      +   %x = iadd i32 7, %varies
      +   store %out, %x
        }
        func @main() {
      -   %a = call @g(1, 7, 2, %out)
      -   %b = call @g(3, 7, 4, %out)
      +   call @g(2)
      +   call @g(4)
        }""",
    )
