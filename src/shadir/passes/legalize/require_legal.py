"""Legality check: refuses a module that still has something which `legalize` exists to remove.

NIR and LLVM have no counterpart. It changes nothing. `rules` says what to look for: `all`, only
`arrays` of arrays of resources, or only `interpolation` of what is no input.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from shadir.errors import UsageError, WriteError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.memory import TEMPORARY_MODES
from shadir.ir.inventory import defined_in
from shadir.ir.shader import Function, Shader
from shadir.ir.types import ArrayType, PointerType, StructType, Type, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.legality import (
    gets_illegal_pointer,
    holds_resource,
    illegal_offset,
    is_interpolation,
    is_nested_resource_array,
    may_vary,
    passes_resource,
)
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass(
    "require-legal", "Refuse a module that legalising has left illegal", options={"rules": "all"}
)
def require_legal(shader: Shader, rules: str) -> bool:
    if rules not in _RULES:
        raise UsageError(f"the rules of require-legal are one of {', '.join(_RULES)}")
    for find_faults in () if shader.is_kernel else _RULES[rules]:
        for fault in find_faults(shader):
            raise WriteError(f"it cannot be made legal: {fault}")
    return False


def _arrays(shader: Shader) -> Iterator[str]:
    for variable in filter(is_nested_resource_array, shader.variables):
        yield (
            f"{_called(variable, 'a resource')} is an array of arrays, "
            "and a row of it is used whole or has no fixed length"
        )


def _interpolation(shader: Shader) -> Iterator[str]:
    for instr in filter(is_interpolation, shader.instructions()):
        if pointer_type(instr.operands[0]).mode != spv.StorageClass.Input:
            yield "what is interpolated cannot be traced to one input"


def _resources(shader: Shader) -> Iterator[str]:
    if shader.has_bindless_handles:
        return
    for variable in [*shader.variables, *(v for each in shader.functions for v in each.locals)]:
        type = innermost(variable.data_type)
        if variable.mode in TEMPORARY_MODES and holds_resource(shader, type):
            yield f"{_called(variable, 'a variable')} holds resources that only run time decides"
        elif isinstance(type, StructType) and holds_resource(shader, type):
            yield f"{_called(variable, 'a global')} is a struct of resources, with one binding"
    for function in shader.functions:
        if function.use_count and passes_resource(function):
            yield f"{_called(function, 'a function')} passes resources, and cannot be inlined"


def _pointers(shader: Shader) -> Iterator[str]:
    for function in shader.functions:
        if function.use_count and gets_illegal_pointer(function):
            yield (
                f"{_called(function, 'a function')} gets a pointer that no call may pass, "
                "and cannot be inlined"
            )
        for value in defined_in(function):
            type = innermost(value.data_type) if isinstance(value, Variable) else value.type
            if isinstance(type, PointerType) and _varies(value) and not may_vary(shader, type):
                yield "which variable a pointer names depends on run-time data"


def _operands(shader: Shader) -> Iterator[str]:
    for instr in shader.instructions():
        if illegal_offset(instr) is not None:
            yield "a texel offset depends on run-time data"
        elif instr.op is ops.LOAD and _has_runtime_array(instr.type):
            yield "an array with no fixed length is loaded whole"


def _varies(value: Value) -> bool:
    if isinstance(value, Param):
        return value.join is not None
    return isinstance(value, Variable) or value.op is ops.SELECT or value.op is ops.CALL


def _has_runtime_array(type: Type) -> bool:
    while isinstance(type, StructType) and type.members:
        type = type.members[-1].type
    return isinstance(type, ArrayType) and not type.length and type.spec_length is None


def _called(subject: Variable | Function, nameless: str) -> str:
    return repr(subject.name) if subject.name else nameless


_RULES: Final = {
    "all": (_arrays, _interpolation, _resources, _pointers, _operands),
    "arrays": (_arrays,),
    "interpolation": (_interpolation,),
}
