"""Return value lowering: hand a function's result back through a pointer, its first parameter.

This is LLVM's `sret` convention, and the form in which `spirv_to_nir` builds every function.

Each call passes a fresh local and loads it afterwards, so nothing else can see the store. Entry
points and linked functions keep their signatures, and so does a function whose result no variable
can hold: a handle or a logical pointer.
"""

from __future__ import annotations

from shadir.analysis.call_graph import root_functions
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.control import Param
from shadir.ir.decorations import NO_DECORATIONS, Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import Type, innermost
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "lower-returns-to-derefs",
    "Hand each function's result back through a pointer",
    keeps=[DOMINANCE],
)
def lower_returns_to_derefs(shader: Shader) -> bool:
    roots = set(root_functions(shader))
    chosen = [each for each in shader.functions if each not in roots and _can_lower(each)]
    for function in chosen:
        held = types.without_layout(function.type)
        for call in function.users():
            _rewrite_call(call, held)
        _rewrite_body(function, held)
    return bool(chosen)


def _can_lower(function: Function) -> bool:
    """An op that we do not model may take a function, and count on its signature."""
    return function.type.plain and all(user.op is ops.CALL for user in function.users())


def _rewrite_body(function: Function, held: Type) -> None:
    result = Param(types.pointer(held, spv.StorageClass.Function), None, 0, None)
    result.name, result.decorations = "result", _decorations(held)
    function.params.insert(0, result)
    for index, param in enumerate(function.params):
        param.index = index
    for instr in function.instructions_of(ops.RETURN):
        builder = Builder.before(instr)
        builder.store(result, builder.convert(ops.RELAYOUT, instr.operands[0], held))
        instr.set_operands([])
    function.type = types.VOID
    function.flags &= ~flags.RELAXED
    # It writes memory now.
    function.control &= ~(spv.FunctionControl.Pure | spv.FunctionControl.Const)


def _rewrite_call(call: Instr, held: Type) -> None:
    builder = Builder.before(call)
    local = builder.function.add_local(held)
    local.decorations = _decorations(held)
    deref = builder.deref(local)
    rewritten = builder.emit(ops.CALL, types.VOID, [call.operands[0], deref, *call.operands[1:]])
    call.hand_notes_to(rewritten)
    result = builder.convert(ops.RELAYOUT, builder.load(deref), call.type)
    result.name, result.flags = call.name, call.flags & (flags.RELAXED | flags.NON_UNIFORM)
    call.replace_with(result)


def _decorations(held: Type) -> tuple[Decoration, ...]:
    is_pointer = innermost(held).kind == types.POINTER_KIND
    return (Decoration(spv.Decoration.AliasedPointer),) if is_pointer else NO_DECORATIONS
