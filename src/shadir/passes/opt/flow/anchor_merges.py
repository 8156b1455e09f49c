"""Merge anchoring: a workaround for SPIRV-Cross, with no counterpart in NIR or LLVM.

SPIRV-Cross declares a variable in the block that dominates its uses. If only one arm reaches a
merge, and by several exits, that block is in the arm, and the source that it writes uses the
variable outside its scope. So another arm gets an edge to the merge that is never taken:

      func @f(%a: bool, %b: bool) -> i32 {
        %v: i32 = if %a { yield 1 if %b; yield 2 }
    -   else { return 0 }
    +   else { yield undef if false; return 0 }
        return %v
      }

SPIRV-Cross copes by itself with a single exit, with a single arm, and with loops. `dead-cf` takes
the new exit out again, as any driver does, so this pass runs last.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.control import Construct, Loop, arm_around
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.lcssa import can_form_lcssa, form_lcssa, live_out_values
from shadir.ir.instructions import Block
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "anchor-merges",
    "Keep one arm from dominating its merge, which SPIRV-Cross cannot translate",
    needs=[DOMINANCE],
    settles=True,
)
def anchor_merges(function: Function) -> bool:
    if function.shader.is_kernel:
        return False
    builder, changed = Builder(function), False
    for construct in DOMINANCE.of(function).constructs:
        arm = _arm_without_exit(construct)
        if arm is None or not _gives_plain_values(construct):
            continue
        form_lcssa(builder, construct)
        merge, never = construct.merge, builder.constants.boolean(False)
        builder.at_start(arm).exit(merge, builder.undefined_args(merge), never)
        changed = True
    return changed


def _arm_without_exit(construct: Construct) -> Block | None:
    """An arm with no exit to the merge, if there are several such exits and all in one arm."""
    exits = construct.merge.exits
    if len(exits) < 2 or len(construct.blocks) < 2 or isinstance(construct, Loop):
        return None
    leaving = arm_around(exits[0].block, construct)
    for exit in exits:
        if arm_around(exit.block, construct) is not leaving:
            return None
    return construct.blocks[1 if leaving is construct.blocks[0] else 0]


def _gives_plain_values(construct: Construct) -> bool:
    results = construct.merge.params
    if not results and not live_out_values(construct):
        return False
    return all(result.type.plain for result in results) and can_form_lcssa(construct)
