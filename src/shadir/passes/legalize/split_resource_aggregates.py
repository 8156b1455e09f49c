"""Load and store the structs and arrays that hold resources one part at a time.

No such aggregate is then a value for longer than it takes to fold an extract of a construct, so no
join carries one, and a struct's data can vary while its images stay the same.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.errors import WriteError
from shadir.ir import flags, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of, remove_access, replace_load
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.passes.legalize.hlsl import holds_resource
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.memory.var_copies import lower_copy, may_lower_copy

_MOST_PARTS: Final = 16_384


def scatter_resources(function: Function) -> bool:
    builder, changed = Builder(function), False
    for instr in function.instructions():
        if not _moves_resource(function.shader, instr):
            continue
        if instr.op is ops.COPY:
            lower_copy(builder.move_to_replace(instr), instr)
        elif not _is_bundle(function.shader, pointer_type(instr.operands[0]).pointee):
            continue
        elif instr.op is ops.LOAD:
            replace_load(instr, _load(builder.move_to_replace(instr), instr.operands[0]))
        else:
            _store(builder.move_to_replace(instr), instr.operands[0], instr.operands[1])
            remove_access(instr)
        changed = True
    return changed


def _moves_resource(shader: Shader, instr: Instr) -> bool:
    if instr.op not in (ops.LOAD, ops.STORE, ops.COPY) or instr.flags & flags.PINNED:
        return False
    if instr.op is ops.COPY and not may_lower_copy(instr):
        return False
    return holds_resource(shader, pointer_type(instr.operands[0]).pointee)


def _is_bundle(shader: Shader, type: Type) -> bool:
    if not type.kind & types.AGGREGATE_KINDS or not holds_resource(shader, type):
        return False
    if not type.length or _count_parts(shader, type) > _MOST_PARTS:
        raise WriteError(
            f"an array of resources is copied whose length is not fixed, or is over {_MOST_PARTS:,}"
        )
    return True


def _count_parts(shader: Shader, type: Type) -> int:
    if not type.length or not holds_resource(shader, type):
        return 1
    if type.kind == types.ARRAY_KIND:
        return type.length * _count_parts(shader, type.element_type(0))
    return sum(_count_parts(shader, type.element_type(index)) for index in range(type.length))


def _load(builder: Builder, deref: Value) -> Value:
    type = pointer_type(deref).pointee
    if not _is_bundle(builder.function.shader, type):
        return builder.load(deref)
    parts = [_load(builder, builder.child(deref, index)) for index in range(type.length)]
    return builder.construct(*parts, type=type)


def _store(builder: Builder, deref: Value, value: Value) -> None:
    if not _is_bundle(builder.function.shader, value.type):
        builder.store(deref, value)
        return
    for index in range(value.type.length):
        _store(builder, builder.child(deref, index), part_of(builder, value, (index,)))


SCATTER_RESOURCES: Final = Pass(
    "scatter-resources",
    FUNCTION_SCOPE,
    scatter_resources,
    "Access aggregates that hold resources part by part",
    keeps=[DOMINANCE],
)
