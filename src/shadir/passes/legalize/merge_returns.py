"""Return merging: LLVM's `mergereturn`, NIR's `nir_lower_returns`.

The body goes into a switch of one case, each return becomes a break from it, and one return comes
last. A return inside a loop first breaks from that with a flag set. A result that no block argument
(phi) may carry, such as a struct with an image in it, goes through a local.
"""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.returns import can_unify_returns, unify_returns
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass("merge-returns", "Give each function one return, at its end")
def merge_returns(function: Function) -> bool:
    returns = function.instructions_of(ops.RETURN)
    if len(returns) < 2:
        return False
    if function.type is not types.VOID and not function.type.plain:
        return _merge_through_local(function, returns)
    if not can_unify_returns(function, returns):
        return False
    unify_returns(function, returns)
    return True


def _merge_through_local(function: Function, returns: list[Instr]) -> bool:
    type, function.type = function.type, types.VOID
    possible = can_unify_returns(function, returns)
    if possible:
        result = function.add_local(type)
        for instr in returns:
            Builder.before(instr).store(result, instr.operands[0])
            instr.set_operands([])
        unify_returns(function, returns)
        end = function.body.terminator
        end.set_operands([Builder.before(end).load(result)])
    function.type = type
    return possible
