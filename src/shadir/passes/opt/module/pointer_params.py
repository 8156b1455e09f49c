"""Argument promotion: LLVM's `argpromotion`, extended to pointers that the callee writes.

A pointer to a caller's local becomes a value. The callee gets a local of its own, filled from a
parameter and handed back in its result; each call loads before and stores after.
`lower-vars-to-ssa` then removes the locals on both sides.

That is safe because no other pointer can reach the caller's variable during the call: every pointer
argument must start at a different local. Entry points and linked functions keep their signatures,
and so do the functions of kernels, where a pointer can also come through memory or be kept.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.control import Param
from shadir.ir.derefs import constant_index, is_step, pointer_type, variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import STRUCTURE
from shadir.ir.shader import Function, Shader
from shadir.ir.types import Member, PointerType, StructType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES

# A larger aggregate is cheaper left where it is.
_MAX_LEAVES: Final = 32

# What a function does through a pointer.
_WRITES: Final = 1
_NEEDS_MEMORY: Final = 2


@PASSES.module_pass(
    "pointer-params-to-values",
    "Argument promotion: pass values instead of pointers to the callers' locals",
    follow_up=["lower-vars-to-ssa"],
)
def pass_values(shader: Shader) -> bool:
    if len(shader.functions) < 2 or shader.is_kernel:
        return False
    roots = set(root_functions(shader))
    changed = False
    # Callers first, so that a pointer that they hand on has become a local of their own.
    for function in reversed(CallGraph(shader).bottom_up):
        # A handle or a logical pointer cannot be returned in a struct.
        may_bundle = function.type is types.VOID or function.type.plain
        if may_bundle and function not in roots and not function.is_imported:
            params = [param for param in function.params if _is_candidate(param)]
            calls = function.users()
            if params and calls and all(_may_rewrite(call) for call in calls):
                _convert(function, params, calls)
                changed = True
    return changed


def _is_local_pointer(type: Type) -> bool:
    return isinstance(type, PointerType) and type.mode == spv.StorageClass.Function


def _is_candidate(param: Param) -> bool:
    if not _is_local_pointer(param.type) or param.decorations:
        return False
    pointee = pointer_type(param).pointee
    small = pointee.plain and 0 < pointee.leaves <= _MAX_LEAVES
    return small and not _effects(param) & _NEEDS_MEMORY


def _effects(pointer: Value) -> int:
    effects = 0
    for user in pointer.users():
        op = user.op
        if user.flags & flags.PINNED or (op is ops.STORE and user.operands[1] is pointer):
            return _NEEDS_MEMORY
        if op is ops.STORE or op is ops.CALL or op is ops.COPY:
            effects |= _WRITES
        elif is_step(user):
            effects |= _effects(user) if _can_promote(user) else _NEEDS_MEMORY
        elif op is not ops.LOAD:
            return _NEEDS_MEMORY
    return effects


def _can_promote(step: Value) -> bool:
    in_vector = pointer_type(step.operands[0]).pointee.kind == types.VECTOR_KIND
    return in_vector or constant_index(step) is not None


def _may_rewrite(call: Instr) -> bool:
    # Fast-math flags speak of the floats that a call takes and gives, which would be others.
    return not call.flags & flags.HAS_FAST_MATH and _has_distinct_locals(call)


def _has_distinct_locals(call: Instr) -> bool:
    seen: list[Variable] = []
    for argument in call.operands[1:]:
        if _is_local_pointer(argument.type):
            variable = variable_of(argument)
            if variable is None or variable in seen or alias.is_volatile(argument):
                return False
            seen.append(variable)
    return True


def _is_read_afterwards(argument: Value) -> bool:
    """Whether anything but one call may read a variable. Front ends make one an argument."""
    if argument.op is not ops.DEREF_VAR or argument.operands[0].use_count > 1:
        return True
    others = [user for user in argument.users() if user.op is not ops.STORE]
    if len(others) > 1:
        return True
    # In a loop the call could read its own last result, unless a store comes between.
    before = others[0].prev
    while before is not None and not before.op.traits & STRUCTURE:
        if before.op is ops.STORE and before.operands[0] is argument:
            return False
        before = before.prev
    return True


def _convert(function: Function, params: list[Param], calls: list[Instr]) -> None:
    builder = Builder(function)
    returned = [
        param
        for param in params
        if _effects(param) & _WRITES
        and any(_is_read_afterwards(call.operands[param.index + 1]) for call in calls)
    ]
    old_type = function.type
    parts = [] if old_type is types.VOID else [old_type]
    parts.extend([pointer_type(param).pointee for param in returned])
    if len(parts) > 1:
        function.type = StructType().define([Member(part) for part in parts])
        function.flags &= ~flags.RELAXED
    elif parts:
        function.type = parts[0]
    derefs = {param: _give_local(builder, param) for param in params}
    if returned:
        _return_more(builder, [derefs[param] for param in returned])
    for call in calls:
        _rewrite_call(call, function, params, returned)


def _give_local(builder: Builder, param: Param) -> Value:
    function = builder.function
    variable = function.add_local(pointer_type(param).pointee, param.name)
    variable.flags = param.flags & flags.RELAXED
    deref = builder.at_start(function.body).deref(variable)
    value = Param(variable.data_type, None, param.index, None)
    value.name, value.flags = param.name, param.flags
    function.params[param.index] = value
    param.replace_uses(deref)
    builder.store(deref, value)
    return deref


def _return_more(builder: Builder, derefs: list[Value]) -> None:
    function = builder.function
    for instr in function.instructions_of(ops.RETURN):
        builder.move_before(instr)
        parts = instr.operands + [builder.load(deref) for deref in derefs]
        instr.set_operands(
            parts if len(parts) == 1 else [builder.construct(*parts, type=function.type)]
        )


def _rewrite_call(
    call: Instr, callee: Function, params: list[Param], returned: list[Param]
) -> None:
    builder = Builder.before(call)
    pointers = call.operands[1:]
    arguments = pointers.copy()
    for param in params:
        arguments[param.index] = builder.load(pointers[param.index])
    result = builder.call(callee, *arguments)
    has_own = call.type is not types.VOID
    is_bundle = int(has_own) + len(returned) > 1
    if has_own:
        own = builder.extract(result, 0) if is_bundle else result
        own.flags, own.decorations = call.flags, call.decorations
        call.replace_uses(own)
    for index, param in enumerate(returned, start=int(has_own)):
        part = builder.extract(result, index) if is_bundle else result
        builder.store(pointers[param.index], part)
    call.hand_notes_to(result)
    call.remove()
