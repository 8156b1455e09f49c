"""Dead argument elimination: LLVM's `deadargelim`, with the constant arguments of `ipsccp`.

Unused parameters and results go. So does a parameter for which every call gives the same constant
or global variable. Entry points and linked functions keep their signatures.
"""

from __future__ import annotations

from shadir.analysis import alias
from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.control import Param
from shadir.ir.decorations import NO_DECORATIONS
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "trim-signatures",
    "Dead argument elimination: drop unused and constant parameters, and unused results",
)
def trim_signatures(shader: Shader) -> bool:
    if len(shader.functions) < 2:
        return False
    roots = set(root_functions(shader))
    changed = False
    for function in reversed(CallGraph(shader).bottom_up):
        if function.use_count and function not in roots and not function.is_imported:
            calls = function.users()
            changed |= _drop_params(function, calls)
            changed |= _drop_result(function, calls)
    return changed


def _drop_params(function: Function, calls: list[Instr]) -> bool:
    for param in function.params:
        if param.use_count and not alias.qualifiers_in(param.decorations):
            _propagate_constant_argument(function, param, calls)
    kept = [param for param in function.params if param.use_count]
    if len(kept) == len(function.params):
        return False
    for call in calls:
        call.set_operands([function, *[call.operands[param.index + 1] for param in kept]])
    for param in function.params:
        if not param.use_count:
            param.release()
    for index, param in enumerate(kept):
        param.index = index
    function.params = kept
    return True


def _propagate_constant_argument(function: Function, param: Param, calls: list[Instr]) -> None:
    shared: Value | None = None
    for call in calls:
        argument = _outside_functions(call.operands[param.index + 1])
        if argument is None:
            return
        if shared is None or shared.op is ops.UNDEF:
            shared = argument
        elif argument is not shared and argument.op is not ops.UNDEF:
            return
    if isinstance(shared, Variable):
        shared = Builder(function).at_start(function.body).deref(shared)
    if shared is not None:
        param.replace_uses(shared)


def _outside_functions(argument: Value) -> Value | None:
    """The constant or global variable that an argument names, which any function can."""
    if argument.op is ops.DEREF_VAR:
        variable = argument.operands[0]
        assert isinstance(variable, Variable)
        return None if variable.mode == spv.StorageClass.Function else variable
    return None if argument.tracked else argument


def _drop_result(function: Function, calls: list[Instr]) -> bool:
    if function.type is types.VOID or any(call.use_count for call in calls):
        return False
    for value in [function, *calls]:
        value.type = types.VOID
        value.flags &= flags.PINNED
        value.decorations = NO_DECORATIONS
    for instr in function.instructions_of(ops.RETURN):
        instr.set_operands([])
    return True
