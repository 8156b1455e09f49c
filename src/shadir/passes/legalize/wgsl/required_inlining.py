"""Inlining of the functions that WGSL cannot have as functions, even those marked `DontInline`.

A function that takes or gives an image or a sampler goes, so that every texture operation names its
globals: their types depend on how they are used. So does one that can end the invocation, since
`discard` does not leave a caller. So does one that gives a pointer, or takes any but pointers to
whole and distinct locals: WGSL forbids arguments that alias, and leaves the rest to an extension.
Other calls stay.
"""

from __future__ import annotations

from shadir.analysis.call_graph import CallGraph
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import is_step, pointer_type, variable_of
from shadir.ir.shader import Function, Shader
from shadir.ir.types import PointerType, Type
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.inline_functions import inline_functions


@PASSES.module_pass(
    "inline-for-wgsl",
    "Inline the functions that take handles or shared pointers, or that end the invocation",
    follow_up=["dead-cf"],
)
def inline_for_wgsl(shader: Shader) -> bool:
    changed = False
    # Inlining can turn a parameter that is handed on into a part of a variable.
    while len(shader.functions) > 1 and _inline_once(shader):
        changed = True
    return changed


def _inline_once(shader: Shader) -> bool:
    graph, ending = CallGraph(shader), set[Function]()
    for function in graph.bottom_up:
        if function.use_count and (_ends(function) or ending.intersection(graph.callees[function])):
            ending.add(function)
    chosen = ending.union(filter(_passes_handle, shader.functions))
    chosen.update(filter(_passes_illegal_pointer, shader.functions))
    if not chosen:
        return False
    controls = {function: function.control for function in shader.functions}
    for function in shader.functions:
        function.control = 0 if function in chosen else spv.FunctionControl.DontInline
    changed = inline_functions(shader, "all")
    for function, control in controls.items():
        function.control = control
    return changed


def _ends(function: Function) -> bool:
    return bool(function.instructions_of(ops.KILL) or function.instructions_of(ops.TERMINATE))


def _passes_handle(function: Function) -> bool:
    return _is_handle(function.type) or any(_is_handle(param.type) for param in function.params)


def _passes_illegal_pointer(function: Function) -> bool:
    pointers = [each for each in function.params if isinstance(each.type, PointerType)]
    if isinstance(function.type, PointerType):
        return True
    if any(pointer_type(each).mode != spv.StorageClass.Function for each in pointers):
        return True
    for call in function.users() if pointers else ():
        given = [call.operands[each.index + 1] for each in pointers if call.op is ops.CALL]
        if any(map(is_step, given)) or len({variable_of(v) or v for v in given}) < len(given):
            return True
    return False


def _is_handle(type: Type) -> bool:
    held = types.innermost(type.pointee if isinstance(type, PointerType) else type)
    return held.kind & types.HANDLE_KINDS != 0
