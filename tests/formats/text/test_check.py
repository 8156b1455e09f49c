"""The helper that the tests of passes stand on can fail, in each way that it should."""

import pytest
from support.ir import check

from shadir.ir import ops
from shadir.ir.validate.shader import InvalidIR
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass

DIFF = """
    func @f(%x: f32) -> f32 {
  -   %y = mov %x
  -   return %y
  +   return %x
    }"""


def drop_movs(function, honest, careful):
    movs = [instr for instr in function.instructions() if instr.op is ops.MOV]
    for mov in movs:
        if careful:
            mov.replace_uses(mov.operands[0])
        mov.remove()
    return bool(movs) == honest


OPTIONS = {"honest": True, "careful": True}
DROP_MOVS = Pass("drop-movs", FUNCTION_SCOPE, drop_movs, "", options=OPTIONS)


def test_a_right_diff_passes_whatever_its_temporaries_are_called():
    check([DROP_MOVS, DROP_MOVS], DIFF)
    check(DROP_MOVS, "func @f() {\n- %a = fneg 1.0\n+ %b = fneg 1.0\n}")


def test_a_wrong_diff_fails():
    with pytest.raises(AssertionError, match="the result differs"):
        check(DROP_MOVS, DIFF.replace("+   return %x", "+   return 1.0"))
    with pytest.raises(AssertionError, match="the result differs"):
        check(DROP_MOVS, "func @f() {\n- %a = var f32\n+ %b = var f32\n}")


@pytest.mark.parametrize("text", [DIFF, "func @f() {}"])
def test_misreported_progress_fails(text):
    with pytest.raises(AssertionError, match="drop-movs reported"):
        check(DROP_MOVS, text, honest=False)


def test_broken_ir_fails_and_is_shown():
    with pytest.raises(InvalidIR, match=r"return %y  // <-- operand 1 was removed"):
        check(DROP_MOVS, DIFF, careful=False)
