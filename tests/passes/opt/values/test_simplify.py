import pytest
from support.ir import check

from shadir.passes import PASSES

UNCHANGED = {
    "effects": """
        func @f(%p: ptr<Function, f32>, %a: f32) {
          store %p, %a
          store %p, %a
        }""",
}

CHANGED = {
    "each step exposes the next": """
        func @f(%a: i32, %b: i32) -> i32 {
      -   %one = isub i32 3, i32 2
      -   %v: i32x2 = construct %a, %one
      -   %k = extract %v, 1
      -   %x = imul %b, %k
      -   %y = iadd %a, %x
      -   %z = iadd %b, %a
      -   %unused = ineg %z
      -   %r = ixor %y, %z
      -   return %r
      +   return 0
        }""",
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_stays(name):
    check(PASSES["simplify"], UNCHANGED[name])


@pytest.mark.parametrize("name", CHANGED)
def test_changes(name):
    check(PASSES["simplify"], CHANGED[name])


def test_a_long_chain_settles_in_one_run():
    steps = [f"- %v{i + 1} = iadd %v{i}, 1" for i in range(3000)]
    lines = ["func @f(%v0: i32) -> i32 {", *steps, "+ %v3000 = iadd %v0, 3000", "return %v3000 }"]
    check(PASSES["simplify"], "\n".join(lines))
