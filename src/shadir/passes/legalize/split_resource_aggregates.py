"""Aggregate splitting: load and store the structs and arrays that hold resources part by part.

LLVM's SROA likewise splits aggregate loads and stores before it promotes their variables.
No such aggregate is then a value for longer than it takes to fold an extract of a construct, so no
phi carries one, and a struct's data can vary while its images stay the same.
"""

from __future__ import annotations

from functools import partial
from typing import Final

from shadir.analysis.accesses import may_lower_copy
from shadir.analysis.dominance import DOMINANCE
from shadir.errors import WriteError
from shadir.ir import flags, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.splitting import lower_copy, split_access
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.passes.legalize.legality import holds_resource
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass

_MOST_PARTS: Final = 16_384


def split_resource_aggregates(function: Function) -> bool:
    splits, changed = partial(_is_resource_aggregate, function.shader), False
    for instr in function.instructions():
        if not _moves_resource(function.shader, instr):
            continue
        if instr.op is ops.COPY:
            lower_copy(Builder.replacing(instr), instr)
        else:
            split_access(instr, splits)
        changed |= instr.op is ops.REMOVED
    return changed


def _moves_resource(shader: Shader, instr: Instr) -> bool:
    if instr.op not in (ops.LOAD, ops.STORE, ops.COPY) or instr.flags & flags.PINNED:
        return False
    if instr.op is ops.COPY and not may_lower_copy(instr):
        return False
    return holds_resource(shader, pointer_type(instr.operands[0]).pointee)


def _is_resource_aggregate(shader: Shader, deref: Value) -> bool:
    type = pointer_type(deref).pointee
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


SPLIT_RESOURCE_AGGREGATES: Final = Pass(
    "split-resource-aggregates",
    FUNCTION_SCOPE,
    split_resource_aggregates,
    "Access aggregates that hold resources part by part",
    keeps=[DOMINANCE],
)
