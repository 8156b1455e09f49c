"""Loop canonicalisation: make a loop's test a conditional break, as LLVM's `loop-simplify` does.

spirv-opt merges the body of a simple loop into its continuing block, and the test then reads as a
conditional `continue`. Trip counts are found only from a conditional `break`:

      loop (%i: u32 = 0) {
        %more = ult %i, 4
    -   continue if %more
    -   break
    +   break unless %more
    +   continue
      } continuing { ... }
"""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Exit, Loop
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass("invert-loop-tests", "Turn `continue if c; break` into `break unless c`")
def invert_loop_tests(function: Function) -> bool:
    changed = False
    for loop in function.constructs():
        if not isinstance(loop, Loop):
            continue
        end = loop.body.terminator
        test = end.prev
        if not isinstance(end, Exit) or not isinstance(test, Exit) or test.op is not ops.EXIT_IF:
            continue
        if end.target is loop.merge and test.target is loop.continue_target:
            builder = Builder.before(test)
            builder.exit(loop.merge, end.args, test.condition, not test.when)
            builder.exit(loop.continue_target, test.args)
            test.remove()
            end.remove()
            changed = True
    return changed
