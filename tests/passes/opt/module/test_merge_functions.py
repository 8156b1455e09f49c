from support.ir import check

from shadir.passes import PASSES

HEAD = """
    %in = var Input i32
    %out = var Output i32
    entry Fragment @main (%in, %out)
"""


def test_only_identical_functions_merge():
    check(
        PASSES["merge-functions"],
        HEAD
        + """
        func @a(%x: f32) -> f32 {
          %y = fadd %x, 1.0
          return %y
        }
      - func @same(%v: f32) -> f32 {
      -   %w = fadd %v, 1.0
      -   return %w
      - }
        func @precise(%x: f32) -> f32 {
          %y = fadd %x, 1.0 [exact]
          return %y
        }
        func @other(%x: f32) -> f32 {
          %y = fadd %x, 2.0
          return %y
        }
        func @main() {
          %p = call @a(0.0)
      -   %q = call @same(%p)
      +   %q = call @a(%p)
          %r = call @precise(%q)
          %s = call @other(%r)
        }""",
    )
