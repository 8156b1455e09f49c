"""Give each function a single return, at its end.

A result that no join may carry, such as a struct with an image in it, goes through a local.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.returns import can_unify_returns, unify_returns
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


def merge_returns(function: Function) -> bool:
    returns = [instr for instr in function.instructions() if instr.op is ops.RETURN]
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
        builder, result = Builder(function), function.add_local(type)
        for instr in returns:
            builder.move_before(instr).store(builder.deref(result), instr.operands[0])
            instr.set_operands([])
        unify_returns(function, returns)
        end = function.body.terminator
        end.set_operands([builder.move_before(end).load(builder.deref(result))])
    function.type = type
    return possible


MERGE_RETURNS: Final = Pass(
    "merge-returns", FUNCTION_SCOPE, merge_returns, "Give each function one return, at its end"
)
