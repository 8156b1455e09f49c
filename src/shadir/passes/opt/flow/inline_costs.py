"""The inliner's cost model: a function's size as it is, and inlined at each of its calls."""

from __future__ import annotations

from typing import Final

from shadir.analysis.constant_folding import evaluate
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import PointerType
from shadir.ir.values import Constant, Value

# OpFunction, OpLabel and OpFunctionEnd.
_FUNCTION_OVERHEAD: Final = 3
# A body is tried on each call's arguments only up to this many instructions in all.
_MAX_TRIED: Final = 2048


def is_smaller_inlined(function: Function, code: list[Instr], size: int) -> bool:
    """Whether copies of a body of this size, return included, cost less than calling it."""
    calls = function.users()
    body = size - 1 + len(function.locals)
    kept = _FUNCTION_OVERHEAD + len(function.params) + body + 1 + len(calls)
    inlined = body * len(calls)
    guessed = 0
    for index, param in enumerate(function.params):
        pointer = param.type
        if isinstance(pointer, PointerType) and pointer.mode == spv.StorageClass.Function:
            if not pointer.pointee.plain:
                return True  # Handles in memory are legal only once they are promoted.
            # Each access to it goes, and so do each caller's variable, store and load.
            inlined -= param.use_count * len(calls)
            kept += 2 * len(calls)
        else:
            constants = sum([isinstance(call.operands[index + 1], Constant) for call in calls])
            guessed += constants * param.use_count // 2
    if inlined - guessed <= kept:
        return True
    if len(code) * len(calls) > _MAX_TRIED:
        return False
    return inlined - sum([_count_folded(function, code, call) for call in calls]) <= kept


def _count_folded(function: Function, code: list[Instr], call: Instr) -> int:
    """How many instructions are sure to go, given a call's constant and constructed arguments."""
    known: dict[Value, Value] = {}
    for param in function.params:
        argument = call.operands[param.index + 1]
        if argument.op is ops.CONSTANT or _lists_its_parts(argument):
            known[param] = argument
    given = len(known)
    if not given:
        return 0
    constants, floats = function.shader.constants, FloatRules(function.shader)
    for instr in code:
        if instr.op.pure and instr.operands:
            op, literals = instr.op, instr.literals
            operands = [known.get(operand, operand) for operand in instr.operands]
            result: Value | None
            if op is ops.EXTRACT and len(literals) == 1 and _lists_its_parts(operands[0]):
                result = operands[0].operands[literals[0]]
            else:
                freedoms = floats.freedoms(instr)
                result = evaluate(constants, op, instr.type, operands, literals, freedoms)
            if result is not None:
                known[instr] = result
    return len(known) - given


def _lists_its_parts(value: Value) -> bool:
    return value.op is ops.CONSTRUCT and len(value.operands) == value.type.length
