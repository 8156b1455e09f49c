"""Jump threading: LLVM's `jump-threading`.

Early returns leave a flag that is constant on some edges into a merge, and tested straight after
it. Such an edge bypasses the test and goes to its target, where SPIR-V allows that exit:

      func @f(%c: bool, %d: bool) {
        loop {
    -     %done: bool = if %c { yield true } else { yield %d }
    +     %done: bool = if %c { break } else { yield %d }
          break if %done
        }
      }
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Loop, Param, may_exit
from shadir.ir.edit.control import phi_translate, results_stay_in_block
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "thread-jumps",
    "Jump threading: bypass a branch whose condition is constant on an incoming edge",
    needs=[DOMINANCE],
)
def thread_jumps(function: Function) -> bool:
    changed = False
    for construct in DOMINANCE.of(function).constructs:
        test = construct.next
        if isinstance(test, Exit) and test.op is ops.EXIT_IF and not isinstance(construct, Loop):
            changed |= _thread(construct, test)
    return changed


def _thread(construct: Construct, test: Exit) -> bool:
    flag, merge = test.condition, construct.merge
    if not isinstance(flag, Param) or flag.join is not merge:
        return False
    taking = [
        exit
        for exit in merge.exits
        if _is_constant(exit.operands[flag.index], test.when) and may_exit(exit.block, test.target)
    ]
    if not taking or not results_stay_in_block(construct):
        return False
    for exit in taking:
        exit.retarget(test.target, [phi_translate(exit, arg) for arg in test.args])
    return True


def _is_constant(value: Value, truth: bool) -> bool:
    return isinstance(value, Constant) and bool(value.bits) == truth
